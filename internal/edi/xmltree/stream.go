package xmltree

// A Builder takes a document of elements and text. Its methods are those of [Document].
type Builder interface {
	Start(name *Name)
	SetAttribute(name *Name, value string)
	Leaf(name *Name, text []byte)
	End()
}

// A Stream is a Builder that writes XML at once, on one line, for a document
// that nothing needs to read. Only the root element declares a namespace, so
// any other name has the root's prefix or, in no namespace, none.
type Stream struct {
	// Bytes are what has been written. They may be set between documents.
	Bytes []byte

	open  []*Name
	empty bool // the open element has no content yet
}

// Start opens an element.
func (s *Stream) Start(name *Name) {
	s.Bytes, s.open, s.empty = append(s.Bytes, name.start...), append(s.open, name), true
	if len(s.open) == 1 && name.Space != "" {
		s.extendTag("xmlns:"+name.Prefix, name.Space)
	}
}

// SetAttribute gives the element that was just opened another attribute.
func (s *Stream) SetAttribute(name *Name, value string) { s.extendTag(name.Qualified, value) }

func (s *Stream) extendTag(name, value string) {
	s.Bytes[len(s.Bytes)-1] = ' '
	s.Bytes = append(appendQuoted(append(s.Bytes, name...), value), '>')
}

// Leaf adds an element that holds only text.
func (s *Stream) Leaf(name *Name, text []byte) {
	s.Bytes, s.empty = append(escape(append(s.Bytes, name.start...), borrow(text), inLine), name.end...), false
}

// End closes the open element.
func (s *Stream) End() {
	last := len(s.open) - 1
	if s.empty {
		s.Bytes = append(s.Bytes[:len(s.Bytes)-1], '/', '>')
	} else {
		s.Bytes = append(s.Bytes, s.open[last].end...)
	}
	s.open, s.empty = s.open[:last], false
}
