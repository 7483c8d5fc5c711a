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
			if want := "people read 2, created 1, deleted 1; firms read 1, created 1, deleted 0; vessels read 2, created 1, deleted 0"; strings.Join(got, "; ") != want {
				t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), want)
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
