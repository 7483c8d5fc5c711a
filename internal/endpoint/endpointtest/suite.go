// Package endpointtest is the conformance suite that every endpoint passes.
//
// It drives an endpoint through the real engine, since what users rely on is
// the two together. Only tests import it.
package endpointtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/progress"
)

// Types are the columns that the suite loads, with the prefix that Dataverse
// requires. A store that cannot create a table must have one with the code, name,
// quantity, amount and day. The others are tested if it has them.
var Types = map[string]string{
	"new_code": "text", "new_name": "text", "new_quantity": "int", "new_big": "bigint", "new_amount": "decimal(30,3)", "new_ratio": "float",
	"new_flag": "bool", "new_day": "date", "new_clock": "timestamp", "new_instant": "timestamptz", "new_guid": "uuid", "new_blob": "bytes",
}

// Run runs the suite. open returns a store, and the name of a table in it that
// is missing or empty and that no other test uses.
func Run(t *testing.T, open func(t *testing.T) (store endpoint.Store, table string)) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			store, table := open(t)
			s := &subject{T: t, Loader: NewLoader(t, store, table)}
			s.table = s.destination().Describe()
			if !slices.Contains(s.table.Modes, c.mode) {
				t.Skipf("the destination does not take mode %s", c.mode)
			}
			c.test(s)
		})
	}
}

type subject struct {
	*testing.T
	*Loader
	table endpoint.Description
	codes []string // every key that was sent
}

func (s *subject) destination() endpoint.Destination {
	s.Helper()
	d, err := s.Store.Destination(s.Context(), s.Table)
	if err != nil {
		s.Fatal(err)
	}
	return d
}

// try runs a transfer whose columns have the suite's types.
func (s *subject) try(rows Rows, t job.Transfer, o engine.Options) (progress.Counts, error) {
	for _, name := range rows[0] {
		t.Types = append(t.Types, job.Type{Name: name, Type: Types[name]})
	}
	for _, row := range rows[1:] {
		s.codes = append(s.codes, row[0])
	}
	return s.Loader.Run(s.Context(), rows, t, o)
}

// load runs a transfer that must succeed with those counts. Read is implied.
func (s *subject) load(rows Rows, t job.Transfer, want progress.Counts) {
	s.Helper()
	got, err := s.try(rows, t, engine.Options{})
	if err != nil {
		s.Fatal(err)
	}
	got.Read = 0
	if got != want {
		s.Fatalf("counts:\n got %+v\nwant %+v", got, want)
	}
}

// expect checks that the destination holds exactly these rows, in any order.
func (s *subject) expect(want Rows) {
	s.Helper()
	header := want[0]
	var got, wanted []string
	for _, b := range s.readBack(header) {
		for i := range b.Len() {
			got = append(got, s.spell(header, b.Row(i, nil)))
		}
	}
	for b := range want.Read(s.Context(), endpoint.Scan{Columns: indexes(want.Schema(), header)}) {
		for i := range b.Len() {
			wanted = append(wanted, s.spell(header, b.Row(i, nil)))
		}
	}
	slices.Sort(got)
	slices.Sort(wanted)
	for i := range max(len(got), len(wanted)) {
		if i >= len(got) || i >= len(wanted) || got[i] != wanted[i] {
			s.Fatalf("the destination has %d rows and should have %d; they part at:\n got %q\nwant %q",
				len(got), len(wanted), got[i:min(i+1, len(got))], wanted[i:min(i+1, len(wanted))])
		}
	}
}

// spell puts a row in the suite's types, so that every store's form of it reads the same.
func (s *subject) spell(header []string, row []data.Value) string {
	s.Helper()
	cells := make([]string, len(row))
	for i, v := range row {
		to, _ := data.ParseType(Types[header[i]])
		if c := s.table.Schema.Index(header[i]); c >= 0 {
			to.EmptyIsNull, to.DropsFraction = s.table.Schema[c].EmptyIsNull, s.table.Schema[c].DropsFraction
			if stores := s.table.Schema[c].Stores; stores != nil {
				v = stores(v)
			}
		}
		converted, err := convert.New(data.Field{Type: to}, convert.Options{DecimalMark: '.'}).Convert(v)
		if err != nil {
			s.Fatalf("%s holds %q: %v", header[i], v, err)
		}
		cells[i] = converted.String()
		if converted.Absent() {
			cells[i] = "NULL"
		}
	}
	return strings.Join(cells, " | ")
}

// readBack reads the table as a source or, where it is none, by looking up every key sent.
func (s *subject) readBack(header []string) (batches []*data.Batch) {
	s.Helper()
	source, err := s.Store.Source(s.Context(), s.Table, "")
	if err == nil {
		defer source.Close()
		for b, err := range source.Read(s.Context(), endpoint.Scan{Columns: indexes(source.Schema(), header)}) {
			if err != nil || len(b.Rejects) > 0 {
				s.Fatalf("reading back: %v", err)
			}
			batches = append(batches, b)
		}
		return batches
	}
	if s.table.ID == "" {
		s.Fatal(err)
	}
	slices.Sort(s.codes)
	return []*data.Batch{s.look(slices.Compact(s.codes), header).Rows}
}

func (s *subject) look(codes, want []string) endpoint.Matches {
	s.Helper()
	keys := data.NewBatch(1)
	for _, code := range codes {
		if code != Null {
			keys.Append(data.Origin{}, []data.Value{data.TextValue(code)})
		}
	}
	matches, err := s.destination().Features().Finder.Find(s.Context(), []string{"new_code"}, keys, want)
	if err != nil {
		s.Fatal(err)
	}
	return matches
}

func indexes(s data.Schema, names []string) (columns []int) {
	for _, name := range names {
		columns = append(columns, s.Index(name))
	}
	return columns
}
