package xslt

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A Query is an XPath expression outside any map. So that it is short to
// write, its names ignore namespaces, and one such as QTY also matches the
// numbered names QTY_2, QTY_3 and so on.
type Query struct {
	expr         expr
	alternatives bool
}

// CompileQuery compiles an expression, which may use the variables that known accepts.
func CompileQuery(source string, known func(variable string) bool) (*Query, error) {
	e, _, err := scope{variable: func(name *xmltree.Name) (expr, bool) {
		return expr{kind: text, fixed: true, eval: func(r *Runner, _ focus) value {
			given, _ := r.parameters(name.Local)
			return textValue(given)
		}}, known(name.Local)
	}}.parse(source)
	if err != nil {
		return nil, err
	}
	return &Query{e, strings.Contains(source, "|")}, nil
}

// SelectsNodes reports whether the query gives nodes, and not a computed value.
func (q *Query) SelectsNodes() bool { return q.expr.kind == nodeSet }

// HasAlternatives reports whether the query has a union in it.
func (q *Query) HasAlternatives() bool { return q.alternatives }

// An Evaluator runs queries on one document at a time. It is not safe for concurrent use.
type Evaluator struct{ r *Runner }

// NewEvaluator returns an evaluator that takes its variables from the function.
func NewEvaluator(variables Parameters) Evaluator {
	r := new(Map).NewRunner()
	r.parameters = variables
	return Evaluator{r}
}

// Rows starts on a document, and returns the nodes that a query selects from
// its root. They are valid until the next call.
func (e Evaluator) Rows(q *Query, root xmltree.Node) (_ []xmltree.Node, err error) {
	defer catch(&err)
	e.r.begin(context.Background(), root, e.r.parameters)
	e.r.current = root
	return q.expr.eval(e.r, focus{root, 1, 1}).nodes(), nil
}

// Text evaluates a query at rows[i]. It returns the text of the first node and
// how many nodes there were, or a computed value and 1.
func (e Evaluator) Text(q *Query, rows []xmltree.Node, i int) (s string, count int, err error) {
	defer catch(&err)
	defer e.r.release(e.r.mark())
	e.r.current = rows[i]
	v := q.expr.eval(e.r, focus{rows[i], i + 1, len(rows)})
	if v.hasNodes() {
		return v.string(), len(v.nodes()), nil
	}
	return v.string(), 1, nil
}

// Unmatched is a name in a query that selects nothing, and the names that would have.
type Unmatched struct {
	Name    string
	Instead []string
}

// Probe tries a query, at a node of a document that has every possible
// element, as if every predicate held. It returns the nodes that the query
// selects, and the names in it that can never match.
func (q *Query) Probe(at xmltree.Node) (nodes []xmltree.Node, unmatched []Unmatched) {
	r := NewEvaluator(func(string) (string, bool) { return "", true }).r
	r.unmatched, r.current = &unmatched, at
	nodes = q.expr.eval(r, focus{at, 1, 1}).nodes()
	return nodes, unmatched
}

// noteUnmatched is told of a step that has selected nothing.
func (r *Runner) noteUnmatched(s *step, from []node) {
	// An outline has each element once, so it says nothing of siblings.
	if r.unmatched == nil || s.test.stem == "" || len(from) == 0 || s.axis > descendant && s.axis != ancestor {
		return
	}
	u := Unmatched{Name: s.test.stem}
	for _, n := range from {
		s.axis.walk(n, func(n node) bool {
			if name := n.Name().Local; name != "" && !slices.Contains(u.Instead, name) {
				u.Instead = append(u.Instead, name)
			}
			return true
		})
	}
	*r.unmatched = append(*r.unmatched, u)
}
