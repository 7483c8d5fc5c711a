package sqldb

import (
	"context"
	"slices"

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
	staged writeTable
	result endpoint.Result
	// overruled counts the updated rows in which a trigger put a value of its own.
	overruled int
}

// A finding is what the table holds under a row's key.
type finding uint8

const (
	absent finding = iota
	same
	different
	respelled // it differs in the spelling of its key, and perhaps more
	newer
	unranked // its newest is neither a number nor a time
	several
	beaten  // by another row of the write, with a key that the database holds equal
	refused // and among the write's failures already
)

var errRaced = &fault.Error{Class: fault.Contended, Msg: "the rows kept changing, or may not be changed by this user"}

func (m *merge) acquire() error {
	lock := m.lock
	m.lock = nil
	if lock == nil {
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
	return m.insert(ctx, m.rows(m.order))
}

// merge applies the rows as the load's mode says.
func (m *merge) merge(ctx context.Context) error {
	rows, err := m.screen(ctx, m.rows(m.order))
	if err != nil {
		return err
	}
	u := m.newUpdate(rows)
	w, err := m.stage(ctx, u.rows)
	if err != nil {
		return err
	}
	findings := make([]finding, m.write.Rows.Len())
	if err := m.findTwins(ctx, w, findings); err != nil {
		return err
	}
	pinned, err := m.compare(ctx, w, u, findings)
	if err != nil {
		return err
	}
	updates, respellings, inserts := m.sort(rows.Pick, findings)
	if err := m.update(ctx, u, pinned.Only(updates), u.values.set); err != nil {
		return err
	}
	if err := m.update(ctx, u, pinned.Only(respellings), slices.Concat(u.key.set, u.values.set)); err != nil {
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
	m.result.Failed = append(m.result.Failed, failed...)
	return rows.Only(dialect.Outcome{Failed: failed}.Passed(rows.Pick)), err
}

// sort accounts for the rows that need no write, and returns the others.
func (m *merge) sort(rows []int, findings []finding) (updates, respellings, inserts []int) {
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
		case found == respelled:
			respellings = append(respellings, row)
		default:
			updates = append(updates, row)
		}
	}
	return updates, respellings, inserts
}

// remove deletes the rows with the write's keys.
func (m *merge) remove(ctx context.Context) error {
	keys := dialect.Rows{Columns: pick(m.columns, m.load.Key), Cells: m.write.Rows.Cols, Pick: upTo(m.write.Rows.Len())}
	// The engine takes a respelled key for a new one. Deleting the old spelling must spare the row.
	u := update{rows: keys}
	for i, c := range keys.Columns {
		if c.Loose && !c.FoldsCase {
			u.key.differs = append(u.key.differs, m.db.Differs(c, "t."+m.db.Quote(c.Name), c.Staged(i)))
		}
	}
	unversioned := *m.target
	unversioned.load.Newest = -1
	m.target = &unversioned

	w, err := m.stage(ctx, keys)
	if err != nil {
		return err
	}
	findings := make([]finding, len(keys.Pick))
	pinned, err := m.compare(ctx, w, u, findings)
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
	return m.delete(ctx, pinned.Only(present))
}

func (m *merge) fail(row int, err error) {
	m.result.Failed = append(m.result.Failed, endpoint.Failure{Row: row, Err: err})
}
