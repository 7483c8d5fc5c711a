// Package xmltree holds an XML document in memory, as XPath sees one.
//
// A document is one array of nodes in document order and one run of text. So
// order is a comparison of indexes, an element's text is a slice, and a
// document that is reset and built again allocates nothing.
package xmltree

import (
	"cmp"
	"sync/atomic"
	"unique"
	"unsafe"
)

// A Kind is a sort of node.
type Kind uint8

// The kinds of node in XPath's data model.
const (
	Root Kind = iota
	Element
	Text
	Comment
	Instruction
	Attribute
	Namespace
)

// XMLSpace is the namespace that the prefix xml always has.
const XMLSpace = "http://www.w3.org/XML/1998/namespace"

// An ID stands for a namespace and a local name. Two compare in one step.
type ID = unique.Handle[[2]string]

// NewID returns the ID of a name.
func NewID(space, local string) ID { return unique.Make([2]string{space, local}) }

// A Name is the name of an element or an attribute. A namespace node has its
// prefix as Local, and a processing instruction its target. It never changes.
type Name struct {
	ID                   ID
	Space, Prefix, Local string
	// Qualified is the name as it is written, with its prefix.
	Qualified string

	binding    ID     // of the prefix to the namespace
	start, end string // its tags
	slot       uint8  // in a document's recent names
}

// NewName returns a name, which any number of documents may share.
func NewName(space, prefix, local string) *Name {
	n := &Name{ID: NewID(space, local), Space: space, Prefix: prefix, Local: local, Qualified: local}
	if prefix != "" {
		n.Qualified = prefix + ":" + local
	}
	n.slot = uint8(names.Add(1))
	n.binding, n.start, n.end = NewID(space, prefix), "<"+n.Qualified+">", "</"+n.Qualified+">"
	return n
}

var (
	names     atomic.Uint32 // counts them
	noName    Name
	xmlPrefix = Name{Local: "xml", Qualified: "xml"}
)

// A record is a node as it is stored. An element's namespace declarations and
// attributes follow it directly, and then its children. It holds no pointer, so
// the collector never scans a tree.
type record struct {
	name     int32 // in the document's names
	parent   int32
	end      int32 // the index after its last descendant
	from, to int32 // its value, in text for the kinds up to Text and else in values
	kind     Kind
	raw      bool // text that is written without escapes
}

// A Node is a place in a document. The zero Node is no node.
type Node struct {
	doc *Document
	at  int32
	// declaration makes it a namespace node of the element at, and is the
	// record that binds the prefix, there or on an ancestor.
	declaration int32
}

func (n Node) record() *record {
	if n.declaration != 0 {
		return &n.doc.records[n.declaration]
	}
	return &n.doc.records[n.at]
}

// Exists reports whether n is a node.
func (n Node) Exists() bool { return n.doc != nil }

// Kind returns the sort of node that n is.
func (n Node) Kind() Kind { return n.record().kind }

// Name returns the node's name, which is empty for a kind that has none.
func (n Node) Name() *Name { return n.doc.names[n.record().name] }

// Line returns the line on which a parsed element, or the words of a text, start.
func (n Node) Line() int { return n.doc.lines[n.at] }

// HasUnreadDTD reports whether n's document names a DTD in another file.
func (n Node) HasUnreadDTD() bool { return n.doc.hasDTD }

// Size returns about how many nodes lie under n.
func (n Node) Size() int { return int(n.doc.records[n.at].end - n.at) }

// Value returns the node's text, with that of its descendants. It shares the
// document's memory, and is valid until the document is reset.
func (n Node) Value() string {
	r := n.record()
	b := n.doc.text
	if r.kind > Text {
		b = n.doc.values
	}
	return borrow(b[r.from:r.to])
}

func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Root returns the root of n's document.
func (n Node) Root() Node { return Node{doc: n.doc} }

// A Key tells a node from every other, even from one that later takes its
// place in a document that is used again.
type Key struct {
	Document         uint64
	Index, Namespace int32
}

// Key returns the node's key.
func (n Node) Key() Key { return Key{n.doc.serial, n.at, n.declaration} }

// Compare orders two nodes as they stand in their document, and documents as
// they were begun.
func Compare(a, b Node) int {
	switch {
	case a.doc != b.doc:
		return cmp.Compare(a.doc.serial, b.doc.serial)
	case a.at != b.at:
		return int(a.at - b.at)
	}
	return int(a.declaration - b.declaration)
}
