package interchange

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

// A segmentWriter writes envelopes and acknowledgements.
type segmentWriter struct {
	separators
	text     []byte
	segments int
}

// usualEDIFACT returns the separators that are written. Before syntax version 4 an asterisk is ordinary text.
func usualEDIFACT(version int) separators {
	s := printable
	s.decimal = '.'
	if version < 4 {
		s.repeat = ' '
	}
	return s
}

// newEDIFACTWriter begins with UNA.
func newEDIFACTWriter(version int) *segmentWriter {
	s := usualEDIFACT(version)
	return &segmentWriter{separators: s, text: append([]byte("UNA"), s.component, s.element, s.decimal, s.release, s.repeat, s.terminator)}
}

func (w *segmentWriter) add(tag string, elements ...[]string) {
	w.text = w.appendSegment(w.text, tag, elements)
	w.segments++
}

// appendSegment appends a segment, without its trailing empty elements and components.
func (s separators) appendSegment(b []byte, tag string, h Header) []byte {
	b = append(b, tag...)
	owed := 0 // separators, which are left off at the end
	for _, element := range h {
		owed++
		for len(element) > 0 && element[len(element)-1] == "" {
			element = element[:len(element)-1]
		}
		for i, component := range element {
			for ; owed > 0; owed-- {
				b = append(b, s.element)
			}
			if i > 0 {
				b = append(b, s.component)
			}
			for _, c := range []byte(component) {
				if s.release != ' ' && s.separates(c) {
					b = append(b, s.release)
				}
				b = append(b, c)
			}
		}
	}
	return append(b, s.terminator)
}

// separates reports whether a byte cannot stand in a value as it is.
func (s separators) separates(c byte) bool {
	return c != ' ' && (c == s.component || c == s.element || c == s.release || c == s.repeat || c == s.terminator)
}

func one(s string) []string { return []string{s} }

func number(n int) []string { return one(strconv.Itoa(n)) }

func edifactTime(now time.Time, version int) []string {
	if version >= 4 {
		return []string{now.Format("20060102"), now.Format("1504")}
	}
	return []string{now.Format("060102"), now.Format("1504")}
}

func (w *segmentWriter) addISA(from, to Party, now time.Time, version string, reference uint64, test bool) {
	repeat, usage := "U", "P"
	if w.repeat != ' ' {
		repeat = string([]byte{w.repeat})
	}
	if test {
		usage = "T"
	}
	const mutuallyDefined = "ZZ"
	values := [len(isaWidths)]string{
		"00", "", "00", "", cmp.Or(from.Qualifier, mutuallyDefined), from.ID, cmp.Or(to.Qualifier, mutuallyDefined), to.ID,
		now.Format("060102"), now.Format("1504"), repeat, version, fmt.Sprintf("%09d", reference), "0", usage, string([]byte{w.component}),
	}
	w.text = append(w.text, "ISA"...)
	for i, value := range values {
		w.text = fmt.Appendf(append(w.text, w.element), "%-*.*s", isaWidths[i], isaWidths[i], value)
	}
	w.text = append(w.text, w.terminator)
}

func (w *segmentWriter) addGS(group, from, to string, now time.Time, reference uint64, version string) {
	day := now.Format("20060102")
	if version < "004010" {
		day = day[len("CC"):]
	}
	w.add("GS", one(group), one(from), one(to), one(day), one(now.Format("1504")), one(strconv.FormatUint(reference, 10)), one("X"), one(version))
}

// closeX12 ends the interchange, and its line.
func (w *segmentWriter) closeX12(groups int, reference uint64) []byte {
	w.add("IEA", number(groups), one(fmt.Sprintf("%09d", reference)))
	if w.terminator == '\n' {
		return w.text
	}
	return append(w.text, '\n')
}
