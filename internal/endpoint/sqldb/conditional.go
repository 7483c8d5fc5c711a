package sqldb

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// A condition is rows of a conditional write that test the same columns, and set the same.
type condition struct {
	// tested starts with the key.
	tested, set []int
	rows        []int
}

// changeIfExpected updates or deletes the rows that are still as they were read.
func (m *merge) changeIfExpected(ctx context.Context) error {
	for _, c := range m.conditions() {
		rows := dialect.Rows{
			Columns: slices.Concat(pick(m.columns, c.tested), pick(m.columns, c.set)),
			Cells:   slices.Concat(pick(m.write.Expected.Cols, c.tested), pick(m.write.Rows.Cols, c.set)),
			Pick:    c.rows,
		}
		unchanged, err := m.stillExpected(ctx, rows, len(c.tested))
		if err != nil {
			return err
		}
		s := m.stepOf(ctx, func(from string) string { return m.conditionalStatement(rows.Columns, len(c.tested), from) })
		s.counted = true
		done, err := m.apply(ctx, rows.Only(unchanged), s)
		if err != nil {
			return err
		}
		m.result.Failed = append(m.result.Failed, done.Failed...)
		if m.write.Op == endpoint.Update {
			m.result.Updated += done.Changed
		}
	}
	return nil
}

func (m *merge) conditions() (all []*condition) {
	byShape := map[string]*condition{}
	var shape []byte
	for row := range m.write.Rows.Len() {
		shape = shape[:0]
		for _, c := range m.order {
			shape = append(shape, unsetFlag(m.write.Expected.Cols[c].At(row)), 1)
			if m.write.Op == endpoint.Update {
				shape[len(shape)-1] = unsetFlag(m.write.Rows.Cols[c].At(row))
			}
		}
		alike := byShape[string(shape)]
		if alike == nil {
			alike = m.conditionOf(shape)
			byShape[string(shape)], all = alike, append(all, alike)
		}
		alike.rows = append(alike.rows, row)
	}
	return all
}

// conditionOf reads two flags for each column: whether its expected cell is unset, and whether its new one is.
func (m *merge) conditionOf(shape []byte) *condition {
	c := new(condition)
	for i, column := range m.order {
		if shape[2*i] == 0 || i < len(m.load.Key) {
			c.tested = append(c.tested, column)
		}
		if shape[2*i+1] == 0 {
			c.set = append(c.set, column)
		}
	}
	return c
}

// stillExpected returns the rows whose first columns, that many, are those of the table's row. It fails the others.
// The cells are compared as they are read, since a stored value may have another spelling than we would give it.
func (m *merge) stillExpected(ctx context.Context, rows dialect.Rows, tested int) (unchanged []int, err error) {
	w, err := m.stage(ctx, rows)
	if err != nil {
		return nil, err
	}
	columns := rows.Columns[:tested]
	q := dialect.Query{
		SQL:     "SELECT w.n, " + selectList(m.db, columns) + " FROM " + m.join(w),
		Columns: append([]dialect.Column{dialect.Plain(data.Int)}, columns...),
	}
	findings := make(map[int]finding, len(rows.Pick))
	err = m.tx.Query(ctx, q, func(values []data.Value) bool {
		row, found := int(values[0].Int()), same
		for i, v := range values[1:] {
			if !v.Equal(rows.Cells[i].At(row)) {
				found = different
			}
		}
		if findings[row] != absent {
			found = several
		}
		findings[row] = found
		return true
	})
	for _, row := range rows.Pick {
		switch findings[row] {
		case same:
			unchanged = append(unchanged, row)
		case several:
			m.fail(row, endpoint.ErrSeveral)
		default:
			m.fail(row, endpoint.ErrChanged)
		}
	}
	return unchanged, err
}

// conditionalStatement tests the columns again where another session may have come in between.
// Its count then falls short, and the write is tried afresh.
func (m *merge) conditionalStatement(columns []dialect.Column, tested int, from string) string {
	var differs, set []string
	for i, c := range columns {
		name := m.db.Quote(c.Name)
		if i >= tested {
			set = append(set, name+" = "+c.Staged(i))
		} else if !m.db.Serial {
			differs = append(differs, m.db.Differs(c, "t."+name, c.Staged(i)))
		}
	}
	on := m.on + " AND NOT (" + anyOf(differs) + ")"
	if m.write.Op == endpoint.Delete {
		return m.db.Delete(m.table, from, on)
	}
	return m.db.Update(m.table, strings.Join(set, ", "), from, on)
}
