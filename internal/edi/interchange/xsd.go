package interchange

import (
	"bytes"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

const xsdSpace = "http://www.w3.org/2001/XMLSchema"

// schemaRoots returns the messages that a schema seems to define. It is far
// quicker than parsing, which matters for a folder of hundreds.
func schemaRoots(src []byte) (roots []string) {
	src = bytes.ReplaceAll(src, []byte{0}, nil) // enough to read ASCII out of UTF-16
	for _, m := range regexp.MustCompile(`name\s*=\s*["'](EFACT_[^"']+)`).FindAllSubmatch(src, -1) {
		if root := string(m[1]); !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	return roots
}

// A schema is a BizTalk XSD that is being turned into a definition.
type schema struct {
	file      string
	target    string
	qualified bool                       // local elements are in the target namespace
	top       map[[2]string]xmltree.Node // by kind and name
	items     int
	err       error // the first
}

// What bounds a schema whose elements refer to each other without end.
const (
	maxSchemaDepth = 32
	maxSchemaItems = 200_000
)

func loadSchema(file, root string, service directory) (*Definition, error) {
	src, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	doc, err := xmltree.Parse(file, src)
	if err != nil {
		return nil, err
	}
	s := schema{file: file, top: map[[2]string]xmltree.Node{}}
	for _, top := range children(doc, "schema") {
		s.target, s.qualified = attribute(top, "targetNamespace"), attribute(top, "elementFormDefault") == "qualified"
		for n := range top.Children() {
			s.top[[2]string{n.Name().Local, attribute(n, "name")}] = n
		}
	}
	element, ok := s.top[[2]string{"element", root}]
	if !ok {
		return nil, fault.Invalidf(fault.Pos{File: file}, "this is not a schema with the root element %s", root)
	}
	d := &Definition{File: file, root: item{group: true, name: s.name(element)}}
	d.root.hold(service.enclose(s.parts(element, 0, s.entry)))
	return d, s.err
}

func attribute(n xmltree.Node, name string) string {
	value, _ := n.Attribute("", name)
	return value
}

func children(n xmltree.Node, local string) []xmltree.Node {
	return n.AppendChildren(nil, xmltree.NewID(xsdSpace, local))
}

func withoutPrefix(name string) string { return name[strings.IndexByte(name, ':')+1:] }

func (s *schema) fail(at xmltree.Node, format string, args ...any) {
	if s.err == nil {
		s.err = fault.Invalidf(fault.Pos{File: s.file, Line: at.Line()}, format, args...)
	}
}

func (s *schema) name(element xmltree.Node) *xmltree.Name {
	form := attribute(element, "form")
	global := element.Parent().Name().Local == "schema"
	if s.target != "" && (global || form == "qualified" || form == "" && s.qualified) {
		return xmltree.NewName(s.target, prefix, attribute(element, "name"))
	}
	return xmltree.NewName("", "", attribute(element, "name"))
}

// typeOf returns the complexType or simpleType that n holds, or names in an attribute.
func (s *schema) typeOf(n xmltree.Node, kind, named string) (xmltree.Node, bool) {
	if own := children(n, kind); own != nil {
		return own[0], true
	}
	t, ok := s.top[[2]string{kind, withoutPrefix(attribute(n, named))}]
	return t, ok
}

// parts returns an item for each element in an element's sequence. fill
// completes one, given its declaration.
func (s *schema) parts(element xmltree.Node, depth int, fill func(*item, xmltree.Node, int)) (parts []item) {
	complexType, ok := s.typeOf(element, "complexType", "type")
	if !ok {
		return nil
	}
	var visit func(xmltree.Node)
	visit = func(parent xmltree.Node) {
		for n := range parent.Children() {
			switch kind := n.Name().Local; {
			case s.err != nil || n.Kind() != xmltree.Element || kind == "annotation" || kind == "attribute":
			case kind == "sequence":
				visit(n)
			case kind != "element":
				s.fail(n, "xs:%s is not supported: a message, group, segment or composite is a sequence of elements", kind)
			case depth > maxSchemaDepth || s.items > maxSchemaItems:
				s.fail(n, "the schema nests more than %d deep, or has more than %d elements", maxSchemaDepth, maxSchemaItems)
			default:
				s.items++
				it, declaration := s.occurrence(n)
				fill(&it, declaration, depth+1)
				parts = append(parts, it)
			}
		}
	}
	visit(complexType)
	return parts
}

// occurrence starts the item for an element in a sequence, and returns its declaration.
func (s *schema) occurrence(n xmltree.Node) (item, xmltree.Node) {
	it := item{required: attribute(n, "minOccurs") != "0", repeats: 1}
	if most := attribute(n, "maxOccurs"); most == "unbounded" {
		it.repeats = math.MaxInt
	} else if most != "" {
		it.repeats = s.number(n, most)
	}
	if ref := attribute(n, "ref"); ref != "" {
		if declaration, ok := s.top[[2]string{"element", withoutPrefix(ref)}]; ok {
			n = declaration
		} else {
			s.fail(n, "the element %s is not declared in this file", ref)
		}
	}
	it.name = s.name(n)
	return it, n
}

func (s *schema) number(at xmltree.Node, text string) int {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 0 {
		s.fail(at, "%q is not a count", text)
	}
	return n
}

// entry fills in a segment, whose name is its tag with perhaps a suffix, or else a group.
func (s *schema) entry(it *item, element xmltree.Node, depth int) {
	id, _, _ := strings.Cut(it.name.Local, "_")
	it.tag = tagOf(id)
	if it.tag != 0 {
		it.hold(s.parts(element, depth, s.field))
		return
	}
	parts := s.parts(element, depth, s.entry)
	if len(parts) == 0 || parts[0].group {
		s.fail(element, "%s is neither a segment nor a loop that starts with one", it.name.Local)
		return
	}
	it.group = true
	it.hold(parts)
}

// field fills in a composite or a value.
func (s *schema) field(it *item, element xmltree.Node, depth int) {
	it.hold(s.parts(element, depth, s.field))
	if it.parts != nil {
		return
	}
	it.shortest, it.longest = 1, MaxSegment
	// Follow the restrictions down to the base type, which gives the class.
	n, named := element, "type"
	for range maxSchemaDepth {
		base := strings.TrimPrefix(withoutPrefix(attribute(n, named)), "EDIFACT_")
		if class, ok := parseClass(strings.ToLower(base)); ok {
			it.class = class
		}
		simpleType, ok := s.typeOf(n, "simpleType", named)
		if !ok || children(simpleType, "restriction") == nil {
			return
		}
		n, named = children(simpleType, "restriction")[0], "base"
		s.restrict(&it.format, n)
	}
}

// restrict narrows a format.
func (s *schema) restrict(f *format, restriction xmltree.Node) {
	const usualCode = 3
	longestCode, codes := 0, map[string]bool{}
	for facet := range restriction.Children() {
		value := attribute(facet, "value")
		switch facet.Name().Local {
		case "enumeration":
			longestCode, codes[value] = max(longestCode, usualCode, len(value)), true
		case "length":
			f.shortest = s.number(facet, value)
			f.longest = f.shortest
		case "minLength":
			f.shortest = max(f.shortest, s.number(facet, value))
		case "maxLength":
			f.longest = min(f.longest, s.number(facet, value))
		}
	}
	if f.codes == nil && len(codes) > 0 {
		f.codes = codes
	}
	if longestCode > 0 && f.longest == MaxSegment {
		f.longest = longestCode
	}
}
