package rowxml

import (
	"context"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup"
)

// A table is a header and rows, with commas between their cells.
type table []string

func (table) Place() endpoint.Place             { return endpoint.Place{} }
func (table) Features() endpoint.SourceFeatures { return endpoint.SourceFeatures{} }
func (table) Close() error                      { return nil }

func (t table) Schema() (columns data.Schema) {
	for name := range strings.SplitSeq(t[0], ",") {
		columns = append(columns, data.Field{Name: name, Type: data.Type{Kind: data.Text}})
	}
	return columns
}

func (t table) Read(_ context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	b := data.NewBatch(len(t.Schema()))
	for _, line := range t[1:] {
		var row []data.Value
		for cell := range strings.SplitSeq(line, ",") {
			row = append(row, map[bool]data.Value{true: data.TextValue(cell)}[cell != ""])
		}
		b.Append(data.Origin{}, row)
	}
	return func(yield func(*data.Batch, error) bool) { yield(b.Project(scan.Columns), nil) }
}

func TestRowsHoldTheirNestedRowsInOrder(t *testing.T) {
	tables := map[string]table{"lines": {"invoice,n", "1,10", "2,1", "1,9"}, "notes": {"n,1st note", "9,a<b"}}
	nests := job.Nests{{Name: "line", Table: "lines", Match: []string{"invoice=number"}, Nest: job.Nests{{Name: "note", Table: "notes", Match: []string{"n"}}}}}
	source, err := Nest(table{"number,buyer", "1,A & B", "3,"}, nests, func(n *job.Nest) (Table, error) {
		return Table{Finder: lookup.OverSource(tables[n.Table]), Columns: tables[n.Table].Schema()}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for b, err := range source.Read(t.Context(), endpoint.Scan{Columns: []int{0, 1, 2}}) {
		if err != nil {
			t.Fatal(err)
		}
		for i := range b.Len() {
			got = append(got, string(NewLayout(source.Schema(), nests.Names()).Append(nil, "row", b.Row(i, nil))))
		}
	}
	want := []string{
		"<row><number>1</number><buyer>A &amp; B</buyer><line><invoice>1</invoice><n>9</n><note><n>9</n><_1st_note>a&lt;b</_1st_note></note></line>" +
			"<line><invoice>1</invoice><n>10</n></line></row>",
		"<row><number>3</number></row>",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
