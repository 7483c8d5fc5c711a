package xslt

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// listed reports whether an attribute such as exclude-result-prefixes names a
// namespace, on e or around it.
func listed(e node, attribute, space string) bool {
	for ; e.Exists(); e = e.Parent() {
		in := xslSpace
		if e.Name().Space == xslSpace {
			in = ""
		}
		prefixes, _ := e.Attribute(in, attribute)
		for prefix := range strings.FieldsSeq(prefixes) {
			if space != "" && e.Resolve(strings.TrimPrefix(prefix, "#default")) == space {
				return true
			}
		}
	}
	return false
}

// aliased applies xsl:namespace-alias to a name.
func (c *compiler) aliased(name *xmltree.Name) *xmltree.Name {
	if to := c.aliases[name.Space]; to != nil {
		return xmltree.NewName(to.Space, to.Prefix, name.Local)
	}
	return name
}

func (c *compiler) literalElement(e node) action {
	name, outer := c.aliased(e.Name()), c.declared
	defer func() { c.declared = outer }()
	c.declared = slices.DeleteFunc(e.AppendNamespaces(nil), func(n node) bool {
		space := n.Value()
		return space == xslSpace || space == xmltree.XMLSpace || c.aliases[space] != nil ||
			listed(e, "exclude-result-prefixes", space) || listed(e, "extension-element-prefixes", space)
	})
	// The result element around this one has most of them already.
	namespaces := slices.DeleteFunc(slices.Clone(c.declared), func(n node) bool {
		return slices.ContainsFunc(outer, func(o node) bool { return o.Name() == n.Name() && o.Value() == n.Value() })
	})

	content := c.useSets(e, xslSpace)
	for a := range e.Attributes() {
		name := a.Name()
		if name.Space == xslSpace {
			continue
		}
		if name.Space != "" {
			name = c.aliased(name)
		}
		value := c.valueTemplate(e, a.Value()).eval
		content = append(content, instruction{func(r *Runner, f focus) { r.out.SetAttribute(name, value(r, f).string()) }, c.pos(e)})
	}
	content = append(content, c.body(e)...)
	return func(r *Runner, f focus) {
		r.out.StartWith(name, namespaces)
		r.run(content, f)
		r.out.End()
	}
}

// computedName compiles the name and namespace of xsl:element or xsl:attribute.
func (c *compiler) computedName(e node) func(*Runner, focus) *xmltree.Name {
	c.required(e, "name")
	qualified, isElement := c.valueTemplate(e, optional(e, "name", "unnamed")), is(e, "element")
	if qualified.literal != nil && !has(e, "namespace") {
		name := c.name(e, qualified.literal.string(), isElement)
		return func(*Runner, focus) *xmltree.Name { return name }
	}
	if !has(e, "namespace") {
		return func(r *Runner, f focus) *xmltree.Name { return r.name(e, qualified.eval(r, f).string(), isElement) }
	}
	namespace := c.setting(e, "namespace", "")
	return func(r *Runner, f focus) *xmltree.Name {
		written, space := qualified.eval(r, f).string(), namespace(r, f)
		prefix, local, ok := splitName(written)
		if !ok {
			r.fail("a name is not valid", strconv.Quote(written))
		}
		if space == "" || prefix == "xmlns" {
			prefix = ""
		}
		return r.intern(space, prefix, local)
	}
}

func (c *compiler) element(e node) action {
	name, content := c.computedName(e), append(c.useSets(e, ""), c.detached(e)...)
	return func(r *Runner, f focus) {
		r.out.Start(name(r, f))
		r.run(content, f)
		r.out.End()
	}
}

func (r *Runner) needTag() {
	if !r.out.InTag() {
		r.fail("an attribute is added after an element's content, or outside any element", "")
	}
}

func (c *compiler) attribute(e node) action {
	name, content := c.computedName(e), c.content(e)
	return func(r *Runner, f focus) {
		r.needTag()
		n := name(r, f)
		if n.Qualified == "xmlns" {
			r.fail("xsl:attribute cannot declare a namespace", "")
		}
		r.out.SetAttribute(n, content(r, f))
	}
}

// writer returns how xsl:text or xsl:value-of adds its text.
func (c *compiler) writer(e node) func(*xmltree.Document, string) {
	if c.yes(e, "disable-output-escaping") {
		return (*xmltree.Document).RawText
	}
	return (*xmltree.Document).Text
}

func (c *compiler) text(e node) action {
	if n := firstElement(e); n.Exists() {
		c.refuse(n)
	}
	write, s := c.writer(e), e.Value()
	return func(r *Runner, _ focus) { write(r.out, s) }
}

func (c *compiler) valueOf(e node) action {
	write, selected := c.writer(e), c.expr(e, "select").eval
	return func(r *Runner, f focus) { write(r.out, selected(r, f).string()) }
}

func (c *compiler) comment(e node) action {
	content := c.content(e)
	return func(r *Runner, f focus) {
		// A comment cannot hold two hyphens in a row, or end in one.
		s := strings.ReplaceAll(strings.ReplaceAll(content(r, f), "--", "- -"), "--", "- -")
		if strings.HasSuffix(s, "-") {
			s += " "
		}
		r.out.Comment(s)
	}
}

func (c *compiler) processingInstruction(e node) action {
	c.required(e, "name")
	name, content := c.setting(e, "name", ""), c.content(e)
	return func(r *Runner, f focus) {
		target := name(r, f)
		if target == "" || nameLength(target) != len(target) || strings.EqualFold(target, "xml") {
			r.fail("a name is not valid", strconv.Quote(target))
		}
		r.out.Instruction(r.intern("", "", target), strings.ReplaceAll(content(r, f), "?>", "? >"))
	}
}

func (c *compiler) copy(e node) action {
	content := append(c.useSets(e, ""), c.detached(e)...)
	return func(r *Runner, f focus) {
		switch n := f.node; n.Kind() {
		case xmltree.Root:
			r.run(content, f)
		case xmltree.Element:
			start := len(r.nodes)
			r.nodes = n.AppendNamespaces(r.nodes)
			r.out.StartWith(n.Name(), r.nodes[start:])
			r.run(content, f)
			r.out.End()
		default:
			r.copy(n)
		}
	}
}

func (r *Runner) copy(n node) {
	if n.Kind() >= xmltree.Attribute {
		r.needTag()
	}
	r.out.Copy(n)
	r.checkSize()
}

func (c *compiler) copyOf(e node) action {
	selected := c.expr(e, "select").eval
	return func(r *Runner, f focus) {
		v := selected(r, f)
		if !v.hasNodes() {
			r.out.Text(v.string())
		}
		for _, n := range v.nodes() {
			r.copy(n)
		}
	}
}
