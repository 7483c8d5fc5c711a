package xslt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A template is a compiled xsl:template or xsl:attribute-set.
type template struct {
	declaration
	params    []*variable
	body      body
	frameSize int
}

// A rank decides between rules that match the same node.
type rank struct {
	precedence int
	priority   float64
	order      int
}

// compare sorts the winner first.
func (a rank) compare(b rank) int {
	return cmp.Or(b.precedence-a.precedence, cmp.Compare(b.priority, a.priority), b.order-a.order)
}

// A rule is a template with one of the paths that it matches.
type rule struct {
	rank
	mode     *mode
	match    *path
	template *template
}

// A mode is a set of rules, each list with the winner first.
type mode struct {
	byName map[xmltree.ID][]*rule
	others []*rule // those that name no node
}

func (c *compiler) mode(id xmltree.ID) *mode {
	if c.modes[id] == nil {
		c.modes[id] = &mode{byName: map[xmltree.ID][]*rule{}}
	}
	return c.modes[id]
}

func (m *mode) add(t *template, match *path, priority float64) {
	added := &rule{rank{t.precedence, priority, t.order}, m, match, t}
	if n := len(match.steps); n > 0 && match.steps[n-1].test.name != nil {
		id := match.steps[n-1].test.name.ID
		m.byName[id] = append(m.byName[id], added)
	} else {
		m.others = append(m.others, added)
	}
}

// arrange makes each list hold all the rules that its nodes could match.
func (m *mode) arrange() {
	byRank := func(a, b *rule) int { return a.compare(b.rank) }
	slices.SortFunc(m.others, byRank)
	for id, rules := range m.byName {
		m.byName[id] = slices.SortedFunc(slices.Values(append(rules, m.others...)), byRank)
	}
}

// apply runs the best rule for a node.
func (r *Runner) apply(m *mode, f focus, args []argument) { r.applyImported(m, f, args, nil) }

// applyImported is apply among the rules that a template's stylesheet imports, unless by is nil.
func (r *Runner) applyImported(m *mode, f focus, args []argument, by *template) {
	rules, named := m.byName[f.node.Name().ID]
	if !named {
		rules = m.others
	}
	for _, candidate := range rules {
		if (by == nil || by.imports <= candidate.precedence && candidate.precedence < by.precedence) && candidate.match.matches(r, f.node) {
			outer := r.rule
			r.rule = candidate
			r.coverage.ruled = true
			r.coverage.matched = r.coverage.matched || f.node == r.coverage.top
			r.call(candidate.template, f, args)
			r.rule = outer
			return
		}
	}
	switch f.node.Kind() {
	case xmltree.Text, xmltree.Attribute:
		r.out.Text(f.node.Value())
	case xmltree.Root, xmltree.Element:
		r.coverage.passed = r.coverage.passed || f.node == r.coverage.top
		before := r.mark()
		r.applyEach(m, r.children(f.node), nil)
		r.release(before)
	}
}

func (r *Runner) applyEach(m *mode, nodes []node, args []argument) {
	for i, n := range nodes {
		r.apply(m, focus{n, i + 1, len(nodes)}, args)
	}
}

func (s *scratch) children(parent node) []node {
	start := len(s.nodes)
	for n := range parent.Children() {
		s.nodes = append(s.nodes, n)
	}
	return s.nodes[start:]
}

// call runs a template in a frame of its own.
func (r *Runner) call(t *template, f focus, args []argument) {
	r.calls++
	if r.calls > MaxRecursion {
		r.fail(fmt.Sprintf("templates call each other more than %d deep", MaxRecursion), "")
	}
	outer, m := r.enter(t.frameSize), r.mark()
	for _, p := range t.params {
		if i := slices.IndexFunc(args, func(a argument) bool { return a.name == p.name.ID }); i >= 0 {
			r.frame[p.slot] = args[i].value
		} else {
			r.current = f.node
			r.frame[p.slot] = p.value(r, f)
		}
	}
	r.run(t.body, f)
	r.release(m)
	r.leave(outer)
	r.calls--
}

// enter starts a frame for local variables, and returns the one to go back to.
func (r *Runner) enter(size int) (outer []value) {
	outer, start := r.frame, len(r.stack)
	r.stack = slices.Grow(r.stack, size)[:start+size]
	r.frame = r.stack[start:]
	return outer
}

func (r *Runner) leave(outer []value) { r.stack, r.frame = r.stack[:len(r.stack)-len(r.frame)], outer }

// An argument is the value of an xsl:with-param.
type argument struct {
	name  xmltree.ID
	value value
}

// withArguments evaluates parameters, and passes them to use.
func (r *Runner) withArguments(params []*variable, f focus, use func([]argument)) {
	start := len(r.arguments)
	for _, p := range params {
		v := p.value(r, f)
		r.arguments = append(r.arguments, argument{p.name.ID, v})
	}
	use(r.arguments[start:])
	r.arguments = r.arguments[:start]
}

// invocation compiles the children of xsl:call-template or xsl:apply-templates.
func (c *compiler) invocation(e node) (params []*variable, sorts []node) {
	for n := range c.elements(e) {
		switch {
		case is(n, "with-param"):
			params = append(params, c.variable(n))
		case is(n, "sort") && is(e, "apply-templates"):
			sorts = append(sorts, n)
		default:
			c.refuse(n)
		}
	}
	return params, sorts
}

func (c *compiler) callTemplate(e node) action {
	name := c.ownName(e)
	t := c.templates[name.ID]
	if t == nil {
		c.fail(e, "there is no template named %s", name.Qualified)
	}
	params, _ := c.invocation(e)
	return func(r *Runner, f focus) {
		r.withArguments(params, f, func(args []argument) { r.call(t, f, args) })
	}
}

func (c *compiler) applyTemplates(e node) action {
	params, sorts := c.invocation(e)
	selected, _ := c.selection(e, optional(e, "select", "node()"), sorts)
	m := c.mode(c.optionalID(e, "mode"))
	return func(r *Runner, f focus) {
		r.withArguments(params, f, func(args []argument) { r.applyEach(m, selected(r, f), args) })
	}
}

func (c *compiler) applyImports(node) action {
	return func(r *Runner, f focus) {
		if r.rule == nil {
			r.fail("xsl:apply-imports is used outside a template rule", "")
		}
		r.applyImported(r.rule.mode, f, nil, r.rule.template)
	}
}
