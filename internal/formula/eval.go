package formula

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
)

// filter sorts the batch's rows into those that pass and the rest.
func (f *frame) filter(ctx context.Context, res *Result) error {
	where := f.prog.where
	if err := f.settle(ctx, func() { f.eval(where, f.all) }); err != nil {
		return err
	}
	for _, row := range f.all {
		v := f.slots[where.id].at(row)
		if holds(v) {
			res.Rows = append(res.Rows, row)
			continue
		}
		if v.Absent() {
			v = data.BoolValue(false)
		}
		res.Dropped = append(res.Dropped, row)
		res.Why.Append(v)
	}
	return nil
}

// holds reports whether a condition is met.
func holds(v data.Value) bool { return v.Kind() == data.Bool && v.Bool() }

// settle repeats a pass over some formulas until no row waits for a lookup.
// Each pass gets one level of nesting further.
func (f *frame) settle(ctx context.Context, pass func()) error {
	for {
		pass()
		if f.err != nil || !slices.ContainsFunc(f.requests, request.pending) {
			return f.err
		}
		if err := f.fetch(ctx); err != nil {
			return err
		}
	}
}

// eval gives the node a value for each of the rows, but for those that must
// wait for a fetch.
func (f *frame) eval(n *node, rows []int) {
	s := &f.slots[n.id]
	if !s.started {
		f.start(n)
	}
	if n.op == opConstant {
		return
	}
	todo := s.rows[:0]
	for _, row := range rows {
		if s.states[row] == unknown {
			todo = append(todo, row)
		}
	}
	s.rows = todo
	if len(todo) == 0 {
		return
	}

	switch n.op {
	case opColumn:
		f.load(n, s, todo)
	case opChoose:
		f.choose(n, s, todo)
	case opApply:
		for _, row := range f.evalArgs(n, todo) {
			s.set(row, f.call(n, s.gather(row)))
		}
	case opMap:
		for _, row := range f.evalArgs(n, todo) {
			s.set(row, f.mapList(n, row, s.gather(row)[0]))
		}
	case opFind:
		for _, row := range f.evalArgs(n, todo) {
			f.ask(n, s, row)
		}
	}
}

// evalArgs evaluates all of a node's arguments, and cuts rows down to those
// that have them all.
func (f *frame) evalArgs(n *node, rows []int) []int {
	for _, arg := range n.args {
		f.eval(arg, rows)
	}
	for _, arg := range n.args {
		if arg.looksUp() {
			rows = f.ready(rows[:0], rows, arg)
		}
	}
	return rows
}

// ready appends to dst those of the rows for which the node has a value.
func (f *frame) ready(dst, rows []int, n *node) []int {
	s := &f.slots[n.id]
	for _, row := range rows {
		if s.has(row) {
			dst = append(dst, row)
		}
	}
	return dst
}

func (f *frame) load(n *node, s *slot, rows []int) {
	col := &f.batch.Cols[slices.Index(f.env.Columns, n.index)]
	for _, row := range rows {
		s.set(row, asOperand(col.At(row)))
	}
}

// asOperand returns a cell from outside as formulas see it: only SkipField
// makes an unset one.
func asOperand(v data.Value) data.Value {
	if v.Absent() {
		return data.Value{}
	}
	return v
}

// call applies a node's function to one row's arguments.
func (f *frame) call(n *node, args []data.Value) data.Value {
	null := false
	for i := range args {
		switch args[i].Kind() {
		case data.Bad, data.Unset:
			return args[i]
		case data.Null:
			null = true
		}
	}
	if null && !n.takesNull {
		return data.Value{}
	}
	return n.fn(f, args)
}

// choose evaluates each condition on the rows that no earlier one took, and
// each value on the rows that chose it.
func (f *frame) choose(n *node, s *slot, rows []int) {
	last := len(n.args) - 1
	for i := 0; i < last && len(rows) > 0; i += 2 {
		f.eval(n.args[i], rows)
		condition, picked, rest := s.inputs[i], s.picked[:0], rows[:0]
		for _, row := range rows {
			switch v := condition.at(row); {
			case !condition.has(row):
			case stops(v):
				s.set(row, v)
			case holds(v):
				picked = append(picked, row)
			default:
				rest = append(rest, row)
			}
		}
		s.picked, rows = picked, rest
		f.take(s, n.args[i+1], picked)
	}
	f.take(s, n.args[last], rows)
}

// take gives the rows the values of a branch.
func (f *frame) take(s *slot, branch *node, rows []int) {
	if len(rows) == 0 {
		return
	}
	f.eval(branch, rows)
	from := &f.slots[branch.id]
	for _, row := range rows {
		if from.has(row) {
			s.set(row, from.at(row))
		}
	}
}
