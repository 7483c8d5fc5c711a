package dataverse

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// cells are some columns of one row, by name.
type cells map[string]data.Value

// status returns the row's, if it is among the cells.
func (c cells) status() (s status, known bool) {
	state, reason := c[stateColumn], c[statusColumn]
	return status{state.Int(), reason.Int()}, state.Kind() == data.Int
}

// version returns the condition under which only this version of the row is written.
func (c cells) version() string { return cmp.Or(c[endpoint.Version].Raw(), "*") }

func idKeys(ids []uuid.UUID) *data.Batch {
	keys := data.NewBatch(1)
	for _, id := range ids {
		keys.Append(data.Origin{}, []data.Value{data.UUIDValue(id)})
	}
	return keys
}

// byID returns some columns of the rows that are there.
func (t *table) byID(ctx context.Context, ids []uuid.UUID, names []string) (map[uuid.UUID]cells, error) {
	found, err := t.Find(ctx, []string{t.PrimaryIdAttribute}, idKeys(ids), names)
	if err != nil {
		return nil, err
	}
	rows := make(map[uuid.UUID]cells, len(found.Keys))
	for i, key := range found.Keys {
		row := make(cells, len(names))
		for c, name := range names {
			row[name] = found.Rows.Cols[c].At(i)
		}
		rows[ids[key]] = row
	}
	return rows, nil
}
