package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/format"
)

// A framing is how the rows of a file are set apart.
type framing int

const (
	lines    framing = iota // one on each line
	sequence                // one after another, however they are laid out
	array                   // the items of the array that is the document
	inner                   // the items of an array within the document
)

// A location is where the rows are.
type location struct {
	framing framing
	offset  int64 // in the text, of an inner array
	// notes name what lies beside an inner array that the job did not name.
	notes []string
}

const fixRows = "set rows to the path of the array, or to $ if the document itself is the row (--rows for copy)"

// locate finds the rows. byLine means that the file is said to be JSON Lines.
func locate(f format.File, byLine bool) (location, error) {
	path, err := parsePath(f.Rows)
	if err != nil {
		return location{}, err
	}
	text, err := f.Text()
	if err != nil {
		return location{}, err
	}
	in := bufio.NewReader(text)
	start, err := in.Peek(in.Size())
	if err != nil && err != io.EOF {
		return location{}, err
	}
	start = bytes.TrimLeft(start, " \t\r\n")
	indented := bytes.HasPrefix(start, []byte("{\n")) || bytes.HasPrefix(start, []byte("{\r"))
	switch {
	case path != nil:
	case bytes.HasPrefix(start, []byte("[")) && (!byLine || f.Columns == nil):
		return location{framing: array}, nil
	case byLine && !indented:
		return location{framing: lines}, nil
	case len(start) == 0:
		return location{}, f.Errorf(0, "the file is empty").WithFix("check that the export is complete")
	case byLine, f.Rows != "":
		return location{framing: sequence}, nil
	}

	// The rows' own parser judges them. This pass only finds its way.
	s := search{Decoder: jsontext.NewDecoder(in, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)), wanted: path}
	if err := s.walk(nil); err != nil {
		return location{}, explain(f, err)
	}
	if _, err := s.ReadToken(); err == io.EOF {
		return s.choose(f)
	} else if path != nil {
		return location{}, f.Errorf(0, "more follows the JSON document").WithFix("rows applies to a file with one document")
	}
	return location{framing: sequence}, nil
}

// A search lists the arrays of a document that could hold its rows.
type search struct {
	*jsontext.Decoder
	wanted []step // or nil, for any

	names   []string
	offsets []int64
	// empty is the offset of an array with no items, and others names the members that are something else.
	empty  int64
	others []string
}

func (s *search) walk(at []step) error {
	if len(at) == format.MaxDepth {
		return errDeep
	}
	kind := s.PeekKind()
	onPath := s.wanted == nil || len(at) <= len(s.wanted) && slices.Equal(at, s.wanted[:len(at)])
	if !onPath || kind != '{' && kind != '[' {
		// OData puts notes such as @odata.context beside the rows.
		if len(at) > 0 && !strings.HasPrefix(at[len(at)-1].key, "@") {
			s.addOther(at)
		}
		return s.SkipValue()
	}
	if _, err := s.ReadToken(); err != nil {
		return err
	}
	if kind == '[' {
		s.note(at, s.InputOffset()-1)
	}
	for i := 0; s.PeekKind() != '}' && s.PeekKind() != ']'; i++ {
		next, err := step{index: i}, error(nil)
		if kind == '{' {
			var key jsontext.Token
			if key, err = s.ReadToken(); err != nil {
				return err
			}
			next = step{key: key.String(), index: -1}
		}
		if kind == '[' && len(at) >= len(s.wanted) {
			err = s.SkipValue()
		} else {
			err = s.walk(append(at, next))
		}
		if err != nil {
			return err
		}
	}
	_, err := s.ReadToken()
	return err
}

// note considers the array whose first item is next.
func (s *search) note(at []step, offset int64) {
	switch first := s.PeekKind(); {
	case s.wanted != nil && len(at) < len(s.wanted):
	case s.wanted != nil, first == '{':
		s.names, s.offsets = append(s.names, dotted(at)), append(s.offsets, offset)
	case first == ']':
		s.empty = offset
	default:
		s.addOther(at)
	}
}

func (s *search) addOther(at []step) {
	if s.wanted == nil && len(s.others) < format.MaxColumns {
		s.others = append(s.others, dotted(at))
	}
}

func dotted(path []step) string {
	keys := make([]string, len(path))
	for i, step := range path {
		keys[i] = step.key
	}
	return strings.Join(keys, ".")
}

func (s *search) choose(f format.File) (location, error) {
	switch {
	case len(s.offsets) == 1:
		return location{inner, s.offsets[0], format.Unread(s.others, "only "+s.names[0]+" is read, unless rows names something else")}, nil
	case len(s.offsets) > 1:
		return location{}, f.Errorf(0, "the rows could be those of %s or of %s", s.names[0], s.names[1]).WithFix(fixRows)
	case s.wanted != nil:
		return location{}, f.Errorf(0, "the document has no array at %s", f.Rows).WithFix(fixRows)
	case s.empty == 0:
		return location{framing: sequence}, nil
	case s.others == nil:
		return location{framing: inner, offset: s.empty}, nil
	}
	return location{}, f.Errorf(0, "the document could be one row, or hold an array with none").WithFix(fixRows)
}

// explain gives a line to an error of the search.
func explain(f format.File, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if err == errDeep {
		return f.TooDeep(0)
	} else if !ok {
		return f.Damaged("JSON document", err)
	}
	s, err := newScanner(f, nil)
	if err == nil {
		err = s.skip(syntax.ByteOffset)
	}
	if err != nil {
		return err
	}
	return f.Errorf(s.line, "%s: %v", causeSyntax, syntax.Err)
}
