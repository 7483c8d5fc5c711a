package all_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
)

func TestARESTDriverConforms(t *testing.T) {
	endpointtest.Run(t, func(t *testing.T) (endpoint.Store, string) {
		c := &job.Connection{URL: "rest://shop", Settings: restSettings{APIKey: apiKey}}
		opened, err := driver.Open(t.Context(), driver.Env{Transport: newRestAPI()}, c)
		if err != nil {
			t.Fatal(err)
		}
		return opened.Store, "items"
	})
}

// filesAsTables is a store whose tables are locations of files.
type filesAsTables struct{ driver.Files }

func (filesAsTables) Features() endpoint.StoreFeatures { return endpoint.StoreFeatures{} }

func (s filesAsTables) Source(ctx context.Context, location, _ string) (endpoint.Source, error) {
	from := job.From{End: job.End{File: location}}
	listed, err := s.List(ctx, from, false)
	if err != nil {
		return nil, err
	}
	return s.Files.Source(ctx, from, listed, nil, nil)
}

func (s filesAsTables) Destination(_ context.Context, location string) (endpoint.Destination, error) {
	return s.Files.Destination(job.To{End: job.End{File: location}})
}

func TestAFileStoreInMemoryConforms(t *testing.T) {
	for _, name := range []string{"rows.csv", "rows.jsonl.gz", "rows.parquet"} {
		t.Run(name, func(t *testing.T) {
			endpointtest.Run(t, func(t *testing.T) (endpoint.Store, string) {
				return filesAsTables{driver.OpenFiles(driver.Env{Job: new(job.Job)})}, newBucket(t).location(name)
			})
		})
	}
}

func parse(dir, text string) (*job.Job, error) {
	return job.Parse(filepath.Join(dir, "job.yaml"), []byte(text), os.LookupEnv)
}

func TestAJobRunsThroughDriversThatOnlyTheTestKnows(t *testing.T) {
	dir, b, api := t.TempDir(), newBucket(t), newRestAPI()
	b.files["in.csv"] = memoryFile{bytes.NewReader([]byte("new_code,new_name\na,Anvil\nb,Bellows\n")), "first"}
	j, err := parse(dir, fmt.Sprintf(`
connections:
  shop: {api_key: %q, url: "rest://shop"}
transfers:
  load: {from: %q, to: {connection: shop, table: items}, key: new_code}
  export: {from: {connection: shop, table: items}, to: %q, fields: {name: new_name}}
`, apiKey, b.location("in.csv"), b.location("out.csv")))
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		r, err := runner.Prepare(t.Context(), j, runner.Options{State: dir, Transport: api})
		if err != nil {
			t.Fatal(err)
		}
		_, err = r.Execute(t.Context())
		r.Close()
		if err != nil {
			t.Fatal(err)
		}
	}
	exported, _ := io.ReadAll(b.files["out.csv"].Reader)
	if got := strings.Fields(string(exported)); !slices.Equal(got, []string{"name", "Anvil", "Bellows"}) {
		t.Errorf("the export holds %q", got)
	}
	if api.lastID != 2 {
		t.Errorf("two runs made %d records, want 2", api.lastID)
	}
	if b.sessions != 0 {
		t.Errorf("%d sessions with the file store were left open", b.sessions)
	}
}

func TestAConnectionTakesOnlyItsOwnDriversSettings(t *testing.T) {
	for connection, want := range map[string]string{
		`{url: "rest://shop"}`:                        "connection c needs api_key",
		`{url: "rest://shop", api_kee: k}`:            `did you mean "api_key"?`,
		`{url: "rest://shop", api_key: k, tenant: t}`: "tenant applies only to Dataverse",
		`{url: "sqlite:a.db", api_key: k}`:            "api_key applies only to a REST service",
		`{url: "sqlite:a.db", formulas: central}`:     "formulas applies only to a connector",
		`{url: "sqlite:a.db", parallel: 2}`:           "parallel applies only to Dataverse",
		`{url: "resst://shop"}`:                       `did you mean "rest"?`,
	} {
		_, err := parse(t.TempDir(), "connections:\n  c: "+connection+"\ntransfers:\n  a: {from: a.csv, to: {connection: c, table: t}}")
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", connection, err, want)
		}
	}
	if !bytes.Contains(job.Schema(), []byte("The key that the service gave out.")) {
		t.Error("the schema lacks the driver's setting")
	}
}
