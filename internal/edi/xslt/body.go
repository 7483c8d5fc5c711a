package xslt

import (
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// An action is what an instruction does.
type action = func(*Runner, focus)

// instructionCompiler returns what compiles the XSLT instruction of that name, or nil.
func instructionCompiler(name string) func(*compiler, node) action {
	switch name {
	case "apply-imports":
		return (*compiler).applyImports
	case "apply-templates":
		return (*compiler).applyTemplates
	case "attribute":
		return (*compiler).attribute
	case "call-template":
		return (*compiler).callTemplate
	case "choose":
		return (*compiler).choose
	case "comment":
		return (*compiler).comment
	case "copy":
		return (*compiler).copy
	case "copy-of":
		return (*compiler).copyOf
	case "element":
		return (*compiler).element
	case "fallback":
		return func(*compiler, node) action { return func(*Runner, focus) {} }
	case "for-each":
		return (*compiler).forEach
	case "if":
		return (*compiler).ifThen
	case "message":
		return (*compiler).message
	case "number":
		return (*compiler).number
	case "processing-instruction":
		return (*compiler).processingInstruction
	case "text":
		return (*compiler).text
	case "value-of":
		return (*compiler).valueOf
	case "variable":
		return (*compiler).localVariable
	}
	return nil
}

func (c *compiler) instruction(e node) instruction {
	in := instruction{at: c.pos(e)}
	switch name, compile := e.Name(), instructionCompiler(e.Name().Local); {
	case name.Space == xslSpace && compile != nil:
		if !is(e, "variable") { // which checks its own
			c.checkAttributes(e)
		}
		in.run = compile(c, e)
	case name.Space == xslSpace || listed(e, "extension-element-prefixes", name.Space):
		c.refuse(e)
	default:
		in.run = c.literalElement(e)
	}
	return in
}

// leading returns the XSLT elements of that name that open an element, and the node after them.
func leading(e node, local string) (found []node, rest node) {
	rest = e.FirstChild()
	for n := range e.Children() {
		switch {
		case is(n, local):
			found, rest = append(found, n), n.NextSibling()
		case n.Kind() == xmltree.Element || n.Kind() == xmltree.Text && !isBlank(n.Value()):
			return found, rest
		}
	}
	return found, rest
}

func (c *compiler) body(e node) body { return c.bodyFrom(e, e.FirstChild()) }

// bodyFrom compiles the content of e from one child on.
func (c *compiler) bodyFrom(e, first node) (b body) {
	defer func(scope int) { c.locals = c.locals[:scope] }(len(c.locals))
	pending := "" // text, which a comment in the map does not divide
	flush := func() {
		if s := pending; !isBlank(s) || s != "" && preservesSpace(e) {
			b = append(b, instruction{func(r *Runner, _ focus) { r.out.Text(s) }, c.pos(e)})
		}
		pending = ""
	}
	for n := first; n.Exists(); n = n.NextSibling() {
		switch n.Kind() {
		case xmltree.Text:
			pending += n.Value()
		case xmltree.Element:
			flush()
			b = append(b, c.instruction(n))
		}
	}
	flush()
	return b
}

// detached compiles content that does not go into the enclosing literal element.
func (c *compiler) detached(e node) body {
	defer func(declared []node) { c.declared = declared }(c.declared)
	c.declared = nil
	return c.body(e)
}

// content compiles the content of e as a string.
func (c *compiler) content(e node) func(*Runner, focus) string {
	b := c.detached(e)
	// The usual content is one xsl:value-of, which needs no tree.
	if only := firstElement(e); len(b) == 1 && only.Exists() && is(only, "value-of") && len(c.problems) == 0 {
		selected := c.expr(only, "select").eval
		return func(r *Runner, f focus) string { return selected(r, f).string() }
	}
	onlyText := !is(e, "message")
	return func(r *Runner, f focus) string {
		root := r.fragment(b, f)
		if onlyText && firstElement(root).Exists() {
			r.fail("an element is made inside an attribute, a comment or a processing instruction", "")
		}
		return root.Value()
	}
}

func (c *compiler) ifThen(e node) action {
	test, then := c.expr(e, "test").eval, c.body(e)
	return func(r *Runner, f focus) {
		if test(r, f).bool() {
			r.run(then, f)
		}
	}
}

func (c *compiler) choose(e node) action {
	var (
		tests  []expr
		bodies []body
		closed bool
	)
	for n := range c.elements(e) {
		test := constant(boolValue(true))
		switch {
		case closed:
			c.fail(n, "nothing may follow xsl:otherwise")
		case is(n, "when"):
			test = c.expr(n, "test")
		case is(n, "otherwise"):
			closed = true
		default:
			c.refuse(n)
		}
		c.checkAttributes(n)
		tests, bodies = append(tests, test), append(bodies, c.body(n))
	}
	return func(r *Runner, f focus) {
		for i := range tests {
			if tests[i].eval(r, f).bool() {
				r.run(bodies[i], f)
				return
			}
		}
	}
}

func (c *compiler) forEach(e node) action {
	c.required(e, "select")
	sorts, rest := leading(e, "sort")
	selected, paths := c.selection(e, optional(e, "select", "."), sorts)
	var each body
	c.within(paths, func() { each = c.bodyFrom(e, rest) })
	return func(r *Runner, f focus) {
		nodes := selected(r, f)
		for i, n := range nodes {
			r.run(each, focus{n, i + 1, len(nodes)})
		}
	}
}

func (c *compiler) message(e node) action {
	content, terminates := c.content(e), c.yes(e, "terminate")
	return func(r *Runner, f focus) {
		const mostMessages = 100
		said := strings.Clone(normalizeSpace(content(r, f)))
		if terminates {
			r.fail("the map stopped with xsl:message", said)
		}
		if len(r.Messages) < mostMessages {
			r.Messages = append(r.Messages, said)
		}
	}
}
