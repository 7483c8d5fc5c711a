package xslt

import (
	"slices"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A pattern matches a node that any of its paths could select.
type pattern []*path

func (p pattern) matches(r *Runner, n node) bool {
	return slices.ContainsFunc(p, func(alternative *path) bool { return alternative.matches(r, n) })
}

// isPattern reports whether the path only goes down, as a pattern must.
func (p *path) isPattern() bool {
	return (p.start == nil || p.keyed) &&
		!slices.ContainsFunc(p.steps, func(s *step) bool { return s.axis != child && s.axis != attribute && !s.shorthand })
}

// priority returns the default priority of the path as a pattern.
func (p *path) priority() float64 {
	if len(p.steps) != 1 || p.absolute || p.start != nil || len(p.steps[0].filters)+len(p.steps[0].counting) > 0 {
		return 0.5
	}
	return p.steps[0].test.priority()
}

func (p *path) matches(r *Runner, n node) bool {
	m, current := r.mark(), r.current
	r.current = n
	found := p.leadsTo(r, n, len(p.steps))
	r.release(m)
	r.current = current
	return found
}

// leadsTo reports whether the path's first steps could select n. It works backwards.
func (p *path) leadsTo(r *Runner, n node, steps int) bool {
	if steps == 0 {
		if p.start != nil {
			return holds(p.start(r, focus{n, 1, 1}).nodes(), n)
		}
		return !p.absolute || n.Kind() == xmltree.Root
	}
	s, from := p.steps[steps-1], n
	if s.axis != descendantOrSelf {
		from = n.Parent()
		onAxis := from.Exists() && n.Kind() != xmltree.Namespace && (n.Kind() == xmltree.Attribute) == (s.axis == attribute)
		if !onAxis || !s.test.passes(n) || !s.admits(r, n) || len(s.counting) > 0 && !holds(s.apply(r, r.only(from)), n) {
			return false
		}
	}
	for ; from.Exists(); from = from.Parent() {
		if found := p.leadsTo(r, from, steps-1); found || !s.shorthand {
			return found
		}
	}
	return false
}
