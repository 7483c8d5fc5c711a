package interchange

import "fmt"

// A level is where the message has got to in one open group.
type level struct {
	group *item
	at    int // the part that came last
	count int // how many times it has come
}

// place finds where segment i belongs. Only position decides: the part that
// came last, then later parts of its group, and then the same in the parent,
// where the group itself is the part that came last.
func (m *Message) place(i int) {
	s := &m.segments[i]
	fullDepth, fullPart := -1, 0 // the nearest place that would fit but for its limit
search:
	for depth := len(m.open) - 1; depth >= 0; depth-- {
		l := &m.open[depth]
		parts, from := l.group.parts, l.at
		if depth > 0 {
			from = max(from, 1) // a group's first segment opens a new round
		}
		for p := from; p < len(parts); p++ {
			switch {
			case parts[p].tag != s.tag:
			case parts[p].repeats == 0 || p == l.at && l.count >= parts[p].repeats:
				if fullDepth < 0 {
					fullDepth, fullPart = depth, p
				}
			case fullDepth >= 0 && m.passesOver(depth, p, func(*item) {}):
				break search
			default:
				m.move(i, depth, p)
				return
			}
		}
	}
	if fullDepth >= 0 {
		m.move(i, fullDepth, fullPart)
		return
	}
	s.depth = uint32(len(m.open) - 1)
	switch {
	case s.tag == 0:
		m.fail(Fault{Code: InvalidValue, Segment: i + 1, Cause: "a segment does not start with a tag"})
	case !m.Definition.Flat:
		m.fail(Fault{
			Code: OutOfPlace, Segment: i + 1, Tag: s.tag.String(),
			Cause: fmt.Sprintf("%v cannot stand here in %s", s.tag, m.Definition.Name()),
		})
	}
}

// passesOver reports whether a move would leave out mandatory parts, and visits them.
func (m *Message) passesOver(depth, part int, visit func(*item)) (found bool) {
	for d := len(m.open) - 1; d >= depth; d-- {
		l := &m.open[d]
		if l.group.needs>>(l.at+1) == 0 && len(l.group.parts) <= 64 {
			continue
		}
		end := len(l.group.parts)
		if d == depth {
			end = part
		}
		for p := l.at + 1; p < end; p++ {
			if l.group.parts[p].required {
				visit(&l.group.parts[p])
				found = true
			}
		}
	}
	return found
}

// move puts segment i at a part of the group that is open at that depth.
func (m *Message) move(i, depth, part int) {
	m.passesOver(depth, part, func(it *item) {
		m.fail(Fault{Code: Missing, Segment: i, Tag: it.tag.String(), Cause: "the mandatory segment " + it.tag.String() + " is missing"})
	})
	m.open = m.open[:depth+1]
	l := &m.open[depth]
	if l.at != part {
		l.at, l.count = part, 0
	}
	it := &l.group.parts[part]
	if l.count == it.repeats {
		code := TooManyRepeats
		if it.group {
			code = TooManyGroups
		}
		m.fail(Fault{Code: code, Segment: i + 1, Tag: it.tag.String(), Cause: tooOften(it)})
	}
	l.count++
	m.segments[i].item, m.segments[i].depth = it, uint32(depth)
	if it.group {
		m.open = append(m.open, level{group: it, count: 1})
	}
}

func tooOften(it *item) string {
	if it.repeats == 1 {
		return it.name.Local + " may occur only once"
	}
	return fmt.Sprintf("%s may occur only %d times", it.name.Local, it.repeats)
}
