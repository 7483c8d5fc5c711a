package mapper_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/plan"
)

// outcomes spells what becomes of each row.
func outcomes(t *testing.T, p *plan.Transfer, shard data.Shard) (all []string, err error) {
	m := mapper.New(mapper.Config{Plan: p}, shard)
	for b := range p.Source.Read(t.Context(), endpoint.Scan{Columns: p.Columns}) {
		mapping, err := m.Begin(t.Context(), b)
		if err != nil {
			return nil, err
		}
		err = mapping.Each(t.Context(), func(o *mapper.Outcome) {
			switch {
			case o.Keyed && !shard.Has(o.Key):
			case o.Filtered:
				all = append(all, "filtered")
			case o.Reject != nil:
				all = append(all, fmt.Sprintf("%s of %q rejected", o.Reject.Column, o.Reject.Key))
			default:
				all = append(all, data.KeyText(o.Row, data.Span(0, len(o.Row))))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func TestEachRowHasOneOutcomeInItsOrder(t *testing.T) {
	p := endpointtest.Stock.Plan(t, job.Transfer{Where: job.Expression{Text: `code <> 'old'`, Formula: true}}, endpointtest.Rows{
		{"code", "quantity", "price"}, {"a", "007", "1.5"}, {"old", "many", "1"}, {"b", "many", "1"}, {"c", "1", "0.125"}, {"d", "2", "3"},
	})
	got, err := outcomes(t, p, data.Shard{})
	want := []string{"a, 7, 1.5", "filtered", `quantity of "b" rejected`, `price of "c" rejected`, "d, 2, 3"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestShardsDivideTheRows(t *testing.T) {
	rows := endpointtest.Rows{{"code", "quantity", "price"}}
	for i := range 100 {
		rows = append(rows, []string{fmt.Sprint("k", i), "1", "1"})
	}
	p, seen := endpointtest.Stock.Plan(t, job.Transfer{}, rows), map[string]int{}
	for index := range 3 {
		got, err := outcomes(t, p, data.Shard{Index: index, Count: 3})
		if err != nil || len(got) == 0 {
			t.Fatalf("shard %d has %d rows: %v", index, len(got), err)
		}
		for _, row := range got {
			seen[row]++
		}
	}
	if len(seen) != 100 || slices.Max(slices.Collect(maps.Values(seen))) != 1 {
		t.Errorf("the shards have %v", seen)
	}
}

func TestTheColumnDecidesHowANumberIsSpelled(t *testing.T) {
	header := []string{"code", "quantity", "price"}
	got, err := outcomes(t, endpointtest.Stock.Plan(t, job.Transfer{}, endpointtest.Rows{header, {"a", "1", "1.250"}, {"b", "1", "2,5"}}), data.Shard{})
	if want := []string{"a, 1, 1250", "b, 1, 2.5"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = outcomes(t, endpointtest.Stock.Plan(t, job.Transfer{}, endpointtest.Rows{header, {"a", "1", "1,250"}}), data.Shard{})
	if !fault.Is(err, fault.Invalid) {
		t.Errorf("with nothing to go by, got %v", err)
	}
}

func TestGatheredRowsAreThoseOfTheOutcomes(t *testing.T) {
	header, good := []string{"code", "quantity", "price"}, []string{"a", "007", "1.50"}
	for name, rows := range map[string]endpointtest.Rows{
		"every column converts":  {header, good, {"b", "2", "3"}},
		"one does not":           {header, good, {"b", "many", "1"}, {"c", "3", "2"}},
		"one has to be decided":  {header, {"a", "1", "1.250"}, {"b", "1", "2,5"}},
		"a row is filtered":      {header, {"old", "1", "1"}, good},
		"a row's key is missing": {header, {"", "1", "1"}, good},
	} {
		p := endpointtest.Stock.Plan(t, job.Transfer{Where: job.Expression{Text: `code <> 'old'`, Formula: true}}, rows)
		want, err := outcomes(t, p, data.Shard{})
		if err != nil {
			t.Fatal(err)
		}
		want = slices.DeleteFunc(want, func(s string) bool { return s == "filtered" || strings.HasSuffix(s, "rejected") })
		var got []string
		for b := range p.Source.Read(t.Context(), endpoint.Scan{Columns: p.Columns}) {
			mapping, err := mapper.New(mapper.Config{Plan: p}, data.Shard{}).Begin(t.Context(), b)
			if err != nil {
				t.Fatal(err)
			}
			var origins []data.Origin
			gathered, err := mapping.Gather(t.Context(), func(o *mapper.Outcome) bool {
				if o.Filtered || o.Reject != nil {
					return false
				}
				origins = append(origins, b.Origins[o.Index])
				return true
			})
			if err != nil || !slices.Equal(gathered.Origins, origins) {
				t.Fatalf("%s: the origins differ: %v", name, err)
			}
			for i := range gathered.Len() {
				got = append(got, data.KeyText(gathered.Row(i, nil), data.Span(0, len(gathered.Cols))))
			}
		}
		if len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
