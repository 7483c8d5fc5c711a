package sqldb

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// A merge is one write within its transaction.
type merge struct {
	*target
	tx    dialect.Writer
	write endpoint.Write
	// lock, unless nil, is called before the table is first touched. Copying
	// comes before it, and so overlaps with the merge that holds the lock.
	lock   func() error
	result endpoint.Result
}

// A finding is what the table holds under a row's key.
type finding uint8

const (
	absent finding = iota
	same
	different
	newer
	unranked // its newest is neither a number nor a time
	several
	beaten  // by another row of the write, with a key that the database holds equal
	refused // and among the write's failures already
)

var errRaced = &fault.Error{Class: fault.Contended, Msg: "the rows kept changing, or may not be changed by this user"}

func (m *merge) acquire() error {
	lock := m.lock
	if m.lock = nil; lock == nil {
		return nil
	}
	return lock()
}

// rows returns all the rows of the write, with the given columns.
func (m *merge) rows(columns []int) dialect.Rows {
	return dialect.Rows{Columns: pick(m.columns, columns), Cells: pick(m.write.Rows.Cols, columns), Pick: upTo(m.write.Rows.Len())}
}

// add inserts every row, without looking for its key.
func (m *merge) add(ctx context.Context) error {
	if err := m.acquire(); err != nil {
		return err
	}
	return m.insert(ctx, m.rows(m.order))
}

// merge applies the rows as the load's mode says.
func (m *merge) merge(ctx context.Context) error {
	rows, err := m.screen(ctx, m.rows(m.order))
	if err != nil {
		return err
	}
	findings := make([]finding, m.write.Rows.Len())
	if err := m.findTwins(ctx, m.rows(m.load.Key).Only(rows.Pick), findings); err != nil {
		return err
	}
	flagged, set, differs := m.changes(rows)
	pinned, err := m.compare(ctx, flagged, differs, findings)
	if err != nil {
		return err
	}
	updates, inserts := m.sort(rows.Pick, findings)
	m.result.Updated, err = m.change(ctx, pinned.Only(updates), func(from string) string {
		return m.db.Update(m.table, set, from, m.pinned(len(flagged.Columns)))
	})
	if err != nil {
		return err
	}
	return m.insert(ctx, rows.Only(inserts))
}

// screen sets aside, in an Each write, the rows that could not even be compared.
func (m *merge) screen(ctx context.Context, rows dialect.Rows) (dialect.Rows, error) {
	if !m.write.Each {
		return rows, nil
	}
	failed, err := m.tx.Screen(ctx, rows)
	bad := make(map[int]bool, len(failed))
	for _, f := range failed {
		bad[f.Row] = true
	}
	m.result.Failed = append(m.result.Failed, failed...)
	return rows.Only(slices.DeleteFunc(rows.Pick, func(row int) bool { return bad[row] })), err
}

// sort accounts for the rows that need no write, and returns the others.
func (m *merge) sort(rows []int, findings []finding) (updates, inserts []int) {
	r, mode := &m.result, m.load.Mode
	if m.write.Op == endpoint.Update {
		mode = endpoint.UpdateOnly
	}
	for _, row := range rows {
		switch found := findings[row]; {
		case found == refused:
		case found == beaten:
			r.Superseded = append(r.Superseded, row)
		case found == several:
			m.fail(row, endpoint.ErrSeveral)
		case found == absent && mode == endpoint.UpdateOnly, found != absent && mode == endpoint.InsertOnly:
			r.Filtered = append(r.Filtered, row)
		case found == absent:
			inserts = append(inserts, row)
		case found == same:
			r.Unchanged++
		case found == newer:
			r.Superseded = append(r.Superseded, row)
		case found == unranked:
			m.fail(row, endpoint.ErrUnranked)
		default:
			updates = append(updates, row)
		}
	}
	return updates, inserts
}

// remove deletes the rows with the write's keys.
func (m *merge) remove(ctx context.Context) error {
	keys := dialect.Rows{Columns: pick(m.columns, m.load.Key), Cells: m.write.Rows.Cols, Pick: upTo(m.write.Rows.Len())}
	// The engine takes a respelled key for a new one. Deleting the old spelling must spare the row.
	respelled := []string{never}
	for i, c := range keys.Columns {
		if c.Loose && !c.FoldsCase {
			respelled = append(respelled, m.db.Differs(c, "t."+m.db.Quote(c.Name), c.Staged(i)))
		}
	}
	unversioned := *m.target
	unversioned.load.Newest = -1
	m.target = &unversioned

	findings := make([]finding, len(keys.Pick))
	pinned, err := m.compare(ctx, keys, strings.Join(respelled, " OR "), findings)
	if err != nil {
		return err
	}
	var present []int
	for row, found := range findings {
		if found == several {
			m.fail(row, endpoint.ErrSeveral)
		} else if found == same {
			present = append(present, row)
		}
	}
	_, err = m.change(ctx, pinned.Only(present), func(from string) string {
		return m.db.Delete(m.table, from, m.pinned(len(keys.Columns)))
	})
	return err
}

// compare stages rows, and notes what the table holds for each. It returns them with their pins.
func (m *merge) compare(ctx context.Context, rows dialect.Rows, differs string, findings []finding) (dialect.Rows, error) {
	w, err := m.tx.Stage(ctx, rows)
	if err == nil {
		err = m.acquire()
	}
	if err != nil {
		return rows, err
	}
	pins := m.pins()
	list := "w.n, CASE WHEN " + differs + " THEN 1 ELSE 0 END"
	if len(pins) > 0 {
		list += ", " + selectList(m.db, pins)
	}
	q := dialect.Query{Columns: append([]dialect.Column{dialect.Plain(data.Int), dialect.Plain(data.Int)}, pins...)}
	exact := m.exactColumns()
	for _, i := range exact {
		list += ", " + m.otherSpelling(i)
		q.Columns = append(q.Columns, rows.Columns[i])
	}
	q.SQL = "SELECT " + list + " FROM " + m.join(w)
	taken := map[int]string{} // by row, the other spelling of its key

	seen := data.NewBatch(len(pins))
	seen.Append(data.Origin{}, make([]data.Value, len(pins))) // stands for the rows that need no pins
	seenAt := make([]int, len(findings))
	err = m.tx.Query(ctx, q, func(values []data.Value) bool {
		row, stored := int(values[0].Int()), values[2:2+len(pins)]
		if other := misspelled(rows, row, exact, values[2+len(pins):]); other != "" {
			taken[row] = other
		}
		switch {
		case findings[row] == beaten, findings[row] == refused:
		case findings[row] != absent:
			findings[row] = several
		case values[1].Int() == 0:
			findings[row] = same
		case m.load.Newest < 0:
			findings[row] = different
		default:
			findings[row] = outranks(stored[0], m.write.Rows.Cols[m.load.Newest].At(row))
		}
		if findings[row] == different || m.write.Op == endpoint.Delete {
			seenAt[row] = seen.Len()
			seen.Append(data.Origin{}, stored)
		}
		return true
	})
	m.refuseTaken(taken, findings)
	if seen.Len() > 1 {
		rows.Columns, rows.Cells = slices.Concat(rows.Columns, pins), slices.Concat(rows.Cells, seen.Take(seenAt).Cols)
	}
	return rows, err
}

// outranks compares the newest of a stored row with that of one sent.
func outranks(stored, sent data.Value) finding {
	switch isNewer, ok := convert.Outranks(stored, sent); {
	case !ok:
		return unranked
	case isNewer:
		return newer
	}
	return different
}

func (m *merge) fail(row int, err error) {
	m.result.Failed = append(m.result.Failed, endpoint.Failure{Row: row, Err: err})
}
