package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

var (
	errShort = errors.New("it ends too soon")
	errDeep  = errors.New("it is nested too deeply")
	errWide  = errors.New("it has too many keys")
)

// A hit is a value, and the place in the row where it was found.
type hit struct {
	node  *node
	value data.Value
}

// A parser checks one row and picks its values out, in a single pass that
// copies only text with escapes.
type parser struct {
	tree *tree
	// learning adds the keys that are new to the tree, instead of passing them over.
	learning bool

	b       []byte
	i       int
	hits    []hit
	scratch []byte

	// marking has it list the scalars, for a pattern. compacted is set if a hit is an array or an object, as text.
	marking   bool
	scalars   []scalar
	compacted bool
}

// parse reads the value at the start of b. The hits last until the next call.
func (p *parser) parse(b []byte) error {
	p.b, p.i, p.hits, p.scratch = b, 0, p.hits[:0], p.scratch[:0]
	p.scalars, p.compacted = p.scalars[:0], false
	return p.value((*p.tree)[0], 0)
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// peek moves to the next byte that is not space, and returns it, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.i < len(p.b); p.i++ {
		if c := p.b[p.i]; c > ' ' || !isSpace(c) {
			return c
		}
	}
	return 0
}

func (p *parser) expected(what string) error {
	if p.i >= len(p.b) {
		return errShort
	}
	found := bytes.Runes(p.b[p.i:min(p.i+4, len(p.b))])[0]
	return fmt.Errorf("%q stands where %s should", found, what)
}

// value reads a value of any sort. n is its place, or nil if it is not wanted.
func (p *parser) value(n *node, depth int) (err error) {
	var v data.Value
	c := p.peek()
	start := p.i
	switch {
	case c == '"':
		v, err = p.text()
	case c != '{' && c != '[':
		v, err = p.word()
	case depth == format.MaxDepth:
		return errDeep
	default:
		if c == '{' {
			err = p.object(n, depth+1)
		} else {
			err = p.array(n, depth+1)
		}
		if err == nil && n != nil && (n.whole || c == '[') {
			v, p.compacted = p.compact(p.b[start:p.i]), true
		}
	}
	if p.marking && c != '{' && c != '[' {
		p.scalars = append(p.scalars, scalar{start, p.i, n})
	}
	if n != nil {
		// Filling it in place is a third quicker than copying one in.
		p.hits = append(p.hits, hit{})
		h := &p.hits[len(p.hits)-1]
		h.node, h.value = n, v
	}
	return err
}

// more moves past the comma before another member or item, or past the end of them.
func (p *parser) more(first bool, end byte) (bool, error) {
	switch c := p.peek(); {
	case c == end:
		p.i++
		return false, nil
	case first:
		return true, nil
	case c == ',':
		p.i++
		return true, nil
	}
	return false, p.expected(fmt.Sprintf("a comma or %c", end))
}

func (p *parser) object(n *node, depth int) (err error) {
	p.i++
	for first, next := true, 0; ; first = false {
		if more, err := p.more(first, '}'); !more {
			return err
		}
		var member *node
		if n != nil && next < len(n.order) && p.take(n.order[next].spelled) {
			member = n.order[next]
		} else if member, err = p.key(n); err != nil {
			return err
		}
		if member != nil {
			next = member.rank + 1
		}
		if err := p.value(member, depth); err != nil {
			return err
		}
	}
}

// take moves past some text, if that comes next and is not empty.
func (p *parser) take(text string) bool {
	p.peek()
	end := p.i + len(text)
	if text == "" || end > len(p.b) || string(p.b[p.i:end]) != text {
		return false
	}
	p.i = end
	return true
}

// key reads a key and its colon, and returns that member of n, or nil if it is not wanted.
func (p *parser) key(n *node) (*node, error) {
	if p.peek() != '"' {
		return nil, p.expected("a key in double quotes")
	}
	key, err := p.text()
	if err != nil {
		return nil, err
	} else if key.Kind() == data.Bad {
		return nil, errors.New("a key has an invalid escape")
	}
	if p.peek() != ':' {
		return nil, p.expected("a colon")
	}
	p.i++
	if n == nil {
		return nil, nil
	}
	member := n.members[key.Raw()]
	if member == nil && p.learning {
		member = p.tree.member(n, key.Clone().Raw())
		if p.tree.tooWide() {
			return nil, errWide
		}
	}
	return member, nil
}

func (p *parser) array(n *node, depth int) error {
	p.i++
	for i := 0; ; i++ {
		if more, err := p.more(i == 0, ']'); !more {
			return err
		}
		var item *node
		if n != nil {
			item = n.items[i]
		}
		if err := p.value(item, depth); err != nil {
			return err
		}
	}
}

// stops marks the word's first byte that interrupts a string, and none before it.
func stops(word uint64) uint64 {
	// Flipping this bit makes a quote a space, and leaves a control a control.
	const flip = 0x0202020202020202
	return format.Below(word^flip, ' '+1) | format.First(word, '\\')
}

// plainUntil returns where, from i on, the first byte that interrupts a string stands, or else the end of b.
func plainUntil(b []byte, i int) int {
	for ; i+8 <= len(b); i += 8 {
		if found := stops(le.Uint64(b[i:])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(b) && b[i] >= ' ' && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}

const causeEscape = "the JSON text has an invalid escape"

func (p *parser) text() (data.Value, error) {
	b, start, escaped := p.b, p.i, false
	for i := plainUntil(b, start+1); i < len(b); i = plainUntil(b, i+1) {
		switch c := b[i]; {
		case c == '\\':
			escaped = true
			i++
		case c != '"':
			p.i = i
			return data.Value{}, p.expected("a closing quote")
		case !escaped:
			p.i = i + 1
			return data.Borrow(data.Text, b[start+1:i]), nil
		default:
			p.i = i + 1
			unquoted, err := jsontext.AppendUnquote(p.scratch, b[start:p.i])
			if err != nil {
				return data.BadValue(causeEscape, string(b[start:p.i])), nil
			}
			v := data.Borrow(data.Text, unquoted[len(p.scratch):])
			p.scratch = unquoted
			return v, nil
		}
	}
	p.i = len(b)
	return data.Value{}, errShort
}

// word reads a number or a literal.
func (p *parser) word() (data.Value, error) {
	end := p.i
	for end < len(p.b) && isWord(p.b[end]) {
		end++
	}
	// A row is never a bare word, so the end of the input must have cut this one short.
	if end == len(p.b) {
		return data.Value{}, errShort
	}
	var v data.Value
	switch word := p.b[p.i:end]; string(word) {
	case "null":
	case "true", "false":
		v = data.BoolValue(word[0] == 't')
	case "NaN", "Infinity", "-Infinity": // as Python writes them
		v = data.BadValue("not a number that JSON has", string(word))
	default:
		if !isNumber(word) {
			return v, p.expected("a value")
		}
		v = format.Number(word)
	}
	p.i = end
	return v, nil
}

func isWord(c byte) bool { return c-'0' <= 9 || c|0x20-'a' < 26 || c == '.' || c == '-' || c == '+' }

// isNumber leaves to the library only the numbers that are not plain digits with at most one point.
func isNumber(b []byte) bool {
	unsigned := bytes.TrimPrefix(b, []byte("-"))
	point := len(unsigned)
	for i, c := range unsigned {
		if c == '.' && i < point {
			point = i
		} else if c-'0' > 9 {
			return jsontext.Value(b).IsValid()
		}
	}
	return point > 0 && point != len(unsigned)-1 && (unsigned[0] != '0' || point == 1)
}

// compact returns an array or object as text, the same however it was indented.
func (p *parser) compact(raw []byte) data.Value {
	compacted, err := jsontext.AppendFormat(p.scratch, raw, jsontext.AllowDuplicateNames(true))
	if err != nil {
		return data.BadValue("the nested value is not valid JSON", string(raw))
	}
	v := data.Borrow(data.Text, compacted[len(p.scratch):])
	p.scratch = compacted
	return v
}
