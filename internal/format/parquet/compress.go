package parquet

import (
	"cmp"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	spec "github.com/parquet-go/parquet-go/format"
)

// A compressor makes the bytes of a chunk's pages. It works on each while its caller fills the next.
type compressor struct {
	working sync.WaitGroup
	// Only the work may touch the rest, until it has been waited for.
	body, scratch []byte
	pages         []byte
	uncompressed  int64
	err           error
}

// add appends a page whose body is those parts, which it does not keep.
func (c *compressor) add(header spec.PageHeader, parts ...[]byte) {
	c.working.Wait()
	c.body = c.body[:0]
	for _, part := range parts {
		c.body = append(c.body, part...)
	}
	c.working.Go(func() {
		// The quicker method makes files a tenth larger.
		c.scratch = s2.EncodeSnappyBetter(c.scratch[:cap(c.scratch)], c.body)
		header.UncompressedPageSize, header.CompressedPageSize = int32(len(c.body)), int32(len(c.scratch))
		header.CRC = int32(crc32.ChecksumIEEE(c.scratch))
		spelled, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
		c.pages, c.err = append(append(c.pages, spelled...), c.scratch...), cmp.Or(c.err, err)
		c.uncompressed += int64(len(spelled) + len(c.body))
	})
}

// size returns the bytes of the pages so far.
func (c *compressor) size() int64 {
	c.working.Wait()
	return int64(len(c.pages))
}

// take returns the pages, which last until the next is added, and what size they had. It starts another chunk.
func (c *compressor) take() (pages []byte, uncompressed int64, err error) {
	c.working.Wait()
	pages, uncompressed = c.pages, c.uncompressed
	c.pages, c.uncompressed = c.pages[:0], 0
	return pages, uncompressed, c.err
}
