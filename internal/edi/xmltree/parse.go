package xmltree

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/fault"
)

// MaxDepth is how deeply the elements of a parsed document may nest.
const MaxDepth = 256

// Parse reads a document, and notes the line of each node. file names it in
// errors, which are Invalid. It knows only XML's own entities, so it opens nothing.
func Parse(file string, src []byte) (Node, error) {
	p := Parser{file: file, doc: New()}
	p.doc.lines = map[int32]int{}
	doc, err := p.Parse(src)
	if err != nil {
		return Node{}, err
	}
	return doc.Root(), nil
}

// A Parser reads one document at a time, and keeps its memory from each to the
// next. The zero Parser is ready for use.
type Parser struct {
	file   string
	doc    *Document
	tokens tokenReader
	names  map[[3]string]*Name
	met    map[string]*Name // the last element of each name as it is written
	// follows has, by a name's slot, the element that came next last time, and last is the slot of the latest.
	follows [256]*Name
	last    uint8
	line    int // only while lines are noted
	depth   int
	rooted  bool
}

// Parse is like the function [Parse], but notes no lines. The document is valid until the next call.
func (p *Parser) Parse(src []byte) (*Document, error) {
	src, err := toUTF8(src)
	if err != nil {
		return nil, fault.Invalidf(fault.Pos{File: p.file, Line: 1}, "%v", err).WithFix("save the file as UTF-8")
	}
	p.begin()
	rest := src
	for err == nil {
		if p.doc.lines == nil {
			rest = p.takePlain(rest)
		}
		rest, err = p.takeToken(rest)
	}
	line := 1 + countLines(src[:len(src)-len(rest)])
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		err = errors.New(syntax.Msg)
	}
	switch open := (Node{doc: p.doc, at: p.doc.open}); {
	case err != io.EOF:
	case open.Kind() == Element:
		line, err = cmp.Or(open.Line(), line), fmt.Errorf("<%s> is never closed", open.Name().Qualified)
	case !p.rooted:
		err = errors.New("it holds no element")
	default:
		return p.doc, nil
	}
	return nil, fault.Invalidf(fault.Pos{File: p.file, Line: line}, "not well-formed XML: %v", err)
}

func countLines(src []byte) int { return bytes.Count(src, []byte("\n")) }

func (p *Parser) begin() {
	const mostNames = 10_000
	if p.doc == nil {
		p.doc = New()
	}
	if p.names == nil || len(p.names) > mostNames {
		p.names, p.met = map[[3]string]*Name{}, map[string]*Name{}
	}
	p.doc.Reset()
	p.line, p.depth, p.rooted = 1, 0, false
}

// takeToken takes any one token, and returns what follows it or, after an error, the place of that.
func (p *Parser) takeToken(src []byte) (rest []byte, err error) {
	token, end, length, err := p.tokens.next(src)
	if err != nil {
		return src[length:], err
	}
	line := p.line
	err = p.take(token, src[:length])
	if err == nil && end != nil {
		err = p.take(end, nil)
	}
	if err != nil {
		return src[length-len(bytes.TrimLeft(src[:length], " \t\r\n")):], err
	}
	p.line = line + countLines(src[:length])
	return src[length:], nil
}

// shapingAttribute matches a declaration in a DTD that changes what a map sees.
var shapingAttribute = regexp.MustCompile(`<!ATTLIST[^>]*(["']|\sID\s)`)

var externalDTD = regexp.MustCompile(`^DOCTYPE\s+\S+\s+(SYSTEM|PUBLIC)`)

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*encoding\s*=\s*["']([^"']*)`)

// toUTF8 decodes by the byte order mark or else by the declaration. A
// declaration that can be read as ASCII is wrong to say UTF-16, as those of
// files saved again by an editor often do.
func toUTF8(src []byte) ([]byte, error) {
	var fallback transform.Transformer = transform.Nop
	if bytes.HasPrefix(src, []byte(Declaration)) {
		return src, nil
	}
	const longestDeclaration = 256
	declared := declaredEncoding.FindSubmatch(src[:min(len(src), longestDeclaration)])
	if declared != nil && !bytes.HasPrefix(bytes.ToUpper(declared[1]), []byte("UTF")) {
		enc, err := htmlindex.Get(string(declared[1]))
		if err != nil {
			return nil, fmt.Errorf("unknown encoding %q", declared[1])
		}
		fallback = enc.NewDecoder()
	}
	if fallback == transform.Nop && bytes.HasPrefix(src, []byte("<")) {
		return src, nil
	}
	src, _, err := transform.Bytes(unicode.BOMOverride(fallback), src)
	return src, err
}

func (p *Parser) take(token xml.Token, src []byte) error {
	switch t := token.(type) {
	case xml.StartElement:
		return p.start(normalized(t, src))
	case xml.EndElement:
		open := p.doc.name(p.doc.open)
		if open.Prefix != t.Name.Space || open.Local != t.Name.Local {
			return fmt.Errorf("%s does not close the open element <%s>", src, open.Qualified)
		}
		p.doc.End()
		p.depth--
	case xml.CharData:
		words := bytes.TrimLeft(t, " \t\r\n")
		p.line += bytes.Count(t[:len(t)-len(words)], []byte("\n"))
		if p.depth == 0 && len(words) > 0 {
			return errors.New("text outside the root element")
		}
		if p.depth > 0 {
			p.doc.Text(string(t))
		}
		if len(words) > 0 {
			p.noteLine(int32(len(p.doc.records) - 1))
		}
	case xml.Comment:
		p.doc.Comment(string(t))
	case xml.ProcInst:
		if t.Target != "xml" {
			p.doc.Instruction(p.name("", "", t.Target), string(t.Inst))
		}
	case xml.Directive:
		if bytes.Contains(t, []byte("<!ENTITY")) {
			return errors.New("entity declarations are not supported")
		}
		p.doc.hasDTD = p.doc.hasDTD || externalDTD.Match(t)
		if shapingAttribute.Match(t) {
			return errors.New("a DTD that gives attributes default values, or makes them ids, is not supported")
		}
	}
	return nil
}

// normalized turns line breaks and tabs that were typed in attributes into
// spaces, as XML asks. Only the source tells them from character references.
func normalized(t xml.StartElement, src []byte) xml.StartElement {
	if !slices.ContainsFunc(t.Attr, func(a xml.Attr) bool { return strings.ContainsAny(a.Value, "\n\t") }) {
		return t
	}
	spaced := strings.NewReplacer("\r\n", " ", "\r", " ", "\n", " ", "\t", " ").Replace(string(src))
	again, _ := xml.NewDecoder(strings.NewReader(spaced)).RawToken() // it was read once already
	return again.(xml.StartElement)
}

func (p *Parser) start(t xml.StartElement) error {
	if p.depth == 0 && p.rooted {
		return errors.New("a second root element")
	}
	p.depth++
	if p.depth > MaxDepth {
		return fmt.Errorf("elements nest more than %d deep", MaxDepth)
	}
	p.rooted = true

	// The element's own name can be resolved only after its declarations.
	d := p.doc
	at := int32(len(d.records))
	d.push(Element, 0).from = int32(len(d.text))
	d.open = at
	p.noteLine(at)
	attributes := t.Attr[:0]
	for _, a := range t.Attr {
		switch {
		case a.Name.Space == "xmlns":
		case a.Name == xml.Name{Local: "xmlns"}:
			a.Name.Local = ""
		default:
			attributes = append(attributes, a)
			continue
		}
		d.scope = append(d.scope, int32(len(d.records)))
		d.add(Namespace, p.name("", "", a.Name.Local), a.Value)
	}
	name, err := p.resolve(t.Name)
	if err != nil {
		return err
	}
	d.records[at].name, p.met[name.Qualified] = d.number(name), name
	for _, a := range attributes {
		if a.Name.Space == "" {
			name = p.name("", "", a.Name.Local)
		} else if name, err = p.resolve(a.Name); err != nil {
			return err
		}
		before := len(d.records)
		d.SetAttribute(name, a.Value)
		if len(d.records) == before {
			return fmt.Errorf("the attribute %s is given twice", name.Qualified)
		}
	}
	return nil
}

func (p *Parser) noteLine(at int32) {
	if p.doc.lines != nil {
		p.doc.lines[at] = p.line
	}
}

func (p *Parser) resolve(n xml.Name) (*Name, error) {
	space, _ := p.doc.bound(n.Space)
	if space == "" && n.Space != "" {
		return nil, fmt.Errorf("the prefix %s is not declared", n.Space)
	}
	return p.name(strings.Clone(space), n.Space, n.Local), nil
}

func (p *Parser) name(space, prefix, local string) *Name {
	key := [3]string{space, prefix, local}
	if p.names[key] == nil {
		p.names[key] = NewName(space, prefix, local)
	}
	return p.names[key]
}
