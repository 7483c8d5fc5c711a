package interchange

import (
	"strconv"
	"sync"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// Namespace is that of BizTalk's EDIFACT schemas.
const Namespace = "http://schemas.microsoft.com/BizTalk/EDI/EDIFACT/2006"

// prefix is the one that BizTalk gives it.
const prefix = "ns0"

// A Definition is the structure of one type of message. It never changes.
type Definition struct {
	// Flat is set for a type that no schema describes. Only its UNH and UNT are checked.
	Flat bool
	// File is the schema that it came from, or empty for one that is built in.
	File string

	root item
	// segments has each segment by its name and, for the first of each tag, by that. Only writing needs it.
	segments map[string]*item
	index    sync.Once
}

// Name returns the name of the root element, such as EFACT_D96A_ORDERS.
func (d *Definition) Name() string { return d.root.name.Local }

// An item is part of a definition: a group, a segment, a composite or a value.
type item struct {
	// tag is that of a segment, or of the segment that opens a group.
	tag      tag
	group    bool
	required bool
	repeats  int // the most occurrences
	name     *xmltree.Name
	parts    []item
	// needs has a bit for each of the parts that is required.
	needs uint64
	format
}

// A format is what a value may hold.
type format struct {
	class             class
	shortest, longest int
	// codes, unless it is nil, has the only values that are allowed.
	codes map[string]bool
}

type class uint8

const (
	anything   class = iota // an
	alphabetic              // a
	numeric                 // n
	calendar                // X12's DT
	clock                   // X12's TM
)

// hold gives an item its parts.
func (it *item) hold(parts []item) {
	it.parts = parts
	for i, p := range parts {
		if p.required {
			it.needs |= 1 << i
		}
	}
	if it.group {
		it.tag = parts[0].tag
	}
}

// segment returns the item itself or, of a group, the segment that opens it.
func (it *item) segment() *item {
	if it != nil && it.group {
		return &it.parts[0]
	}
	return it
}

// mostComponents is more than any composite of X12 has.
const mostComponents = 12

// holdsAnything reports whether it is a segment of X12 whose elements are not defined.
func (it *item) holdsAnything() bool { return it.tag != 0 && it.parts == nil }

// element returns the item that defines an element of a segment, or nil.
func (it *item) element(v *value) *item {
	if it == nil || int(v.element) > len(it.parts) {
		return nil
	}
	return &it.parts[v.element-1]
}

// component returns the item that defines a value of an element, or nil.
func (it *item) component(v *value) *item {
	switch {
	case it == nil:
		return nil
	case int(v.component) < len(it.parts):
		return &it.parts[v.component]
	case v.component == 0:
		return it
	}
	return nil
}

// Outline returns a document that has every element of the definition once.
func (d *Definition) Outline() xmltree.Node {
	doc := xmltree.New()
	d.root.outline(doc)
	return doc.Root()
}

func (it *item) outline(doc *xmltree.Document) {
	doc.Start(it.name)
	const mostElements = 40
	for i := 1; it.holdsAnything() && i <= mostElements; i++ {
		name := X12.elementName(it.tag, i)
		doc.Start(xmltree.NewName("", "", name))
		for c := 1; c <= mostComponents; c++ {
			doc.Leaf(xmltree.NewName("", "", name+"."+strconv.Itoa(c)), nil)
		}
		doc.End()
	}
	for i := range it.parts {
		it.parts[i].outline(doc)
	}
	doc.End()
}
