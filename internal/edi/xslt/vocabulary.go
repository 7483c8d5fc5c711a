package xslt

import (
	"iter"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// is reports whether n is the XSLT element of that name.
func is(n node, local string) bool {
	return n.Kind() == xmltree.Element && n.Name().Space == xslSpace && n.Name().Local == local
}

// elements yields the children of an element that may hold no text.
func (c *compiler) elements(parent node) iter.Seq[node] {
	return func(yield func(node) bool) {
		for n := range parent.Children() {
			if n.Kind() == xmltree.Text && !isBlank(n.Value()) {
				c.fail(n, "%s cannot hold the text %s", parent.Name().Qualified, abridged(n.Value()))
			}
			if n.Kind() == xmltree.Element && !yield(n) {
				return
			}
		}
	}
}

// vocabulary lists each XSLT element with its attributes.
const vocabulary = `
apply-imports:
apply-templates: select mode
attribute: name namespace
attribute-set: name use-attribute-sets
call-template: name
choose:
comment:
copy: use-attribute-sets
copy-of: select
decimal-format: name decimal-separator grouping-separator infinity minus-sign NaN percent per-mille zero-digit digit pattern-separator
element: name namespace use-attribute-sets
fallback:
for-each: select
if: test
import: href
include: href
key: name match use
message: terminate
namespace-alias: stylesheet-prefix result-prefix
number: level count from value format lang letter-value grouping-separator grouping-size
otherwise:
output: method version encoding omit-xml-declaration standalone doctype-public doctype-system cdata-section-elements indent media-type
param: name select
preserve-space: elements
processing-instruction: name
sort: select lang data-type order case-order
strip-space: elements
stylesheet: id version extension-element-prefixes exclude-result-prefixes
template: match name priority mode
text: disable-output-escaping
transform: id version extension-element-prefixes exclude-result-prefixes
value-of: select disable-output-escaping
variable: name select
when: test
with-param: name select
`

// attributesOf returns the attributes of an XSLT 1.0 element, if it is one.
func attributesOf(e node) (names []string, ok bool) {
	_, rest, ok := strings.Cut(vocabulary, "\n"+e.Name().Local+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line), ok && e.Name().Space == xslSpace
}

// checkAttributes names those of later versions, which would otherwise be silently ignored.
func (c *compiler) checkAttributes(e node) {
	allowed, ok := attributesOf(e)
	for a := range e.Attributes() {
		if ok && a.Name().Space == "" && !slices.Contains(allowed, a.Name().Local) {
			c.fail(e, "%s has no attribute %s in XSLT 1.0", e.Name().Qualified, a.Name().Local)
		}
	}
}

// refuse reports an element that is unsupported, or is in the wrong place.
func (c *compiler) refuse(e node) {
	name := e.Name()
	switch _, known := attributesOf(e); {
	case known:
		c.fail(e, "%s cannot stand inside %s", name.Qualified, e.Parent().Name().Qualified)
	case name.Space == xslSpace:
		c.fail(e, "%s is not part of XSLT 1.0", name.Qualified)
	case name.Local == "script":
		c.fail(e, "%s is not supported; the only scripts are C# in msxsl:script, at the top level", name.Qualified)
	default:
		c.fail(e, "the element %s is not supported here", name.Qualified)
	}
}

func optional(e node, attribute, otherwise string) string {
	if value, ok := e.Attribute("", attribute); ok {
		return value
	}
	return otherwise
}

func has(e node, attribute string) bool {
	_, ok := e.Attribute("", attribute)
	return ok
}

func (c *compiler) required(e node, attribute string) string {
	if !has(e, attribute) {
		c.fail(e, "%s needs the attribute %s", e.Name().Qualified, attribute)
	}
	return optional(e, attribute, "")
}

// choice returns an attribute that has one of some values, of which the first is the default.
func (c *compiler) choice(e node, attribute string, values ...string) string {
	value := strings.TrimSpace(optional(e, attribute, values[0]))
	if !slices.Contains(values, value) {
		c.fail(e, "%s=%q is not supported; use %s", attribute, value, strings.Join(values, " or "))
	}
	return value
}

func (c *compiler) yes(e node, attribute string) bool {
	return c.choice(e, attribute, "no", "yes") == "yes"
}

// name resolves a name that stands in an attribute of e.
func (c *compiler) name(e node, qualified string, useDefault bool) *xmltree.Name {
	name, ok := resolveName(e, strings.TrimSpace(qualified), useDefault)
	if !ok {
		c.fail(e, "%q is not a valid name, or its prefix is not declared", qualified)
	}
	return xmltree.NewName(name[0], name[1], name[2])
}

// resolveName returns the namespace, prefix and local part of a name at an element.
func resolveName(e node, qualified string, useDefault bool) (name [3]string, ok bool) {
	name[1], name[2], ok = splitName(qualified)
	if name[1] != "" || useDefault {
		name[0] = e.Resolve(name[1])
	}
	return name, ok && (name[1] == "" || name[0] != "")
}

// ownName returns what e's name attribute says.
func (c *compiler) ownName(e node) *xmltree.Name {
	c.required(e, "name")
	return c.name(e, optional(e, "name", "unnamed"), false)
}

// optionalID returns the name in an attribute, or the zero ID if there is none.
func (c *compiler) optionalID(e node, attribute string) (id xmltree.ID) {
	if qualified, ok := e.Attribute("", attribute); ok {
		id = c.name(e, qualified, false).ID
	}
	return id
}
