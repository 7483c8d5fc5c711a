package xslt

import (
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// An axis is a direction in which a step goes.
type axis uint8

const (
	child axis = iota
	descendant
	descendantOrSelf
	attribute
	namespace
	self
	parent
	following
	followingSibling
	// The axes from here on run backwards.
	ancestor
	ancestorOrSelf
	preceding
	precedingSibling
)

var axisNames = []string{
	"child", "descendant", "descendant-or-self", "attribute", "namespace", "self", "parent",
	"following", "following-sibling", "ancestor", "ancestor-or-self", "preceding", "preceding-sibling",
}

// principal returns the kind of node that a name selects on the axis.
func (a axis) principal() xmltree.Kind {
	switch a {
	case attribute:
		return xmltree.Attribute
	case namespace:
		return xmltree.Namespace
	}
	return xmltree.Element
}

// walk visits the nodes on the axis, nearest first, until visit returns false.
func (a axis) walk(from node, visit func(node) bool) {
	n := from
	switch a {
	case self:
		visit(from)
	case parent:
		n = from.Parent()
		if n.Exists() {
			visit(n)
		}
	case attribute:
		for n := range from.Attributes() {
			if !visit(n) {
				return
			}
		}
	case namespace:
		for _, n := range from.AppendNamespaces(nil) {
			if !visit(n) {
				return
			}
		}
	case child:
		for n = from.FirstChild(); n.Exists() && visit(n); {
			n = n.NextSibling()
		}
	case following:
		for n = from.After(); n.Exists() && visit(n); {
			n = n.Next(from.Root())
		}
	case preceding:
		for n = from.Previous(); n.Exists() && (n.Contains(from) || visit(n)); {
			n = n.Previous()
		}
	case descendantOrSelf, ancestorOrSelf:
		if !visit(from) {
			return
		}
		fallthrough
	default:
		for n = a.next(n, from); n.Exists() && visit(n); {
			n = a.next(n, from)
		}
	}
}

func (a axis) next(n, from node) node {
	switch a {
	case followingSibling:
		return n.NextSibling()
	case precedingSibling:
		return n.PreviousSibling()
	case ancestor, ancestorOrSelf:
		return n.Parent()
	}
	return n.Next(from)
}

// A test is what a step asks of a node's kind and name. At most one of name,
// space and stem is set.
type test struct {
	kinds uint8 // a bit for each
	name  *xmltree.Name
	space string
	// stem, in a query, is a local name that may also have a suffix such as _2.
	stem string
}

var anyNode = test{kinds: 0xFF}

// kindTest returns the test that is written as name().
func kindTest(name string) (t test, ok bool) {
	switch name {
	case "node":
		return anyNode, true
	case "text":
		return test{kinds: 1 << xmltree.Text}, true
	case "comment":
		return test{kinds: 1 << xmltree.Comment}, true
	case "processing-instruction":
		return test{kinds: 1 << xmltree.Instruction}, true
	}
	return t, false
}

func (t *test) namesElement() bool { return t.name != nil && t.kinds == 1<<xmltree.Element }

func (t *test) passes(n node) bool {
	switch {
	case t.kinds&(1<<n.Kind()) == 0:
		return false
	case t.name != nil:
		return n.Name().ID == t.name.ID
	case t.stem != "":
		suffix, ok := strings.CutPrefix(n.Name().Local, t.stem)
		return ok && (suffix == "" || suffix[0] == '_')
	}
	return t.space == "" || n.Name().Space == t.space
}

// priority returns the default priority of a pattern that is only this test.
func (t *test) priority() float64 {
	switch {
	case t.name != nil:
		return 0
	case t.space != "":
		return -0.25
	}
	return -0.5
}
