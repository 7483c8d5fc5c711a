package jsonl

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// A table is the shape of one file's rows.
type table struct {
	location location
	tree     tree
	columns  []*node
	schema   data.Schema
}

// Open reads JSON Lines through once, since the last row may bring a new column.
// A line that is not JSON is a reject.
func Open(f format.File) (*format.Table, error) { return open(f, true) }

// OpenDocument is [Open] for a JSON document: an array of rows, or an object that holds one.
func OpenDocument(f format.File) (*format.Table, error) { return open(f, false) }

func open(f format.File, byLine bool) (*format.Table, error) {
	t := &table{tree: tree{&node{}}}
	named := make([]*node, len(f.Columns))
	for i, c := range f.Columns {
		path, err := parsePath(c.Path)
		if err != nil {
			return nil, err
		}
		named[i] = t.tree.at(path)
		named[i].whole = true
	}
	var err error
	if t.location, err = locate(f, byLine); err != nil {
		return nil, err
	}
	rows, err := t.survey(f)
	if err != nil {
		return nil, err
	}

	add := func(name string, n *node) {
		t.columns, t.schema = append(t.columns, n), append(t.schema, data.Field{Name: name, Type: data.Type{Kind: n.kind}})
	}
	for i, n := range named {
		if n.seen {
			add(f.Columns[i].Name, n)
		}
	}
	if f.Columns == nil {
		for _, n := range t.tree[0].leaves(nil) {
			add(n.name, n)
		}
	}
	if len(t.columns) > format.MaxColumns {
		return nil, f.TooWide(0).WithFix(format.FixColumns)
	}
	return &format.Table{Schema: t.schema, Sparse: true, Empty: rows == 0, Notes: t.location.notes, Read: t.read}, f.CheckDistinct(t.schema.Names())
}

// judge returns why a line or item is not a row, if it is not.
func judge(f *format.File, raw []byte, problem error) (cause, detail string) {
	switch {
	case problem != nil:
		return causeSyntax, problem.Error()
	case raw[0] != '{' && (raw[0] != '[' || len(f.Columns) == 0):
		return "the row is not a JSON object", ""
	}
	return "", ""
}

func nulled(v data.Value, nulls []string) data.Value {
	if len(nulls) > 0 && (v.Kind() == data.Text || v.Kind() == data.Bad) && slices.Contains(nulls, v.String()) {
		return data.Value{}
	}
	return v
}

func (t *table) read(f format.File, columns []int, out *format.Output) error {
	s, err := newScanner(f, &t.tree)
	if err != nil {
		return err
	}
	wanted := make([]*node, len(columns))
	for i, c := range columns {
		wanted[i] = t.columns[c]
	}
	s.takeAlike = func() error { return s.readAlike(wanted, out) }
	// Each node's hit in the latest row that had one.
	type found struct{ row, hit int }
	latest, row := make([]found, len(t.tree)), 0
	return s.each(t.location, func(line int, raw []byte, problem error) error {
		if cause, detail := judge(&f, raw, problem); cause != "" {
			return out.Reject(line, string(raw), cause, detail)
		}
		row++
		for i := range s.hits {
			n := s.hits[i].node
			if latest[n.id].row == row {
				return out.Reject(line, string(raw), "the row has a key twice", n.name)
			}
			latest[n.id] = found{row, i}
		}
		for i, n := range wanted {
			var v data.Value
			if latest[n.id].row == row {
				v = format.Widened(nulled(s.hits[latest[n.id].hit].value, f.Nulls), n.kind)
			}
			out.Cols[i].Append(v)
		}
		return out.EndRow(line, len(raw))
	})
}
