package parquet

import (
	"sync"

	spec "github.com/parquet-go/parquet-go/format"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

// A store holds what waits, for columns that are written side by side.
type store struct {
	mu sync.Mutex
	*spill.File
}

func (s *store) put(b []byte) (spill.Block, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Put(b)
}

// A column sets its cells aside until it is sure of its type, which may take until the last row:
// a Parquet column has one type, and that must hold every value exactly.
type column struct {
	shape   shape
	chunker *chunker // nil until it is needed
	// guess, unless Null, is a kind of time that has needed only microseconds so far, as nearly all do.
	// Its cells are encoded on that guess as well as set aside, so that the end has no work left.
	guess data.Kind
	store *store
	// waiting has its part of each full row group that is not yet written, and open that of the next.
	waiting []part
	open    part
	buf     []byte
}

func newColumn(t data.Type, s *store) column {
	c := column{shape: declared(t), store: s}
	if t.Kind.IsTime() && !c.shape.settled() {
		c.guess = t.Kind
	}
	return c
}

// A part is one column of one row group: cells that were set aside, a chunk of them, or both.
// The chunk is stored, or else the chunker holds it.
type part struct {
	aside []spill.Block
	pages spill.Block
	meta  *spec.ColumnMetaData // of a stored chunk
}

// typed returns the chunker, for the type that the column has so far.
func (c *column) typed() *chunker {
	if c.chunker == nil {
		c.chunker = newChunker(c.shape.form())
	}
	return c.chunker
}

// measure widens the shape to hold the cells, and drops what was encoded on a guess that they prove wrong.
func (c *column) measure(cells *data.Column) {
	for i := 0; i < cells.Len() && !c.shape.settled(); i++ {
		c.shape.include(cells.At(i))
	}
	if c.guess != data.Null && (c.shape.kind != c.guess || c.shape.nanos) {
		c.guess, c.chunker = data.Null, nil
		for i := range c.waiting {
			c.waiting[i].meta = nil
		}
	}
}

func (c *column) add(cells *data.Column) error {
	c.measure(cells)
	sure := c.shape.settled() && c.open.aside == nil
	if sure || c.guess != data.Null {
		c.typed().add(cells)
	}
	if sure {
		return nil
	}
	c.buf = c.buf[:0]
	for i := range cells.Len() {
		c.buf = data.AppendValue(c.buf, cells.At(i))
	}
	block, err := c.store.put(c.buf)
	c.open.aside = append(c.open.aside, block)
	return err
}

// wait ends the open part, of a row group that cannot be written yet.
func (c *column) wait() error {
	p := c.open
	c.open = part{}
	if p.aside == nil || c.guess != data.Null {
		pages, meta, err := c.chunker.finish()
		if err == nil {
			p.pages, err = c.store.put(pages)
		}
		if err != nil {
			return err
		}
		p.meta = &meta
	}
	c.waiting = append(c.waiting, p)
	return nil
}

// next returns the first chunk that is not yet written, whose pages last until the column is used again.
// If any part waits, the open one must be empty.
func (c *column) next() (pages []byte, meta spec.ColumnMetaData, err error) {
	p := c.open
	c.open = part{}
	if len(c.waiting) > 0 {
		p, c.waiting = c.waiting[0], c.waiting[1:]
	}
	if p.meta != nil {
		pages, err = c.store.Get(p.pages, &c.buf)
		return pages, *p.meta, err
	}
	to := c.typed()
	if c.guess != data.Null {
		return to.finish()
	}
	var cell [1]data.Value
	for _, block := range p.aside {
		rest, err := c.store.Get(block, &c.buf)
		var cells data.Column
		for len(rest) > 0 && err == nil {
			rest, err = data.DecodeRow(cell[:], rest)
			cells.Append(cell[0])
		}
		if err != nil {
			return nil, meta, err
		}
		to.add(&cells)
	}
	return to.finish()
}
