package jobfiles_test

import (
	"os"
	"path/filepath"
	"testing"

	_ "github.com/sluice/sluice/internal/endpoint/all"
	"github.com/sluice/sluice/internal/endpoint/jobfiles"
	"github.com/sluice/sluice/internal/job"
)

func TestTheFilesThatAJobNeedsAreKnown(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "other.db"), []byte("SQLite format 3\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	j, err := job.Parse(filepath.Join(dir, "job.yaml"), []byte(`
maps: {units: {file: units.csv}}
transfers:
  items: {from: in/*.csv, to: out.csv, fields: {unit: "=Map('units', Unit)"}}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"job.yaml": "the job", "units.csv": "the file of map units", "in/later.csv": "among the sources of transfer items",
		"in/../out.csv": "the destination of transfer items", "other.db": "a SQLite database", "in/rejects.xlsx": "", "rejects.csv": "",
	} {
		if got := jobfiles.UseOf(j, dir+"/"+name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
