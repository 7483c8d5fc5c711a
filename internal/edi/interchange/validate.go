package interchange

import (
	"bytes"
	"fmt"
	"math/bits"
	"unicode/utf8"
)

// checkValues checks the elements of segment i against the place that it was given.
func (m *Message) checkValues(i int) {
	def, values := m.segments[i].item.segment(), m.valuesOf(m.segments[i])
	if def != nil && def.holdsAnything() {
		def = nil
	}
	if def != nil && def.tag == dtm && m.Kind.Standard == EDIFACT {
		m.checkDate(i)
	}
	var elements, components uint64 // those that are present
	for n := range values {
		v := &values[n]
		element := def.element(v)
		leaf := element.component(v)
		switch {
		case v.damaged:
			m.failAt(i, v, InvalidCharacter, "a value has a control character, or bytes that are not valid in the declared character set",
				fmt.Sprintf("%q; if UNB names the wrong one, give the encoding", clip(string(m.bytes(v)))))
		case def == nil:
		case element == nil:
			m.failAt(i, v, TooManyParts, fmt.Sprintf("%v has only %d elements", def.tag, len(def.parts)), "")
		case leaf == nil:
			m.failAt(i, v, TooManyParts, element.name.Local+" has too many components", "")
		case int(v.repeat) >= element.repeats:
			m.failAt(i, v, TooManyRepeats, tooOften(element), "")
		default:
			if code := leaf.check(m.bytes(v), v.wide, m.syntax.decimal); code != 0 {
				m.failAt(i, v, code, leaf.explain(code, m.syntax.decimal), fmt.Sprintf("%q", clip(string(m.bytes(v)))))
			}
		}
		elements |= 1 << (v.element - 1)
		components |= 1 << v.component
		if n+1 < len(values) && values[n+1].beside(v) {
			continue
		}
		if element != nil && element.needs&^components != 0 {
			v := &value{element: v.element, component: uint16(bits.TrailingZeros64(element.needs &^ components))}
			m.failAt(i, v, Missing, "the mandatory "+element.component(v).name.Local+" is missing", "")
		}
		components = 0
	}
	if def != nil && def.needs&^elements != 0 {
		n := bits.TrailingZeros64(def.needs &^ elements)
		m.fail(Fault{
			Code: Missing, Segment: i + 1, Tag: def.tag.String(), Element: n + 1,
			Cause: "the mandatory " + def.parts[n].name.Local + " is missing",
		})
	}
}

const dtm tag = 'D'<<16 | 'T'<<8 | 'M'

// checkDate checks the date of segment i, a DTM, against the format that it gives.
func (m *Message) checkDate(i int) {
	s := m.segments[i]
	date, format := m.find(s, 1, 2), m.find(s, 1, 3)
	if len(date) > 0 && !fitsFormat(date, format) {
		m.failAt(i, &value{element: 1, component: 1}, BadDate, "the date in DTM is not a real one in its format", fmt.Sprintf("%q in format %s", clip(string(date)), format))
	}
}

// failAt reports a fault in a value of segment i.
func (m *Message) failAt(i int, v *value, code Code, cause, detail string) {
	s := m.segments[i]
	f := Fault{Code: code, Segment: i + 1, Tag: s.tag.String(), Element: int(v.element), Cause: cause, Detail: detail}
	if element := s.item.segment().element(v); v.component > 0 || element != nil && element.parts != nil {
		f.Component = int(v.component) + 1
	}
	m.fail(f)
}

// check returns what is wrong with a value, or 0.
func (f *format) check(b []byte, wide bool, decimal byte) Code {
	length := len(b)
	switch {
	case f.class == numeric:
		length = countDigits(b, decimal)
		if length == 0 {
			return WrongClass
		}
	case f.class == calendar && !isDate(b):
		return BadDate
	case f.class == clock && !isTime(b):
		return BadTime
	case f.class == alphabetic && bytes.ContainsAny(b, "0123456789"):
		return WrongClass
	case wide:
		length = utf8.RuneCount(b)
	}
	switch {
	case length > f.longest:
		return TooLong
	case length < f.shortest:
		return TooShort
	case f.codes != nil && !f.codes[string(b)]:
		return BadCode
	}
	return 0
}

// countDigits returns the length of a number, in which the sign, the decimal
// mark and an exponent do not count, or 0 if b is not a number. A space as the
// mark allows both the point and the comma.
func countDigits(b []byte, decimal byte) int {
	digits := func() (n int) {
		for n < len(b) && isDigit(b[n]) {
			n++
		}
		b = b[n:]
		return n
	}
	skip := func(one, other byte) bool {
		found := len(b) > 0 && (b[0] == one || b[0] == other)
		if found {
			b = b[1:]
		}
		return found
	}
	skip('-', '-')
	length := digits()
	if decimal == ' ' && skip('.', ',') || decimal != ' ' && skip(decimal, decimal) {
		fraction := digits()
		if fraction == 0 {
			return 0
		}
		length += fraction
	}
	if skip('E', 'e') {
		skip('-', '+')
		if digits() == 0 {
			return 0
		}
	}
	if len(b) > 0 {
		return 0
	}
	return length
}

func (it *item) explain(code Code, decimal byte) string {
	name, unit := it.name.Local, "characters"
	if it.class == numeric {
		unit = "digits"
	}
	switch {
	case code == TooLong:
		return fmt.Sprintf("%s is longer than %d %s", name, it.longest, unit)
	case code == TooShort:
		return fmt.Sprintf("%s is shorter than %d %s", name, it.shortest, unit)
	case code == BadCode:
		return name + " is not one of the schema's codes"
	case code == BadDate:
		return name + " is not a real date"
	case code == BadTime:
		return name + " is not a real time"
	case it.class == alphabetic:
		return name + " must not hold digits"
	case decimal != ' ' && decimal != '.':
		return fmt.Sprintf("%s is not a number with the decimal mark %q of UNA", name, string(rune(decimal)))
	}
	return name + " is not a number"
}
