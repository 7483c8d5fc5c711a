package formula

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/words"
)

// A checker turns formulas into the nodes of a Program.
type checker struct {
	prog     *Program
	spec     Spec
	current  Formula
	nodes    map[string]*node      // by what they compute
	tables   map[Table]data.Schema // nil where Describe failed
	folder   *frame                // evaluates what is the same for every row
	problems []error
}

// A term is a node at one of the places where it is written. Its node is nil
// if it has a problem, which has then been reported. Anything built on such a
// term is nil too, so that one mistake makes one message.
type term struct {
	*node
	at int
}

func newChecker(p *Program, s Spec) *checker {
	return &checker{
		prog: p, spec: s, folder: newFrame(p),
		nodes: map[string]*node{}, tables: map[Table]data.Schema{},
	}
}

// pos returns the place in the job file of an offset in the current formula.
func (c *checker) pos(at int) fault.Pos {
	pos, before := c.current.Pos, c.current.Text[:at]
	if pos.Line == 0 {
		return pos
	}
	if i := strings.LastIndexByte(before, '\n'); i >= 0 {
		pos.Line += strings.Count(before, "\n")
		pos.Col, before = max(pos.Col-len("="), 1), before[i+1:]
	}
	pos.Col += utf8.RuneCountInString(before)
	return pos
}

func (c *checker) report(err error) term {
	c.problems = append(c.problems, err)
	return term{}
}

func (c *checker) invalid(at int, format string, args ...any) *fault.Error {
	return fault.Invalidf(c.pos(at), format, args...)
}

func (c *checker) formula(f Formula) term {
	c.current = f
	e, err := parse(f.Text)
	if err != nil {
		if err.cutShort {
			err.fix = cutShortAdvice(f.Comment)
		}
		return c.report(c.invalid(err.at, "%s", err.msg).WithFix("%s", err.fix))
	}
	if name, at := cutColumn(f, c.spec.Source.Names()); name != "" {
		return c.report(c.invalid(at, "the name of column %q is cut short", name).
			WithFix("%s; and put the name in double quotes", cutShortAdvice(f.Comment)))
	}
	return c.check(e)
}

func (c *checker) filter(f Formula) *node {
	t := c.as(c.formula(f), data.Bool)
	if t.node != nil && t.skips {
		c.report(c.invalid(0, "SkipField has no meaning in where").WithFix("give false to leave a row out"))
	}
	return t.node
}

func (c *checker) check(e *expr) term {
	switch {
	case e.call:
		return c.call(e)
	case e.kind == tokenText:
		return c.constant(e.at, data.TextValue(e.text))
	case e.kind == tokenNumber:
		return c.constant(e.at, numberLiteral(e.text))
	case e.kind == tokenName:
		switch word := strings.ToLower(e.text); word {
		case "null":
			return c.constant(e.at, data.Value{})
		case "true", "false":
			return c.constant(e.at, data.BoolValue(word == "true"))
		}
	}
	return c.column(e.token)
}

func (c *checker) column(t token) term {
	i := c.spec.Source.Index(t.text)
	if i < 0 {
		err := fault.NoSuch(c.pos(t.at), "the source", "column", t.text, c.spec.Source.Names())
		if fn := functionNamed(t.text); fn != nil && t.kind == tokenName {
			err.Fix = fmt.Sprintf("to call the function, write %s", fn.signature())
		} else if !strings.HasPrefix(err.Fix, "did you mean") {
			err.Fix = strings.TrimPrefix(fmt.Sprintf("%s; if it is text, write '%s'", err.Fix, t.text), "; ")
		}
		return c.report(err)
	}
	field := c.spec.Source[i]
	return c.add(t.at, fmt.Sprint("column ", i), &node{
		op: opColumn, index: i, kind: field.Kind,
		needs: needs{columns: []int{i}, commaLikely: field.CommaLikely},
	})
}

func (c *checker) call(e *expr) term {
	fn := operators[e.text]
	if e.kind == tokenName {
		fn = functionNamed(e.text)
	}
	ok := false
	switch {
	case fn == nil:
		c.report(c.invalid(e.at, "there is no function %s", e.text).WithFix("%s", suggestFunction(e.text)))
	case !fn.takes(len(e.args)):
		c.report(c.invalid(e.at, "%s cannot take %s", fn.name, words.Plural(len(e.args), "argument")).WithFix("write %s", fn.signature()))
	default:
		ok = true
	}
	args := make([]term, len(e.args))
	for i, arg := range e.args {
		args[i] = c.check(arg)
		if ok {
			args[i] = c.argument(fn, i, args[i])
		}
	}
	switch {
	case !ok:
		return term{}
	case fn.name == dbLookup:
		// Its names can be checked even if a key has a problem.
		return fn.build(c, e.at, args)
	case broken(args...):
		return term{}
	case fn.build != nil:
		return fn.build(c, e.at, args)
	}
	return c.apply(e.at, fn.name, &node{kind: fn.result, fn: fn.eval, takesNull: fn.takesNull}, args...)
}

// argument fits a term to its parameter.
func (c *checker) argument(fn *function, i int, t term) term {
	p := fn.param(i)
	if p.fixed && t.node != nil && (t.op != opConstant || t.kind != data.Text) {
		return c.report(c.invalid(t.at, "the %s of %s must be the same text for every row", p.name, fn.name).
			WithFix("write it in single quotes"))
	}
	reported := len(c.problems)
	fitted := c.as(t, p.kind)
	for _, problem := range c.problems[reported:] {
		e := fault.As(problem)
		e.Fix = cmp.Or(e.Fix, fn.advice)
	}
	return fitted
}

func broken(terms ...term) bool {
	return slices.ContainsFunc(terms, func(t term) bool { return t.node == nil })
}

// add puts n over args and returns it, or the node that computes the same.
// name must tell n from every other node with those args.
func (c *checker) add(at int, name string, n *node, args ...term) term {
	if broken(args...) {
		return term{}
	}
	key := fmt.Appendf(nil, "%q", name)
	for _, arg := range args {
		key = fmt.Append(key, " ", arg.id)
		n.args = append(n.args, arg.node)
		n.add(arg.needs)
	}
	if same, ok := c.nodes[string(key)]; ok {
		return term{same, at}
	}
	n.id, n.pos = len(c.nodes), c.pos(at)
	c.nodes[string(key)] = n
	return term{n, at}
}

func (c *checker) constant(at int, v data.Value) term {
	n := &node{}
	n.become(v)
	return c.add(at, string(data.AppendValue([]byte("constant "), v)), n)
}

// become makes n a constant.
func (n *node) become(v data.Value) {
	n.op, n.value, n.kind, n.args = opConstant, v, v.Kind(), nil
	if stops(v) {
		n.kind, n.skips = data.Null, v.Kind() == data.Unset
	}
}

// apply adds a node that calls n.fn, and evaluates it now if no row matters.
func (c *checker) apply(at int, name string, n *node, args ...term) term {
	n.op = opApply
	t := c.add(at, name, n, args...)
	if t.node == nil || t.op != opApply {
		return t
	}
	values := make([]data.Value, len(args))
	for i, arg := range args {
		if arg.op != opConstant {
			return t
		}
		values[i] = arg.value
	}
	v := c.folder.call(t.node, values)
	if err := c.folder.err; err != nil {
		c.folder.err = nil
		return c.report(fault.At(c.pos(at), err))
	}
	t.become(v)
	return t
}
