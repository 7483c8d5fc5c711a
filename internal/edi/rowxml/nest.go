package rowxml

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// A Table is one whose rows are nested.
type Table struct {
	Finder  endpoint.Finder
	Columns data.Schema
	// Primary is its primary key, if it has one.
	Primary []string
	// Close may be nil.
	Close func() error
}

// A nest finds and spells the rows of one table that belong to each row of its parent.
type nest struct {
	Table
	name string
	// own and parent are the columns that match, and order those that its rows are sorted by.
	own, parent, order []int
	nests              []*nest
	layout             Layout
}

type source struct {
	endpoint.Source
	nests []*nest
}

// Nest returns a source that has a further column for each of the nests, with their rows as XML. It closes s.
func Nest(s endpoint.Source, nests job.Nests, open func(*job.Nest) (Table, error)) (endpoint.Source, error) {
	nested := &source{Source: s}
	var err error
	nested.nests, err = openNests(s.Schema(), nests, open)
	if err != nil {
		nested.Close()
		return nil, err
	}
	return nested, nil
}

// openNests returns those that it has opened even if it fails.
func openNests(parent data.Schema, nests job.Nests, open func(*job.Nest) (Table, error)) (opened []*nest, err error) {
	for i := range nests {
		settings := &nests[i]
		n := &nest{name: settings.Name}
		if parent.Index(n.name) >= 0 {
			return opened, fault.Invalidf(settings.Pos, "the source has a column %s already", n.name).WithFix("give the nested rows another name")
		}
		n.Table, err = open(settings)
		if err != nil {
			return opened, fault.At(settings.Pos, err)
		}
		opened = append(opened, n)
		if err := n.findColumns(parent, settings); err != nil {
			return opened, err
		}
		n.nests, err = openNests(n.Columns, settings.Nest, open)
		if err != nil {
			return opened, err
		}
		n.layout = NewLayout(withNests(n.Columns, n.nests), settings.Nest.Names())
	}
	return opened, nil
}

func (n *nest) findColumns(parent data.Schema, settings *job.Nest) (err error) {
	indexes := func(of data.Schema, whose, key string, names []string) (found []int) {
		for _, name := range names {
			if of.Index(name) < 0 && err == nil {
				err = fault.NoSuch(settings.At(key), whose, "column", name, of.Names())
			}
			found = append(found, of.Index(name))
		}
		return found
	}
	own, parents := settings.Columns()
	table := cmp.Or(settings.Table, settings.File)
	n.own, n.parent = indexes(n.Columns, table, "match", own), indexes(parent, "what "+n.name+" is nested in", "match", parents)
	// The other columns break ties, so that the same rows always give the same message.
	n.order = indexes(n.Columns, table, "order", slices.Concat(settings.Order, n.Primary, n.Columns.Names()))
	return err
}

func withNests(columns data.Schema, nests []*nest) data.Schema {
	columns = slices.Clone(columns)
	for _, n := range nests {
		columns = append(columns, data.Field{Name: n.name, Type: data.Type{Kind: data.Text}})
	}
	return columns
}

func (s *source) Schema() data.Schema { return withNests(s.Source.Schema(), s.nests) }

func (s *source) Features() endpoint.SourceFeatures {
	return endpoint.SourceFeatures{Feed: s.Source.Features().Feed}
}

func (s *source) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	wanted := scan.Columns
	scan.Columns = data.Span(0, len(s.Source.Schema()))
	return func(yield func(*data.Batch, error) bool) {
		for b, err := range s.Source.Read(ctx, scan) {
			var whole *data.Batch
			if err == nil {
				whole, err = addNests(ctx, b, s.nests)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			out := whole.Project(wanted)
			out.Rejects = b.Rejects
			if !yield(out, nil) {
				return
			}
		}
	}
}

func addNests(ctx context.Context, b *data.Batch, nests []*nest) (*data.Batch, error) {
	out := &data.Batch{Cols: slices.Clone(b.Cols), Origins: b.Origins}
	for _, n := range nests {
		column, err := n.column(ctx, b)
		if err != nil {
			return nil, err
		}
		out.Cols = append(out.Cols, column)
	}
	return out, nil
}

// column returns, for each parent, its rows as XML. A cell that cannot be read spoils its parent, which would otherwise go out without it.
func (n *nest) column(ctx context.Context, parents *data.Batch) (column data.Column, err error) {
	rows, byParent, err := n.find(ctx, parents)
	if err == nil {
		rows, err = addNests(ctx, rows, n.nests)
	}
	if err != nil {
		return column, err
	}
	var text []byte
	var row []data.Value
	for _, own := range byParent {
		slices.SortFunc(own, func(a, b int) int { return n.compare(rows, a, b) })
		var bad data.Value
		text = text[:0]
		for _, i := range own {
			row = rows.Row(i, row)
			if at := slices.IndexFunc(row, func(v data.Value) bool { return v.Kind() == data.Bad }); at >= 0 {
				bad = row[at]
			}
			text = n.layout.Append(text, n.name, row)
		}
		if bad.Kind() == data.Bad {
			column.Append(bad)
		} else {
			column.Append(data.Borrow(data.Text, text))
		}
	}
	return column, nil
}

// find returns the rows that match, and which of them belong to each parent.
func (n *nest) find(ctx context.Context, parents *data.Batch) (rows *data.Batch, byParent [][]int, err error) {
	by := n.Columns.Project(n.own)
	var converters []*convert.Converter
	for _, f := range by {
		converters = append(converters, convert.New(data.Field{Type: f.Type}, convert.Options{}))
	}
	keys, key := data.NewBatch(len(by)), make([]data.Value, len(by))
	var asked []int
	for p := range parents.Len() {
		usable := true
		for i, c := range n.parent {
			key[i], err = converters[i].Convert(parents.Cols[c].At(p))
			usable = usable && err == nil && !key[i].Absent() // what the column cannot hold matches nothing
		}
		if usable {
			keys.Append(data.Origin{}, key)
			asked = append(asked, p)
		}
	}
	byParent = make([][]int, parents.Len())
	if asked == nil {
		return data.NewBatch(len(n.Columns)), byParent, nil
	}
	found, err := n.Finder.Find(ctx, by.Names(), keys, n.Columns.Names())
	for row, k := range found.Keys {
		byParent[asked[k]] = append(byParent[asked[k]], row)
	}
	return found.Rows, byParent, err
}

func (n *nest) compare(rows *data.Batch, a, b int) int {
	for _, c := range n.order {
		x, y := rows.Cols[c].At(a), rows.Cols[c].At(b)
		rankX, okX := convert.Rank(x)
		rankY, okY := convert.Rank(y)
		order := strings.Compare(x.String(), y.String())
		if okX && okY {
			order = cmp.Or(rankX.Compare(rankY), order)
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

func (s *source) Close() error {
	closeAll(s.nests)
	return s.Source.Close()
}

func closeAll(nests []*nest) {
	for _, n := range nests {
		closeAll(n.nests)
		if n.Close != nil {
			_ = n.Close() // it was only read
		}
	}
}
