package xslt

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/xmltree"
)

// A coverage is how the templates of a map have met a document.
type coverage struct {
	top node // the document's root element
	// ruled is set once any template rule has run, matched once one has for the
	// root element, and passed once the built-in rule has.
	ruled, matched, passed bool
}

// rootRules reports whether the mode has a rule for /, and one for a path such as /Order.
func (m *mode) rootRules() (forRoot, forTop bool) {
	rooted := func(steps int) func(*rule) bool {
		return func(r *rule) bool {
			return r.match.absolute && len(r.match.steps) == steps && (steps == 0 || !r.match.steps[0].shorthand)
		}
	}
	for _, rules := range m.byName {
		forTop = forTop || slices.ContainsFunc(rules, rooted(1))
	}
	return slices.ContainsFunc(m.others, rooted(0)), forTop
}

// checkFit fails a document that the map was not written for. XSLT itself
// would give nothing for it, or its bare text.
func (r *Runner) checkFit() {
	c := r.coverage
	if c.matched || !c.top.Exists() {
		return
	}
	result := r.result.Root()
	first := result.FirstChild()
	empty := !first.Exists() || first.Kind() == xmltree.Text && !first.NextSibling().Exists() && isBlank(first.Value())
	if !c.ruled || empty || c.passed && r.m.namesTop {
		name := c.top.Name()
		detail := name.Local
		if name.Space != "" {
			detail += " in the namespace " + strconv.Quote(name.Space)
		}
		r.at = &r.m.at
		r.fail("no template of the map matches the root element", detail)
	}
}

const htmlRefusal = `a result whose root is html is written as HTML, which is not supported; add <xsl:output method="xml"/> to have it as XML`

func isHTML(e node) bool {
	return e.Exists() && e.Name().Space == "" && strings.EqualFold(e.Name().Local, "html")
}

// checkMethod fails a result that XSLT would write as HTML.
func (r *Runner) checkMethod() {
	if r.m.output.chosen {
		return
	}
	for n := range r.result.Root().Children() {
		if n.Kind() == xmltree.Element && isHTML(n) {
			r.at = &r.m.at
			r.fail(htmlRefusal, "")
		}
		if n.Kind() == xmltree.Element || n.Kind() == xmltree.Text && !isBlank(n.Value()) {
			return
		}
	}
}

// refuseHTML reports at once a template that plainly starts the result with html.
func (c *compiler) refuseHTML() {
	if c.output.chosen {
		return
	}
	forRoot, _ := c.initial.rootRules()
	for _, d := range c.declarations {
		e := d.element
		match := strings.TrimSpace(optional(e, "match", ""))
		first := match == "/" || !forRoot && strings.LastIndexByte(match, '/') == 0
		if is(e, "template") && first && !has(e, "mode") && isHTML(firstElement(e)) {
			c.fail(firstElement(e), "%s", htmlRefusal)
		}
	}
}
