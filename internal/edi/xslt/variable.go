package xslt

import (
	"slices"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A variable is a compiled xsl:variable, xsl:param or xsl:with-param.
type variable struct {
	name  *xmltree.Name
	value func(*Runner, focus) value
	// kind is anyKind for a parameter, which may be given any value.
	kind kind
	slot int // of a local one, in its frame

	// These are for a global one.
	declaration
	frameSize int
	// eager is set if it calls a script, and so is worked out first, even if nothing uses it.
	eager bool
}

func (c *compiler) variable(e node) *variable {
	c.checkAttributes(e)
	v := &variable{name: c.ownName(e)}
	c.bind(v, e)
	return v
}

// bind compiles the value of a variable.
func (c *compiler) bind(v *variable, e node) {
	content, x := c.detached(e), constant(textValue(""))
	switch {
	case has(e, "select") && len(content) > 0:
		c.fail(e, "%s has both a select attribute and content", e.Name().Qualified)
	case has(e, "select"):
		x = c.expr(e, "select")
	case len(content) > 0:
		x = expr{eval: func(r *Runner, f focus) value {
			v := nodesValue(r.only(r.fragment(content, f)))
			v.kind = fragment
			return v
		}}
	}
	v.value = x.eval
	if is(e, "variable") {
		v.kind = x.kind
	}
}

// local compiles a variable of a template, and brings it into scope.
func (c *compiler) local(e node) *variable {
	v := c.variable(e)
	v.slot, c.locals = len(c.locals), append(c.locals, v)
	c.frameSize = max(c.frameSize, len(c.locals))
	return v
}

func (c *compiler) localVariable(e node) action {
	v := c.local(e)
	return func(r *Runner, f focus) { r.frame[v.slot] = v.value(r, f) }
}

// reference compiles a use of the variable of that name that is in scope.
func (c *compiler) reference(name *xmltree.Name) (e expr, ok bool) {
	for _, v := range slices.Backward(c.locals) {
		if slot := v.slot; v.name.ID == name.ID {
			return expr{kind: v.kind, fixed: true, eval: func(r *Runner, _ focus) value { return r.frame[slot] }}, true
		}
	}
	i, ok := c.global[name.ID]
	return expr{fixed: true, eval: func(r *Runner, _ focus) value { return r.global(i) }}, ok
}

func (c *compiler) declareGlobal(d declaration) func() {
	v := &variable{name: c.ownName(d.element), declaration: d}
	if i, ok := c.global[v.name.ID]; ok && c.globals[i].precedence == d.precedence {
		c.fail(d.element, "there is already a variable or parameter named %s", v.name.Qualified)
	}
	c.global[v.name.ID], c.globals = len(c.globals), append(c.globals, v)
	at := c.pos(d.element)
	return func() {
		effects := c.effects
		c.site = &site{paths: []*path{{absolute: true}}}
		c.bind(v, d.element)
		v.eager = c.effects > effects && c.globals[c.global[v.name.ID]] == v
		own := v.value
		v.frameSize, v.value = c.frameSize, func(r *Runner, f focus) value {
			if is(d.element, "param") && r.parameters != nil {
				if given, ok := r.parameters(v.name.Qualified); ok {
					return textValue(given)
				}
			}
			r.at = at
			return own(r, f)
		}
	}
}

// A global is the value of a top-level variable, which is worked out when first used.
type global struct {
	value value
	state uint8
	// scratch is its own, since the value outlives the instruction that asked for it.
	scratch scratch
}

// The states of a global.
const (
	unset = iota
	underWay
	ready
)

func (r *Runner) global(i int) value {
	g, v := &r.globals[i], r.m.globals[i]
	switch g.state {
	case ready:
		return g.value
	case underWay:
		r.fail("the variable $"+v.name.Qualified+" is defined by itself", "")
	}
	g.state = underWay
	outer, scratch, current, at := r.enter(v.frameSize), r.scratch, r.current, r.at
	defer func() { g.scratch, r.scratch = r.scratch, scratch }() // also on failure, so that the two stay apart
	r.scratch, r.current = g.scratch, r.source
	r.release(mark{})
	g.value, g.state = v.value(r, focus{r.source, 1, 1}), ready
	r.leave(outer)
	r.current, r.at = current, at
	return g.value
}
