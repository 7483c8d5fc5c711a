package data

// Gather is Take, but copies the text too. The rows then lie in memory in their
// new order, so that a pass over many of them does not miss the cache for each cell.
func (b *Batch) Gather(rows []int) *Batch {
	out := b.Take(rows)
	for c := range out.Cols {
		out.Cols[c].pack()
	}
	return out
}

// pack gives the column its own copy of its text, in the order of its cells, which it must not share.
func (c *Column) pack() {
	from, packed := c.bytes, make([]byte, 0, len(c.bytes))
	for i, x := range c.cells {
		if x.kind.inBytes() {
			c.cells[i].n = int64(len(packed))
			packed = append(packed, from[x.n:x.n+int64(x.aux)]...)
		}
	}
	c.bytes = packed
}
