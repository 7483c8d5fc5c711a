package e2e

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPasswordInTheWrongPlaceIsNotRepeated(t *testing.T) {
	const secret = "Sup3rS3cret"
	for _, form := range []string{
		"host=127.0.0.1 port=0 user=u password=%s", "Server=127.0.0.1,0;User Id=sa;Password=%s", "Data Source=127.0.0.1,0;PWD={%s}",
		"postgres//u:%s@127.0.0.1:0/erp", " postgres://u:%s@127.0.0.1:0/erp", "app_user:%s@tcp(127.0.0.1:0)/erp",
		"sqlserver://127.0.0.1:0;user=sa;password=%s", "postgres://127.0.0.1:0/erp password=%s", "mysql://u:0?%s@127.0.0.1:0/erp",
		"sqlite:erp.db?password=%s", "jdbc:postgresql://127.0.0.1:0/erp?password=%s",
	} {
		t.Run(form, func(t *testing.T) {
			location, w := fmt.Sprintf(form, secret), newWorkspace(t)
			w.write("in.csv", "id\n1\n")
			w.write("url.yaml", fmt.Sprintf("connections: {db: %q}\ntransfers: {t: {from: in.csv, to: {connection: db, table: t}}}", location))
			w.write("file.yaml", fmt.Sprintf("transfers: {t: {from: in.csv, to: %q}}", location))
			w.write("name.yaml", fmt.Sprintf("transfers: {t: {from: in.csv, to: {connection: %q, table: t}}}", location))
			for _, args := range [][]string{
				{"copy", "in.csv", location},
				{"copy", location, "out.csv", "--from-table", "t", "--json"},
				{"copy", "in.csv", "out.csv", "--state", location},
				{"init", "in.csv", location},
				{"run", "url.yaml", "--json"},
				{"run", "file.yaml"},
				{"check", "name.yaml"},
				{"run", location, "--json"},
				{location},
			} {
				p := w.run(2, args...)
				if said := p.stdout.String() + p.stderr.String(); strings.Contains(said, secret) {
					t.Errorf("%q says %s", args, said)
				}
			}
			_ = filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, _ error) error {
				if strings.Contains(path, secret) {
					t.Errorf("there is a file %s", path)
				}
				return nil
			})
		})
	}
}
