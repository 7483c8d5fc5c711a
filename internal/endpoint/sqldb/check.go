package sqldb

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// A trigger, a rule or row security can drop a row, hide it or change its key,
// with no error. The next run would then add it again. So in such a table each
// step is checked, and is undone for the rows that did not end up as sent.

var (
	errNotAdded   = fault.Rowf("a trigger, a rule or row security dropped the row, hid it or changed its key")
	errNotChanged = fault.Rowf("a trigger, a rule or row security dropped the update, hid the row or changed its key")
	errNotDeleted = fault.Rowf("a trigger, a rule or row security kept the row from being deleted")
)

// A trial applies a step to some rows, and looks at what came of it.
type trial func(ctx context.Context, rows dialect.Rows, s step) (dialect.Outcome, suspicion, error)

// A suspicion is rows among which some did not end up as sent, or all if it is certain.
type suspicion struct {
	rows    []int
	certain bool
	why     error
}

// checked runs a trial, and again without the rows that it blames.
func (m *merge) checked(ctx context.Context, rows dialect.Rows, s step, try trial) (dialect.Outcome, error) {
	var all dialect.Outcome
	// Of a trigger that adds 1 to each key, a trial blames only the first row. Halving keeps that from taking n trials of n rows.
	retried := false
	for pending := [][]int{rows.Pick}; len(pending) > 0; {
		some := pending[0]
		pending = pending[1:]
		if len(some) == 0 {
			continue
		}
		done, suspects, err := m.tryOnce(ctx, rows.Only(some), s, try)
		if err != nil {
			return dialect.Outcome{}, err
		}
		if len(suspects.rows) == 0 {
			all.Failed = append(all.Failed, done.Failed...)
			continue
		}
		rest := without(some, suspects.rows)
		next := [][]int{rest}
		switch {
		case suspects.certain:
			for _, row := range suspects.rows {
				all.Failed = append(all.Failed, endpoint.Failure{Row: row, Err: suspects.why})
			}
			if retried {
				next = halves(rest)
			}
		case !s.singly:
			s.singly, next = true, [][]int{some}
		case len(rest) > 0:
			next = append(next, suspects.rows)
		default:
			next = halves(some)
		}
		pending, retried = append(next, pending...), true
	}
	return all, nil
}

func halves(rows []int) [][]int { return [][]int{rows[:len(rows)/2], rows[len(rows)/2:]} }

// tryOnce undoes a trial that has suspects. Unless it is an Each write, the whole write then fails.
func (m *merge) tryOnce(ctx context.Context, rows dialect.Rows, s step, try trial) (done dialect.Outcome, suspects suspicion, err error) {
	attempt := func() (err error) {
		done, suspects, err = try(ctx, rows, s)
		if err == nil && len(suspects.rows) > 0 {
			return suspects.why
		}
		return err
	}
	if !m.write.Each {
		err = attempt()
		return done, suspects, err
	}
	err = m.tx.Try(ctx, attempt)
	if err == suspects.why {
		err = nil
	}
	return done, suspects, err
}

// find returns the rows of u by what the table now holds for them: absent, same, different or several.
func (m *merge) find(ctx context.Context, u update) (map[finding][]int, error) {
	if len(u.rows.Pick) == 0 {
		return nil, nil
	}
	w, err := m.stage(ctx, u.rows)
	if err != nil {
		return nil, err
	}
	findings := make(map[int]finding, len(u.rows.Pick))
	err = m.eachMatch(ctx, w, u, nil, func(stored match) {
		switch {
		case stored.other != "":
		case findings[stored.row] != absent:
			findings[stored.row] = several
		case stored.found == same:
			findings[stored.row] = same
		default:
			findings[stored.row] = different
		}
	})
	rows := map[finding][]int{}
	for _, row := range u.rows.Pick {
		rows[findings[row]] = append(rows[findings[row]], row)
	}
	return rows, err
}

// findKeys is find for the keys of rows alone.
func (m *merge) findKeys(ctx context.Context, rows dialect.Rows) (map[finding][]int, error) {
	n := len(m.load.Key)
	return m.find(ctx, update{rows: dialect.Rows{Columns: rows.Columns[:n], Cells: rows.Cells[:n], Pick: rows.Pick}})
}

// astray blames the rows that their keys do not find. One that went under another's key doubles that, so it is blamed first.
func astray(found map[finding][]int, why error) suspicion {
	if len(found[absent]) > 0 {
		return suspicion{found[absent], true, why}
	}
	return suspicion{found[several], true, endpoint.ErrSeveral}
}

// findInserts looks for each new row by its key. A trigger may have routed it to a partition, and counted nothing.
func (m *merge) findInserts(ctx context.Context, rows dialect.Rows, s step) (dialect.Outcome, suspicion, error) {
	done, err := m.apply(ctx, rows, s)
	if err != nil {
		return done, suspicion{}, err
	}
	found, err := m.findKeys(ctx, rows.Only(done.Passed(rows.Pick)))
	return done, astray(found, errNotAdded), err
}

// findUpdates takes a row that still differs for dropped, unless the database
// counted it: a trigger may well set a value of its own, such as a time.
func (m *merge) findUpdates(u update) trial {
	return func(ctx context.Context, rows dialect.Rows, s step) (dialect.Outcome, suspicion, error) {
		done, err := m.apply(ctx, rows, s)
		if err != nil {
			return done, suspicion{}, err
		}
		u.rows.Pick = done.Passed(rows.Pick)
		found, err := m.find(ctx, u)
		suspects := astray(found, errNotChanged)
		switch {
		case len(suspects.rows) > 0:
		case done.Changed == 0 || m.table.InsteadOfUpdate:
			suspects = suspicion{found[different], true, errNotChanged}
		case done.Changed+len(done.Uncounted) >= len(u.rows.Pick):
			suspects = suspicion{without(done.Uncounted, found[same]), true, errNotChanged}
		default:
			suspects = suspicion{found[different], false, errNotChanged}
		}
		if len(suspects.rows) == 0 { // so the trial stands
			m.overruled += len(found[different])
		}
		return done, suspects, err
	}
}

// tallyInserts counts the new rows, which have no key to be found by.
func (m *merge) tallyInserts(ctx context.Context, rows dialect.Rows, s step) (done dialect.Outcome, suspects suspicion, err error) {
	added, err := m.tally(ctx, len(rows.Pick), func() (counted int, err error) {
		done, err = m.apply(ctx, rows, s)
		return done.Changed, err
	})
	switch passed := done.Passed(rows.Pick); {
	case added >= len(passed):
	case added <= 0:
		suspects = suspicion{passed, true, errNotAdded}
	case done.Uncounted != nil: // dropped, or routed to an heir
		suspects = suspicion{done.Uncounted, false, errNotAdded}
	default:
		suspects = suspicion{rows.Pick, false, errNotAdded}
	}
	return done, suspects, err
}

// tally returns how many rows an insert of that many left in the table.
func (m *merge) tally(ctx context.Context, sent int, insert func() (int, error)) (int, error) {
	// A row that this user cannot see would outlast the next replace.
	if m.table.InsteadOfInsert || m.table.Guarded && m.load.Mode == endpoint.Replace {
		return m.growth(ctx, insert)
	}
	if tallier, ok := m.tx.(dialect.Tallier); ok && m.table.Triggers {
		return tallier.Tally(ctx, m.table, insert)
	}
	_, err := insert()
	return sent, err
}

// growth counts the whole table before an insert and after it.
func (m *merge) growth(ctx context.Context, insert func() (int, error)) (int, error) {
	before, err := count(ctx, m.tx, m.db, m.table.SQL)
	if err != nil {
		return 0, err
	}
	if _, err := insert(); err != nil {
		return 0, err
	}
	after, err := count(ctx, m.tx, m.db, m.table.SQL)
	return int(after - before), err
}

// count returns the number of rows in from.
func count(ctx context.Context, c dialect.Conn, db dialect.Database, from string, args ...data.Value) (int64, error) {
	return number(ctx, c, dialect.Query{SQL: "SELECT " + cmp.Or(db.Count, "COUNT(*)") + " FROM " + from, Args: args})
}

// number runs a query that selects one integer. Null is 0.
func number(ctx context.Context, c dialect.Conn, q dialect.Query) (n int64, err error) {
	q.Columns = []dialect.Column{dialect.Plain(data.Int)}
	err = c.Query(ctx, q, func(row []data.Value) bool {
		n = row[0].Int()
		return true
	})
	return n, err
}

// refuseSurvivors fails the rows that a delete has left. It undoes nothing: a
// trigger that marks a row as deleted, in place of deleting it, has done its job.
func (m *merge) refuseSurvivors(ctx context.Context, rows dialect.Rows) error {
	found, err := m.findKeys(ctx, rows)
	for _, row := range slices.Concat(found[same], found[several]) {
		m.fail(row, errNotDeleted)
	}
	return err
}
