package xslt

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A key is one xsl:key.
type key struct {
	match pattern
	use   expr
}

type indexKey struct {
	name xmltree.ID
	root xmltree.Key
}

// lookUp returns the nodes under a root that have any of the values for a key.
func (r *Runner) lookUp(name *xmltree.Name, root node, values value) value {
	index := r.index(name, root)
	if len(values.nodes()) == 1 || !values.hasNodes() {
		return nodesValue(index[values.string()])
	}
	start := len(r.nodes)
	values.eachString(func(s string) { r.nodes = append(r.nodes, index[s]...) })
	return nodesValue(r.ordered(start))
}

// index returns a key's nodes by value. It is built when it is first needed.
func (r *Runner) index(name *xmltree.Name, root node) map[string][]node {
	id := indexKey{name.ID, root.Key()}
	index, begun := r.indexes[id]
	keys := r.m.keys[name.ID]
	switch {
	case index != nil:
		return index
	case begun:
		r.fail("a key is defined by itself", name.Qualified)
	case keys == nil:
		r.fail("there is no such key", name.Qualified)
	}
	r.indexes[id], index = nil, map[string][]node{}

	current := r.current
	before := r.mark()
	for _, n := range r.candidates(keys, root) {
		for _, k := range keys {
			if !k.match.matches(r, n) {
				continue
			}
			m := r.mark()
			r.current = n
			k.use.eval(r, focus{n, 1, 1}).eachString(func(s string) {
				if nodes := index[s]; len(nodes) == 0 || nodes[len(nodes)-1] != n {
					index[strings.Clone(s)] = append(nodes, n)
				}
			})
			r.release(m)
		}
	}
	r.release(before)
	r.indexes[id], r.current = index, current
	return index
}

// candidates returns the nodes that keys might match. For most, those are the elements of one name.
func (s *scratch) candidates(keys []*key, root node) []node {
	start := len(s.nodes)
	if steps := keys[0].match[0].steps; len(keys) == 1 && len(keys[0].match) == 1 && len(steps) > 0 {
		if last := steps[len(steps)-1].test; last.namesElement() {
			s.nodes = root.AppendDescendants(s.nodes, last.name.ID)
			return s.nodes[start:]
		}
	}
	for n := root; n.Exists(); n = n.Next(root) {
		s.nodes = slices.AppendSeq(append(s.nodes, n), n.Attributes())
	}
	return s.nodes[start:]
}
