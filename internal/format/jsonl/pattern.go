package jsonl

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// A pattern is a line that was parsed, with a slot in place of each string, number and literal.
//
// Most lines differ from the one before only in those. Such a line needs no parsing:
// its keys, its nesting and its spaces are right if they are the same bytes.
type pattern struct {
	slots []slot
	// end is what follows the last slot, up to the next line.
	end gap
	// numbers has, by a node's id, the number of its slot plus one.
	numbers []int
}

// A slot is a value's place in the row, or nil if it is not wanted, and what comes before it.
type slot struct {
	before gap
	node   *node
}

// A gap is text that must be matched exactly. Its first bytes are kept as words, each with a mask.
type gap struct {
	words, masks [gapWords]uint64
	size         int
	rest         string
}

const gapWords = 3

// slack is how far beyond a line a match may look.
const slack = 8 * gapWords

var le = binary.LittleEndian

func newGap(text []byte) gap {
	g := gap{size: len(text), rest: string(text[min(len(text), slack):])}
	for i, c := range text[:min(len(text), slack)] {
		g.words[i/8] |= uint64(c) << (i % 8 * 8)
		g.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return g
}

// startsAt reports whether the gap stands there in the text, with slack to spare.
func (g *gap) startsAt(text []byte, at int) bool {
	if at+g.size+slack > len(text) {
		return false
	}
	b := text[at : at+slack]
	differs := (le.Uint64(b)^g.words[0])&g.masks[0] | (le.Uint64(b[8:])^g.words[1])&g.masks[1] | (le.Uint64(b[16:])^g.words[2])&g.masks[2]
	return differs == 0 && (g.size <= slack || string(text[at+slack:at+g.size]) == g.rest)
}

// A scalar is where the parser found a string, number or literal.
type scalar struct {
	from, to int
	node     *node
}

// learn makes the pattern that of a line, with its end, whose object p has just read from that offset.
// It leaves the pattern as it is if the line would not be a row of just its scalars.
func (t *pattern) learn(p *parser, line []byte, offset int) {
	if len(p.scalars) == 0 || p.compacted || line[offset] != '{' || line[len(line)-1] != '\n' || p.hasKeyTwice() {
		return
	}
	t.slots, t.numbers = t.slots[:0], make([]int, len(*p.tree))
	at := 0
	for _, s := range p.scalars {
		t.slots = append(t.slots, slot{newGap(line[at : offset+s.from]), s.node})
		at = offset + s.to
		if s.node != nil {
			t.numbers[s.node.id] = len(t.slots)
		}
	}
	t.end = newGap(line[at:])
}

func (t *pattern) slotOf(n *node) (number int, ok bool) {
	return t.numbers[n.id] - 1, t.numbers[n.id] > 0
}

func (p *parser) hasKeyTwice() bool {
	met := make([]bool, len(*p.tree))
	for _, h := range p.hits {
		if met[h.node.id] {
			return true
		}
		met[h.node.id] = true
	}
	return false
}

// match fills row with the values of the line that starts there, and returns where the next one does.
// It returns 0 if the line differs from the pattern, has an escape or an unusual number, or is too near the end of the text.
func (t *pattern) match(row []data.Cut, text []byte, start int, nulls []string) int {
	at, seen := start, uint64(0)
	for i := range t.slots {
		before := &t.slots[i].before
		if !before.startsAt(text, at) {
			return 0
		}
		at += before.size
		if text[at] != '"' {
			row[i] = cutWord(text, at)
			if row[i].Len == 0 {
				return 0
			}
			at += int(row[i].Len)
			continue
		}
		from, found := at+1, uint64(0)
		for at = from - 8; found == 0; {
			at += 8
			if at+8 > len(text) {
				return 0
			}
			word := le.Uint64(text[at : at+8])
			found, seen = stops(word), seen|word
		}
		at += bits.TrailingZeros64(found) / 8
		if text[at] != '"' {
			return 0
		}
		row[i] = data.Cut{At: uint32(from), Len: uint32(at - from), Kind: data.Text}
		at++
	}
	if !t.end.startsAt(text, at) || !format.IsASCII(seen) && !utf8.Valid(text[start:at]) {
		return 0
	}
	for i := 0; len(nulls) > 0 && i < len(row); i++ {
		if row[i].Kind == data.Text && slices.Contains(nulls, valueOf(text, row[i]).Raw()) {
			row[i].Kind = data.Null
		}
	}
	return at + t.end.size
}

// cutWord returns the literal, or the number in plain digits, that stands there. It has no length if there is neither.
func cutWord(text []byte, at int) data.Cut {
	cut := func(end int, kind data.Kind) data.Cut {
		return data.Cut{At: uint32(at), Len: uint32(end - at), Kind: kind}
	}
	switch word := text[at : at+len("false")]; {
	case string(word[:4]) == "null":
		return cut(at+4, data.Null)
	case string(word[:4]) == "true":
		return cut(at+4, data.Bool)
	case string(word) == "false":
		return cut(at+5, data.Bool)
	}
	const safeDigits = 18 // which fit an Int
	first := at
	if text[at] == '-' {
		first++
	}
	point := digitsEnd(text, first)
	switch digits := point - first; {
	case digits == 0, digits > 1 && text[first] == '0', point == len(text):
	case text[point] == '.':
		if end := digitsEnd(text, point+1); end > point+1 {
			return cut(end, data.Decimal)
		}
	case digits <= safeDigits && (first == at || text[first] != '0'):
		return cut(point, data.Int)
	}
	return data.Cut{}
}

func digitsEnd(text []byte, at int) int {
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

// valueOf returns what a match found.
func valueOf(text []byte, c data.Cut) data.Value {
	switch spelled := text[c.At : c.At+c.Len]; c.Kind {
	case data.Null:
		return data.Value{}
	case data.Bool:
		return data.BoolValue(len(spelled) == len("true"))
	case data.Int:
		return data.IntValue(integerOf(spelled))
	default:
		return data.Borrow(c.Kind, spelled)
	}
}

func integerOf(spelled []byte) (n int64) {
	if spelled[0] == '-' {
		return -integerOf(spelled[1:])
	}
	for _, digit := range spelled {
		n = 10*n + int64(digit-'0')
	}
	return n
}
