package dryrun_test

import (
	"context"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/dryrun"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testserver"
)

// A rehearsed store gives stand-ins for its tables.
type rehearsed struct {
	endpoint.Store
	overlay *dryrun.Overlay
}

func (s rehearsed) Destination(ctx context.Context, name string) (endpoint.Destination, error) {
	real, err := s.Store.Destination(ctx, name)
	if err != nil {
		return nil, err
	}
	standIn := s.overlay.Destination(real)
	s.overlay.Remember(real.Describe().Place)
	return standIn, nil
}

func TestLoadsAreCountedAsRealOnesWouldBeAndWriteNothing(t *testing.T) {
	var loaders []*endpointtest.Loader
	var db *testserver.DB
	for _, dry := range []bool{false, true} {
		db = testserver.SQLite(t)
		db.Run("CREATE TABLE t (k text PRIMARY KEY, v int)", "INSERT INTO t VALUES ('a', 1), ('b', 2)")
		real, err := sqldb.Open(t.Context(), db.URL, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer real.Close()
		var store endpoint.Store = real
		if dry {
			store = rehearsed{real, new(dryrun.Overlay)}
		}
		loaders = append(loaders, endpointtest.NewLoader(t, store, "t"))
	}
	for _, step := range []struct {
		mode endpoint.Mode
		rows endpointtest.Rows
	}{
		{"upsert", endpointtest.Rows{{"k", "v"}, {"a", "1"}, {"b", "3"}, {"c", "4"}}},
		{"upsert", endpointtest.Rows{{"k", "v"}, {"b", "3"}, {"c", "5"}}},
		{"insert", endpointtest.Rows{{"k", "v"}, {"c", "6"}, {"d", "7"}}},
		{"update", endpointtest.Rows{{"k", "v"}, {"d", "8"}, {"e", "9"}}},
	} {
		transfer := job.Transfer{Name: string(step.mode), Key: []string{"k"}, Mode: step.mode}
		want, err := loaders[0].Run(t.Context(), step.rows, transfer, engine.Options{})
		if err != nil || want.Created+want.Updated == 0 {
			t.Fatal(want, err)
		}
		if got, err := loaders[1].Run(t.Context(), step.rows, transfer, engine.Options{}); err != nil || got != want {
			t.Errorf("%s of %v gave %+v, %v; want %+v", step.mode, step.rows, got, err, want)
		}
	}
	db.Want("SELECT k, v FROM t", "a|1 b|2")
}
