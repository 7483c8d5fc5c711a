package xmltree

import (
	"iter"
	"slices"
)

// Parent returns the node that holds n.
func (n Node) Parent() Node {
	switch {
	case n.declaration != 0:
		return Node{doc: n.doc, at: n.at}
	case n.at == 0:
		return Node{}
	}
	return Node{doc: n.doc, at: n.doc.records[n.at].parent}
}

// content returns the first node in [from, to) that is neither an attribute nor a declaration.
func (d *Document) content(from, to int32) Node {
	for ; from < to; from++ {
		if d.records[from].kind < Attribute {
			return Node{doc: d, at: from}
		}
	}
	return Node{}
}

// end returns the index after n's descendants.
func (n Node) end() int32 {
	if n.declaration != 0 {
		return n.at + 1
	}
	return n.doc.records[n.at].end
}

// FirstChild returns the first node in n's content.
func (n Node) FirstChild() Node { return n.doc.content(n.at+1, n.end()) }

// NextSibling returns the child of n's parent that follows n.
func (n Node) NextSibling() Node {
	r := n.record()
	if r.kind >= Attribute || r.end >= n.doc.records[r.parent].end {
		return Node{}
	}
	return Node{doc: n.doc, at: r.end}
}

// PreviousSibling returns the child of n's parent that comes before n.
func (n Node) PreviousSibling() Node {
	r, records := n.record(), n.doc.records
	at := n.at - 1
	if r.kind >= Attribute || at <= r.parent {
		return Node{}
	}
	for records[at].parent != r.parent {
		at = records[at].parent
	}
	return n.doc.content(at, at+1)
}

// Next returns the node after n in document order, if it lies under top.
// Like Previous and After, it passes over attributes and namespaces.
func (n Node) Next(top Node) Node { return n.doc.content(n.at+1, top.end()) }

// After returns the first node that follows n and its descendants.
func (n Node) After() Node { return n.doc.content(n.end(), n.Root().end()) }

// Previous returns the node before n in document order.
func (n Node) Previous() Node {
	for at := n.at - 1; at >= 0; at-- {
		if n.doc.records[at].kind < Attribute {
			return Node{doc: n.doc, at: at}
		}
	}
	return Node{}
}

// Contains reports whether n is an ancestor of other, a node of its document.
func (n Node) Contains(other Node) bool { return n.at < other.at && other.at < n.end() }

// Children yields the nodes of n's content.
func (n Node) Children() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for c := n.FirstChild(); c.Exists() && yield(c); c = c.NextSibling() {
		}
	}
}

// AppendChildren appends the child elements of n that have the name.
func (n Node) AppendChildren(dst []Node, name ID) []Node {
	records, names := n.doc.records[:n.end()], n.doc.names
	for at := int(n.at) + 1; at < len(records); {
		r := &records[at]
		if names[r.name].ID == name && r.kind == Element {
			dst = append(dst, Node{doc: n.doc, at: int32(at)})
		}
		at = int(r.end)
	}
	return dst
}

// AppendTexts appends the children of n that are text.
func (n Node) AppendTexts(dst []Node) []Node {
	records := n.doc.records[:n.end()]
	for at := n.at + 1; int(at) < len(records); at = records[at].end {
		if records[at].kind == Text {
			dst = append(dst, Node{doc: n.doc, at: at})
		}
	}
	return dst
}

// AppendDescendants appends the elements under n that have the name.
func (n Node) AppendDescendants(dst []Node, name ID) []Node {
	records, names := n.doc.records[:n.end()], n.doc.names
	for at := int(n.at) + 1; at < len(records); at++ {
		if r := &records[at]; names[r.name].ID == name && r.kind == Element {
			dst = append(dst, Node{doc: n.doc, at: int32(at)})
		}
	}
	return dst
}

// Attributes yields the attributes of an element.
func (n Node) Attributes() iter.Seq[Node] { return n.own(Attribute) }

// Declarations yields the namespaces that an element itself declares.
func (n Node) Declarations() iter.Seq[Node] { return n.own(Namespace) }

func (n Node) own(kind Kind) iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for at, end := n.at+1, n.end(); at < end && n.doc.records[at].kind >= Attribute; at++ {
			if n.doc.records[at].kind == kind && !yield(Node{doc: n.doc, at: at}) {
				return
			}
		}
	}
}

// Attribute returns the value of one of an element's attributes.
func (n Node) Attribute(space, local string) (value string, ok bool) {
	for a := range n.Attributes() {
		if name := a.Name(); name.Local == local && name.Space == space {
			return a.Value(), true
		}
	}
	return "", false
}

// AppendNamespaces appends a node for each prefix that is bound at an element,
// those declared nearest first.
func (n Node) AppendNamespaces(dst []Node) []Node {
	if n.Kind() != Element {
		return dst
	}
	start := len(dst)
	for e := n; e.Exists(); e = e.Parent() {
		for d := range e.Declarations() {
			if !slices.ContainsFunc(dst[start:], func(f Node) bool { return f.Name().Local == d.Name().Local }) {
				dst = append(dst, Node{doc: n.doc, at: n.at, declaration: d.at})
			}
		}
	}
	bound := slices.DeleteFunc(dst[start:], func(f Node) bool { return f.Value() == "" })
	return dst[:start+len(bound)]
}

// Resolve returns the namespace that a prefix has at an element, or "".
func (n Node) Resolve(prefix string) string {
	for e := n; e.Exists(); e = e.Parent() {
		for d := range e.Declarations() {
			if d.Name().Local == prefix {
				return d.Value()
			}
		}
	}
	return ""
}
