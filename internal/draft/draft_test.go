package draft_test

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/draft"
	"github.com/sluice/sluice/internal/endpoint"
	_ "github.com/sluice/sluice/internal/endpoint/all"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/job"
)

// draftOf drafts a job that loads files, by their paths, into a new SQLite database. It returns the job as it is read back.
func draftOf(t *testing.T, contents map[string]endpointtest.Rows, o job.FileOptions) (*job.Job, string) {
	t.Helper()
	dir := t.TempDir()
	location := "sqlite:" + filepath.Join(dir, "new.db")
	store, err := sqldb.Open(t.Context(), location, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	ends := draft.Ends{
		From: draft.End{Location: ".", Dir: dir, Syntax: job.SyntaxOf(".")},
		To:   draft.End{Location: location, Dir: dir, Syntax: job.SyntaxOf(location), Store: store},
	}
	ends.OpenFile = func(f draft.File, _ func(string)) (endpoint.Source, error) { return contents[f.Path], nil }
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		ends.Files = append(ends.Files, draft.File{Path: path, FileOptions: o})
	}
	text, err := draft.Write(t.Context(), ends, draft.Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	j, err := job.Parse(filepath.Join(dir, "job.yaml"), text, os.LookupEnv)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return j, string(text)
}

func TestAKeyIsProposedOnlyIfNoRowRepeatsIt(t *testing.T) {
	j, text := draftOf(t, map[string]endpointtest.Rows{
		"people.csv": {{"id", "city"}, {"1", "Oslo"}, {"2", "Oslo"}},
		"visits.csv": {{"id", "city"}, {"1", "Oslo"}, {"1", "Oslo"}},
	}, job.FileOptions{})
	if !slices.Equal(j.Transfer("people").Key, []string{"id"}) || j.Transfer("visits").Key != nil {
		t.Errorf("the keys are wrong in:\n%s", text)
	}
}

func TestProposedTypesLoseNothing(t *testing.T) {
	j, text := draftOf(t, map[string]endpointtest.Rows{"people.csv": {
		{"id", "zip", "born", "balance"},
		{"1", "00417", "1990-02-28", "1.25"},
		{"2", "10115", "2001-12-01", "300"},
	}}, job.FileOptions{})
	kinds := map[string]data.Kind{"zip": data.Text} // a column with no type stays text
	for _, declared := range j.Transfer("people").Types {
		parsed, _ := data.ParseType(declared.Type)
		kinds[declared.Name] = parsed.Kind
	}
	want := map[string]data.Kind{"id": data.Int, "zip": data.Text, "born": data.Date, "balance": data.Decimal}
	if !maps.Equal(kinds, want) {
		t.Errorf("got %v in:\n%s", kinds, text)
	}
}

func TestEveryFileSettingThatHasAFlagReachesTheDraft(t *testing.T) {
	var given job.FileOptions
	for _, s := range given.Settings() {
		switch value := s.Value.(type) {
		case *string:
			*value = "the " + s.Key
		case *[]string:
			*value = []string{s.Key, "a, b"}
		case **int:
			*value = new(0)
		}
	}
	j, text := draftOf(t, map[string]endpointtest.Rows{"people.csv": {{"id"}, {"1"}}}, given)
	if !reflect.DeepEqual(j.Transfer("people").From.FileOptions, given) {
		t.Errorf("a setting was lost in:\n%s", text)
	}
}
