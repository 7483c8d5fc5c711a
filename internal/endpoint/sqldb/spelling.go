package sqldb

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// A collation may hold two keys equal that are spelled differently, and only
// the database knows which. Twins are such keys within one write.

// exactColumns returns the places in the key of the columns whose spelling must match.
func (t *target) exactColumns() []int {
	if !t.load.ExactKey {
		return nil
	}
	return slices.DeleteFunc(upTo(len(t.load.Key)), func(i int) bool { return !t.columns[t.load.Key[i]].Insensitive })
}

// otherSpelling selects a column of the stored key, or null if it is spelled as in w.
func (t *target) otherSpelling(i int) string {
	c := t.columns[t.load.Key[i]]
	stored := "t." + t.db.Quote(c.Name)
	return "CASE WHEN " + t.db.Differs(c, stored, c.Staged(i)) + " THEN " + c.Select.Of(stored) + " END"
}

// misspelled quotes the stored key that a row matched, if it is another record's.
// stored has an [target.otherSpelling] for each of the exact columns.
func misspelled(rows dialect.Rows, row int, exact []int, stored []data.Value) string {
	var others []string
	for i, c := range exact {
		sent := rows.Cells[c].At(row)
		if !data.SameSpelling(stored[i], sent) || stored[i].Kind() == data.Bytes && !stored[i].Equal(sent) {
			others = append(others, strconv.Quote(stored[i].String()))
		}
	}
	return strings.Join(others, ", ")
}

// refuseTaken fails the rows whose keys the table holds in another spelling. A
// delete has nothing to do for such a key: the row is not its own.
func (m *merge) refuseTaken(taken map[int]string, findings []finding) {
	for _, row := range slices.Sorted(maps.Keys(taken)) {
		switch found := findings[row]; {
		case found == refused, found == several:
		case m.write.Op == endpoint.Delete:
			findings[row] = absent
		default:
			findings[row] = refused
			m.fail(row, endpoint.ErrKeyTaken(taken[row]+", in table "+m.table.Name))
		}
	}
}

// findTwins settles the keys that only the database knows to be equal.
func (m *merge) findTwins(ctx context.Context, w string, findings []finding) error {
	if !m.loose {
		return nil
	}
	keys := m.rows(m.load.Key)
	q := dialect.Query{
		SQL: fmt.Sprintf("SELECT n, leader FROM (SELECT w.n, MIN(w.n) OVER (PARTITION BY %s) AS leader FROM %s w) g WHERE n <> leader ORDER BY leader, n",
			dialect.Slots(keys.Columns), w),
		Columns: []dialect.Column{dialect.Plain(data.Int), dialect.Plain(data.Int)},
	}
	var groups [][]int
	err := m.tx.Query(ctx, q, func(values []data.Value) bool {
		row, leader := int(values[0].Int()), int(values[1].Int())
		if len(groups) == 0 || groups[len(groups)-1][0] != leader {
			groups = append(groups, []int{leader})
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], row)
		return true
	})
	for _, twins := range groups {
		if !m.refuseTwins(keys, twins, findings) {
			m.pickWinner(twins, findings)
		}
	}
	return err
}

// refuseTwins fails all the twins if they are not spelled as one record's key, and reports whether it did.
func (m *merge) refuseTwins(keys dialect.Rows, twins []int, findings []finding) bool {
	exact := m.exactColumns()
	for _, row := range twins {
		other := ""
		for i := 0; i < len(twins) && other == ""; i++ {
			var spelled []data.Value
			for _, c := range exact {
				spelled = append(spelled, keys.Cells[c].At(twins[i]))
			}
			other = misspelled(keys, row, exact, spelled)
		}
		if other == "" {
			return false // the first is like all the others
		}
		findings[row] = refused
		m.fail(row, endpoint.ErrKeyTaken(other+", in the source"))
	}
	return true
}

// pickWinner leaves the newest of the twins to be written, or else the last.
func (m *merge) pickWinner(twins []int, findings []finding) {
	winner := twins[0]
	for _, later := range twins[1:] {
		if c := m.load.Newest; c >= 0 && outranks(m.write.Rows.Cols[c].At(winner), m.write.Rows.Cols[c].At(later), different) == newer {
			findings[later] = beaten
			continue
		}
		findings[winner] = beaten
		winner = later
	}
}
