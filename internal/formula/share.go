package formula

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
)

// A Share is the part of a program that can be computed beside the source: the
// largest subexpressions that look nothing up anywhere else. Their values
// travel as extra columns, and [Program.Eval] starts from them.
type Share struct {
	prog  *Program
	near  []string
	parts []part
	// finds are the lookups within them. Each adds a column, with the keys that missed.
	finds []*node
	// columns are the source columns that the rest of the program reads.
	columns []int
}

// A part is one subexpression of a Share.
type part struct {
	*node
	// everyRow is set if the rows that the filter leaves out need it too.
	everyRow bool
}

// Divide returns the share that needs only the source's row and the near
// connections, or nil if that would compute nothing.
func (p *Program) Divide(near []string) *Share {
	s := &Share{prog: p, near: near}
	seen := map[part]bool{}
	if p.where != nil {
		s.collect(part{p.where, true}, seen)
	}
	for i, n := range p.fields {
		s.collect(part{n, p.always[i]}, seen)
	}
	if s.parts == nil {
		return nil
	}
	return s
}

func (s *Share) collect(p part, seen map[part]bool) {
	if seen[p] {
		return
	}
	seen[p] = true
	switch {
	case p.op == opConstant:
	case p.op == opColumn:
		s.columns = union(s.columns, p.columns)
	case !s.holds(p.node):
		for _, arg := range p.args {
			// Text with two readings is settled by all of a batch's rows, unless that takes a lookup.
			s.collect(part{arg, p.everyRow || !arg.looksUp()}, seen)
		}
	default:
		if i := slices.IndexFunc(s.parts, func(q part) bool { return q.node == p.node }); i >= 0 {
			s.parts[i].everyRow = true // it was wanted in both ways
		} else {
			s.parts = append(s.parts, p)
			s.collectFinds(p.node)
		}
	}
}

func (s *Share) collectFinds(n *node) {
	if !n.looksUp() || slices.Contains(s.finds, n) {
		return
	}
	if n.op == opFind {
		s.finds = append(s.finds, n)
	}
	for _, arg := range n.args {
		s.collectFinds(arg)
	}
}

func (s *Share) holds(n *node) bool {
	return !slices.ContainsFunc(n.connections, func(c string) bool { return !slices.Contains(s.near, c) })
}

// Near returns the connections that the share may look things up in.
func (s *Share) Near() []string { return s.near }

// Len returns how many columns the share computes.
func (s *Share) Len() int { return len(s.parts) + len(s.finds) }

// Columns returns the source columns that the rest of the program still reads, rising.
func (s *Share) Columns() []int { return s.columns }

// An Extent is how much of a formula a Share computes.
type Extent int

// The extents.
const (
	None Extent = iota
	Some
	All
)

// Where returns how much of the filter the share computes. A nil Share computes nothing.
func (s *Share) Where() Extent {
	if s == nil || s.prog.where == nil {
		return None
	}
	return s.extent(s.prog.where)
}

// Field is like [Share.Where], for one of the Spec's fields.
func (s *Share) Field(i int) Extent {
	if s == nil {
		return None
	}
	return s.extent(s.prog.fields[i])
}

func (s *Share) extent(n *node) Extent {
	if s.holds(n) {
		return All
	}
	own := &Share{near: s.near}
	own.collect(part{node: n}, map[part]bool{})
	if own.parts == nil {
		return None
	}
	return Some
}

// Eval returns the share's columns for a batch, and the rows that it did not
// filter out. The others are null wherever the rest of the program will not look.
func (s *Share) Eval(ctx context.Context, b *data.Batch, env Env) (columns []data.Column, passed []int, err error) {
	missed := map[*node][]data.Value{}
	for _, n := range s.finds {
		missed[n] = make([]data.Value, b.Len())
	}
	env.WatchHits, env.Watch = false, func(a Answer) {
		if keys := missed[a.node]; keys != nil {
			keys[a.Row] = data.TextValue(data.KeyText(a.Key, data.Span(0, len(a.Key)))).Clone()
		}
	}
	f := s.prog.frame(b, env)
	defer s.prog.frames.Put(f)

	var res Result
	if s.Where() != All {
		res.Rows = slices.Clone(f.all)
	} else if err := f.filter(ctx, &res); err != nil {
		return nil, nil, err
	}
	rowsOf := func(p part) []int {
		if p.everyRow {
			return f.all
		}
		return res.Rows
	}
	err = f.settle(ctx, func() {
		for _, p := range s.parts {
			f.eval(p.node, rowsOf(p))
		}
	})
	if err != nil {
		return nil, nil, err
	}
	for _, p := range s.parts {
		column := f.column(p.node, rowsOf(p))
		columns = append(columns, column.Spread(rowsOf(p), b.Len()))
	}
	for _, n := range s.finds {
		var column data.Column
		for _, key := range missed[n] {
			column.Append(key)
		}
		columns = append(columns, column)
	}
	return columns, res.Rows, nil
}

// seed takes the share's values from the columns that Eval made, and tells of its misses.
func (s *Share) seed(f *frame, columns []data.Column) {
	for i, p := range s.parts {
		f.start(p.node)
		for row := range f.all {
			f.slots[p.id].set(row, columns[i].At(row))
		}
	}
	for i, n := range s.finds {
		for row := range f.all {
			if key := columns[len(s.parts)+i].At(row); !key.Absent() {
				f.tell(waiter{node: n, row: row}, []data.Value{key}, Match{})
			}
		}
	}
}
