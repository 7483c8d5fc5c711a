package engine

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/progress"
)

// Screen maps the whole source, and tells t.Rejected of the rows that could not be written. It writes and stores nothing.
// If early is set, the tables that it looks in are yet to be loaded, and it leaves out the fields that depend on them.
func Screen(ctx context.Context, t Transfer, early bool) error {
	t.Progress, t.Children, t.Journal = new(progress.Tracker), nil, nil
	if whole := t.Plan; early {
		var fields []int
		for i, f := range whole.Fields {
			if f.Reference == nil && f.Info.Connections == nil {
				fields = append(fields, i)
			}
		}
		t.Plan, t.Deferred = whole.Only(fields, true), nil
		t.Plan.Load.Key = nil
		for _, k := range whole.Load.Key {
			if i := slices.Index(fields, k); i >= 0 {
				t.Plan.Load.Key = append(t.Plan.Load.Key, i)
			}
		}
	}
	r := probingRun(t)
	r.rejects.Store = t.tellingRejected(func(context.Context, []data.Reject, bool) error { return nil })
	r.rejects.Lenient = true
	if _, err := r.scanner.scan(ctx, func(*chunk) error { return nil }); err != nil {
		return err
	}
	return r.rejects.Flush(ctx)
}

// tellingRejected returns a store of rejects that tells t.Rejected of them first.
func (t *Transfer) tellingRejected(store progress.Store) progress.Store {
	return func(ctx context.Context, rejects []data.Reject, superseded bool) error {
		if t.Rejected != nil && !superseded {
			t.Rejected(rejects)
		}
		return store(ctx, rejects, superseded)
	}
}
