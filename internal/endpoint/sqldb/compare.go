package sqldb

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// A match is a row of the table that has the key of one of the write's.
type match struct {
	row   int
	found finding // same, different or respelled
	pins  []data.Value
	// other quotes its key, if the load takes that for another record's.
	other string
}

// eachMatch joins the table with w, which holds the rows of u. A match is valid during the call.
func (m *merge) eachMatch(ctx context.Context, w string, u update, pins []dialect.Column, visit func(match)) error {
	list := fmt.Sprintf("w.n, CASE WHEN %s THEN %d WHEN %s THEN %d ELSE %d END", anyOf(u.key.differs), respelled, anyOf(u.values.differs), different, same)
	if len(pins) > 0 {
		list += ", " + selectList(m.db, pins)
	}
	q := dialect.Query{Columns: append([]dialect.Column{dialect.Plain(data.Int), dialect.Plain(data.Int)}, pins...)}
	exact := m.exactColumns()
	for _, i := range exact {
		list += ", " + m.otherSpelling(i)
		q.Columns = append(q.Columns, u.rows.Columns[i])
	}
	q.SQL = "SELECT " + list + " FROM " + m.join(w)
	return m.tx.Query(ctx, q, func(values []data.Value) bool {
		row, rest := int(values[0].Int()), values[2:]
		visit(match{row, finding(values[1].Int()), rest[:len(pins)], misspelled(u.rows, row, exact, rest[len(pins):])})
		return true
	})
}

// compare notes what the table holds for each row of u, which are staged in w. It returns them with their pins.
func (m *merge) compare(ctx context.Context, w string, u update, findings []finding) (dialect.Rows, error) {
	rows, pins := u.rows, m.pins()
	if err := m.acquire(); err != nil {
		return rows, err
	}
	seen := data.NewBatch(len(pins))
	seen.Append(data.Origin{}, make([]data.Value, len(pins))) // stands for the rows that need no pins
	seenAt := make([]int, len(findings))
	taken := map[int]string{} // by row, the other spelling of its key
	err := m.eachMatch(ctx, w, u, pins, func(stored match) {
		row := stored.row
		if stored.other != "" {
			taken[row] = stored.other
		}
		switch {
		case findings[row] == beaten, findings[row] == refused:
		case findings[row] != absent:
			findings[row] = several
		case stored.found == same || m.load.Newest < 0:
			findings[row] = stored.found
		default:
			findings[row] = outranks(stored.pins[0], m.write.Rows.Cols[m.load.Newest].At(row), stored.found)
		}
		if findings[row] == different || findings[row] == respelled || m.write.Op == endpoint.Delete {
			seenAt[row] = seen.Len()
			seen.Append(data.Origin{}, stored.pins)
		}
	})
	m.refuseTaken(taken, findings)
	if seen.Len() > 1 {
		rows.Columns, rows.Cells = slices.Concat(rows.Columns, pins), slices.Concat(rows.Cells, seen.Take(seenAt).Cols)
	}
	return rows, err
}

// outranks compares the newest of a stored row with that of one sent. If the one sent wins, the finding is otherwise.
func outranks(stored, sent data.Value, otherwise finding) finding {
	switch isNewer, ok := convert.Outranks(stored, sent); {
	case !ok:
		return unranked
	case isNewer:
		return newer
	}
	return otherwise
}
