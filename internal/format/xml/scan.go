package xml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/format"
)

// A Token is what a [Scanner] has come to.
type Token uint8

// An empty element gives Start and then End. Comments, declarations and
// processing instructions give nothing.
const (
	nothing Token = iota
	Start
	End
	Text
)

// An Attr is an attribute, under its name as written.
type Attr struct{ Name, Value []byte }

// A Scanner splits XML into tokens without copying it, several times as fast
// as encoding/xml. It knows only the predefined entities, so a document cannot
// make it read anything else, or grow.
type Scanner struct {
	// Name is that of a Start or End, as written. Like Attrs and Text, it lasts until the next token.
	Name  []byte
	Attrs []Attr
	Text  []byte

	window format.Window
	// line is where uncounted starts, which reaches to the end of the window.
	line      int
	uncounted []byte

	open    []byte // the names of the open elements, end to end
	starts  []int  // where each begins in open
	closing bool   // the last Start was an empty element
	scratch []byte
}

// NewScanner returns a Scanner of in, which is UTF-8 from the file.
func NewScanner(f format.File, in io.Reader) *Scanner {
	return &Scanner{window: format.NewWindow(f, in), line: 1}
}

// Line returns the line that the scanner has reached.
func (s *Scanner) Line() int {
	s.line += format.CountLines(s.uncounted[:len(s.uncounted)-len(s.window.Rest)])
	s.uncounted = s.window.Rest
	return s.line
}

// Depth returns how many elements are open.
func (s *Scanner) Depth() int { return len(s.starts) }

// Attr returns the value of the attribute with that local name, or nil.
func (s *Scanner) Attr(name string) []byte {
	for _, a := range s.Attrs {
		if string(Local(a.Name)) == name {
			return a.Value
		}
	}
	return nil
}

// Local returns a name without its prefix.
func Local[S string | []byte](name S) S {
	for i := range len(name) {
		if name[i] == ':' {
			return name[i+1:]
		}
	}
	return name
}

var (
	errShort   = errors.New("it ends too soon")
	errOutside = errors.New("there is text outside the root element")
)

// Next returns the next token, or io.EOF at the end of a complete document.
func (s *Scanner) Next() (Token, error) {
	if s.closing {
		s.closing = false
		s.pop()
		return End, nil
	}
	for w := &s.window; ; {
		s.scratch = s.scratch[:0]
		token, n, err := s.parse(w.Rest)
		switch {
		case err == nil && s.Depth() > format.MaxDepth:
			return 0, w.TooDeep(s.Line())
		case err == nil:
			w.Rest = w.Rest[n:]
			if token != nothing {
				return token, nil
			}
		case err == errShort && !w.EOF:
			if err := s.fill(); err != nil {
				return 0, err
			}
		case len(w.Rest) == 0 && s.Depth() == 0:
			return 0, io.EOF
		default:
			return 0, w.Errorf(s.Line(), "this is not well-formed XML: %v", err)
		}
	}
}

func (s *Scanner) fill() error {
	w := &s.window
	if err := w.Fill(s.Line()); err != nil {
		return err
	}
	s.uncounted = w.Rest
	// Only the last character can be cut short, and it is in no token yet.
	whole := w.Rest
	if !w.EOF {
		whole = whole[:max(bytes.LastIndexAny(whole, "<>"), 0)]
	}
	if !utf8.Valid(whole) {
		return w.NotText(s.line + format.LinesBeforeInvalid(whole))
	}
	return nil
}

// parse reads the token at the start of b, and returns its length.
func (s *Scanner) parse(b []byte) (token Token, n int, err error) {
	switch {
	case len(b) > 0 && b[0] != '<':
		return s.characters(b)
	case len(b) < 2:
		return 0, 0, errShort
	case b[1] == '/':
		return s.endTag(b)
	case b[1] == '?':
		n, err = through(b, len("<?"), "?>")
	case b[1] != '!':
		return s.startTag(b)
	case bytes.HasPrefix(b, []byte("<!--")):
		n, err = through(b, len("<!--"), "-->")
	case bytes.HasPrefix(b, []byte("<![CDATA[")):
		if s.Depth() == 0 {
			return 0, 0, errOutside
		}
		n, err = through(b, len("<![CDATA["), "]]>")
		if err == nil {
			token = Text
			s.Text, err = s.decode(b[len("<![CDATA["):n-len("]]>")], false)
		}
	default:
		n, err = declaration(b)
	}
	return token, n, err
}

// through returns the length of b to the first end after from.
func through(b []byte, from int, end string) (int, error) {
	n := bytes.Index(b[from:], []byte(end))
	if n < 0 {
		return 0, errShort
	}
	return from + n + len(end), nil
}

// declaration returns the length of a DOCTYPE, with all that it declares.
func declaration(b []byte) (i int, err error) {
	for depth := 0; i < len(b) && err == nil; {
		switch c := b[i]; {
		case c == '"' || c == '\'':
			i, err = through(b, i+1, string(c))
			continue
		case bytes.HasPrefix(b[i:], []byte("<!--")):
			i, err = through(b, i+len("<!--"), "-->")
			continue
		case c == '<':
			depth++
		case c == '>':
			depth--
			if depth == 0 {
				return i + 1, nil
			}
		}
		i++
	}
	return 0, errShort
}

func (s *Scanner) characters(b []byte) (token Token, n int, err error) {
	n = bytes.IndexByte(b, '<')
	if n < 0 && !s.window.EOF {
		return 0, 0, errShort
	} else if n < 0 {
		n = len(b)
	}
	if s.Depth() > 0 {
		s.Text, err = s.decode(b[:n], true)
		return Text, n, err
	}
	if len(bytes.Trim(b[:n], " \t\r\n\x1a")) > 0 {
		err = errOutside
	}
	return nothing, n, err
}

var endsName = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, '>': true, '/': true, '=': true, '<': true, '"': true, '\'': true}

func skipName(b []byte, i int) int {
	for i < len(b) && !endsName[b[i]] {
		i++
	}
	return i
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && (b[i] == ' ' || b[i] == '\n' || b[i] == '\r' || b[i] == '\t') {
		i++
	}
	return i
}

var errTag = errors.New("a tag is malformed (in text, write < as &lt;)")

func (s *Scanner) startTag(b []byte) (Token, int, error) {
	i := skipName(b, 1)
	s.Name, s.Attrs = b[1:i], s.Attrs[:0]
	if i == 1 {
		return 0, 0, errTag
	}
	for {
		i = skipSpace(b, i)
		switch {
		case i == len(b), b[i] == '/' && i+1 == len(b):
			return 0, 0, errShort
		case b[i] == '/' && b[i+1] == '>':
			s.closing = true
			i++
			fallthrough
		case b[i] == '>':
			s.starts, s.open = append(s.starts, len(s.open)), append(s.open, s.Name...)
			return Start, i + 1, nil
		}
		var err error
		if i, err = s.attribute(b, i); err != nil {
			return 0, 0, err
		}
	}
}

// attribute reads the one that starts at i, and returns where it ends.
func (s *Scanner) attribute(b []byte, i int) (int, error) {
	name := b[i:skipName(b, i)]
	equals := skipSpace(b, i+len(name))
	quote := skipSpace(b, equals+1)
	switch {
	case quote >= len(b):
		return 0, errShort
	case len(name) == 0, b[equals] != '=', b[quote] != '"' && b[quote] != '\'':
		return 0, errTag
	case len(s.Attrs) == format.MaxColumns:
		return 0, fmt.Errorf("an element has more attributes than the limit of %d", format.MaxColumns)
	}
	value, _, closed := bytes.Cut(b[quote+1:], b[quote:quote+1])
	if !closed {
		return 0, errShort
	}
	decoded, err := s.decode(value, true)
	s.Attrs = append(s.Attrs, Attr{name, decoded})
	return quote + len(value) + 2, err
}

func (s *Scanner) endTag(b []byte) (Token, int, error) {
	i := skipName(b, 2)
	s.Name = b[2:i]
	i = skipSpace(b, i)
	switch {
	case i == len(b):
		return 0, 0, errShort
	case b[i] != '>':
		return 0, 0, errTag
	case s.Depth() == 0:
		return 0, 0, fmt.Errorf("</%s> closes nothing", s.Name)
	}
	if open := s.open[s.starts[s.Depth()-1]:]; !bytes.Equal(open, s.Name) {
		return 0, 0, fmt.Errorf("<%s> is closed by </%s>", open, s.Name)
	}
	s.pop()
	return End, i + 1, nil
}

func (s *Scanner) pop() {
	last := s.Depth() - 1
	s.open, s.starts = s.open[:s.starts[last]], s.starts[:last]
}

var predefined = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "apos": '\'', "quot": '"'}

// decode makes each line end a line feed, and replaces references if asked to.
func (s *Scanner) decode(b []byte, references bool) ([]byte, error) {
	plain := 0
	for plain < len(b) && b[plain] != '&' && b[plain] != '\r' {
		plain++
	}
	if plain == len(b) {
		return b, nil
	}
	start := len(s.scratch)
	for i := 0; i < len(b); i++ {
		switch c := b[i]; {
		case c == '\r' && i+1 < len(b) && b[i+1] == '\n':
		case c == '\r':
			s.scratch = append(s.scratch, '\n')
		case c == '&' && references:
			name, _, ended := bytes.Cut(b[i+1:], []byte(";"))
			r := reference(name)
			if !ended || r == 0 {
				return nil, fmt.Errorf("%.16q starts no entity that XML predefines (write & as &amp;)", b[i:])
			}
			s.scratch = utf8.AppendRune(s.scratch, r)
			i += len(name) + 1
		default:
			s.scratch = append(s.scratch, c)
		}
	}
	return s.scratch[start:], nil
}

// reference returns the character that a name stands for, or 0.
func reference(name []byte) rune {
	digits, numbered := bytes.CutPrefix(name, []byte("#"))
	if !numbered {
		return predefined[string(name)]
	}
	base := 10
	if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
		digits, base = hex, 16
	}
	if n, err := strconv.ParseUint(string(digits), base, 31); err == nil && utf8.ValidRune(rune(n)) {
		return rune(n)
	}
	return 0
}
