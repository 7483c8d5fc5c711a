package interchange

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxReference is the greatest control reference that UNB can hold.
const MaxReference = 99_999_999_999_999

// Greatest returns the greatest control number of the standard.
func (s Standard) Greatest() uint64 {
	if s == X12 {
		return MaxX12Reference
	}
	return MaxReference
}

// A Writer puts drafts into one interchange.
type Writer struct {
	style     Style
	reference uint64
	now       time.Time

	// full has the text before out's, in pieces, since growing one would copy it again and again.
	full  [][]byte
	out   *segmentWriter
	first *Kind
	// group is the kind of X12's open group.
	group *Kind
	// messages counts those of the open group, and groups those that have been opened.
	messages, groups int
	taken            map[string]bool // references
}

// NewWriter begins an interchange. In X12, its groups are numbered from its reference up.
func NewWriter(s Style, reference uint64, now time.Time) *Writer {
	return &Writer{style: s, reference: reference, now: now, taken: map[string]bool{}}
}

// Admits reports why a kind of message cannot be written in this style, if it cannot.
func (s Style) Admits(k *Kind) error {
	if k.Standard == X12 && s.Group == "" && groupOfSet[k.Type] == "" {
		return fmt.Errorf("the functional group of set %s is not known; give its two letters as the group", k.Type)
	}
	return s.Check(k.Standard)
}

// Add adds a message, and returns its text, which is valid until the next call. It keeps its own
// reference unless that is taken or unusable, in which case d is given the next that is free.
func (w *Writer) Add(d *Draft) (text []byte, err error) {
	if w.first == nil {
		err = w.open(d.Kind)
	}
	if err == nil && (d.Kind.Standard != w.first.Standard || w.style.separators(d.Kind) != w.out.separators) {
		err = fmt.Errorf("%s and %s are of different standards or versions, and cannot share an interchange", w.first.Type, d.Kind.Type)
	}
	if err == nil && d.Kind.Standard == X12 && (w.group == nil || *w.group != *d.Kind) {
		err = w.openGroup(d.Kind)
	}
	if err != nil {
		return nil, err
	}
	w.messages++
	for n := w.messages; !usableReference(d) || w.taken[d.Reference]; n++ {
		d.Reference = strconv.Itoa(n)
		if d.Kind.Standard == X12 {
			d.Reference = fmt.Sprintf("%04d", n)
		}
	}
	w.taken[d.Reference] = true
	const piece = 1 << 20
	out := w.out
	if len(out.text) >= piece {
		w.full, out.text = append(w.full, out.text), make([]byte, 0, piece+piece/8)
	}
	start := len(out.text)
	out.text = append(appendOpening(out.text, d.Kind, out.separators, d.Reference), d.Body...)
	out.text = appendTrailer(out.text, d.Kind, out.separators, d.segments, d.Reference)
	return out.text[start:], nil
}

func usableReference(d *Draft) bool {
	shortest, longest := 1, 14
	if d.Kind.Standard == X12 {
		shortest, longest = 4, 9
	}
	unusual := func(r rune) bool { return r <= ' ' || r > 'z' || r == x12Repeat || usualX12.separates(byte(r)) }
	return len(d.Reference) >= shortest && len(d.Reference) <= longest && !strings.ContainsFunc(d.Reference, unusual)
}

func (w *Writer) open(k *Kind) error {
	s := w.style
	err := s.Check(k.Standard)
	if err != nil {
		return err
	}
	if w.reference > k.Standard.Greatest() {
		return fmt.Errorf("a control number of %v is at most %d", k.Standard, k.Standard.Greatest())
	}
	w.first = k
	if k.Standard == X12 {
		w.out = &segmentWriter{separators: s.separators(k)}
		w.out.addISA(s.Sender, s.Recipient, w.now, cmp.Or(s.Version, k.Version)[:len("00401")], w.reference, s.Test)
		return nil
	}
	flag := map[bool][]string{true: one("1")}
	w.out = newEDIFACTWriter(s.syntaxVersion())
	w.out.add("UNB", []string{s.repertoire(EDIFACT).name, strconv.Itoa(s.syntaxVersion())},
		[]string{s.Sender.ID, s.Sender.Qualifier}, []string{s.Recipient.ID, s.Recipient.Qualifier},
		edifactTime(w.now, s.syntaxVersion()), one(strconv.FormatUint(w.reference, 10)), nil, nil, nil, flag[s.Acknowledged], nil, flag[s.Test])
	return nil
}

func (w *Writer) openGroup(k *Kind) error {
	s := w.style
	err := s.Admits(k)
	if err != nil {
		return err
	}
	w.closeGroup()
	w.group, w.messages = k, 0
	w.groups++
	clear(w.taken)
	w.out.addGS(cmp.Or(s.Group, groupOfSet[k.Type]), s.Sender.ID, s.Recipient.ID, w.now, w.groupReference(), cmp.Or(s.Version, k.Version))
	return nil
}

func (w *Writer) groupReference() uint64 { return (w.reference+uint64(w.groups)-2)%MaxX12Reference + 1 }

func (w *Writer) closeGroup() {
	if w.group != nil {
		w.out.add("GE", number(w.messages), one(strconv.FormatUint(w.groupReference(), 10)))
	}
}

// Finish returns the interchange, which ends a line. With no messages there is none.
func (w *Writer) Finish() []byte {
	switch {
	case w.first == nil:
		return nil
	case w.first.Standard == X12:
		w.closeGroup()
		return bytes.Join(append(w.full, w.out.closeX12(w.groups, w.reference)), nil)
	}
	w.out.add("UNZ", number(w.messages), one(strconv.FormatUint(w.reference, 10)))
	return bytes.Join(append(w.full, append(w.out.text, '\n')), nil)
}
