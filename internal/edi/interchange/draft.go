package interchange

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A Draft is a valid message, in its interchange's separators and character set. It lacks only its reference and its trailer.
type Draft struct {
	Kind *Kind
	// Reference is the one that its XML gives, if any, and Document the number of the order or invoice that it is.
	Reference, Document string
	// Unchecked is set if there is no definition to validate it by.
	Unchecked bool
	// Body is what follows the reference in its header, up to its trailer.
	Body     []byte
	segments int
}

// An Encoder turns documents in BizTalk's names into drafts, on one goroutine.
type Encoder struct {
	catalog *Catalog
	style   Style
	roots   map[string]*form

	*form
	text []byte
	// depths has, for each segment, how many loops its element lies in.
	depths    []uint32
	reference string
	fault     *Fault // the first
	message   Message
}

// A form is how the documents with one root element are written.
type form struct {
	kind       *Kind
	definition *Definition
	syntax     *syntax
	repertoire *repertoire
	// special marks the bytes that cannot be copied into a value unseen.
	special [256]bool
}

// NewEncoder returns an encoder for a style that has passed [Style.Check].
func NewEncoder(c *Catalog, s Style) *Encoder {
	return &Encoder{catalog: c, style: s, roots: map[string]*form{}}
}

// kindOf reads a root element's name, such as EFACT_D96A_INVOIC_EAN008 or X12_00401_810.
func kindOf(root string) *Kind {
	parts := append(strings.Split(root, "_"), "", "", "")
	switch {
	case root == contrlRoot:
		return &Kind{EDIFACT, "CONTRL", "D", "3", "UN", ""}
	case parts[0] == "EFACT" && len(parts[1]) > 1 && parts[2] != "":
		return &Kind{EDIFACT, parts[2], parts[1][:1], parts[1][1:], "UN", parts[3]}
	case parts[0] == "X12" && len(parts[1]) == len("00401") && parts[2] != "":
		return &Kind{Standard: X12, Type: parts[2], Version: parts[1] + "0"}
	}
	return nil
}

func (e *Encoder) formOf(root string) (_ *form, err error) {
	f := e.roots[root]
	if f != nil {
		return f, nil
	}
	f = &form{kind: kindOf(root)}
	if f.kind == nil {
		return nil, nil
	}
	f.definition, err = e.catalog.Define(f.kind)
	if err != nil {
		return nil, err
	}
	f.repertoire, f.syntax = e.style.repertoire(f.kind.Standard), newSyntax(e.style.separators(f.kind), nil)
	f.syntax.standard = f.kind.Standard
	for c := range f.special {
		f.special[c] = c > '~' || f.syntax.separates(byte(c)) || !f.repertoire.has(rune(c))
	}
	if len(e.roots) < mostKinds {
		e.roots[root] = f
	}
	return f, nil
}

// Encode writes and validates a document. Its error is for a schema that cannot be used.
func (e *Encoder) Encode(doc *xmltree.Document, d *Draft) (faults []Fault, err error) {
	root := firstElement(doc.Root().FirstChild())
	if !root.Exists() {
		return []Fault{{Code: Missing, Cause: "the document has no element"}}, nil
	}
	e.form, err = e.formOf(root.Name().Local)
	if err != nil {
		return nil, err
	}
	if e.form == nil {
		return []Fault{{Code: Unsupported, Cause: "the root element is not named like EFACT_D96A_INVOIC or X12_00401_810", Detail: "it is " + clip(root.Name().Local)}}, nil
	}
	const placeholder = "0001"
	e.text, e.depths, e.reference, e.fault = e.text[:0], e.depths[:0], "", nil
	e.text = appendOpening(e.text, e.kind, e.syntax.separators, placeholder)
	from := len(e.text)
	e.body(e.header(root), 0)
	to := len(e.text)
	e.text = appendTrailer(e.text, e.kind, e.syntax.separators, len(e.depths)+1, placeholder)
	faults = e.validate()
	if faults != nil {
		return faults, nil
	}
	*d = Draft{Kind: e.kind, Reference: e.reference, Document: e.message.Document(), Unchecked: e.definition.Flat, Body: d.Body[:0], segments: len(e.depths) + 1}
	d.Body = e.repertoire.append(d.Body, e.text[from:to])
	return nil, nil
}

// validate reads the message as its recipient will.
func (e *Encoder) validate() []Fault {
	m := &e.message
	if len(e.text) > MaxMessage {
		e.fail(TooLong, fmt.Sprintf("the message is over the limit of %d MiB", MaxMessage>>20), "")
	}
	if e.fault == nil {
		m.load(frame{Kind: e.kind, Definition: e.definition, syntax: e.syntax}, e.text)
		e.checkIdentifier()
		e.checkNesting()
	}
	faults := m.Faults
	if e.fault != nil {
		faults = []Fault{*e.fault}
	}
	for i := range faults {
		faults[i].Message = clip(e.reference)
	}
	return faults
}

func (e *Encoder) checkIdentifier() {
	m, k := &e.message, e.kind
	part := func(n int) string { return string(m.find(m.segments[0], 2, n)) }
	if k.Standard == EDIFACT && (part(1) != k.Type || part(2)+part(3) != k.Version+k.Release && !k.IsAcknowledgement()) {
		e.fault = &Fault{Code: InvalidValue, Segment: 1, Tag: "UNH", Element: 2, Cause: "UNH names another message than the root element does"}
	}
}

// checkNesting finds a segment that the recipient, who has only their order to go by, would take for part of another loop.
// A document with no loops at all leaves that to the order.
func (e *Encoder) checkNesting() {
	m, nested := &e.message, false
	for _, depth := range e.depths {
		nested = nested || depth > 0
	}
	for i := 0; nested && !e.definition.Flat && m.Faults == nil && i < len(e.depths); i++ {
		s := m.segments[i]
		// One that opens a loop may stand within that loop's element, or in its place.
		if e.depths[i] != s.depth && (!s.item.group || e.depths[i] != s.depth+1) {
			m.fail(Fault{Code: OutOfPlace, Segment: i + 1, Tag: s.tag.String(), Cause: fmt.Sprintf("%v would be read as part of another loop than the XML puts it in", s.tag)})
		}
	}
}

func (e *Encoder) fail(code Code, cause, detail string) {
	e.fault = cmp.Or(e.fault, &Fault{Standard: e.kind.Standard, Code: code, Segment: len(e.depths) + 1, Cause: cause, Detail: detail})
}

// appendOpening appends a message's header, as far as its reference.
func appendOpening(b []byte, k *Kind, s separators, reference string) []byte {
	if k.Standard == X12 {
		b = s.appendSegment(b, "ST", Header{one(k.Type), one(reference)})
	} else {
		b = s.appendSegment(b, "UNH", Header{one(reference)})
	}
	return b[:len(b)-1]
}

func appendTrailer(b []byte, k *Kind, s separators, segments int, reference string) []byte {
	return s.appendSegment(b, k.Standard.own(unt).String(), Header{one(strconv.Itoa(segments)), one(reference)})
}
