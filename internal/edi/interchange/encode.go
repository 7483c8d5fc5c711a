package interchange

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// firstElement returns n or else the first element among the siblings that follow it.
func firstElement(n xmltree.Node) xmltree.Node {
	for n.Exists() && n.Kind() != xmltree.Element {
		n = n.NextSibling()
	}
	return n
}

// element is firstElement within a message, where only white space may stand between elements.
func (e *Encoder) element(n xmltree.Node) xmltree.Node {
	for ; n.Exists() && n.Kind() != xmltree.Element; n = n.NextSibling() {
		if n.Kind() == xmltree.Text && strings.TrimSpace(n.Value()) != "" {
			e.fail(OutOfPlace, n.Parent().Name().Local+" holds text, where it should hold elements", strconv.Quote(clip(n.Value())))
		}
	}
	return n
}

// header completes the message's header, from its element if it has one. It returns the element that follows.
func (e *Encoder) header(root xmltree.Node) xmltree.Node {
	def, n := &e.definition.root.parts[0], e.element(root.FirstChild())
	at, start := cursor{part: 1, written: 1}, len(e.text)
	if e.kind.Standard == X12 {
		at = cursor{part: 2, written: 2}
	}
	if n.Exists() && n.Name().Local == def.name.Local {
		written := at.part
		for c := e.element(n.FirstChild()); c.Exists(); c = e.element(c.NextSibling()) {
			switch position := positionIn(c.Name().Local, def.name.Local); {
			case position == written:
				e.reference = strings.Clone(strings.TrimSpace(c.Value()))
			case position == 1 && c.Value() != "" && c.Value() != e.kind.Type:
				e.fail(InvalidValue, "ST01 names another set than the root element does", "")
			case position != 1:
				e.field(c, def, def.name.Local, &at)
			}
		}
		n = e.element(n.NextSibling())
	}
	if len(e.text) == start && e.kind.Standard == EDIFACT {
		e.text = e.syntax.appendSegment(e.text, "", Header{e.kind.identifier()})
	} else {
		e.text = append(e.text, e.syntax.terminator)
	}
	e.depths = append(e.depths, 0)
	return n
}

// body writes n and the siblings that follow it, which lie in that many loops.
func (e *Encoder) body(n xmltree.Node, depth uint32) {
	for ; n.Exists() && e.fault == nil; n = e.element(n.NextSibling()) {
		name := n.Name().Local
		id := stem(name)
		switch t := e.syntax.tagOf([]byte(id)); {
		case t == 0:
			e.body(e.element(n.FirstChild()), depth+1)
		case t == e.kind.Standard.own(unt): // it is counted anew
		case isService(e.kind.Standard, t):
			e.fail(OutOfPlace, id+" cannot stand within a message", "")
		default:
			e.segment(n, e.definition.segment(name, id), id, depth)
		}
	}
}

func isService(s Standard, t tag) bool {
	switch t {
	case una, unb, isa, s.own(ung), s.own(unh), s.own(une), s.own(unz), ta1:
		return true
	}
	return false
}

// stem returns a name without the suffix that numbers its place, as in QTY_2.
func stem(name string) string {
	id, _, _ := strings.Cut(name, "_")
	return id
}

// segment returns the item for an element's name or else for its tag, or nil.
func (d *Definition) segment(name, id string) *item {
	d.index.Do(func() {
		d.segments = map[string]*item{}
		d.root.list(d.segments)
	})
	if it := d.segments[name]; it != nil {
		return it
	}
	return d.segments[id]
}

func (it *item) list(segments map[string]*item) {
	for i := range it.parts {
		switch p := &it.parts[i]; {
		case p.group:
			p.list(segments)
		case segments[p.tag.String()] == nil:
			segments[p.tag.String()] = p
			fallthrough
		default:
			segments[p.name.Local] = p
		}
	}
}

// segment writes one, unless it has no value: a map often leaves such husks.
func (e *Encoder) segment(n xmltree.Node, def *item, id string, depth uint32) {
	start := len(e.text)
	e.text = append(e.text, id...)
	var at cursor
	for c := e.element(n.FirstChild()); c.Exists(); c = e.element(c.NextSibling()) {
		e.field(c, def, id, &at)
	}
	switch {
	case at.written == 0:
		e.text = e.text[:start]
		return
	case len(e.text)-start >= MaxSegment:
		e.fail(TooLong, segmentTooLong(0).Cause, "")
	}
	e.text, e.depths = append(e.text, e.syntax.terminator), append(e.depths, depth)
}

// A cursor is how far a segment or a composite has got. Both count from 1.
type cursor struct {
	// part is the last that the XML has had, and written the last that had a value.
	part, written int
}

// field writes an element of a segment, with the separators that it needs before it.
func (e *Encoder) field(n xmltree.Node, segment *item, id string, at *cursor) {
	def, position := e.locate(n, segment, id, at)
	start := len(e.text)
	if position == at.written {
		e.text = append(e.text, e.syntax.repeat)
	}
	for range position - at.written {
		e.text = append(e.text, e.syntax.element)
	}
	from := len(e.text)
	switch first := firstElement(n.FirstChild()); {
	case first.Exists():
		e.composite(n, def)
	case def != nil && def.parts != nil:
		e.element(n.FirstChild())
	default:
		e.value(n, def)
	}
	switch {
	case len(e.text) == from:
		e.text = e.text[:start]
	case position == at.written && e.syntax.repeat == ' ':
		e.fail(TooManyRepeats, n.Name().Local+" comes twice, and this version has no repetition", "")
	default:
		at.written = position
	}
}

func (e *Encoder) composite(n xmltree.Node, def *item) {
	at := cursor{written: 1}
	for c := e.element(n.FirstChild()); c.Exists(); c = e.element(c.NextSibling()) {
		before := at.part
		leaf, position := e.locate(c, def, n.Name().Local, &at)
		if position == before || firstElement(c.FirstChild()).Exists() {
			e.fail(OutOfPlace, c.Name().Local+" must come once, and hold only text", "")
		}
		start := len(e.text)
		for range position - at.written {
			e.text = append(e.text, e.syntax.component)
		}
		from := len(e.text)
		e.value(c, leaf)
		if len(e.text) == from {
			e.text = e.text[:start]
		} else {
			at.written = position
		}
	}
}

// locate finds the place of an element among its parent's parts, and moves the cursor there. It may have no item.
func (e *Encoder) locate(n xmltree.Node, parent *item, parentName string, at *cursor) (_ *item, position int) {
	name := n.Name()
	var parts []item
	if parent != nil {
		parts = parent.parts
	}
	for i := at.part; i < len(parts); i++ {
		if parts[i].name.ID == name.ID {
			at.part = i + 1
			return &parts[i], at.part
		}
	}
	position = search(parts, at.part, name.Local)
	if position == 0 {
		position = positionIn(name.Local, parentName)
	}
	if position < max(at.part, 1) {
		e.fail(OutOfPlace, fmt.Sprintf("%s has no %s at that place", parentName, clip(name.Local)), "")
		return nil, at.written + 1
	}
	at.part = position
	if position > len(parts) {
		return nil, position
	}
	return &parts[position-1], position
}

// search finds a part that is in another namespace, repeats the last, or lacks its suffix. It returns 0 if there is none.
func search(parts []item, last int, name string) (position int) {
	if last > 0 && last <= len(parts) && parts[last-1].repeats > 1 && parts[last-1].name.Local == name {
		return last
	}
	for i := len(parts) - 1; i >= last; i-- {
		switch own := parts[i].name.Local; {
		case own == name:
			return i + 1
		case stem(own) == stem(name):
			position = i + 1
		}
	}
	return position
}

// positionIn reads a name that gives its own position, as BEG03 does in BEG, and XYZ03.2 in XYZ03. Otherwise it returns 0.
func positionIn(name, parent string) int {
	const farthest = 99
	rest, ok := strings.CutPrefix(name, stem(parent))
	position, err := strconv.Atoi(strings.TrimPrefix(rest, "."))
	if !ok || err != nil || position < 0 || position > farthest {
		return 0
	}
	return position
}

// value writes an element's text, with the release character before each separator.
func (e *Encoder) value(n xmltree.Node, def *item) {
	text, special := n.Value(), &e.special
	if e.style.DecimalComma && def != nil && def.class == numeric {
		text = strings.Replace(text, ",", ".", 1)
	}
	for i := range len(text) {
		if special[text[i]] {
			e.specialValue(text, n.Name().Local)
			return
		}
	}
	e.text = append(e.text, text...)
}

func (e *Encoder) specialValue(text, name string) {
	if strings.TrimSpace(text) == "" && strings.Contains(text, "\n") {
		return // the indentation of an empty element
	}
	for _, r := range text {
		separates := r < utf8.RuneSelf && e.syntax.separates(byte(r))
		switch {
		case separates && e.syntax.release == ' ':
			e.fail(InvalidCharacter, name+" holds a separator, which X12 cannot release", fmt.Sprintf("%q in %q; replace it in the map", r, clip(text)))
		case separates:
			e.text = append(e.text, e.syntax.release)
		case !e.repertoire.has(r):
			e.fail(InvalidCharacter, name+" holds a character that "+e.repertoire.name+" lacks", fmt.Sprintf("%q in %q; replace it in the map, or agree on another character set", r, clip(text)))
		}
		e.text = utf8.AppendRune(e.text, r)
	}
}
