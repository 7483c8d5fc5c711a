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
	store   *store
	// waiting has its part of each full row group that is not yet written, and open that of the next.
	waiting []part
	open    part
	buf     []byte
}

// A part is one column of one row group. It is cells that were set aside, a stored chunk, or else what the chunker holds.
type part struct {
	aside []spill.Block
	pages spill.Block
	meta  *spec.ColumnMetaData // of a stored chunk
}

// typed returns the chunker, and so fixes the type.
func (c *column) typed() *chunker {
	if c.chunker == nil {
		c.chunker = newChunker(c.shape.form())
	}
	return c.chunker
}

func (c *column) add(cells *data.Column) error {
	for i := 0; i < cells.Len() && !c.shape.settled(); i++ {
		c.shape.include(cells.At(i))
	}
	if c.shape.settled() && c.open.aside == nil {
		to := c.typed()
		for i := range cells.Len() {
			to.add(cells.At(i))
		}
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
	if p.aside == nil {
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
	var cell [1]data.Value
	for _, block := range p.aside {
		rest, err := c.store.Get(block, &c.buf)
		for len(rest) > 0 && err == nil {
			rest, err = data.DecodeRow(cell[:], rest)
			to.add(cell[0])
		}
		if err != nil {
			return nil, meta, err
		}
	}
	return to.finish()
}
