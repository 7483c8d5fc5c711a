package formula

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// A frame is the memory for evaluating one batch. Frames are reused, so that a
// row costs no allocation.
type frame struct {
	prog  *Program
	batch *data.Batch
	env   Env
	all   []int  // every row
	slots []slot // for each node

	requests []request      // for each group
	found    [][]data.Value // the rows that lookups have matched

	scratch []byte // for a scalar to build its result in
	arena   []byte // holds the text that scalars have made
	made    int    // bytes put in this arena and those that it replaced
	apd     workspace

	err error // why the whole batch fails
}

// A slot holds a node's values, by row.
type slot struct {
	values []data.Value
	// mask is 0 for a constant, which keeps one value for all rows, and
	// otherwise has every bit set.
	mask    int
	states  []state
	started bool // whether any row has been asked for in this batch

	// Working memory. No node lies beneath itself, so these are never in use twice.
	rows, picked []int
	args         []data.Value
	inputs       []*slot
	varying      []input // the arguments that are not constants
}

type input struct {
	*slot
	arg int
}

type state uint8

const (
	unknown state = iota
	fetching
	known
)

func (s *slot) at(row int) data.Value { return s.values[row&s.mask] }
func (s *slot) has(row int) bool      { return s.states[row&s.mask] == known }

func (s *slot) set(row int, v data.Value) {
	s.values[row], s.states[row] = v, known
}

// gather returns the values of the node's arguments. They last until the next call.
func (s *slot) gather(row int) []data.Value {
	args := s.args
	for _, in := range s.varying {
		if len(args) == 1 {
			return in.values[row : row+1] // no need to copy
		}
		args[in.arg] = in.values[row]
	}
	return args
}

func newFrame(p *Program) *frame {
	return &frame{prog: p, slots: make([]slot, p.nodes), requests: make([]request, len(p.groups))}
}

// frame returns a frame that is ready for the batch. It goes back to p.frames.
func (p *Program) frame(b *data.Batch, env Env) *frame {
	f, ok := p.frames.Get().(*frame)
	if !ok {
		f = newFrame(p)
	}
	f.reset(b, env)
	return f
}

func (f *frame) reset(b *data.Batch, env Env) {
	f.batch, f.env, f.err = b, env, nil
	f.found, f.arena, f.made = f.found[:0], f.arena[:0], 0
	f.all = f.all[:0]
	for row := range b.Len() {
		f.all = append(f.all, row)
	}
	for i := range f.slots {
		f.slots[i].started = false
	}
	for i := range f.requests {
		f.requests[i].reset()
	}
}

// start readies a node's slot for this batch.
func (f *frame) start(n *node) {
	s := &f.slots[n.id]
	s.started = true
	if n.op == opConstant {
		s.values, s.states = append(s.values[:0], n.value), append(s.states[:0], known)
		return
	}
	rows := len(f.all)
	s.mask = -1
	s.values = slices.Grow(s.values[:0], rows)[:rows]
	s.states = append(s.states[:0], make([]state, rows)...)
	if s.args == nil {
		for i, arg := range n.args {
			s.args, s.inputs = append(s.args, arg.value), append(s.inputs, &f.slots[arg.id])
			if arg.op != opConstant {
				s.varying = append(s.varying, input{s.inputs[i], i})
			}
		}
	}
}

// column copies out a node's values.
func (f *frame) column(n *node, rows []int) (col data.Column) {
	s, size := &f.slots[n.id], 0
	for _, row := range rows {
		size += len(s.at(row).Raw())
	}
	col.Grow(len(rows), size)
	for _, row := range rows {
		col.Append(s.at(row))
	}
	return col
}

func (f *frame) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

var tooLong = data.BadValue(fmt.Sprintf("the formula makes a text of more than %d MiB", maxText>>20), "")

// keep returns a value that holds a copy of b until the batch is done.
func (f *frame) keep(kind data.Kind, b []byte) data.Value {
	if len(b) > maxText {
		return tooLong
	}
	f.made += len(b)
	if f.made > maxBatchText {
		f.fail(fault.Invalidf(fault.Pos{}, "the formulas make more than %d MiB of text for one batch of rows", maxBatchText>>20))
		return tooLong
	}
	if len(b) > cap(f.arena)-len(f.arena) {
		// Values still point into the full arena, so it is left as it is.
		f.arena = make([]byte, 0, 2*cap(f.arena)+len(b))
	}
	start := len(f.arena)
	f.arena = append(f.arena, b...)
	return data.Borrow(kind, f.arena[start:])
}

// text keeps text that was built on f.scratch.
func (f *frame) text(b []byte) data.Value {
	f.scratch = b[:0]
	return f.keep(data.Text, b)
}

// spell returns v as text.
func (f *frame) spell(v data.Value) data.Value {
	if v.Kind() == data.Text || v.Kind() == data.Decimal {
		return data.TextValue(v.Raw())
	}
	return f.text(v.AppendText(f.scratch))
}
