package csdl

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"iter"
	"strconv"
	"strings"
)

// An element is one declaration, such as an entity type, with what is inside it.
type element struct {
	name       string
	attributes []xml.Attr
	text       string
	children   []*element
}

// maxDepth is several times that of any real annotation.
const maxDepth = 64

var errTooDeep = errors.New("its elements are nested too deeply")

// next returns the next child of the open element, without its content, or nil at the element's end.
// It adds the text that it passes to parent.
func next(in *xml.Decoder, parent *element) (*element, error) {
	for {
		token, err := in.RawToken()
		if err == io.EOF {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
		switch t := token.(type) {
		case xml.StartElement:
			return &element{name: t.Name.Local, attributes: t.Attr}, nil
		case xml.EndElement:
			return nil, nil
		case xml.CharData:
			if parent.text == "" {
				parent.text = string(bytes.TrimSpace(t))
			}
		}
	}
}

// each calls visit with each child of the open element. visit must read the child to its end.
func (e *element) each(in *xml.Decoder, visit func(child *element) error) error {
	for {
		child, err := next(in, e)
		if child == nil {
			return err
		}
		err = visit(child)
		if err != nil {
			return err
		}
	}
}

// fill reads the open element to its end.
func (e *element) fill(in *xml.Decoder, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	return e.each(in, func(child *element) error {
		e.children = append(e.children, child)
		return child.fill(in, depth+1)
	})
}

func (e *element) attribute(name string) string {
	for _, a := range e.attributes {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (e *element) facet(name string) int {
	text := e.attribute(name)
	if text == "" {
		return Unstated
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return Unstated
	}
	return n
}

func (e *element) facets() Facets {
	return Facets{MaxLength: e.facet("MaxLength"), Precision: e.facet("Precision"), Scale: e.facet("Scale")}
}

// all returns the elements at the end of a path of names.
func (e *element) all(path ...string) (found []*element) {
	if len(path) == 0 {
		return []*element{e}
	}
	for _, child := range e.children {
		if child.name == path[0] {
			found = append(found, child.all(path[1:]...)...)
		}
	}
	return found
}

// value returns an expression of that kind, which may be written as an attribute or as an element.
func (e *element) value(kind string) string {
	for _, child := range e.all(kind) {
		return child.text
	}
	return e.attribute(kind)
}

// isTrue reads a yes-or-no annotation, which means yes if it has no value.
func (e *element) isTrue() bool {
	text := e.value("Bool")
	return text == "" && len(e.children) == 0 || strings.EqualFold(text, "true")
}

// annotations yields those of an element that always apply, by their term's name without its vocabulary.
func (e *element) annotations() iter.Seq2[string, *element] {
	return func(yield func(string, *element) bool) {
		for _, a := range e.children {
			if a.name != "Annotation" || a.attribute("Qualifier") != "" {
				continue
			}
			term := a.attribute("Term")
			if !yield(term[strings.LastIndexByte(term, '.')+1:], a) {
				return
			}
		}
	}
}

// field returns the member of that name of an annotation's record, or an empty element.
func (e *element) field(name string) *element {
	for _, f := range e.all("Record", "PropertyValue") {
		if f.attribute("Property") == name {
			return f
		}
	}
	return &element{}
}
