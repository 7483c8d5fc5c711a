package interchange

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// A value is one simple element or component that is not empty.
type value struct {
	from, to uint32
	// element counts from 1; repeat and component count from 0.
	element, repeat, component uint16
	// wide is set if it is not all printable ASCII, and damaged if a character
	// in it had to be replaced.
	wide, damaged bool
}

// beside reports whether two values are components of one element.
func (v *value) beside(w *value) bool { return v.element == w.element && v.repeat == w.repeat }

// A segment is a tag and its values and, once placed, where it belongs.
type segment struct {
	tag      tag
	from, to uint32 // its values
	// depth is how many of the groups that were open stay open.
	depth uint32
	// item defines the segment, or the group that it opens. It is nil if it has no place.
	item *item
}

// tokens are segments split into values, in UTF-8 and without release characters.
type tokens struct {
	text     []byte
	values   []value
	segments []segment
	// mislabelled is set if text that was decoded as something else is valid UTF-8.
	mislabelled bool
}

func (t *tokens) bytes(v *value) []byte { return t.text[v.from:v.to] }

func (t *tokens) valuesOf(s segment) []value { return t.values[s.from:s.to] }

// find returns a component of an element's first occurrence. Both count from 1.
func (t *tokens) find(s segment, element, component int) []byte {
	for _, v := range t.valuesOf(s) {
		if int(v.element) == element && int(v.component) == component-1 && v.repeat == 0 {
			return t.bytes(&v)
		}
	}
	return nil
}

// split replaces the tokens with those of src: whole segments from the scanner.
func (t *tokens) split(src []byte, x *syntax) {
	t.text, t.values, t.segments, t.mislabelled = t.text[:0], t.values[:0], t.segments[:0], false
	if len(src) > batchBytes { // growing a large slice step by step costs more than counting
		count := func(c byte) int { return bytes.Count(src, []byte{c}) }
		t.values, t.segments = slices.Grow(t.values, count(x.element)+count(x.component)), slices.Grow(t.segments, count(x.terminator))
		t.text = slices.Grow(t.text, len(src)+len(src)/4)
	}
	t.text = append(t.text, src...)

	// Values and segments are filled in place from these: copying in one that has
	// just been put together stalls the processor.
	var (
		name                       tag
		first                      uint32 // of the segment's values
		from                       int
		element, repeat, component uint16
		wide, released             bool
	)
	roles := &x.roles
	for i := 0; i < len(src); i++ {
		r := roles[src[i]]
		if r == plain {
			continue
		}
		switch r {
		case unusual, breaksLine:
			wide = true
			continue
		case releases:
			i++
			released, wide = true, wide || i < len(src) && (src[i] < ' ' || src[i] >= utf8.RuneSelf)
			continue
		}
		to := i
		if released {
			to = from + unrelease(t.text[from:i], x.release)
		}
		if element == 0 && component == 0 {
			name = x.tagOf(src[from:i])
		} else if element > 0 && to > from {
			t.values = append(t.values, value{})
			v := &t.values[len(t.values)-1]
			v.from, v.to, v.element, v.repeat, v.component = uint32(from), uint32(to), element, repeat, component
			if wide {
				t.decode(v, x)
			}
		}
		from, wide, released = i+1, false, false
		switch r {
		case endsComponent:
			component++
		case endsRepeat:
			repeat, component = repeat+1, 0
		case endsElement:
			element, repeat, component = element+1, 0, 0
		default:
			t.segments = append(t.segments, segment{})
			s := &t.segments[len(t.segments)-1]
			s.tag, s.from, s.to = name, first, uint32(len(t.values))
			first, element, repeat, component = s.to, 0, 0, 0
		}
	}
}

// unrelease drops the release characters from b, and returns the length left.
func unrelease(b []byte, release byte) int {
	n := 0
	for i := 0; i < len(b); i++ {
		if b[i] == release {
			i++
		}
		b[n] = b[i]
		n++
	}
	return n
}

// decode points v at a copy of itself in UTF-8 that XML can carry.
func (t *tokens) decode(v *value, x *syntax) {
	b := t.bytes(v)
	if x.charset != nil {
		t.mislabelled = t.mislabelled || utf8.Valid(b) && utf8.RuneCount(b) < len(b)
		b, _ = x.charset.NewDecoder().Bytes(b) // what it cannot decode becomes U+FFFD
	}
	b = bytes.Map(func(r rune) rune {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r >= utf8.RuneError && r <= 0xFFFF {
			v.damaged = true
			return utf8.RuneError
		}
		return r
	}, b)
	v.wide, v.from = true, uint32(len(t.text))
	t.text = append(t.text, b...)
	v.to = uint32(len(t.text))
}
