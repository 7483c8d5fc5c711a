package lookup_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/lookup"
)

// A shelf is a table of whole numbers in memory, which notes its searches.
type shelf struct {
	endpoint.Finder
	name     string
	columns  []string
	rows     [][]int64
	searches *[]string
}

func (s shelf) schema() (schema data.Schema) {
	for _, name := range s.columns {
		schema = append(schema, data.Field{Name: name, Type: data.Type{Kind: data.Int}})
	}
	return schema
}

func (s shelf) Find(_ context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	*s.searches = append(*s.searches, s.name)
	found := endpoint.Matches{Rows: data.NewBatch(len(want))}
	for _, row := range s.rows {
		project := func(names []string) (values []data.Value) {
			for _, name := range names {
				values = append(values, data.IntValue(row[slices.Index(s.columns, name)]))
			}
			return values
		}
		for k := range keys.Len() {
			if slices.Equal(project(by), keys.Row(k, nil)) {
				found.Keys = append(found.Keys, k)
				found.Rows.Append(data.Origin{}, project(want))
			}
		}
	}
	return found, nil
}

func TestALookupIsFollowedBackwardsWithOneSearchALevel(t *testing.T) {
	for name, tc := range map[string]struct{ formula, want string }{
		"by a column":      {"DBLookup('db', 'cities', 'id', party, 'size')", "[[3]] in [customers]"},
		"through another":  {"DBLookup('db', 'cities', 'id', DBLookup('db', 'parties', 'id', party, 'city'), 'size')", "[[1] [2]] in [parties customers]"},
		"with a constant":  {"DBLookup('db', 'cities', 'firm', 1, 'id', party, 'size')", "[[3]] in [customers]"},
		"in a branch":      {"If(id > 0, 0, DBLookup('db', 'cities', 'id', party, 'size'))", "[[3]] in [customers]"},
		"in another table": {"DBLookup('db', 'parties', 'id', party, 'city')", "[] in []"},
		"by a computation": {"DBLookup('db', 'cities', 'id', party + 1, 'size')", ""},
		"by another key":   {"DBLookup('db', 'cities', 'size', party, 'id')", ""},
		"by a constant":    {"DBLookup('db', 'cities', 'id', 7, 'size')", ""},
		"computed earlier": {"DBLookup('db', 'cities', 'id', DBLookup('db', 'parties', 'id', party * 2, 'city'), 'size')", ""},
	} {
		var searches []string
		shelves := map[string]shelf{
			"customers": {name: "customers", columns: []string{"id", "party"}, rows: [][]int64{{1, 5}, {2, 6}, {3, 7}}, searches: &searches},
			"parties":   {name: "parties", columns: []string{"id", "city"}, rows: [][]int64{{5, 7}, {6, 8}, {7, 9}}, searches: &searches},
			"cities":    {columns: []string{"firm", "id", "size"}},
		}
		program, err := formula.Compile(formula.Spec{
			Source: shelves["customers"].schema(), Fields: []formula.Formula{{Text: tc.formula}},
			Describe: func(table formula.Table) (data.Schema, error) { return shelves[table.Name].schema(), nil },
		})
		if err != nil {
			t.Fatal(err)
		}
		tracer := lookup.Tracer{
			Program: program, Source: shelves["customers"], Want: []string{"id"},
			Tables: map[formula.Table]lookup.Table{{Connection: "db", Name: "parties"}: {Finder: shelves["parties"]}},
		}
		city := func(id int64) [][]data.Value { return [][]data.Value{{data.IntValue(1), data.IntValue(id)}} }
		changes := endpoint.TableChanges{Key: []string{"firm", "id"}, Written: city(7), Deleted: city(8)}
		rows, err := tracer.Trace(t.Context(), formula.Table{Connection: "db", Name: "cities"}, changes)
		got := fmt.Sprint(rows, " in ", searches)
		if tc.want == "" && !errors.Is(err, lookup.ErrUntraceable) || tc.want != "" && (err != nil || got != tc.want) {
			t.Errorf("%s: got %s (%v), want %q", name, got, err, tc.want)
		}
	}
}
