package xslt

import (
	"math"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// declare makes a top-level element known. It returns what is left to compile
// once all of them are. Declarations come in rising precedence, so a later one
// may replace an earlier.
func (c *compiler) declare(d declaration) (finish func()) {
	e := d.element
	switch name := e.Name(); {
	case e.Parent().Kind() == xmltree.Root:
		t := &template{declaration: d}
		c.initial.add(t, &path{absolute: true}, 0)
		return func() { t.body, t.frameSize = body{{c.literalElement(e), c.pos(e)}}, c.frameSize }
	case name.Space == xslSpace:
	case name.Space == msxslSpace && name.Local == "script":
		c.declareScript(e)
		return nil
	case name.Local == "script" || name.Space == "" || name.Space == "http://exslt.org/functions":
		c.refuse(e)
		return nil
	default:
		return nil // data for document('') to read
	}
	c.checkAttributes(e)
	switch e.Name().Local {
	case "template":
		return c.declareTemplate(d)
	case "variable", "param":
		return c.declareGlobal(d)
	case "key":
		k, id := new(key), c.ownName(e).ID
		c.keys[id] = append(c.keys[id], k)
		return func() {
			k.match, _ = c.pattern(e, "match")
			k.use = c.expr(e, "use")
		}
	case "attribute-set":
		return c.declareSet(d)
	case "decimal-format":
		c.declareFormat(e)
	case "output":
		c.declareOutput(e)
	case "strip-space", "preserve-space":
		c.declareSpace(d)
	case "namespace-alias":
		from, to := c.prefixIn(e, c.required(e, "stylesheet-prefix")), c.prefixIn(e, c.required(e, "result-prefix"))
		c.aliases[e.Resolve(from)] = xmltree.NewName(e.Resolve(to), to, "")
	default:
		c.refuse(e)
	}
	return nil
}

// prefixIn returns a prefix that an attribute of e lists, where #default is the empty one.
func (c *compiler) prefixIn(e node, prefix string) string {
	if prefix == "#default" {
		return ""
	}
	if prefix != "" && e.Resolve(prefix) == "" {
		c.fail(e, "the prefix %s is not declared", prefix)
	}
	return prefix
}

func (c *compiler) declareTemplate(d declaration) func() {
	e, t := d.element, &template{declaration: d}
	if has(e, "name") || !has(e, "match") {
		name := c.ownName(e)
		if other := c.templates[name.ID]; other != nil && other.precedence == d.precedence {
			c.fail(e, "there is already a template named %s", name.Qualified)
		}
		c.templates[name.ID] = t
	}
	return func() {
		if has(e, "match") {
			c.addRules(t)
		}
		params, rest := leading(e, "param")
		for _, p := range params {
			t.params = append(t.params, c.local(p))
		}
		t.body = c.bodyFrom(e, rest)
		t.frameSize = c.frameSize
	}
}

func (c *compiler) addRules(t *template) {
	e := t.element
	given := parseNumber(optional(e, "priority", "0"))
	if math.IsNaN(given) {
		c.fail(e, "the priority is not a number")
	}
	alternatives, _ := c.pattern(e, "match")
	if !has(e, "name") {
		c.site = &site{paths: alternatives}
	}
	for _, p := range alternatives {
		priority := given
		if !has(e, "priority") {
			priority = p.priority()
		}
		c.mode(c.optionalID(e, "mode")).add(t, p, priority)
	}
}

func (c *compiler) declareSet(d declaration) func() {
	e, t, id := d.element, &template{declaration: d}, c.ownName(d.element).ID
	c.sets[id] = append(c.sets[id], t)
	return func() {
		t.body = c.useSets(e, "")
		for a := range c.elements(e) {
			if is(a, "attribute") {
				t.body = append(t.body, c.instruction(a))
			} else {
				c.refuse(a)
			}
		}
		t.frameSize = c.frameSize
	}
}

// useSets compiles e's use-attribute-sets, an attribute in the given namespace.
func (c *compiler) useSets(e node, space string) (b body) {
	names, _ := e.Attribute(space, "use-attribute-sets")
	for name := range strings.FieldsSeq(names) {
		sets := c.sets[c.name(e, name, false).ID]
		if sets == nil {
			c.fail(e, "there is no attribute set %s", name)
		}
		for _, t := range sets {
			b = append(b, instruction{func(r *Runner, f focus) { r.call(t, f, nil) }, c.pos(e)})
		}
	}
	return b
}

func (c *compiler) declareOutput(e node) {
	o := &c.output
	if has(e, "method") {
		o.method = c.choice(e, "method", "xml", "html", "text")
	}
	if has(e, "indent") {
		o.Indent = c.yes(e, "indent")
	}
	if has(e, "omit-xml-declaration") {
		o.bare = c.yes(e, "omit-xml-declaration")
	}
	if has(e, "standalone") {
		o.standalone = c.choice(e, "standalone", "no", "yes")
	}
	o.public, o.system = optional(e, "doctype-public", o.public), optional(e, "doctype-system", o.system)
	for name := range strings.FieldsSeq(optional(e, "cdata-section-elements", "")) {
		if o.CDATA == nil {
			o.CDATA = map[xmltree.ID]bool{}
		}
		o.CDATA[c.name(e, name, true).ID] = true
	}
}

func (c *compiler) declareSpace(d declaration) {
	e := d.element
	for name := range strings.FieldsSeq(c.required(e, "elements")) {
		t := test{kinds: 1 << xmltree.Element}
		if prefix, wild := strings.CutSuffix(name, ":*"); wild {
			t.space = e.Resolve(c.prefixIn(e, prefix))
		} else if name != "*" {
			t.name = c.name(e, name, false)
		}
		c.spaces = append(c.spaces, spaceRule{rank{d.precedence, t.priority(), d.order}, t, is(e, "strip-space")})
	}
}
