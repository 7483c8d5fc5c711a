package csv

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"math/bits"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/format"
)

// A field is one cell of a record. Its text lasts until the next record is read.
type field struct {
	text   []byte
	quoted bool
}

// A record is one row of the file.
type record struct {
	fields   []field
	line     int
	lastLine int
	raw      []byte
	// damaged means that text followed a closing quote, so fields is incomplete.
	damaged bool
	quoted  bool // any field is
	// A spaced scanner notes whether a delimiter has a space after it, and whether one has unquoted text.
	loose, tight bool
}

// A dialect is how fields are set apart.
type dialect struct {
	delimiter string
	// spaced means that a space after a delimiter is no part of the field.
	spaced bool
}

// blank reports whether the record is an empty row, as a spreadsheet saves it.
func (r *record) blank() bool {
	for _, f := range r.fields {
		if f.quoted || len(bytes.TrimSpace(f.text)) > 0 {
			return false
		}
	}
	return !r.damaged
}

// sampled returns the record as text of its own.
func (r *record) sampled() format.Sampled {
	row := format.Sampled{Line: r.line, LastLine: r.lastLine}
	if r.damaged {
		return row
	}
	row.Cells = make([]string, len(r.fields))
	for i, f := range r.fields {
		row.Cells[i] = string(bytes.TrimSpace(f.text))
	}
	return row
}

// first returns the first field that is not empty, if there is one.
func (r *record) first() []byte {
	for i := range r.fields {
		if text := r.fields[i].text; len(text) > 0 {
			return text
		}
	}
	return nil
}

// endsInCRLF reports whether a carriage return and a line feed end the record.
func (r *record) endsInCRLF() bool {
	return len(r.raw) > 1 && string(r.raw[len(r.raw)-2:]) == "\r\n"
}

// A scanner splits UTF-8 into records. Any of LF, CRLF and CR ends a line.
type scanner struct {
	format.Window
	dialect
	quote int // the byte round a quoted field, or -1
	// simple is set if one byte sets fields apart.
	simple bool
	window windowFacts

	line      int // of the next record
	opened    int // the line of the latest opening quote
	rec       record
	unescaped []byte
}

func newScanner(f format.File, in io.Reader, d dialect) *scanner {
	s := &scanner{Window: format.NewWindow(f, in), dialect: d, quote: -1, line: 1}
	s.simple = len(d.delimiter) == 1 && !d.spaced
	if f.Quote != format.NoQuote {
		s.quote = int(cmp.Or(f.Quote, `"`)[0])
	}
	return s
}

// next returns the next record, or io.EOF.
func (s *scanner) next() (*record, error) {
	for len(s.Rest) > 0 || !s.EOF {
		n, err := s.parse(s.Rest)
		if err != nil {
			return nil, err
		}
		if n > 0 {
			s.rec.raw, s.Rest, s.line = s.Rest[:n], s.Rest[n:], s.rec.lastLine+1
			known := s.window.valid && s.rec.raw[n-1] == '\n'
			if !known && !utf8.Valid(s.rec.raw) {
				return nil, s.NotText(s.rec.line)
			}
			return &s.rec, nil
		}
		if err := s.Fill(s.line); err != nil {
			return nil, err
		}
		s.lookAtWindow()
	}
	return nil, io.EOF
}

// parse reads one record from the start of b, and returns its length. It
// returns 0 if b ends before the record is sure to have.
func (s *scanner) parse(b []byte) (int, error) {
	r := &s.rec
	*r = record{fields: r.fields[:0], line: s.line, lastLine: s.line}
	s.unescaped = s.unescaped[:0]
	for i := 0; ; {
		if s.simple && i < len(b) && int(b[i]) != s.quote {
			i = s.bareFields(b, i)
		}
		if len(r.fields) >= format.MaxColumns {
			return 0, s.TooWide(r.line)
		}
		if i < len(b) && int(b[i]) == s.quote && !r.damaged {
			n, err := s.quoted(b[i:])
			if n == 0 {
				return 0, err
			}
			i += n
		} else {
			start := i
			i = s.fieldEnd(b, i)
			r.fields = append(r.fields, field{text: b[start:i]})
		}

		switch {
		case i+len(s.delimiter) >= len(b) && !s.EOF:
			return 0, nil
		case i == len(b):
			return i, nil
		case s.delimits(b[i:]):
			i += len(s.delimiter)
			if s.spaced && i < len(b) {
				i += s.space(b[i:])
			}
		case b[i] == '\r' && i+1 < len(b) && b[i+1] == '\n':
			return i + 2, nil
		case b[i] == '\n' || b[i] == '\r':
			return i + 1, nil
		case r.lastLine > s.opened:
			// The quote that seemed to close a field more likely opens one in a later row.
			return 0, s.unclosed()
		default:
			r.damaged = true
		}
	}
}

// bareFields is a short cut, eight bytes at a time. It adds the fields from start
// that end before any quote or line end, and returns where the next one starts.
func (s *scanner) bareFields(b []byte, start int) int {
	fields, delimiter, quote := s.rec.fields, s.delimiter[0], byte(s.quote)
	var stops uint64
	for i := start; stops == 0 && i+8 < len(b) && len(fields) < format.MaxColumns; i += 8 {
		word := binary.LittleEndian.Uint64(b[i:])
		stops = format.First(word, quote) | format.First(word, '\n') | format.First(word, '\r')
		beforeStop := stops&-stops - 1
		for ends := format.All(word, delimiter) & beforeStop; ends != 0; ends &= ends - 1 {
			end := i + bits.TrailingZeros64(ends)/8
			fields, start = append(fields, field{text: b[start:end]}), end+1
		}
	}
	s.rec.fields = fields
	return start
}

func (s *scanner) delimits(b []byte) bool {
	return b[0] == s.delimiter[0] && (len(s.delimiter) == 1 || bytes.HasPrefix(b, []byte(s.delimiter)))
}

// space returns the length of the space at the start of a field.
func (s *scanner) space(b []byte) int {
	if b[0] == ' ' {
		s.rec.loose = true
		return 1
	}
	s.rec.tight = s.rec.tight || int(b[0]) != s.quote && s.fieldEnd(b, 0) > 0
	return 0
}

// fieldEnd returns where the unquoted field that starts at i ends.
func (s *scanner) fieldEnd(b []byte, i int) int {
	for ; i < len(b); i++ {
		// Eight bytes at a time, move to the first that is the delimiter's or as low as a line end.
		for ; i+8 < len(b); i += 8 {
			word := binary.LittleEndian.Uint64(b[i:])
			if found := format.First(word, s.delimiter[0]) | format.Below(word, '\r'+1); found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
		}
		if c := b[i]; c == '\n' || c == '\r' || s.delimits(b[i:]) {
			break
		}
	}
	return i
}

// quoted adds the quoted field at the start of b, and returns its length, or 0.
func (s *scanner) quoted(b []byte) (int, error) {
	r := &s.rec
	quote, copied, from := b[0], len(s.unescaped), 1
	s.opened = r.lastLine
	for i := 1; ; {
		n := bytes.IndexByte(b[i:], quote)
		if n < 0 && s.EOF {
			return 0, s.unclosed()
		} else if n < 0 {
			return 0, nil
		}
		if s.Escape != 0 {
			if e := bytes.IndexByte(b[i:i+n], s.Escape); e >= 0 {
				n = e
			}
		}
		i += n
		if i+1 < len(b) && (b[i+1] == quote || b[i] == s.Escape && b[i+1] == s.Escape) {
			// Of a doubled or escaped character, the second is kept.
			s.unescaped = append(s.unescaped, b[from:i]...)
			from, i = i+1, i+2
			continue
		}
		if b[i] != quote {
			i++ // an escape that escapes nothing is text
			continue
		}
		text := b[from:i]
		if from > 1 {
			s.unescaped = append(s.unescaped, text...)
			text = s.unescaped[copied:]
		}
		r.fields = append(r.fields, field{text: text, quoted: true})
		r.quoted = true
		r.lastLine += format.CountLines(text)
		return i + 1, nil
	}
}

func (s *scanner) unclosed() error {
	return s.Errorf(s.opened, "a quote opens on this line and is not closed").
		WithFix(`close it, and double any quote inside it; if the file writes \" for a quote, set escape: \; if its quotes are text, set quote: none`)
}
