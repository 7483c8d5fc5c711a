package csv

import (
	"bytes"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// A plain line is a whole row that needs no judging, and whose fields are its own bytes:
// any quotes stand round a whole field. Most files hold little else. Such lines are
// split 64 bytes at a time, and their fields are handed over a column at a time.

// runCuts is how many fields are handed over together, which should all stay in the nearest cache.
const runCuts = 2048

// splitsPlain is cleared only by tests, to compare.
var splitsPlain = true

// windowFacts hold for all the lines that end in LF within a scanner's window, which spares a look at each.
type windowFacts struct{ valid, hasQuote, hasCR bool }

func (s *scanner) lookAtWindow() {
	lines := s.Rest[:bytes.LastIndexByte(s.Rest, '\n')+1]
	s.window = windowFacts{
		valid:    len(lines) > 0 && utf8.Valid(lines),
		hasQuote: s.quote >= 0 && bytes.IndexByte(lines, byte(s.quote)) >= 0,
		hasCR:    bytes.IndexByte(lines, '\r') >= 0,
	}
}

// takePlain reads the plain lines that come next, if any do. fields has the field of each column that is wanted.
func (r *reading) takePlain(s *scanner, fields []int) error {
	for more := splitsPlain && s.simple && s.window.valid && r.mayBePlain(); more; {
		text, at, full := s.Rest, 0, false
		r.cuts = r.cuts[:0]
		for more && !full && len(r.cuts) < runCuts {
			before := len(r.cuts)
			length := r.splitPlain(s, text, at)
			more = length > 0
			if !more {
				r.cuts = r.cuts[:before]
				break
			}
			full = r.out.CountRow(s.line, length)
			at += length
			s.line++
		}
		if at == 0 {
			return nil
		}
		s.Rest = text[at:]
		for i, field := range fields {
			r.out.Cols[i].AppendCuts(text, r.cuts[field:], len(r.Names))
		}
		if err := r.out.EmitIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// splitPlain adds the cuts of the line that starts there, and returns its length with its end.
// It returns 0 if the line is not plain, or lies too near the end of the text.
func (r *reading) splitPlain(s *scanner, text []byte, start int) int {
	if start == len(text) || !isVisible(text[start]) || text[start] == s.delimiter[0] || !r.Holds(s.line) {
		return 0
	}
	length := bytes.IndexByte(text[start:], '\n')
	if length < 0 || start+length+format.BlockBytes > len(text) {
		return 0
	}
	line := text[start : start+length]
	if s.window.hasCR {
		cr := bytes.IndexByte(line, '\r')
		if cr >= 0 && (cr < length-1 || !r.sawCRLF) {
			return 0
		}
		line = bytes.TrimSuffix(line, []byte("\r"))
	}
	quoted := s.window.hasQuote && bytes.IndexByte(line, byte(s.quote)) >= 0
	if quoted && (!r.quotes || s.Escape != 0 || r.file.Nulls != nil) {
		return 0
	}

	before := len(r.cuts)
	r.cuts = slices.Grow(r.cuts, len(r.Names))[:before+len(r.Names)]
	row := r.cuts[before:]
	if !s.split(row, text, start, start+len(line), quoted) || !r.startsRow(textOf(text, row[0])) {
		return 0
	}
	for i := 0; r.file.Nulls != nil && i < len(row); i++ {
		if slices.Contains(r.file.Nulls, textOf(text, row[i])) {
			row[i] = data.Cut{}
		}
	}
	return length + 1
}

func textOf(text []byte, c data.Cut) string {
	return data.Borrow(data.Text, text[c.At:c.At+c.Len]).Raw()
}

// split fills row with the fields of text[start:end], and reports whether
// they are just that many, and have quotes only round them.
func (s *scanner) split(row []data.Cut, text []byte, start, end int, quoted bool) bool {
	var inQuotes uint64
	field, quotes := 0, 0
	for at := start; at < end; at += format.BlockBytes {
		block, inLine := (*[format.BlockBytes]byte)(text[at:]), uint64(1)<<uint(end-at)-1
		delimiters := format.Places(block, s.delimiter[0]) & inLine
		if quoted {
			places := format.Places(block, byte(s.quote)) & inLine
			quotes += bits.OnesCount64(places)
			inQuotes = afterOdd(places) ^ -(inQuotes >> 63)
			delimiters &^= inQuotes
		}
		for ; delimiters != 0; delimiters &= delimiters - 1 {
			if field >= len(row) {
				return false
			}
			next := at + bits.TrailingZeros64(delimiters)
			row[field] = bareCut(start, next)
			field, start = field+1, next+1
		}
	}
	if field != len(row)-1 {
		return false
	}
	row[field] = bareCut(start, end)
	return !quoted || 2*unquote(row, text, byte(s.quote)) == quotes
}

func bareCut(start, end int) data.Cut {
	kind := data.Text
	if start == end {
		kind = data.Null
	}
	return data.Cut{At: uint32(start), Len: uint32(end - start), Kind: kind}
}

// afterOdd sets each bit at which an odd number of the bits so far are set.
func afterOdd(set uint64) uint64 {
	for shift := 1; shift < 64; shift *= 2 {
		set ^= set << shift
	}
	return set
}

// unquote takes off the quotes that stand round a whole field, and counts such fields.
func unquote(row []data.Cut, text []byte, quote byte) (fields int) {
	for i, c := range row {
		if c.Len >= 2 && text[c.At] == quote && text[c.At+c.Len-1] == quote {
			row[i].At, row[i].Len = c.At+1, c.Len-2
			fields++
		}
	}
	return fields
}
