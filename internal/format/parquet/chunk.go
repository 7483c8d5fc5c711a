package parquet

import (
	"bytes"
	"cmp"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/sluice/sluice/internal/data"
)

const (
	// pageBytes is about how much of the values goes into a plain page.
	pageBytes = 60 << 10
	// boundBytes is the longest value that the footer gives as a least or greatest.
	boundBytes = 256
)

// A chunker makes the chunks of one column, one after another. Their pages are what every reader
// takes: of version 1, in Snappy, and plain or else with a dictionary.
//
// The library's own writer takes several times as long, since it boxes each value and copies it four times.
type chunker struct {
	form
	kind parquet.Kind
	// dictionary is nil once the values have proved too varied for one.
	dictionary *dictionary

	// The open page has a level for each row, which is 0 for null, and either the values or their numbers.
	levels  []byte
	values  []byte
	numbers []int32

	// The open chunk has its finished pages, and offsets that count from its own start.
	pages           compressor
	meta            spec.ColumnMetaData
	least, greatest []byte
	err             error

	spelled [64]byte
	scratch []byte
}

func newChunker(f form) *chunker {
	c := &chunker{form: f, kind: f.node.Type().Kind()}
	if c.kind != parquet.Boolean {
		c.dictionary = newDictionary()
	}
	return c
}

// add adds cells of the form's kind, or of those that it was widened for.
func (c *chunker) add(cells *data.Column) {
	for i := range cells.Len() {
		var value []byte
		switch v := cells.At(i); {
		case v.Absent():
			c.levels = append(c.levels, 0)
			c.meta.Statistics.NullCount++
			continue
		case v.Kind() == data.Text:
			value = cells.RawAt(i)
		default:
			value = c.encode(c.spelled[:0], v)
		}
		if c.dictionary == nil {
			c.addPlain(value)
			continue
		}
		c.levels = append(c.levels, 1)
		c.numbers = append(c.numbers, c.dictionary.number(value))
		if c.dictionary.full() {
			c.dropDictionary()
		}
	}
}

func (c *chunker) addPlain(value []byte) {
	c.levels = append(c.levels, 1)
	c.store(value)
	if len(c.values) >= pageBytes {
		c.endPlainPage()
	}
}

func (c *chunker) store(value []byte) {
	if c.kind == parquet.ByteArray {
		c.values = le.AppendUint32(c.values, uint32(len(value)))
	}
	c.values = append(c.values, value...)
}

// widenBounds takes in the values of the open page.
func (c *chunker) widenBounds() {
	if len(c.values) == 0 {
		return
	}
	least, greatest := c.extremes(c.values)
	if c.least == nil || c.compare(least, c.least) < 0 {
		c.least = append([]byte{}, least...)
	}
	if c.greatest == nil || c.compare(greatest, c.greatest) > 0 {
		c.greatest = append([]byte{}, greatest...)
	}
}

// dropDictionary puts the values so far into plain pages.
func (c *chunker) dropDictionary() {
	d, levels, numbers := c.dictionary, c.levels, c.numbers
	c.dictionary, c.levels, c.numbers = nil, nil, nil
	for _, level := range levels {
		if level == 0 {
			c.levels = append(c.levels, 0)
			continue
		}
		c.addPlain(d.at(numbers[0]))
		numbers = numbers[1:]
	}
}

// finish returns the chunk, whose pages last until the next value is added.
func (c *chunker) finish() ([]byte, spec.ColumnMetaData, error) {
	// A dictionary pays only if most values are repeats.
	if c.dictionary != nil && 2*c.dictionary.len() >= len(c.numbers) {
		c.dropDictionary()
	}
	c.meta.Encoding = []spec.Encoding{spec.Plain, spec.RLE}
	if c.dictionary != nil {
		c.endDictionaryPages()
	} else if len(c.levels) > 0 {
		c.endPlainPage()
	}
	pages, uncompressed, err := c.pages.take()
	meta := c.meta
	meta.Type, meta.Codec = spec.Type(c.kind), spec.Snappy
	meta.TotalCompressedSize, meta.TotalUncompressedSize = int64(len(pages)), uncompressed
	meta.Statistics.MinValue, meta.Statistics.MaxValue = c.bounds()
	c.meta, c.least, c.greatest = spec.ColumnMetaData{}, nil, nil
	return pages, meta, cmp.Or(c.err, err)
}

// bounds returns the least and the greatest value, by which readers skip chunks, or neither.
func (c *chunker) bounds() (least, greatest []byte) {
	if c.least == nil || max(len(c.least), len(c.greatest)) > boundBytes || c.kind == parquet.Double && math.IsNaN(double(c.least)) {
		return nil, nil
	}
	return c.least, c.greatest
}

func (c *chunker) endPlainPage() {
	c.widenBounds()
	if c.kind == parquet.Boolean {
		bits := make([]byte, (len(c.values)+7)/8)
		for i, bit := range c.values {
			bits[i/8] |= bit << (i % 8)
		}
		c.values = append(c.values[:0], bits...)
	}
	c.endDataPage(spec.Plain)
}

func (c *chunker) endDictionaryPages() {
	d := c.dictionary
	for n := range int32(d.len()) {
		c.store(d.at(n))
	}
	c.widenBounds()
	header := spec.DictionaryPageHeader{NumValues: int32(d.len()), Encoding: spec.Plain}
	c.pages.add(spec.PageHeader{Type: spec.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, c.values)
	c.meta.Encoding, c.meta.DataPageOffset = append(c.meta.Encoding, spec.RLEDictionary), c.pages.size()
	numbers, err := parquet.RLEDictionary.EncodeInt32(c.values, c.numbers)
	c.values, c.numbers, c.err = numbers, c.numbers[:0], cmp.Or(c.err, err)
	c.endDataPage(spec.RLEDictionary)
	d.reset()
}

func (c *chunker) endDataPage(encoding spec.Encoding) {
	levels, err := (&rle.Encoding{BitWidth: 1}).EncodeLevels(c.scratch, c.levels)
	c.scratch, c.err = levels, cmp.Or(c.err, err)
	header := spec.DataPageHeader{NumValues: int32(len(c.levels)), Encoding: encoding, DefinitionLevelEncoding: spec.RLE, RepetitionLevelEncoding: spec.RLE}
	header.Statistics.NullCount = int64(bytes.Count(c.levels, []byte{0}))
	c.pages.add(spec.PageHeader{Type: spec.DataPage, DataPageHeader: thrift.New(header)}, le.AppendUint32(nil, uint32(len(levels))), levels, c.values)
	c.meta.NumValues += int64(len(c.levels))
	c.levels, c.values = c.levels[:0], c.values[:0]
}
