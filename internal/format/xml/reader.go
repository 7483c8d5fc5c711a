// Package xml reads rows from XML: one for each time that an element repeats.
//
// Every value is text. An element that is missing or marked xsi:nil is null,
// and an empty one is empty text. A path that matches twice in a row rejects
// the row; the reader never picks one of the two.
package xml

import (
	"bytes"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// A table is the shape of one document.
type table struct {
	tree    tree
	row     *node // nil if there are no rows
	columns []column
}

// Open reads the document through once, to learn its elements.
func Open(f format.File) (*format.Table, error) {
	t := &table{tree: tree{&node{}}}
	w, err := newWalker(f, &t.tree)
	if err != nil {
		return nil, err
	}
	w.learning = true
	if err := w.walk(survey{w}); err != nil {
		return nil, err
	}
	switch roots := t.tree[0].children; {
	case len(roots) != 1 || roots[0].most != 1:
		return nil, f.Errorf(0, "this is not an XML document, which has one root element")
	case f.Rows == "":
		t.row, err = t.tree.guessRows(f)
	default:
		t.row, err = t.tree.findRows(f)
	}
	if err == nil && t.row != nil {
		err = t.chooseColumns(f)
	}
	if err != nil {
		return nil, err
	}
	schema := make(data.Schema, len(t.columns))
	for i, c := range t.columns {
		schema[i] = data.Field{Name: c.name, Type: data.Type{Kind: data.Text}}
	}
	return &format.Table{Schema: schema, Sparse: true, Empty: t.row == nil, Notes: t.unread(f), Read: t.read}, f.CheckDistinct(schema.Names())
}

// unread returns the note on what lies beside the rows, unless the job has picked what it wants.
func (t *table) unread(f format.File) []string {
	if t.row == nil || f.Columns != nil {
		return nil
	}
	return format.Unread(beside(t.row), "only "+t.row.path()+" is read, unless rows or columns names more")
}

type survey struct{ *walker }

func (s survey) enter(n *node) error {
	n.most = max(n.most, s.top().nth)
	return nil
}

func (survey) leave(n *node, text []byte) error {
	n.hasText = n.hasText || len(bytes.TrimSpace(text)) > 0
	return nil
}

func (t *table) chooseColumns(f format.File) error {
	if f.Columns == nil {
		t.columns = allColumns(nil, "", source{node: t.row, scope: t.row})
		if len(t.columns) > format.MaxColumns {
			return f.TooWide(0).WithFix("%s, or %s", fixRows, format.FixColumns)
		}
	}
	for _, c := range f.Columns {
		sources, err := follow(t.row, c.Path)
		if err != nil {
			return err
		}
		if sources != nil {
			t.columns = append(t.columns, column{c.Name, sources})
		}
	}
	return nil
}

// A cell is what a column has been given since its scope was entered.
type cell struct {
	name    string
	text    []byte
	null    bool
	matches int
	emitted bool // a row has gone out with it
}

// A feed takes a node's text to a cell.
type feed struct {
	picks []pick
	cell  *cell
}

// A reading is one pass over the rows.
type reading struct {
	*walker
	row   *node
	out   *format.Output
	cells []cell
	line  int
	// For each node, the cells that it feeds and those whose scope it is.
	feeds  [][]feed
	scoped [][]*cell
}

func (t *table) read(f format.File, columns []int, out *format.Output) error {
	w, err := newWalker(f, &t.tree)
	if err != nil {
		return err
	}
	r := &reading{
		walker: w, row: t.row, out: out, cells: make([]cell, len(columns)),
		feeds: make([][]feed, len(t.tree)), scoped: make([][]*cell, len(t.tree)),
	}
	for i, c := range columns {
		r.cells[i].name = t.columns[c].name
		for _, s := range t.columns[c].sources {
			r.feeds[s.node.id] = append(r.feeds[s.node.id], feed{s.picks, &r.cells[i]})
			r.scoped[s.scope.id] = append(r.scoped[s.scope.id], &r.cells[i])
		}
	}
	return w.walk(r)
}

func (r *reading) enter(n *node) error {
	for _, c := range r.scoped[n.id] {
		c.matches, c.emitted = 0, false
	}
	if n == r.row {
		r.line = r.Line()
	}
	return nil
}

func (r *reading) leave(n *node, text []byte) error {
	for _, f := range r.feeds[n.id] {
		if slices.ContainsFunc(f.picks, func(p pick) bool { return r.open[p.depth].nth != p.nth }) {
			continue
		}
		c := f.cell
		if c.emitted {
			return r.file.Errorf(r.Line(), "the value for column %s comes after rows that need it", c.name).
				WithFix("a path that starts with .. can reach only what comes before the row")
		}
		c.text, c.null = append(c.text[:0], text...), text == nil
		c.matches++
	}
	if n != r.row {
		return nil
	}
	size := 0
	for i := range r.cells {
		c := &r.cells[i]
		v := data.Borrow(data.Text, c.text)
		switch {
		case c.matches > 1:
			v = data.BadValue("the column's path matches several elements; number the one that is meant, as in phone[1]", v.Raw())
		case c.matches == 0, c.null, slices.Contains(r.file.Nulls, v.Raw()):
			v = data.Value{}
		}
		r.out.Cols[i].Append(v)
		c.emitted, size = true, size+len(v.Raw())
	}
	return r.out.EndRow(r.line, size)
}
