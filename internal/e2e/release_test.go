package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testserver"
)

// TestStateOfEachReleaseStillOpens uses each kind of thing that a release has stored.
func TestStateOfEachReleaseStillOpens(t *testing.T) {
	releases, err := os.ReadDir("testdata/state")
	if err != nil || len(releases) == 0 {
		t.Fatal(releases, err)
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			w := newWorkspace(t)
			w.env = []string{"SLUICE_STATE=state"}
			taken := time.Unix(1_798_761_600, 0) // a file is known by its time, which git does not keep
			if err := cmp.Or(os.CopyFS(w.dir, os.DirFS(filepath.Join("testdata/state", release.Name()))), os.Chtimes(w.path("inbox/1.csv"), taken, taken)); err != nil {
				t.Fatal(err)
			}
			for command, want := range map[string]string{
				"rejects job.yaml":     "people.csv:4",
				"report job.yaml":      "the destination matches the source",
				"undo job.yaml --json": `"name":"firms","deleted":2`,
			} {
				if out := w.run(0, strings.Fields(command)...).stdout.String(); !strings.Contains(strings.Join(strings.Fields(out), ""), strings.ReplaceAll(want, " ", "")) {
					t.Errorf("%s lacks %q:\n%.2000s", command, want, out)
				}
			}

			// Only the mirror knows that b was loaded, and only the list of files that 1.csv was.
			w.write("people.csv", "emailaddress1,lastname,numberofchildren\na@example.com,Aho,1\nc@example.com,Cruz,3\n")
			w.write("inbox/2.csv", "name\nFjord\n")

			var got []string
			for _, c := range w.run(0, "run", "job.yaml", "--json").summary().Transfers {
				got = append(got, fmt.Sprintf("%s read %d, created %d, deleted %d", c.Name, c.Read, c.Created, c.Deleted))
			}
			if want := "people read 2, created 1, deleted 1; firms read 1, created 1, deleted 0; vessels read 1, created 1, deleted 0"; strings.Join(got, "; ") != want {
				t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), want)
			}
		})
	}
}

// TestALoadThatAReleaseLeftUnfinishedIsFinished starts from dumps of a database and its state, taken after a kill.
func TestALoadThatAReleaseLeftUnfinishedIsFinished(t *testing.T) {
	t.Parallel()
	for kind, missing := range map[string]int64{"sqlite": 50 + 54, "postgres": 59 + 58} {
		t.Run(kind, func(t *testing.T) {
			w := newWorkspace(t)
			taken := time.Unix(1_796_083_200, 0)
			err := cmp.Or(os.CopyFS(w.dir, os.DirFS("testdata/killed/0.1.0")), os.Mkdir(w.path(".sluice"), 0o777),
				os.Chtimes(w.path("in/1.csv"), taken, taken), os.Chtimes(w.path("in/2.csv"), taken, taken))
			if err != nil {
				t.Fatal(err)
			}
			app, state := testserver.Connect(t, "sqlite:"+w.path("app.db")), (*testserver.DB)(nil)
			if kind == "postgres" {
				state = testserver.Postgres(t)
				w.env = []string{"SLUICE_STATE=" + state.URL}
			} else {
				state = testserver.Connect(t, "sqlite:"+w.path(".sluice/state.db"))
			}
			app.Run(w.read(kind + "-app.sql"))
			state.Run(strings.ReplaceAll(w.read(kind+"-state.sql"), "$WORK", w.dir))

			for _, want := range []int64{missing, 0} {
				if total := w.run(0, "run", "job.yaml", "--json").summary().Total(); total.Created != want || total.Updated != 0 {
					t.Errorf("%+v, want %d created and nothing updated", total, want)
				}
			}
			for _, table := range []string{"mirrored", "marked", "appended", "taken"} {
				app.Want("SELECT count(*), count(DISTINCT id) FROM "+table, "60|60")
			}
		})
	}
}

func TestTheVersionIsTheNewestInTheChangelog(t *testing.T) {
	changelog, err := os.ReadFile("../../CHANGELOG.md")
	if err != nil {
		t.Fatal(err)
	}
	newest := regexp.MustCompile(`(?m)^## (\d\S*)`).FindSubmatch(changelog)
	if out := newWorkspace(t).run(0, "version").stdout.String(); newest == nil || !strings.HasPrefix(out, "sluice "+string(newest[1])+" ") {
		t.Errorf("the changelog has %q, and the binary says %s", newest, out)
	}
}
