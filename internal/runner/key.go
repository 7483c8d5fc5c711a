package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// implyKey gives a transfer with no key and no mode its source table's primary
// key, if the destination is new or unique on it, and has not been appended to.
func (p *planner) implyKey(ctx context.Context, t *Transfer) error {
	j, to := t.Job, t.destination.Describe()
	if len(j.Key) > 0 || j.Mode != "" || j.From.Table == "" || j.To.Table == "" {
		return nil
	}
	store, err := p.opener.connections.store(ctx, j.From.Connection)
	if err != nil {
		return err
	}
	source, err := store.Destination(ctx, j.From.Table)
	if err != nil {
		return nil // planning it says what is wrong
	}
	key := loadedAs(j, source.Describe().Primary)
	if key == nil || to.Schema != nil && !isUnique(to, key) {
		return nil
	}
	if to.Schema != nil {
		if appended, err := p.hasAppended(ctx, t); appended || err != nil {
			return err
		}
	}
	keyed := *j
	keyed.Key = key
	t.Job, t.impliedKey = &keyed, true
	return nil
}

// loadedAs returns the destination columns that take those source columns as they are, or nil if one has none.
func loadedAs(t *job.Transfer, columns []string) (names []string) {
	if t.Fields == nil {
		return columns
	}
	for _, column := range columns {
		i := slices.IndexFunc(t.Fields, func(f job.Field) bool { return !f.Value.Formula && strings.EqualFold(f.Value.Text, column) })
		if i < 0 {
			return nil
		}
		names = append(names, t.Fields[i].Name)
	}
	return names
}

// isUnique reports whether a table can be given those columns, and holds them unique.
func isUnique(table endpoint.Description, key []string) bool {
	var names []string
	for _, name := range key {
		i := table.Schema.Index(name)
		if i < 0 || table.Schema[i].ReadOnly != "" {
			return false
		}
		names = append(names, table.Schema[i].Name)
	}
	slices.Sort(names)
	return slices.ContainsFunc(table.Unique, func(set []string) bool { return slices.Equal(slices.Sorted(slices.Values(set)), names) })
}

func (p *planner) hasAppended(ctx context.Context, t *Transfer) (appended bool, err error) {
	err = p.readState(ctx, func(store *state.Store) error {
		stream, err := store.Peek(ctx, p.selection.stateName(t))
		if err == nil {
			appended, err = engine.HasAppended(ctx, t.Job, t.destination, stream)
		}
		return err
	})
	return appended, err
}
