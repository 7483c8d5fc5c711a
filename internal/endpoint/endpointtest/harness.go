package endpointtest

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
)

// Null is the cell that is null in [Rows].
const Null = "\x00null"

// Rows is a source of text, as a CSV file is. The first row is the header.
type Rows [][]string

// Place implements [endpoint.Source].
func (Rows) Place() endpoint.Place { return endpoint.Place{Store: "rows"} }

// Close implements [endpoint.Source].
func (Rows) Close() error { return nil }

// Schema implements [endpoint.Source].
func (r Rows) Schema() (s data.Schema) {
	for _, name := range r[0] {
		s = append(s, data.Field{Name: name, Type: data.Type{Kind: data.Text}})
	}
	return s
}

// Read implements [endpoint.Source].
func (r Rows) Read(_ context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		b := data.NewBatch(len(scan.Columns))
		row := make([]data.Value, len(scan.Columns))
		for i, cells := range r[1:] {
			for j, c := range scan.Columns {
				row[j] = data.TextValue(cells[c])
				if cells[c] == Null {
					row[j] = data.Value{}
				}
			}
			b.Append(data.Origin{File: "rows", Line: int64(i + 2)}, row)
			if b.Full() {
				if !yield(b, nil) {
					return
				}
				b = b.Next()
			}
		}
		yield(b, nil)
	}
}

// A Loader runs transfers into one table, and keeps their state between runs.
type Loader struct {
	Store endpoint.Store
	Table string
	Shard data.Shard
	state *state.Store
}

// NewLoader returns a Loader with no state yet.
func NewLoader(t testing.TB, store endpoint.Store, table string) *Loader {
	t.Helper()
	s, err := state.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return &Loader{Store: store, Table: table, state: s}
}

// Run runs the transfer from the source, and returns its counts, less those of requests.
func (l *Loader) Run(ctx context.Context, source endpoint.Source, t job.Transfer, o engine.Options) (progress.Counts, error) {
	destination, err := l.Store.Destination(ctx, l.Table)
	if err != nil {
		return progress.Counts{}, err
	}
	p, err := plan.New(&t, plan.Ends{Source: source, Destination: destination, Now: time.Now()})
	if err != nil {
		return progress.Counts{}, err
	}
	stream, err := l.state.Claim(ctx, state.Claim{Name: l.name(t.Name), Shard: l.Shard})
	if err != nil {
		return progress.Counts{}, err
	}
	defer stream.Release()
	var progress progress.Tracker
	err = engine.Run(ctx, engine.Transfer{Plan: p, State: stream, Options: o, Progress: &progress})
	counts := progress.Counts()
	counts.Requests, counts.Throttled = 0, 0
	return counts, err
}

// Rejects returns the open rejects of the transfer of that name, or its superseded rows.
func (l *Loader) Rejects(ctx context.Context, transfer string, superseded bool) ([]data.Reject, error) {
	return l.state.Rejects(ctx, l.name(transfer), superseded)
}

func (l *Loader) name(transfer string) state.Name {
	return state.Name{Job: "conformance", Transfer: transfer, Place: l.Table, Address: l.Table}
}

// Features implements [endpoint.Source].
func (Rows) Features() endpoint.SourceFeatures { return endpoint.SourceFeatures{} }
