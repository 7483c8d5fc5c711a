package xslt

import (
	"slices"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A path selects nodes in steps: from the focus, its root, or an expression.
type path struct {
	absolute bool
	start    func(*Runner, focus) value
	keyed    bool // start is a call of key or id, as a pattern allows
	steps    []*step
}

// add appends a step that follows / or, if deep, //.
func (p *path) add(s *step, deep bool) {
	switch {
	case deep && s.axis == child && len(s.counting) == 0:
		s.axis, s.shorthand, s.plain = descendant, true, false // the same nodes, in one pass
	case deep:
		p.steps = append(p.steps, &step{axis: descendantOrSelf, test: anyNode, shorthand: true})
	}
	p.steps = append(p.steps, s)
}

// with returns a copy of the path that has one more step.
func (p path) with(s step, deep bool) *path {
	p.steps = slices.Clip(p.steps)
	p.add(&s, deep)
	return &p
}

func (p *path) expr() expr { return expr{kind: nodeSet, eval: p.eval, paths: []*path{p}} }

func (p *path) eval(r *Runner, f focus) value {
	var nodes []node
	switch {
	case p.start != nil:
		nodes = r.set(p.start(r, f))
	case p.absolute:
		nodes = r.only(f.node.Root())
	default:
		nodes = r.only(f.node)
	}
	for _, s := range p.steps {
		from := nodes
		if s.plain && len(from) == 1 && from[0].Size() < wide { // by far the commonest
			start := len(r.nodes)
			r.nodes = from[0].AppendChildren(r.nodes, s.test.name.ID)
			nodes = r.nodes[start:]
			continue
		}
		if len(from) == 1 && s.isText() && from[0].Size() < wide { // which ends each path of a generated map
			start := len(r.nodes)
			r.nodes = from[0].AppendTexts(r.nodes)
			nodes = r.nodes[start:]
			continue
		}
		nodes = s.apply(r, from)
		if len(nodes) == 0 {
			r.noteUnmatched(s, from)
			break
		}
	}
	return nodesValue(nodes)
}

// A step goes along an axis, and keeps the nodes that pass a test and predicates.
type step struct {
	axis      axis
	shorthand bool // it was written as //
	test      test
	// The predicates are split at the first that counts positions. Those
	// before it can be tried on each node as it is met.
	filters, counting []predicate
	// plain is set if it only names a child element.
	plain  bool
	impure bool // a predicate uses a variable or current()
}

// isText reports whether the step is text() and no more.
func (s *step) isText() bool {
	return s.axis == child && s.test.kinds == 1<<xmltree.Text && len(s.filters)+len(s.counting) == 0
}

type predicate struct {
	expr
	counts bool // it may depend on the position or the size
}

func (s *step) add(p predicate) {
	s.plain = false
	if p.counts || len(s.counting) > 0 {
		s.counting = append(s.counting, p)
	} else {
		s.filters = append(s.filters, p)
	}
}

func (p *predicate) holds(r *Runner, f focus) bool {
	m := r.mark()
	v := p.eval(r, f)
	r.release(m)
	if r.unmatched != nil {
		return true
	}
	if v.kind == number {
		return v.n == float64(f.position)
	}
	return v.bool()
}

// apply returns the node-set that the step selects from another.
func (s *step) apply(r *Runner, from []node) []node {
	start := len(r.nodes)
	for _, n := range from {
		switch {
		case s.axis > descendant || n.Size() < wide || r.unmatched != nil:
			s.collect(r, n)
		case s.impure:
			first := len(r.nodes)
			r.nodes = append(r.nodes, s.remembered(r, n)...)
			r.narrow(first, s.filters)
			r.narrow(first, s.counting)
		case len(from) == 1:
			return s.remembered(r, n)
		default:
			s.collect(r, n)
		}
	}
	if len(from) == 1 && s.axis != namespace {
		return r.nodes[start:]
	}
	return r.ordered(start)
}

// collect adds what the step selects from one node to the scratch nodes.
func (s *step) collect(r *Runner, from node) {
	start := len(r.nodes)
	switch named := s.test.namesElement(); {
	case named && s.axis == child:
		r.nodes = from.AppendChildren(r.nodes, s.test.name.ID)
		r.narrow(start, s.filters)
	case named && s.axis == descendant:
		r.nodes = from.AppendDescendants(r.nodes, s.test.name.ID)
		r.narrow(start, s.filters)
	default:
		s.search(r, from)
	}
	r.narrow(start, s.counting)
	if s.axis >= ancestor {
		slices.Reverse(r.nodes[start:])
	}
}

// search adds the nodes that pass the test and the filters. For a step such as
// following-sibling::a[1] it goes no further than it must.
func (s *step) search(r *Runner, from node) {
	enough := -1
	if len(s.counting) > 0 && s.counting[0].literal != nil && r.unmatched == nil {
		enough = len(r.nodes) + int(s.counting[0].literal.n)
	}
	s.axis.walk(from, func(n node) bool {
		if s.test.passes(n) && s.admits(r, n) {
			r.nodes = append(r.nodes, n)
		}
		return len(r.nodes) != enough
	})
}

// admits reports whether a node passes the filters.
func (s *step) admits(r *Runner, n node) bool {
	for i := range s.filters {
		if !s.filters[i].holds(r, focus{node: n}) {
			return false
		}
	}
	return true
}

// wide is the size from which a node is searched only once by each step.
// Otherwise a path from each line of a message up to its header, such as
// ../BGM, would take time in the square of the lines.
const wide = 2048

type stepKey struct {
	step *step
	from xmltree.Key
}

// remembered returns what the step selects from a wide node or, if the
// predicates can change their minds, what it selects without them.
func (s *step) remembered(r *Runner, from node) []node {
	key := stepKey{s, from.Key()}
	nodes, ok := r.selected[key]
	if !ok {
		if s.impure {
			s = &step{axis: s.axis, test: s.test}
		}
		start := len(r.nodes)
		s.collect(r, from)
		nodes, r.nodes = slices.Clone(r.nodes[start:]), r.nodes[:start]
		r.selected[key] = nodes
	}
	return nodes
}

// narrow applies predicates to the scratch nodes from start on.
func (r *Runner) narrow(start int, predicates []predicate) {
	for p := range predicates {
		size, kept := len(r.nodes)-start, start
		for i := range size {
			if n := r.nodes[start+i]; predicates[p].holds(r, focus{n, i + 1, size}) {
				r.nodes[kept] = n
				kept++
			}
		}
		r.nodes = r.nodes[:kept]
	}
}

// filter compiles a predicate on an expression. Recursive templates take lists
// apart with $list[$i] and $list[position() > 1], so neither keeps a copy.
func filter(e expr, p predicate) expr {
	predicates := []predicate{p}
	return expr{kind: nodeSet, eval: func(r *Runner, f focus) value {
		nodes := r.set(e.eval(r, f))
		if p.fixed {
			if v := p.eval(r, f); v.kind == number && v.n >= 1 && v.n <= float64(len(nodes)) && v.n == round(v.n) {
				return nodesValue(nodes[int(v.n)-1:][:1])
			}
		}
		start := len(r.nodes)
		r.nodes = append(r.nodes, nodes...)
		r.narrow(start, predicates)
		kept := r.nodes[start:]
		if tail := nodes[len(nodes)-len(kept):]; len(kept) > 0 && tail[0] == kept[0] {
			r.nodes, kept = r.nodes[:start], tail
		}
		return nodesValue(kept)
	}}
}
