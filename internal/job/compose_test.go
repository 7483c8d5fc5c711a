package job

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// load writes the files, and reads the first as a job.
func load(t *testing.T, environment string, files ...string) (*Job, error) {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(files, 2) {
		if err := os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(filepath.Join(dir, files[0]), environment)
}

func TestDefaultsGoToTheTransfersThatCanTakeThem(t *testing.T) {
	j, err := load(t, "", "job.yaml", `
connections: {db: "sqlite:${UNSET_IN_TESTS:-app}.db"}
x-owner: &owner {owner: Owner}
defaults: {to: {connection: db}, timezone: UTC, nulls: [NA], link: {system: old, id: Id}, on_create: owner, deletes: true, max_deletes: 5}
transfers:
  people: {from: people.csv, fields: {<<: *owner, boss: {ref: [people, firms], key: Boss}}}
  firms: {from: {file: firms.csv, nulls: [none]}, to: {table: Firm}, key: no, timezone: Europe/Oslo, fields: {no: No}}
  export: {from: {connection: db, table: people}, to: out.csv}
`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, tr := range j.Transfers {
		got = append(got, fmt.Sprintln(j.Describe(tr.To.End), tr.Key, tr.Timezone, tr.From.Nulls, tr.OnCreate, tr.Deletes))
	}
	want := []string{"people in db [(link)] UTC [NA] [owner] true\n", "Firm in db [no] Europe/Oslo [none] [] true\n", "out.csv [] UTC [NA] [] false\n"}
	if !slices.Equal(got, want) || j.Connections[0].URL != "sqlite:app.db" {
		t.Errorf("the transfers are %q, want %q", got, want)
	}
	if options := j.Transfers[0].Fields[0].Options; len(options) != 2 || options[1].Ref != "firms" {
		t.Errorf("a list in ref gave %+v", options)
	}
}

func TestIncludesAndEnvironmentsMergeByName(t *testing.T) {
	j, err := load(t, "test", "job.yaml", `
include: common.yaml
transfers: {a: {from: new.csv, fields: {y: Z}}}
environments:
  test: {connections: {db: "sqlite:test.db"}}
  prod: {connections: {db: "${UNSET_IN_TESTS}"}, protected: true}
`, "common.yaml", `
connections: {db: {url: "sqlite:${UNSET_IN_TESTS}", timeout: 5s}}
transfers: {a: {from: {file: old.csv, delimiter: ";"}, to: {connection: db, table: t}, fields: {x: X, y: Y}}}
`)
	if err != nil {
		t.Fatal(err)
	}
	a, db := j.Transfers[0], j.Connections[0]
	got := fmt.Sprintln(string(db.URL), db.Timeout, a.From.File+a.From.Delimiter, a.Fields[0].Value.Text, a.Fields[1].Value.Text, filepath.Base(a.Fields[0].Pos.File), j.Environment.Protected)
	if want := "sqlite:test.db 5s new.csv X Z common.yaml false\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAProtectedEnvironmentIsKnownByItsConnections(t *testing.T) {
	j, err := load(t, "", "job.yaml", `
connections: {db: "sqlite:prod.db"}
environments: {test: {connections: {db: "sqlite:test.db"}}, prod: {protected: true}}
transfers: {a: {from: a.csv, to: {connection: db, table: t}}}
`)
	if err != nil || !j.Environment.Protected {
		t.Errorf("Load = %+v, %v; want it protected", j, err)
	}
}

func TestMistakesInComposingAJob(t *testing.T) {
	const transfers = "\ntransfers: {a: {from: a.csv, to: a.jsonl}, b: {from: b.csv, to: b.jsonl}}"
	for _, tc := range []struct{ environment, job, other, want string }{
		{"", "include: other.yaml", "include: job.yaml", "job.yaml includes itself"},
		{"", "include: gone.yaml", "", "job.yaml:1:10: "},
		{"", "include: other.yaml", "\ndefaults: {too_long: cut}", `other.yaml:2:22: too_long cannot be "cut"`},
		{"", "defaults: {timezon: UTC}", "", `unknown key "timezon" in defaults`},
		{"prd", "environments: {prod: {}}", "", `did you mean "prod"`},
		{"", "environments: {test: {mask: {lastname: name}}}", "", "table.column"},
		{"", "environments: {test: {protect: true}}", "", `unknown key "protect"`},
		{"", "maps: {m: {missing: keep}}", "", "map m needs file or values"},
	} {
		_, err := load(t, tc.environment, "job.yaml", tc.job+transfers, "other.yaml", tc.other)
		if err == nil || strings.Count(err.Error(), tc.want) != 1 {
			t.Errorf("%s: the error is %v, and should say %q once", tc.job, err, tc.want)
		}
	}
}
