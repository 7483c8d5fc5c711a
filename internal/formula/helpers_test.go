package formula

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/lookup/valuemap"
)

var (
	runStart = time.Date(2026, 4, 3, 9, 30, 0, 123, time.UTC)
	firstPos = fault.Pos{File: "job.yaml", Line: 7, Col: 10}
)

// A tester is a test or one run of a property.
type tester interface {
	Context() context.Context
	Errorf(format string, args ...any)
	Fatal(args ...any)
	Helper()
}

// A table is rows for a source or a lookup.
type table struct {
	schema data.Schema
	rows   [][]data.Value
}

// csv returns a table of text. An empty field is null.
func csv(header string, lines ...string) table {
	var t table
	for name := range strings.SplitSeq(header, "|") {
		t.schema = append(t.schema, column(name, data.Text))
	}
	for _, line := range lines {
		var row []data.Value
		for s := range strings.SplitSeq(line, "|") {
			row = append(row, data.Value{})
			if s != "" {
				row[len(row)-1] = data.TextValue(s)
			}
		}
		t.rows = append(t.rows, row)
	}
	return t
}

func column(name string, kind data.Kind) data.Field {
	return data.Field{Name: name, Type: data.Type{Kind: kind}}
}

func (t table) batch() *data.Batch {
	b := data.NewBatch(len(t.schema))
	for i, row := range t.rows {
		b.Append(data.Origin{Line: int64(i + 1)}, row)
	}
	return b
}

func (t table) env(f Fetcher) Env {
	env := Env{Fetcher: f}
	for c := range t.schema {
		env.Columns = append(env.Columns, c)
	}
	return env
}

var lookupTables = map[string]table{
	"Country": csv("Code|Name", "DK|Denmark", "NO|Norway", "CG|Congo", "CG|Congo-Brazzaville"),
	"Party":   csv("Id|Address", "1|10", "2|20", "3|", "a|1", "10|DK"),
	"Address": csv("Id|Street|Zip|City|Region|Country", "10|Main St|8000|Aarhus|Jutland|DK", "20|High St|0150|Oslo|Viken|NO"),
	"Setup":   csv("Currency", "EUR"),
}

// scan finds a key by looking at every row.
func scan(g Group, key []data.Value) (m Match) {
	t := lookupTables[g.Table.Name]
rows:
	for _, row := range t.rows {
		for i, column := range g.Keys {
			if key[i].Absent() || row[t.schema.Index(column.Name)].String() != key[i].String() {
				continue rows
			}
		}
		if m.Row != nil {
			return Match{Several: true}
		}
		for _, name := range g.Fields {
			m.Row = append(m.Row, row[t.schema.Index(name)])
		}
	}
	return m
}

// A recorder answers from lookupTables, and notes each fetch as Table[keys].
type recorder struct {
	groups []Group
	err    error

	mu      sync.Mutex
	fetches []string
	asked   []string
}

func (r *recorder) Fetch(_ context.Context, group int, keys [][]data.Value) ([]Match, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.groups[group]
	var matches []Match
	for _, key := range keys {
		matches = append(matches, scan(g, key))
		r.asked = append(r.asked, fmt.Sprint(g.Table, key))
	}
	r.fetches = append(r.fetches, fmt.Sprint(g.Table, slices.Concat(keys...)))
	return matches, r.err
}

func specOf(source table, where string, fields ...string) Spec {
	s := Spec{Source: source.schema, Now: runStart, Describe: func(t Table) (data.Schema, error) {
		if found, ok := lookupTables[t.Name]; ok {
			return found.schema, nil
		}
		return nil, fault.Invalidf(fault.Pos{}, "%s has no table %s", t.Connection, t.Name)
	}}
	s.OpenMap = func(name string) (*valuemap.Map, error) {
		return valuemap.New(name, valuemap.Reject, []valuemap.Pair{{From: "Hot", To: "1"}, {From: "Warm", To: "2"}, {From: "Cold"}})
	}
	if where != "" {
		s.Where = &Formula{Text: where, Pos: firstPos}
	}
	for _, text := range fields {
		s.Fields = append(s.Fields, Formula{Text: text, Pos: firstPos})
	}
	return s
}

func compile(t tester, s Spec) *Program {
	t.Helper()
	p, err := Compile(s)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func run(t tester, s Spec, source table) (*Result, *recorder) {
	t.Helper()
	p := compile(t, s)
	r := &recorder{groups: p.Groups()}
	res, err := p.Eval(t.Context(), source.batch(), source.env(r))
	if err != nil {
		t.Fatal(err)
	}
	return res, r
}

// results returns what a formula gives for each row.
func results(t tester, source table, formula string) string {
	t.Helper()
	res, _ := run(t, specOf(source, "", formula), source)
	return literals(&res.Fields[0])
}

// oneRow is the source for a formula that reads no column.
var oneRow = csv("x", "")

func literal(v data.Value) string {
	switch v.Kind() {
	case data.Null, data.Unset:
		return v.Kind().String()
	case data.Text:
		return "'" + v.Raw() + "'"
	case data.Bad:
		return "rejected: " + v.Reason()
	}
	return v.String()
}

func literals(c *data.Column) string {
	var all []string
	for i := range c.Len() {
		all = append(all, literal(c.At(i)))
	}
	return strings.Join(all, " | ")
}

func expect[T any](t tester, what string, got, want T) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Errorf("%s\n got: %s\nwant: %s", what, g, w)
	}
}
