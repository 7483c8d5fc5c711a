package parquet

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/jsonl"
)

// A cursor moves through one column of a row group.
type cursor struct {
	leaf
	pages   pages
	page    parquet.Page
	reader  parquet.ValueReader
	buffer  [256]parquet.Value
	values  []parquet.Value
	scratch []byte
	array   []byte

	// share is about the most bytes that it gives at once, and widest the most that one of the page's values has.
	share, widest int

	// Two sorts of page take the place of values. One of text has a cut for each row.
	text []byte
	cuts queue[data.Cut]
	// One of numbers in the chunk's dictionary picks an entry for each row, so that each entry is decoded only once.
	// The first entry is null.
	entries     data.Column
	widestEntry int
	picks       queue[int32]
	// picked is what they pick from: the entries or, for a page of bits, bools.
	picked *data.Column
}

// A queue is what is left of a page.
type queue[T any] struct{ all, left []T }

// refill returns room for that many items, which are then all that is left.
func (q *queue[T]) refill(count int) []T {
	q.all = slices.Grow(q.all[:0], count)[:count]
	q.left = q.all
	return q.all
}

func (q *queue[T]) take(count int) []T {
	taken := q.left[:count]
	q.left = q.left[count:]
	return taken
}

func (c *cursor) close() {
	parquet.Release(c.page)
	c.pages.Close()
}

// fill reads more values, or returns io.EOF.
func (c *cursor) fill() (err error) {
	defer guard(c.pages.file, &err)
	for {
		if c.reader != nil {
			n, err := c.reader.ReadValues(c.buffer[:])
			c.values = c.buffer[:n]
			if n > 0 {
				return nil
			} else if err != nil && err != io.EOF {
				return err
			}
		}
		parquet.Release(c.page)
		c.reader = nil
		if c.page, err = c.pages.next(); err != nil {
			c.page = nil
			return err
		}
		if err := c.beginPage(); err != nil || c.held() > 0 {
			return err
		}
	}
}

// held returns how many values have been read and not yet taken.
func (c *cursor) held() int { return len(c.values) + len(c.cuts.left) + len(c.picks.left) }

func (c *cursor) beginPage() error {
	values := c.page.Data()
	c.widest = int(values.Size() / max(c.page.NumValues()-c.page.NumNulls(), 1))
	switch {
	case c.lists != nil:
	case c.page.Dictionary() != nil:
		c.readDictionary()
		return c.pick(&c.entries, values.Int32())
	case c.isBool && values.Kind() == encoding.Boolean:
		return c.pick(bools, bitsOf(values.Boolean(), int(c.page.NumValues()-c.page.NumNulls())))
	case c.isText && values.Kind() == encoding.ByteArray && c.cutText(values.ByteArray()):
		return nil
	}
	c.reader = c.page.Values()
	return nil
}

// rowsOf returns how many rows the page has, given how many are not null. If any is null, it returns a level for each.
func (c *cursor) rowsOf(values int) (rows int, levels []byte) {
	if c.present == 0 {
		return values, nil
	}
	levels = c.page.DefinitionLevels()
	if len(levels) == values && bytes.Count(levels, []byte{c.present}) == values {
		return values, nil
	}
	return len(levels), levels
}

var errNoEntry = errors.New("a value is not in its dictionary")

// bools is the dictionary that a page of bits implies.
var bools = func() *data.Column {
	var c data.Column
	for _, v := range []data.Value{{}, data.BoolValue(false), data.BoolValue(true)} {
		c.Append(v)
	}
	return &c
}()

func bitsOf(packed []byte, count int) []int32 {
	bits := make([]int32, min(count, 8*len(packed)))
	for i := range bits {
		bits[i] = int32(packed[i/8] >> (i % 8) & 1)
	}
	return bits
}

func (c *cursor) readDictionary() {
	dictionary := c.page.Dictionary()
	if c.entries.Len() == 0 {
		c.entries.Append(data.Value{})
	}
	for n := c.entries.Len() - 1; n < dictionary.Len(); n++ {
		entry := dictionary.Index(int32(n))
		v := c.decode(&entry, &c.scratch)
		c.entries.Append(v)
		c.widestEntry = max(c.widestEntry, len(v.Raw()))
	}
	const slack = 32 // which lets the last entry be copied as quickly as the rest
	c.entries.Grow(0, slack)
	c.widest = c.widestEntry
}

// pick takes a page that has the number of an entry for each value that is not null.
func (c *cursor) pick(entries *data.Column, numbers []int32) error {
	c.picked = entries
	rows, levels := c.rowsOf(len(numbers))
	picks, next, known := c.picks.refill(rows), 0, uint(entries.Len()-1)
	for i := range picks {
		switch {
		case levels != nil && levels[i] != c.present:
			picks[i] = 0
		case next >= len(numbers) || uint(numbers[next]) >= known:
			return errNoEntry
		default:
			picks[i] = numbers[next] + 1
			next++
		}
	}
	return nil
}

// cutText takes a page of text, unless any value is not valid UTF-8 or is missing.
func (c *cursor) cutText(text []byte, offsets []uint32) bool {
	if len(offsets) == 0 || !utf8.Valid(text) {
		return false
	}
	rows, levels := c.rowsOf(len(offsets) - 1)
	cuts, next := c.cuts.refill(rows), 1
	for i := range cuts {
		if levels != nil && levels[i] != c.present {
			cuts[i] = data.Cut{}
			continue
		}
		if next >= len(offsets) || !startsRune(text, offsets[next-1]) || !startsRune(text, offsets[next]) || offsets[next] < offsets[next-1] {
			c.cuts.refill(0)
			return false
		}
		cuts[i] = data.Cut{At: offsets[next-1], Len: offsets[next] - offsets[next-1], Kind: data.Text}
		next++
	}
	c.text = text
	return true
}

// startsRune reports whether valid text can be cut there.
func startsRune(text []byte, at uint32) bool {
	return int(at) == len(text) || int(at) < len(text) && utf8.RuneStart(text[at])
}

// ready returns how many rows appendTo can give now, which is at least one.
func (c *cursor) ready() (rows int, err error) {
	if c.held() == 0 {
		if err := c.fill(); err != nil {
			return 0, err
		}
	}
	if c.lists != nil {
		return 1, nil
	}
	return min(c.held(), 1+c.share/(1+c.widest)), nil
}

// appendTo appends the cells of the next rows, which must be ready.
func (c *cursor) appendTo(cells *data.Column, rows int) error {
	switch {
	case len(c.cuts.left) > 0:
		cells.AppendCuts(c.text, c.cuts.take(rows), 1)
	case len(c.picks.left) > 0:
		cells.AppendPicks(c.picked, c.picks.take(rows))
	case c.lists == nil:
		for range rows {
			cells.Append(c.take())
		}
	default:
		list, err := c.nextList()
		cells.Append(list)
		return err
	}
	return nil
}

// take returns the next value of the buffer, which lasts until the next is taken.
func (c *cursor) take() data.Value {
	v := &c.values[0]
	c.values = c.values[1:]
	if v.IsNull() {
		return data.Value{}
	}
	return c.decode(v, &c.scratch)
}

// nextList returns the values of the next row as a JSON array, which may hold others.
func (c *cursor) nextList() (data.Value, error) {
	var bad data.Value
	if c.values[0].RepetitionLevel() > 0 {
		return bad, errors.New("a row starts in the middle of a list")
	}
	absent := c.values[0].DefinitionLevel() < c.lists[0]
	c.array = c.array[:0]
	open := 0
	for more := true; more; more = len(c.values) > 0 && c.values[0].RepetitionLevel() > 0 {
		// The repetition level is the list that gains an item.
		level := c.values[0].DefinitionLevel()
		for ; open > c.values[0].RepetitionLevel(); open-- {
			c.array = append(c.array, ']')
		}
		if open > 0 {
			c.array = append(c.array, ',')
		}
		for ; open < len(c.lists) && level > c.lists[open]; open++ {
			c.array = append(c.array, '[')
		}
		switch v := c.take(); {
		case v.Kind() == data.Bad:
			bad = v
		case open < len(c.lists) && level == c.lists[open]:
			c.array = append(c.array, "[]"...)
		default:
			c.array = jsonl.AppendValue(c.array, v)
		}
		if len(c.array) > format.MaxRowBytes {
			return bad, c.pages.file.TooLong(0)
		}
		if len(c.values) == 0 {
			if err := c.fill(); err != nil && err != io.EOF {
				return bad, err
			}
		}
	}
	if absent || bad.Kind() == data.Bad {
		return bad, nil
	}
	c.array = append(c.array, strings.Repeat("]", open)...)
	return data.Borrow(data.Text, c.array), nil
}
