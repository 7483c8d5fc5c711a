package dataverse

import (
	"context"
	"os"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/simulator"
)

// TestSandbox runs the conformance suite in the environment that SLUICE_TEST_DATAVERSE
// names. With none it runs in the simulator, so that the test itself is known to work.
func TestSandbox(t *testing.T) {
	config := Config{URL: os.Getenv("SLUICE_TEST_DATAVERSE"), Config: webapi.Config{Users: []signin.User{{Token: job.Secret(os.Getenv("DATAVERSE_TOKEN"))}}}}
	if config.URL == "" {
		table := conformanceTable
		table.Columns = slices.DeleteFunc(slices.Clone(table.Columns), func(c simulator.Column) bool { return c.Type == simulator.GUID })
		_, config.URL = serve(t, simulator.Config{Tables: []simulator.Table{table}})
		config.Users[0].Token = "t"
	}
	client, err := Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	table, err := client.Destination(t.Context(), conformanceTable.Name)
	if err != nil {
		t.Fatal(err)
	}
	endpointtest.Run(t, func(t *testing.T) (endpoint.Store, string) {
		if empty, err := table.(endpoint.Finder).Empty(t.Context()); err != nil || !empty {
			t.Fatalf("%s must be empty, since the test deletes all its rows: %v", conformanceTable.Name, err)
		}
		t.Cleanup(func() {
			if err := deleteAll(context.Background(), table); err != nil {
				t.Error(err)
			}
		})
		return client, conformanceTable.Name
	})
}

func deleteAll(ctx context.Context, table endpoint.Destination) error {
	d := table.Describe()
	id := d.Schema.Index(d.ID)
	var writes []endpoint.Write
	for b, err := range table.(endpoint.Reader).Rows(ctx, []string{d.ID}) {
		if err != nil {
			return err
		}
		for i := range b.Len() {
			if i%100 == 0 {
				writes = append(writes, endpoint.Write{Op: endpoint.Delete, Each: true, Rows: data.NewBatch(1)})
			}
			w := &writes[len(writes)-1]
			w.Rows.Append(data.Origin{}, b.Row(i, nil))
			w.IDs = append(w.IDs, b.Cols[0].At(i).UUID())
		}
	}
	sink, err := table.Open(ctx, endpoint.Load{Mode: endpoint.UpdateOnly, Schema: d.Schema[id : id+1], Key: []int{0}, Newest: -1})
	if err != nil {
		return err
	}
	defer sink.Close()
	for _, w := range writes {
		err := sink.Route(endpoint.Delete).Each.Do(ctx, w.Rows.Len(), func(int) error {
			result, err := sink.Write(ctx, w)
			if err == nil && len(result.Failed) > 0 {
				return result.Failed[0].Err
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
