package dataverse

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// doomed has some rows of one table, each with the keys whose delete would take it.
type doomed map[uuid.UUID][]int

// add reports whether the row was not yet known to go with that key.
func (d doomed) add(id uuid.UUID, key int) bool {
	if slices.Contains(d[id], key) {
		return false
	}
	d[id] = append(d[id], key)
	return true
}

// doomedTables has such rows by table.
type doomedTables map[string]doomed

func (d doomedTables) of(table string) doomed {
	if d[table] == nil {
		d[table] = doomed{}
	}
	return d[table]
}

// Cascade implements [endpoint.Cascader]. It goes down one level at a time.
func (t *table) Cascade(ctx context.Context, _ []string, keys *data.Batch, want map[string][]string) ([]endpoint.Dependents, error) {
	level, found := doomedTables{}, doomedTables{}
	for key := range keys.Len() {
		level.of(t.LogicalName).add(keys.Cols[0].At(key).UUID(), key)
	}
	for len(level) > 0 {
		next := doomedTables{}
		for table, parents := range level {
			children, err := t.referrers(ctx, table, slices.Collect(maps.Keys(parents)), func(in inbound) bool { return in.cascades })
			if err != nil {
				return nil, err
			}
			for _, child := range children {
				for _, key := range parents[child.To] {
					isNew := found.of(child.Table).add(child.From, key)
					if isNew {
						next.of(child.Table).add(child.From, key)
					}
				}
			}
		}
		level = next
	}

	var all []endpoint.Dependents
	for _, table := range slices.Sorted(maps.Keys(found)) {
		all = append(all, endpoint.Dependents{Table: table, Matches: found[table].matches(len(want[table]))})
	}
	return all, nil
}

// matches lists the rows. A column can only be their id.
func (d doomed) matches(columns int) endpoint.Matches {
	m := endpoint.Matches{Rows: data.NewBatch(columns)}
	for id, keys := range d {
		row := slices.Repeat([]data.Value{data.UUIDValue(id)}, columns)
		for _, key := range keys {
			m.Rows.Append(data.Origin{}, row)
			m.Keys = append(m.Keys, key)
		}
	}
	return m
}
