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
}

func (c *cursor) close() {
	parquet.Release(c.page)
	c.pages.Close()
}

// fill reads more values, or returns io.EOF.
func (c *cursor) fill() (err error) {
	defer guard(c.pages.file, &err)
	for {
		if c.page != nil {
			n, err := c.reader.ReadValues(c.buffer[:])
			c.values = c.buffer[:n]
			if n > 0 {
				return nil
			} else if err != nil && err != io.EOF {
				return err
			}
			parquet.Release(c.page)
		}
		if c.page, err = c.pages.next(); err != nil {
			c.page = nil
			return err
		}
		c.reader = c.page.Values()
	}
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
	if len(c.values) == 0 {
		if err := c.fill(); err != nil {
			return data.Value{}, err
		}
	}
	if c.lists == nil {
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
