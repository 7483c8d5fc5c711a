// Package formattest helps to test the formats. Only tests import it.
package formattest

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
)

// An Opener is the Open of a format.
type Opener func(format.File) (*format.Table, error)

// A Result is all that a file held.
type Result struct {
	Schema data.Schema
	*data.Batch
	Notes []string
}

// Read reads every column of a file that is named "in".
func Read(open Opener, content string, o format.Options) (Result, error) {
	f := format.File{Name: "in", Content: strings.NewReader(content), Size: int64(len(content)), Options: o}
	table, err := open(f)
	if err != nil {
		return Result{}, err
	}
	columns := make([]int, len(table.Schema))
	for i := range columns {
		columns[i] = i
	}
	all := Result{Schema: table.Schema, Batch: data.NewBatch(len(columns))}
	f.Note = func(note string) { all.Notes = append(all.Notes, note) }
	err = table.Each(f, columns, func(b *data.Batch) error {
		all.Add(b)
		return nil
	})
	return all, err
}

// Add appends the rows and rejects of a batch.
func (r Result) Add(b *data.Batch) {
	for i, origin := range b.Origins {
		r.Append(origin, b.Row(i, nil))
	}
	r.Rejects = append(r.Rejects, b.Rejects...)
}

// String spells the result as "id|name / 2: 1|∅ / 3 rejected: why". Null is ∅, a bad
// value starts with !, and a column that is not text has its kind after a colon.
func (r Result) String() string {
	cells := r.Schema.Names()
	for i, f := range r.Schema {
		if f.Kind != data.Text {
			cells[i] += ":" + f.Kind.String()
		}
	}
	lines := []string{strings.Join(cells, "|")}
	for i, origin := range r.Origins {
		for c, v := range r.Row(i, nil) {
			cells[c] = v.String()
			if v.Absent() {
				cells[c] = "∅"
			} else if v.Kind() == data.Bad {
				cells[c] = "!" + cells[c]
			}
		}
		lines = append(lines, fmt.Sprintf("%d: %s", origin.Line, strings.Join(cells, "|")))
	}
	for _, reject := range r.Rejects {
		lines = append(lines, fmt.Sprintf("%d rejected: %s", reject.Origin.Line, reject.Reason()))
	}
	return strings.Join(lines, " / ")
}

// A Case is a file, and either what [Result.String] gives for it or part of its error.
type Case struct {
	Name, In  string
	Options   format.Options
	Want, Err string
	// Note is part of what must be named as left out.
	Note string
}

// Run runs the cases. An error must blame the file, rather than Sluice.
func Run(t *testing.T, open Opener, cases []Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			switch got, err := Read(open, c.In, c.Options); {
			case c.Err == "" && err != nil:
				t.Error(err)
			case c.Err == "" && got.String() != c.Want:
				t.Errorf("\n got %q\nwant %q", got, c.Want)
			case !strings.Contains(strings.Join(got.Notes, "\n"), c.Note):
				t.Errorf("got the notes %q, want one with %q", got.Notes, c.Note)
			case c.Err != "" && err == nil:
				t.Errorf("got %.200q, want an error with %q", got, c.Err)
			case c.Err != "" && (!fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), c.Err)):
				t.Errorf("got the error %q, want an Invalid one with %q", err, c.Err)
			}
		})
	}
}

// Seed adds the small cases to a fuzz target's corpus.
func Seed(f *testing.F, cases []Case) {
	for _, c := range cases {
		if len(c.In) < 4096 {
			f.Add(c.In)
		}
	}
}

// Survive reads any content at all. The reader must blame the file, or give
// cells that are valid and of their columns' kinds.
func Survive(t *testing.T, open Opener, content string) (r Result, ok bool) {
	r, err := Read(open, content, format.Options{})
	if err != nil {
		if !fault.Is(err, fault.Invalid) {
			t.Fatalf("the error does not blame the file: %v", err)
		}
		return r, false
	}
	for i := range r.Len() {
		for c, v := range r.Row(i, nil) {
			k, column := v.Kind(), r.Schema[c].Kind
			if k != column && column != data.Any && k != data.Null && k != data.Bad || k == data.Text && strings.ToValidUTF8(v.Raw(), "") != v.Raw() {
				t.Fatalf("a column of kind %s has the %s %q", column, k, v)
			}
		}
	}
	return r, true
}

// AwkwardText is text that is rich in what formats have to escape.
var AwkwardText = rapid.OneOf(rapid.String(), rapid.Custom(func(t *rapid.T) string {
	pieces := strings.Split("\"|,|;|\t|\n|\r|\r\n| |\\|a|7|é|🚢|\ufeff|<|&|]]>|=|_x000D_|_x0041|_|\x01|sep=", "|")
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(append(pieces, "|")), 0, 6).Draw(t, "pieces"), "")
}))

// DrawRows returns rows whose first column is never null, and whose others are null or drawn from theirs.
func DrawRows(t *rapid.T, columns ...*rapid.Generator[data.Value]) *data.Batch {
	b := data.NewBatch(len(columns))
	for range rapid.IntRange(1, 8).Draw(t, "rows") {
		row := make([]data.Value, len(columns))
		for c, values := range columns {
			if c == 0 || rapid.IntRange(0, 3).Draw(t, "present") > 0 {
				row[c] = values.Draw(t, "cell")
			}
		}
		b.Append(data.Origin{}, row)
	}
	return b
}

// RoundTrip checks that rows read back as they were written.
func RoundTrip(t *rapid.T, rows *data.Batch, write func(*bytes.Buffer) format.Writer, open Opener) {
	var out bytes.Buffer
	w := write(&out)
	defer w.Close()
	if err := w.Write(rows); err != nil {
		t.Fatal(err)
	}
	if err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	got, err := Read(open, out.String(), format.Options{})
	if err != nil || got.Len() != rows.Len() || len(got.Cols) != len(rows.Cols) || got.Rejects != nil {
		t.Fatalf("%.300q read back as %+v, %v", &out, got.Batch, err)
	}
	for i := range rows.Len() {
		for c, want := range rows.Row(i, nil) {
			if v := got.Cols[c].At(i); !v.Equal(want) {
				t.Fatalf("the %s %q read back as the %s %q", want.Kind(), want, v.Kind(), v)
			}
		}
	}
}
