package jsonl

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// learnEvery is how many lines are parsed for each that becomes the pattern. A file whose lines all differ pays little for it.
// Only tests change it, and 0 means never.
var learnEvery = 16

// runCuts is how many values are handed over together, which should all stay in the nearest cache.
const runCuts = 2048

// surveyAlike adds to the tree what the next lines hold, as far as they match the pattern, and counts them.
func (s *scanner) surveyAlike() (rows int) {
	slots, at := s.pattern.slots, 0
	s.cuts = slices.Grow(s.cuts[:0], len(slots))[:len(slots)]
	for {
		next := s.pattern.match(s.cuts, s.Rest, at, s.Nulls)
		if next == 0 {
			s.Rest, s.line = s.Rest[at:], s.line+rows
			return rows
		}
		for i, cut := range s.cuts {
			if n := slots[i].node; n != nil && n.kind != cut.Kind && cut.Kind != data.Null {
				n.kind = format.Widen(n.kind, cut.Kind)
			}
		}
		at = next
		rows++
	}
}

// readAlike sends out the values at those places in the next lines, as far as they match the pattern.
func (s *scanner) readAlike(columns []*node, out *format.Output) error {
	width := len(s.pattern.slots)
	for more := true; more; {
		text, at, full := s.Rest, 0, false
		s.cuts = s.cuts[:0]
		for more && !full && len(s.cuts) < runCuts {
			before := len(s.cuts)
			s.cuts = slices.Grow(s.cuts, width)[:before+width]
			next := s.pattern.match(s.cuts[before:], text, at, s.Nulls)
			more = next > 0
			if !more {
				s.cuts = s.cuts[:before]
				break
			}
			full = out.CountRow(s.line, next-at)
			at = next
			s.line++
		}
		if at == 0 {
			return nil
		}
		s.Rest = text[at:]
		for i, n := range columns {
			s.appendColumn(&out.Cols[i], n, text)
		}
		if err := out.EmitIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// appendColumn appends the value at one place in each of the lines whose cuts the scanner has.
func (s *scanner) appendColumn(cells *data.Column, n *node, text []byte) {
	width := len(s.pattern.slots)
	first, inPattern := s.pattern.slotOf(n)
	switch {
	case !inPattern:
		for range len(s.cuts) / width {
			cells.Append(data.Value{})
		}
	case n.kind == data.Text, n.kind == data.Decimal:
		// A whole number is spelled as the Decimal that it is widened to.
		for i := first; i < len(s.cuts); i += width {
			if s.cuts[i].Kind == data.Null {
				s.cuts[i] = data.Cut{}
			} else {
				s.cuts[i].Kind = n.kind
			}
		}
		cells.AppendCuts(text, s.cuts[first:], width)
	default:
		for i := first; i < len(s.cuts); i += width {
			cells.Append(valueOf(text, s.cuts[i]))
		}
	}
}
