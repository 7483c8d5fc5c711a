package sqldb

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// Rows implements [endpoint.Reader].
func (d *destination) Rows(ctx context.Context, names []string) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		t, err := d.table(ctx)
		var columns []dialect.Column
		if err == nil && !t.Missing {
			columns, err = columnsOf(t, names)
		}
		if err != nil {
			yield(nil, err)
		} else if !t.Missing {
			for i := range columns {
				columns[i].Single = false // as it was sent, not as people would spell it
			}
			(&source{store: d.store, table: t, columns: columns}).Read(ctx, endpoint.Scan{Columns: upTo(len(columns))})(yield)
		}
	}
}

// respelled returns which of the columns the server reads by a rule of its own.
func (d *destination) respelled(names []string) (at []int, columns []dialect.Column) {
	fields := dialect.Fields(d.found.Columns)
	for i, name := range names {
		found := fields.Index(name)
		if found < 0 { // Sluice creates no such column
			continue
		}
		if c := d.found.Columns[found]; c.Cast != "" && c.Kind == data.Text {
			at, columns = append(at, i), append(columns, c)
		}
	}
	return at, columns
}

// Normalizes implements [endpoint.Normalizer].
func (d *destination) Normalizes(names []string) bool {
	at, _ := d.respelled(names)
	return at != nil
}

// Normalize implements [endpoint.Normalizer].
func (d *destination) Normalize(ctx context.Context, names []string, rows *data.Batch) (*data.Batch, error) {
	out := rows.Project(upTo(len(rows.Cols)))
	at, columns := d.respelled(names)
	for i, column := range columns {
		cells := rows.Cols[at[i] : at[i]+1]
		spelled := map[int]data.Value{}
		filled := slices.DeleteFunc(upTo(rows.Len()), func(row int) bool { return cells[0].At(row).Absent() })
		for chunk := range slices.Chunk(filled, keysPerQuery) {
			if err := d.cast(ctx, dialect.Rows{Columns: []dialect.Column{column}, Cells: cells, Pick: chunk}, spelled); err != nil {
				return nil, err
			}
		}
		out.Cols[at[i]] = data.Column{}
		for row := range rows.Len() {
			out.Cols[at[i]].Append(cmp.Or(spelled[row], cells[0].At(row)))
		}
	}
	return out, nil
}

// cast has the server read some cells of one column, and halves them to step over one that it refuses.
func (d *destination) cast(ctx context.Context, rows dialect.Rows, spelled map[int]data.Value) error {
	column := rows.Columns[0]
	err := d.store.read(ctx, func(c dialect.Conn) error {
		from, args, err := c.Keys(ctx, rows)
		if err != nil {
			return err
		}
		q := dialect.Query{
			SQL:  "SELECT w.n, " + column.Select.Of(column.Staged(0)) + " FROM " + from + " w",
			Args: args, Columns: []dialect.Column{dialect.Plain(data.Int), column},
		}
		return c.Query(ctx, q, func(row []data.Value) bool {
			spelled[int(row[0].Int())] = row[1].Clone()
			return true
		})
	})
	if !fault.Is(err, fault.BadRow) {
		return err
	}
	if half := len(rows.Pick) / 2; half > 0 {
		return cmp.Or(d.cast(ctx, rows.Only(rows.Pick[:half]), spelled), d.cast(ctx, rows.Only(rows.Pick[half:]), spelled))
	}
	return nil
}

// Tables implements [endpoint.Catalog].
func (s *Store) Tables(ctx context.Context) (tables []endpoint.Named, err error) {
	err = s.read(ctx, func(c dialect.Conn) error {
		names, err := c.Tables(ctx)
		tables = nil
		for i := 0; i < len(names) && err == nil; i++ {
			var t *dialect.Table
			t, err = c.Describe(ctx, names[i])
			if err == nil && !t.View && !t.Partition && t.Local != ledgerName && t.Schema != stateSchema {
				tables = append(tables, endpoint.Named{Name: t.Name, Labels: []string{t.Local}})
			}
		}
		return err
	})
	return tables, err
}

// stateSchema is where Sluice keeps shared state, which is nobody's data.
const stateSchema = "sluice_state"

// Outline implements [endpoint.Catalog].
func (s *Store) Outline(ctx context.Context, table string) (o endpoint.Outline, err error) {
	t, err := s.describe(ctx, table)
	if err != nil || t.Missing {
		return o, err
	}
	for _, index := range t.Indexes {
		if index.Unique && !slices.Contains(index.Columns, "") {
			o.Keys = append(o.Keys, index.Columns)
		}
	}
	var rows [][]string
	err = s.read(ctx, func(c dialect.Conn) (err error) {
		rows, err = c.ForeignKeys(ctx, t)
		return err
	})
	for i, row := range rows {
		if i == 0 || row[0] != rows[i-1][0] {
			o.ForeignKeys = append(o.ForeignKeys, endpoint.ForeignKey{Parent: dialect.JoinName(row[2], row[3])})
		}
		last := &o.ForeignKeys[len(o.ForeignKeys)-1]
		last.Columns, last.ParentColumns = append(last.Columns, row[1]), append(last.ParentColumns, row[4])
	}
	return o, err
}
