package xslt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

// A site is where the expressions of some part of a map are evaluated: at
// the nodes that paths select from an outer site or, with none, that they match.
type site struct {
	outer *site
	// paths is nil if the nodes cannot be told without running the map.
	paths []*path
}

// A pathUse is a path, or a union of them, as it stands in a map.
type pathUse struct {
	site
	at *fault.Pos
}

// A Stray is a name in one of a map's paths that no document can have at that place.
type Stray struct {
	At fault.Pos
	Unmatched
	// Under is the element that lacks it.
	Under string
}

func (s Stray) String() string {
	return fmt.Sprintf("%v: the messages have no %s under %s, so this path never finds anything; %s",
		s.At, s.Name, s.Under, fault.Suggest(s.Name, s.Instead))
}

// Strays tries the map's paths on outlines, which are documents that have every
// possible element once. It returns those that fit none of them.
func (m *Map) Strays(outlines []xmltree.Node) (strays []Stray) {
	p := prober{outlines: outlines, nodes: map[*site][]node{}}
	for _, use := range m.uses {
		nodes, stray := p.follow(use.paths, p.at(use.outer))
		stray.At = *use.at
		isSame := func(s Stray) bool { return s.At == stray.At && s.Name == stray.Name }
		if len(nodes) == 0 && stray.Name != "" && !slices.ContainsFunc(strays, isSame) {
			strays = append(strays, stray)
		}
	}
	return strays
}

// A prober follows paths through outlines, as if every predicate held.
type prober struct {
	outlines []node
	nodes    map[*site][]node
}

// at returns the nodes of a site. It returns none if they cannot be told.
func (p prober) at(s *site) []node {
	if s == nil {
		return nil
	}
	nodes, known := p.nodes[s]
	switch {
	case known:
	case s.outer != nil:
		nodes, _ = p.follow(s.paths, p.at(s.outer))
	default:
		anywhere := &step{axis: descendantOrSelf, test: anyNode}
		nodes, _ = p.follow(s.paths, anywhere.reach(p.outlines))
	}
	p.nodes[s] = nodes
	return nodes
}

// follow returns what some paths select, and the first name at which one of them came to nothing.
func (p prober) follow(paths []*path, from []node) (selected []node, first Stray) {
	for _, path := range paths {
		if path.start != nil || len(from) == 0 {
			return nil, Stray{}
		}
		nodes := from
		if path.absolute {
			nodes = p.outlines
		}
		for _, s := range path.steps {
			next := s.reach(nodes)
			// An outline has no text, and says nothing of a message of another type.
			if len(next) == 0 && s.test.namesElement() && s.axis <= descendant && nodes[0].Kind() == xmltree.Element && first.Name == "" {
				first = s.stray(nodes)
			}
			nodes = next
			if len(nodes) == 0 {
				break
			}
		}
		selected = append(selected, nodes...)
	}
	return selected, first
}

// reach returns the nodes of outlines that a step may select. A sibling may be another of the same element.
func (s *step) reach(from []node) (nodes []node) {
	for _, n := range from {
		visit := func(n node) bool {
			if s.test.passes(n) {
				nodes = append(nodes, n)
			}
			return true
		}
		switch name := axisNames[s.axis]; name {
		case "following-sibling", "preceding-sibling":
			child.walk(cmp.Or(n.Parent(), n), visit)
		case "following", "preceding":
			return nil
		default:
			s.axis.walk(n, visit)
		}
	}
	slices.SortFunc(nodes, xmltree.Compare)
	return slices.Compact(nodes)
}

func (s *step) stray(from []node) Stray {
	stray := Stray{Unmatched: Unmatched{Name: s.test.name.Qualified}, Under: from[0].Name().Local}
	for _, n := range (&step{axis: s.axis, test: anyNode}).reach(from) {
		name := n.Name().Local
		if n.Name().Space != "" {
			name = cmp.Or(s.test.name.Prefix, n.Name().Prefix) + ":" + name
		}
		if name == stray.Name {
			name = "{" + n.Name().Space + "}" + n.Name().Local
		}
		if !slices.Contains(stray.Instead, name) {
			stray.Instead = append(stray.Instead, name)
		}
	}
	return stray
}

// notePath records a path that has just been compiled.
func (p *parser) notePath(e expr) {
	if p.compiler != nil && e.paths != nil && p.site != nil {
		p.compiler.uses = append(p.compiler.uses, pathUse{site{p.site, e.paths}, p.compiler.pos(p.element)})
	}
}

// within compiles part of a map that is evaluated at the nodes of some paths.
func (c *compiler) within(paths []*path, compile func()) {
	outer := c.site
	if outer != nil {
		c.site = &site{outer, paths}
	}
	compile()
	c.site = outer
}
