package sqldb_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

func (f *fixture) customers() {
	f.sql(map[string][]string{
		sqlite:    {"CREATE TABLE t (id integer PRIMARY KEY, code text UNIQUE, v int CHECK (v >= 0))"},
		postgres:  {"CREATE TABLE t (id serial PRIMARY KEY, code text UNIQUE, v int CHECK (v >= 0))"},
		sqlServer: {"CREATE TABLE t (id int IDENTITY PRIMARY KEY, code nvarchar(9) UNIQUE, v int CHECK (v >= 0))"},
	})
}

func (f *fixture) conditional(j job, returns ...string) *loader {
	d, l := f.plan(j)
	l.Conditional, l.Returns = true, returns
	return f.startPlanned(d, l)
}

// failures spells the rows of a result that failed, with a ! for each that had changed.
func failures(r endpoint.Result) (text string) {
	for _, f := range r.Failed {
		text += strconv.Itoa(f.Row)
		if errors.Is(f.Err, endpoint.ErrChanged) {
			text += "!"
		}
	}
	return text
}

func (f *fixture) held(columns ...string) string {
	var rows []string
	for b, err := range f.destination("t").Features().Reader.Rows(f.Context(), columns) {
		f.must(err)
		for i := range b.Len() {
			rows = append(rows, data.KeyText(b.Row(i, nil), data.Span(0, len(columns))))
		}
	}
	slices.Sort(rows)
	return strings.Join(rows, "; ")
}

func TestAConditionalWriteLeavesRowsThatHaveChanged(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.customers()
		f.DB.Run("INSERT INTO t (code, v) VALUES ('a', 1), ('b', 2), ('c', NULL), ('d', 4), ('e', 5)")
		l := f.conditional(job{columns: "code v", key: "code", mode: endpoint.UpdateOnly})
		schema := l.load.Schema
		r, err := l.write(endpoint.Write{
			Op:       endpoint.Update,
			Expected: f.batch(schema, "a|1", "b|7", "c|NULL", "d|UNSET", "e|5", "gone|6"),
			Rows:     f.batch(schema, "UNSET|10", "UNSET|20", "UNSET|30", "renamed|UNSET", "UNSET|-1", "UNSET|60"),
		})
		f.must(err)
		f.equal("failures", failures(r), "1!45!")
		f.equal("rows", f.held("code", "v"), "a, 10; b, 2; c, 30; e, 5; renamed, 4")

		r, err = l.write(endpoint.Write{Op: endpoint.Delete, Expected: f.batch(schema, "a|1", "b|2"), Rows: f.batch(schema[:1], "a", "b")})
		f.must(err)
		f.equal("failures", failures(r), "0!")
		f.equal("rows", f.held("code"), "a; c; e; renamed")
	})
}

func TestAConditionalWriteSeesAnEditThatCommitsWhileItWaits(t *testing.T) {
	f := newFixture(t, postgres)
	f.customers()
	f.DB.Run("INSERT INTO t (code, v) VALUES ('a', 1)")
	l := f.conditional(job{columns: "code v", key: "code", mode: endpoint.UpdateOnly})
	w := endpoint.Write{Op: endpoint.Update, Expected: f.batch(l.load.Schema, "a|1"), Rows: f.batch(l.load.Schema, "UNSET|10")}
	edit := f.begin("UPDATE t SET v = 2")
	done := make(chan error)
	go func() {
		_, err := l.Write(f.Context(), w)
		done <- err
	}()
	for waiting := 0; waiting == 0; {
		f.must(f.QueryRow("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()").Scan(&waiting))
	}
	f.must(edit.Commit())
	f.fails(<-done, fault.Contended, "kept changing")
	f.equal("rows", f.held("code", "v"), "a, 2")
}

func TestACreateReturnsWhatWasAssignedAndIsNotRepeated(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.customers()
		l := f.conditional(job{columns: "code v", mode: endpoint.Append}, "id")
		w := endpoint.Write{Op: endpoint.Create, Each: true, Rows: f.batch(l.load.Schema, "a|1", "bad|-1", "c|UNSET", "d|4")}
		for i := range w.Rows.Len() {
			w.Pairings = append(w.Pairings, endpoint.Record{Book: uuid.UUID{7}, Name: uuid.UUID{byte(i)}, Value: "row " + strconv.Itoa(i)})
		}
		for range 2 {
			r, err := l.Write(f.Context(), w)
			f.must(err)
			f.equal("failures", failures(r), "1")
			id := r.Returned.Cols[0].At
			f.equal("rows", f.held("code", "id"), fmt.Sprintf("a, %s; c, %s; d, %s", id(0), id(2), id(3)))
		}
		var paired []string
		f.must(f.destination("t").Features().Ledger.Records(f.Context(), uuid.UUID{7}, func(r endpoint.Record) error {
			value, err := endpoint.ReadPairing(r, make([]data.Value, 1))
			paired = append(paired, value)
			return err
		}))
		slices.Sort(paired)
		f.equal("pairings", strings.Join(paired, ", "), "row 0, row 2, row 3")
	})
}
