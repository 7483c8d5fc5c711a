package sqldb

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// chunkRows is how many rows go one by one for the sake of a bad one among them.
const chunkRows = 2000

// A step is a statement on rows of the table, which it reads from a write table.
type step struct {
	statement func(from string) string
	// bulk applies it to all of rows, and returns how many it changed.
	bulk func(rows dialect.Rows) (int, error)
	// counted steps must change every row, or else someone came between.
	counted bool
	// singly has an Each write go row by row from the start, to learn which rows are not counted.
	singly bool
}

// A writeTable is rows that have been staged.
type writeTable struct {
	name string
	rows dialect.Rows
}

// startsWith reports whether the table has just those rows, with their columns first.
func (w writeTable) startsWith(rows dialect.Rows) bool {
	sameName := func(a, b dialect.Column) bool { return a.Name == b.Name }
	return w.name != "" && len(rows.Columns) <= len(w.rows.Columns) &&
		slices.EqualFunc(rows.Columns, w.rows.Columns[:len(rows.Columns)], sameName) && slices.Equal(rows.Pick, w.rows.Pick)
}

// stage returns a write table that holds the rows, which may be the last one.
// An Each write always copies them, since undoing a step may undo its table.
func (m *merge) stage(ctx context.Context, rows dialect.Rows) (string, error) {
	if !m.write.Each && m.staged.startsWith(rows) {
		return m.staged.name, nil
	}
	if spare := m.db.MaxColumns - 1 - len(rows.Columns); spare < 0 {
		return "", fault.Invalidf(fault.Pos{}, "%d columns are too many to compare with table %s", len(m.columns), m.table.Name).
			WithFix("leave out %d of them under fields", -spare)
	}
	name, err := m.tx.Stage(ctx, rows)
	m.staged = writeTable{name, rows}
	return name, err
}

// stepOf returns the step that copies its rows, then takes the table's lock, then runs the statement.
func (m *merge) stepOf(ctx context.Context, statement func(from string) string) step {
	return step{statement: statement, bulk: func(rows dialect.Rows) (int, error) {
		w, err := m.stage(ctx, rows)
		if err != nil {
			return 0, err
		}
		if err := m.acquire(); err != nil {
			return 0, err
		}
		return m.tx.Exec(ctx, statement(w))
	}}
}

// insert leaves out the columns that a row does not set, so that they take their defaults.
func (m *merge) insert(ctx context.Context, all dialect.Rows) error {
	for _, rows := range shapes(all) {
		done, err := m.insertAlike(ctx, rows)
		if err != nil {
			return err
		}
		m.result.Created += len(rows.Pick) - len(done.Failed)
		m.result.Failed = append(m.result.Failed, done.Failed...)
	}
	return nil
}

func (m *merge) insertAlike(ctx context.Context, rows dialect.Rows) (dialect.Outcome, error) {
	s := m.stepOf(ctx, func(from string) string { return m.db.Insert(m.table, rows.Columns, from) })
	// Where rows have no key to be found by, the statement's count is part of the evidence.
	tallied := m.table.Meddles() && len(m.load.Key) == 0
	appends := len(rows.Columns) == 0 || !m.db.Stages && !tallied
	if appends {
		s.bulk = func(rows dialect.Rows) (int, error) {
			m.staged = writeTable{} // Append may use it
			return len(rows.Pick), m.tx.Append(ctx, m.table, rows)
		}
	}
	if appends || m.write.Each || m.table.Meddles() {
		if err := m.acquire(); err != nil {
			return dialect.Outcome{}, err
		}
	}
	switch {
	case m.write.Each && m.table.Skips && len(rows.Columns) > 0:
		failed, err := m.tx.(dialect.Skipper).AppendEach(ctx, m.table, rows)
		return dialect.Outcome{Failed: failed}, err
	case tallied:
		return m.checked(ctx, rows, s, m.tallyInserts)
	case m.table.Meddles():
		return m.checked(ctx, rows, s, m.findInserts)
	}
	return m.apply(ctx, rows, s)
}

// update makes the assignments in rows that have been compared.
func (m *merge) update(ctx context.Context, u update, rows dialect.Rows, set []string) (err error) {
	s := m.stepOf(ctx, func(from string) string {
		return m.db.Update(m.table, strings.Join(set, ", "), from, m.pinned(len(u.rows.Columns)))
	})
	var done dialect.Outcome
	if m.table.Meddles() {
		done, err = m.checked(ctx, rows, s, m.findUpdates(u))
	} else {
		s.counted = true
		done, err = m.apply(ctx, rows, s)
	}
	m.result.Updated += len(rows.Pick) - len(done.Failed)
	m.result.Failed = append(m.result.Failed, done.Failed...)
	return err
}

// delete removes rows that have been compared.
func (m *merge) delete(ctx context.Context, rows dialect.Rows) error {
	s := m.stepOf(ctx, func(from string) string { return m.db.Delete(m.table, from, m.pinned(len(m.load.Key))) })
	s.counted = !m.table.Meddles() && !m.recursive // a cascade may get to a row first
	done, err := m.apply(ctx, rows, s)
	m.result.Failed = append(m.result.Failed, done.Failed...)
	if err != nil || !m.table.Meddles() {
		return err
	}
	return m.refuseSurvivors(ctx, rows.Only(done.Passed(rows.Pick)))
}

// apply runs a step.
func (m *merge) apply(ctx context.Context, rows dialect.Rows, s step) (done dialect.Outcome, err error) {
	if len(rows.Pick) == 0 {
		return done, nil
	}
	if m.write.Each && !m.table.Fresh { // a new table has no constraints to refuse a row
		done, err = m.isolate(ctx, rows, s)
	} else {
		done.Changed, err = s.bulk(rows)
	}
	if err == nil && s.counted && done.Changed != len(rows.Pick)-len(done.Failed) {
		err = errRaced
	}
	return done, err
}

// isolate runs a step so that a refused row fails alone.
func (m *merge) isolate(ctx context.Context, rows dialect.Rows, s step) (all dialect.Outcome, err error) {
	for {
		all.Failed = nil
		hopeful := !s.singly
		for chunk := range slices.Chunk(rows.Pick, max(chunkRows, m.table.BestRows)) {
			done, err := m.attempt(ctx, rows.Only(chunk), s, hopeful)
			if err != nil {
				return dialect.Outcome{}, err
			}
			all.Changed += done.Changed
			all.Failed = append(all.Failed, done.Failed...)
			all.Uncounted = append(all.Uncounted, done.Uncounted...)
			hopeful = !s.singly && len(done.Failed) < 2
		}
		// A row that came before the one it refers to gets another turn.
		if !m.recursive || len(all.Failed) == 0 || len(all.Failed) == len(rows.Pick) {
			return all, nil
		}
		again := make([]int, len(all.Failed))
		for i, f := range all.Failed {
			again[len(again)-1-i] = f.Row // backwards, which suits a chain
		}
		rows = rows.Only(again)
	}
}

// attempt runs a step on all the rows at once, if there is hope of that, or
// else row by row. The loop is the server's, so a bad row costs no round trip.
func (m *merge) attempt(ctx context.Context, rows dialect.Rows, s step, hopeful bool) (done dialect.Outcome, err error) {
	if hopeful {
		err = m.tx.Try(ctx, func() (err error) {
			done.Changed, err = s.bulk(rows)
			return err
		})
		if !fault.Is(err, fault.BadRow) || errors.Is(err, dialect.ErrRolledBack) {
			return done, err
		}
	}
	if _, err := m.stage(ctx, rows); err != nil {
		return dialect.Outcome{}, err
	}
	return m.tx.Each(ctx, s.statement)
}
