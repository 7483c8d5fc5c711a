package interchange

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxX12Reference is the greatest control number that ISA can hold.
const MaxX12Reference = 999_999_999

// x12 returns a TA1, if the interchange is refused or asks for one, and a 997 or 999 for each of its groups.
func (r *Reply) x12(s Stamp) (interchanges [][]byte) {
	e := r.To
	// The groups of an interchange whose own envelope is sound can say what is wrong with them.
	byGroup := r.Refusal == nil || e.fault == nil && slices.ContainsFunc(e.groups, func(g *Envelope) bool { return g.fault != nil })
	if !byGroup || e.Header.Value(14, 1) == "1" {
		status, code := "A", 0
		if !byGroup {
			status, code = "R", r.Refusal.interchangeCode()
		}
		w, reference := r.openX12(s)
		w.add("TA1", one(e.Reference()), e.Header.element(9), e.Header.element(10), one(status), one(fmt.Sprintf("%03d", code)))
		interchanges = append(interchanges, w.closeX12(0, reference))
	}
	sets := map[*Envelope][]Outcome{}
	for _, m := range r.Messages {
		sets[m.Group] = append(sets[m.Group], m)
	}
	for _, g := range e.groups {
		if byGroup && g.Header.Value(1, 1) != "FA" {
			interchanges = append(interchanges, r.answerGroup(s, g, sets[g]))
		}
	}
	return interchanges
}

// openX12 begins an answer in the interchange's own separators, which none of the values that it quotes can hold.
func (r *Reply) openX12(s Stamp) (_ *segmentWriter, reference uint64) {
	e := r.To
	w, reference := &segmentWriter{separators: e.separators}, s.Next()
	w.addISA(e.Recipient(), e.Sender(), s.Now, e.Header.Value(12, 1), reference, e.Test())
	return w, reference
}

func (r *Reply) answerGroup(s Stamp, g *Envelope, sets []Outcome) []byte {
	const plain = len("004010")
	h := g.Header
	version, set := h.Value(8, 1), "997"
	if len(version) > plain && version >= "005010" && version[plain] == 'X' {
		set = "999"
	}
	set, version = cmp.Or(s.Set, set), version[:min(len(version), plain)]
	family, guide, answered := "AK", "", ""
	if set == "999" {
		family, guide, answered, version = "IK", "005010X231A1", h.Value(8, 1), "005010X231A1"
	}
	w, reference := r.openX12(s)
	w.addGS("FA", h.Value(3, 1), h.Value(2, 1), s.Now, reference, version)
	w.segments = 0
	w.add("ST", one(set), one("0001"), one(guide))
	w.add("AK1", h.element(1), h.element(6), one(answered))
	accepted := 0
	for i := 0; i < len(sets) && r.Refusal == nil; i++ {
		answerSet(w, family, sets[i])
		if sets[i].Faults == nil {
			accepted++
		}
	}
	status, code := "P", ""
	switch {
	case g.fault != nil && r.Refusal != nil:
		status, code = "R", strconv.Itoa(g.fault.Number())
	case accepted == 0:
		status = "R"
	case accepted == len(sets):
		status = "A"
	}
	w.add("AK9", one(status), number(cmp.Or(g.claimed, len(sets))), number(len(sets)), number(accepted), one(code))
	w.add("SE", number(w.segments+1), one("0001"))
	w.add("GE", one("1"), one(strconv.FormatUint(reference, 10)))
	return w.closeX12(1, reference)
}

// answerSet writes a set's faults and its status. family is AK for a 997, and IK for a 999.
func answerSet(w *segmentWriter, family string, m Outcome) {
	const faultySegments, faultyElements, mostCodes = 5, 8, 5
	w.add("AK2", one(m.Kind.Type), one(m.Reference))
	var codes []int
	open := 0 // the segment that an element's fault may follow
	for _, f := range m.Faults {
		switch {
		case f.Tag == "ST" || f.Tag == "SE" || f.Segment == 0:
			codes = append(codes, f.setCode())
			continue
		case f.Tag == "":
		case f.Element == 0:
			w.add(family+"3", one(f.Tag), number(f.Segment), nil, number(f.Number()))
			open = 0
		default:
			if open != f.Segment {
				w.add(family+"3", one(f.Tag), number(f.Segment), nil, number(faultyElements))
				open = f.Segment
			}
			w.add(family+"4", number(f.Element), nil, number(f.Number()))
		}
		codes = append(codes, faultySegments)
	}
	status := Header{one("A")}
	if m.Faults != nil {
		status = Header{one("R")}
	}
	codes = slices.Compact(slices.Sorted(slices.Values(codes)))
	for _, code := range codes[:min(len(codes), mostCodes)] {
		status = append(status, number(code))
	}
	w.add(family+"5", status...)
}

// x12Number returns the fault's code in the segment of a TA1 or a 997 that reports it.
func (f Fault) x12Number() int {
	switch {
	case f.Tag == "GS" || f.Tag == "GE":
		return cmp.Or(map[Code]int{WrongReference: 4, WrongCount: 5, Empty: 5, Missing: 3}[f.Code], 1)
	case f.Segment == 0:
		return f.interchangeCode()
	case f.Tag == "ST" || f.Tag == "SE":
		return f.setCode()
	case f.Element == 0:
		return cmp.Or(map[Code]int{InvalidValue: 1, Missing: 3, TooManyGroups: 4, TooManyRepeats: 5}[f.Code], 2)
	}
	return cmp.Or(map[Code]int{Missing: 1, TooManyParts: 3, TooManyRepeats: 3, TooShort: 4, TooLong: 5, BadCode: 7, BadDate: 8, BadTime: 9}[f.Code], 6)
}

// interchangeCode is for TA1.
func (f Fault) interchangeCode() int {
	const cutShort, badStructure = 23, 22
	if f.Code == Missing && strings.Contains(f.Detail, "cut short") {
		return cutShort
	}
	codes := map[Code]int{WrongReference: 1, WrongRecipient: 9, BadDate: 14, BadTime: 15, TestUnwanted: 20, WrongCount: 21, Duplicate: 25}
	return cmp.Or(codes[f.Code], badStructure)
}

// setCode is for AK5.
func (f Fault) setCode() int {
	if f.Tag == "ST" && f.Element == 2 {
		return 7
	}
	return cmp.Or(map[Code]int{Unsupported: 1, Missing: 2, WrongReference: 3, WrongCount: 4}[f.Code], 5)
}
