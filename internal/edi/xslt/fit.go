package xslt

import (
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A coverage is how the templates of a map have met a document.
type coverage struct {
	top node // the document's root element
	// ruled is set once any template rule has run, matched once one has for the
	// root element, and passed once the built-in rule has.
	ruled, matched, passed bool
}

// namesTop reports whether the mode has a rule for a path such as /Order.
func (m *mode) namesTop() bool {
	isTop := func(r *rule) bool { return r.match.absolute && len(r.match.steps) == 1 && !r.match.steps[0].shorthand }
	for _, rules := range m.byName {
		if slices.ContainsFunc(rules, isTop) {
			return true
		}
	}
	return false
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
