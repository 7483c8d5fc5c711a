package xslt

import (
	"math"
	"slices"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// operation compiles a binary operator.
func operation(op string, left, right expr) expr {
	a, b := left.eval, right.eval
	arithmetic := func(apply func(x, y float64) float64) expr {
		return expr{kind: number, eval: func(r *Runner, f focus) value {
			return numberValue(apply(a(r, f).number(), b(r, f).number()))
		}}
	}
	var holds relation
	switch op {
	case "or":
		return expr{kind: boolean, eval: func(r *Runner, f focus) value { return boolValue(a(r, f).bool() || b(r, f).bool()) }}
	case "and":
		return expr{kind: boolean, eval: func(r *Runner, f focus) value { return boolValue(a(r, f).bool() && b(r, f).bool()) }}
	case "+":
		return arithmetic(func(x, y float64) float64 { return x + y })
	case "-":
		return arithmetic(func(x, y float64) float64 { return x - y })
	case "*":
		return arithmetic(func(x, y float64) float64 { return x * y })
	case "div":
		return arithmetic(func(x, y float64) float64 { return x / y })
	case "mod":
		return arithmetic(math.Mod)
	case "=":
		holds = equal
	case "!=":
		holds = unequal
	case "<":
		holds = less
	case "<=":
		holds = less | equal
	case ">":
		holds = greater
	case ">=":
		holds = greater | equal
	}
	return expr{kind: boolean, eval: func(r *Runner, f focus) value { return boolValue(holds.between(a(r, f), b(r, f))) }}
}

// A relation is the outcomes of a comparison that make it true.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
	unordered // one side is NaN

	unequal = less | greater | unordered
)

// between compares two values. A node-set compares true if any of its nodes does.
func (rel relation) between(a, b value) bool {
	switch {
	case a.hasNodes() && b.kind == boolean:
		a = boolValue(a.bool())
	case b.hasNodes() && a.kind == boolean:
		b = boolValue(b.bool())
	case a.hasNodes():
		return slices.ContainsFunc(a.nodes(), func(n node) bool { return rel.between(textValue(n.Value()), b) })
	case b.hasNodes():
		return slices.ContainsFunc(b.nodes(), func(n node) bool { return rel.between(a, textValue(n.Value())) })
	}
	if rel == equal || rel == unequal {
		switch {
		case a.kind == text && b.kind == text:
			return (a.string() == b.string()) == (rel == equal)
		case a.kind == boolean || b.kind == boolean:
			return (a.bool() == b.bool()) == (rel == equal)
		}
	}
	switch x, y := a.number(), b.number(); {
	case x < y:
		return rel&less != 0
	case x == y:
		return rel&equal != 0
	case x > y:
		return rel&greater != 0
	}
	return rel&unordered != 0
}

func union(left, right expr) expr {
	e := expr{kind: nodeSet, eval: func(r *Runner, f focus) value {
		a, b := r.set(left.eval(r, f)), r.set(right.eval(r, f))
		start := len(r.nodes)
		r.nodes = append(append(r.nodes, a...), b...)
		return nodesValue(r.ordered(start))
	}}
	if left.paths != nil && right.paths != nil {
		e.paths = slices.Concat(left.paths, right.paths)
	}
	return e
}

// ordered makes a node-set of the scratch nodes from start on.
func (s *scratch) ordered(start int) []node {
	nodes := s.nodes[start:]
	for i := 1; i < len(nodes); i++ {
		if xmltree.Compare(nodes[i-1], nodes[i]) >= 0 {
			slices.SortFunc(nodes, xmltree.Compare)
			s.nodes = s.nodes[:start+len(slices.Compact(nodes))]
			break
		}
	}
	return s.nodes[start:]
}

// holds reports whether a node-set has the node.
func holds(set []node, n node) bool {
	_, found := slices.BinarySearchFunc(set, n, xmltree.Compare)
	return found
}
