package parquet

import (
	"errors"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"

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

	// A page of numbers in the chunk's dictionary takes the place of values, so that each entry is decoded only once.
	// It has a number for each row whose level is present, or for every row if there are no levels.
	entries data.Column
	numbers []int32
	levels  []byte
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
		if c.page.Dictionary() == nil || c.lists != nil {
			c.reader = c.page.Values()
			continue
		}
		c.takeNumbers()
		if c.numbered() {
			return nil
		}
	}
}

func (c *cursor) takeNumbers() {
	dictionary, numbers := c.page.Dictionary(), c.page.Data()
	for n := c.entries.Len(); n < dictionary.Len(); n++ {
		entry := dictionary.Index(int32(n))
		c.entries.Append(c.decode(&entry, &c.scratch))
	}
	c.numbers, c.levels = numbers.Int32(), c.page.DefinitionLevels()
}

// numbered reports whether any rows are left of a page of numbers.
func (c *cursor) numbered() bool { return len(c.levels) > 0 || c.present == 0 && len(c.numbers) > 0 }

func (c *cursor) nextEntry() (data.Value, error) {
	if len(c.levels) > 0 {
		level := c.levels[0]
		c.levels = c.levels[1:]
		if level != c.present {
			return data.Value{}, nil
		}
	}
	if len(c.numbers) == 0 || uint(c.numbers[0]) >= uint(c.entries.Len()) {
		return data.Value{}, errors.New("a value is not in its dictionary")
	}
	number := c.numbers[0]
	c.numbers = c.numbers[1:]
	return c.entries.At(int(number)), nil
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

// next returns the cell of the next row.
func (c *cursor) next() (data.Value, error) {
	if len(c.values) == 0 && !c.numbered() {
		if err := c.fill(); err != nil {
			return data.Value{}, err
		}
	}
	switch {
	case len(c.values) == 0:
		return c.nextEntry()
	case c.lists == nil:
		return c.take(), nil
	}
	return c.nextList()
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
