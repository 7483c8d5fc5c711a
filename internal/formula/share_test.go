package formula

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/formula/formulatest"
)

func TestADividedProgramGivesWhatTheWholeDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(kind rune, depth int) string {
			return formulatest.Scatter(t, formulatest.Draw(t, kind, depth), "far")
		}
		where := ""
		if rapid.Bool().Draw(t, "filtered") {
			where = strings.ReplaceAll(draw('B', 2), "SkipField()", "null")
		}
		source := drawSource(t)
		s := specOf(source, where, draw('T', 3), draw('T', 4), draw('N', 4), draw('B', 3))
		s.Fields[0].Always = true
		t.Logf("where %s\n%+v", where, s.Fields)
		p, err := Compile(s)
		if err != nil {
			t.Skip(err)
		}
		share := p.Divide([]string{"x"})
		if share == nil {
			t.Skip("nothing is near")
		}
		want, _ := run(t, s, source)

		near, central := &recorder{groups: p.Groups()}, &recorder{groups: p.Groups()}
		b := source.batch()
		computed, _, err := share.Eval(t.Context(), b, source.env(only{near, "x"}))
		if err != nil {
			t.Fatal(err)
		}
		for c := range b.Cols {
			if !slices.Contains(share.Columns(), c) {
				b.Cols[c] = b.Cols[c].Spread(nil, b.Len())
			}
		}
		b.Cols = append(b.Cols, computed...)
		env := source.env(central)
		env.Share = share
		got, err := p.Eval(t.Context(), b, env)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(p.Groups(), func(g Group) bool { return g.Table.Connection == "far" }) && central.asked != nil {
			t.Fatalf("%v were looked up centrally", central.asked)
		}
		expect(t, "the rows that pass", got.Rows, want.Rows)
		spell := func(r *Result) (columns []string) {
			for _, c := range slices.Concat(r.Fields, r.DroppedFields, []data.Column{r.Why}) {
				columns = append(columns, literals(&c))
			}
			return columns
		}
		expect(t, "the cells", spell(got), spell(want))
	})
}

// only is a Fetcher that can reach one connection.
type only struct {
	*recorder
	connection string
}

func (o only) Fetch(ctx context.Context, group int, keys [][]data.Value) ([]Match, error) {
	if table := o.groups[group].Table; table.Connection != o.connection {
		return nil, fmt.Errorf("%s was searched from %s", table.Connection, o.connection)
	}
	return o.recorder.Fetch(ctx, group, keys)
}

func TestHowMuchOfAFormulaIsShared(t *testing.T) {
	p := compile(t, specOf(csv("s", "1"), `s <> ''`,
		`DBLookup('x', 'Party', 'Id', s, 'Address')`,
		`DBLookup('far', 'Address', 'Id', DBLookup('x', 'Party', 'Id', s, 'Address'), 'City')`,
		`DBLookup('far', 'Party', 'Id', s, 'Address')`,
	))
	share := p.Divide([]string{"x"})
	expect(t, "the extents", []Extent{share.Where(), share.Field(0), share.Field(1), share.Field(2)}, []Extent{All, All, Some, None})
	expect(t, "the columns computed, with one for the lookup's misses", share.Len(), 3)
}

func TestTheMissesOfASharedLookupAreToldCentrally(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := drawSource(t)
		p, err := Compile(specOf(source, "", formulatest.Scatter(t, formulatest.Draw(t, 'T', 4), "far")))
		if err != nil || p.Divide([]string{"x"}) == nil {
			t.Skip("nothing is near")
		}
		missesIn := func(b *data.Batch, share *Share) (misses []string) {
			env := source.env(&recorder{groups: p.Groups()})
			env.Share, env.Watch = share, func(a Answer) {
				misses = append(misses, fmt.Sprint(a.Row, a.Map, a.Group, data.KeyText(a.Key, data.Span(0, len(a.Key)))))
			}
			if _, err := p.Eval(t.Context(), b, env); err != nil {
				t.Fatal(err)
			}
			return misses
		}
		b, share := source.batch(), p.Divide([]string{"x"})
		want := missesIn(b, nil)
		computed, _, err := share.Eval(t.Context(), b, source.env(&recorder{groups: p.Groups()}))
		if err != nil {
			t.Fatal(err)
		}
		b.Cols = append(b.Cols, computed...)
		got := missesIn(b, share)
		for _, miss := range want {
			if !slices.Contains(got, miss) {
				t.Fatalf("%s is not among %q", miss, got)
			}
		}
	})
}
