package xmltree

import (
	"strconv"
	"sync/atomic"
)

// A Document is a tree of nodes, built in document order after a call to
// Reset. Its nodes may be read, concurrently too, once Root has been called.
type Document struct {
	records []record
	text    []byte // of the text nodes
	values  []byte // of the attributes, namespaces, comments and instructions
	names   []*Name
	lines   map[int32]int // of parsed nodes
	serial  uint64
	// hasDTD is set if it names a DTD in another file, which is never read.
	hasDTD bool

	open  int32   // the element being built
	scope []int32 // the declarations of the open elements
	// recent finds most names in names. One that it misses is added again.
	recent [256]int32
}

var documents atomic.Uint64

// New returns an empty document.
func New() *Document {
	d := new(Document)
	d.Reset()
	return d
}

// Reset empties the document and keeps its memory.
func (d *Document) Reset() {
	d.records, d.names = append(d.records[:0], record{}), append(d.names[:0], &noName)
	d.text, d.values, d.scope, d.open = d.text[:0], d.values[:0], d.scope[:0], 0
	d.serial, d.hasDTD = documents.Add(1), false
	d.Declare(&xmlPrefix, XMLSpace)
}

// Grow makes room for that many more nodes. Room that goes unused costs little.
func (d *Document) Grow(nodes int) { d.records = grown(d.records, nodes) }

// Reserve makes room for the document to reach that many bytes, in those of its
// parts that are large already. Growing by steps would need memory for each earlier copy too.
func (d *Document) Reserve(bytes int) {
	const large = 8 << 20
	if recordBytes*len(d.records) > large {
		d.records = grown(d.records, bytes/recordBytes-len(d.records))
	}
	if len(d.text) > large {
		d.text = grown(d.text, bytes-len(d.text))
	}
	if len(d.values) > large {
		d.values = grown(d.values, bytes-len(d.values))
	}
}

const recordBytes = 24

// grown is like slices.Grow, but never touches the new room, so the system need not supply it yet.
func grown[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return append(make([]T, 0, max(len(s)+n, 2*cap(s))), s...)
}

// Bytes returns about how much memory the nodes take.
func (d *Document) Bytes() int { return recordBytes*len(d.records) + len(d.text) + len(d.values) }

// Root ends the building, and returns the root node.
func (d *Document) Root() Node {
	d.records[0].end, d.records[0].to = int32(len(d.records)), int32(len(d.text))
	return Node{doc: d}
}

// push adds a record to the open element. Filling it in place is much quicker
// than copying in one that has just been put together.
func (d *Document) push(kind Kind, name int32) *record {
	if len(d.records) == cap(d.records) {
		d.Grow(1) // append would grow a large tree by quarters, and copy it five times over
	}
	d.records = d.records[:len(d.records)+1]
	r := &d.records[len(d.records)-1]
	r.kind, r.name, r.parent, r.end, r.raw = kind, name, d.open, int32(len(d.records)), false
	return r
}

// number returns the index of a name, which it adds if need be.
func (d *Document) number(name *Name) int32 {
	recent := &d.recent[name.slot]
	if int(*recent) >= len(d.names) || d.names[*recent] != name {
		*recent, d.names = int32(len(d.names)), append(d.names, name)
	}
	return *recent
}

func (d *Document) name(at int32) *Name { return d.names[d.records[at].name] }

// Start opens an element, and declares its namespace if need be.
func (d *Document) Start(name *Name) { d.StartWith(name, nil) }

// StartWith opens an element that has the given namespace nodes, of any document.
func (d *Document) StartWith(name *Name, namespaces []Node) {
	d.push(Element, d.number(name)).from = int32(len(d.text))
	d.open = int32(len(d.records) - 1)
	for _, n := range namespaces {
		d.Declare(n.Name(), n.Value())
	}
	if around := d.name(d.records[d.open].parent); around.binding != name.binding || len(namespaces) > 0 {
		if space, _ := d.bound(name.Prefix); space != name.Space {
			d.Declare(NewName("", "", name.Prefix), name.Space)
		}
	}
}

// End closes the open element.
func (d *Document) End() {
	r := &d.records[d.open]
	r.end, r.to = int32(len(d.records)), int32(len(d.text))
	for d.scope[len(d.scope)-1] > d.open {
		d.scope = d.scope[:len(d.scope)-1]
	}
	d.open = r.parent
}

// Leaf adds an element that holds only text, which is not empty. It declares
// nothing, so the name's prefix must already mean the name's namespace.
func (d *Document) Leaf(name *Name, text []byte) {
	at, from := int32(len(d.records)), int32(len(d.text))
	d.text = append(d.text, text...)
	to := int32(len(d.text))
	r := d.push(Element, d.number(name))
	r.end, r.from, r.to = at+2, from, to
	r = d.push(Text, 0)
	r.parent, r.from, r.to = at, from, to
}

// Text adds text, joining it to any that comes just before.
func (d *Document) Text(s string) { d.addText(s, false) }

// RawText adds text that is written out with no escapes.
func (d *Document) RawText(s string) { d.addText(s, true) }

func (d *Document) addText(s string, raw bool) {
	if s == "" {
		return
	}
	at, from := int32(len(d.records)), int32(len(d.text))
	d.text = append(d.text, s...)
	to := int32(len(d.text))
	if last := &d.records[at-1]; last.kind == Text && last.parent == d.open && last.raw == raw {
		last.to = to
		return
	}
	r := d.push(Text, 0)
	r.raw, r.from, r.to = raw, from, to
}

// Comment adds a comment.
func (d *Document) Comment(s string) { d.add(Comment, &noName, s) }

// Instruction adds a processing instruction.
func (d *Document) Instruction(target *Name, s string) { d.add(Instruction, target, s) }

func (d *Document) add(kind Kind, name *Name, value string) {
	r := d.push(kind, d.number(name))
	r.from, r.to = d.store(value)
}

func (d *Document) store(value string) (from, to int32) {
	from = int32(len(d.values))
	d.values = append(d.values, value...)
	return from, int32(len(d.values))
}

// InTag reports whether an element is open and has no content yet, so that it
// can take attributes and declarations.
func (d *Document) InTag() bool {
	last := int32(len(d.records) - 1)
	return d.open != 0 && (last == d.open || d.records[last].kind >= Attribute && d.records[last].parent == d.open)
}

// SetAttribute gives the open element an attribute, in place of any of that name.
func (d *Document) SetAttribute(name *Name, value string) {
	for at := int(d.open) + 1; at < len(d.records); at++ {
		if r := &d.records[at]; r.kind == Attribute && d.names[r.name].ID == name.ID {
			r.from, r.to = d.store(value)
			return
		}
	}
	if name.Space != "" {
		name = d.prefixed(name)
	}
	d.add(Attribute, name, value)
}

// prefixed returns an attribute's name with a prefix that means its namespace.
func (d *Document) prefixed(name *Name) *Name {
	prefix := name.Prefix
	for i := 1; ; i++ {
		space, _ := d.bound(prefix)
		if prefix != "" && (space == name.Space || space == "") {
			break
		}
		prefix = "ns_" + strconv.Itoa(i)
	}
	if space, _ := d.bound(prefix); space == "" {
		d.Declare(NewName("", "", prefix), name.Space)
	}
	if prefix == name.Prefix {
		return name
	}
	return NewName(name.Space, prefix, name.Local)
}

// Declare binds a prefix, given as a local name, on the open element. It does
// nothing if the prefix has that meaning already, or if the element needs another.
func (d *Document) Declare(prefix *Name, space string) {
	now, at := d.bound(prefix.Local)
	own := d.name(d.open)
	if now == space || at > d.open || own.Prefix == prefix.Local && own.Space != space {
		return
	}
	d.scope = append(d.scope, int32(len(d.records)))
	d.add(Namespace, prefix, space)
}

// bound returns what a prefix means at the open element, and the record that says so.
func (d *Document) bound(prefix string) (space string, at int32) {
	for i := len(d.scope) - 1; i >= 0; i-- {
		if at := d.scope[i]; d.name(at).Local == prefix {
			return Node{doc: d, at: at}.Value(), at
		}
	}
	return "", 0
}

// Copy adds a node of another document, with all that is under it. An
// attribute or a namespace needs [Document.InTag].
func (d *Document) Copy(n Node) { d.CopyWithout(n, nil) }

// CopyWithout is like Copy, but leaves out the text nodes that drop reports.
func (d *Document) CopyWithout(n Node, drop func(text Node) bool) {
	d.hasDTD = d.hasDTD || n.Kind() == Root && n.doc.hasDTD
	d.copy(n, n.AppendNamespaces(nil), drop)
}

func (d *Document) copy(n Node, namespaces []Node, drop func(Node) bool) {
	switch r := n.record(); r.kind {
	case Root, Element:
		if r.kind == Element {
			d.StartWith(n.Name(), namespaces)
			defer d.End()
		}
		for a := range n.Attributes() {
			d.SetAttribute(a.Name(), a.Value())
		}
		for c := range n.Children() {
			namespaces = namespaces[:0]
			for declared := range c.Declarations() {
				namespaces = append(namespaces, declared)
			}
			d.copy(c, namespaces, drop)
		}
	case Text:
		if drop == nil || !drop(n) {
			d.addText(n.Value(), r.raw)
		}
	case Attribute:
		d.SetAttribute(n.Name(), n.Value())
	case Namespace:
		d.Declare(n.Name(), n.Value())
	default:
		d.add(r.kind, n.Name(), n.Value())
	}
}
