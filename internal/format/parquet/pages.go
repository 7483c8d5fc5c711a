package parquet

import (
	"bytes"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/sluice/sluice/internal/format"
)

// pages are those of one column chunk.
//
// A page of nothing but nulls may have no bytes to uncompress, which the
// library takes for damage. The chunk is then read again, from a copy in which
// such pages say that they are not compressed.
type pages struct {
	parquet.Pages
	file  format.File
	chunk *parquet.FileColumnChunk
	meta  *spec.ColumnMetaData
	read  int
}

func (p *pages) next() (parquet.Page, error) {
	page, err := p.ReadPage()
	if err != nil && err != io.EOF && p.reopenMended() {
		page, err = p.ReadPage()
	}
	p.read++
	return page, err
}

// reopenMended reports whether there was a page to mend, and the reading is back where it was.
func (p *pages) reopenMended() bool {
	if p.chunk == nil {
		return false
	}
	chunk := p.chunk
	p.chunk = nil // once is enough
	start := p.meta.DataPageOffset
	if p.meta.DictionaryPageOffset != 0 {
		start = p.meta.DictionaryPageOffset
	}
	stored, err := io.ReadAll(io.NewSectionReader(p.file.Content, start, p.meta.TotalCompressedSize))
	mended, changed := mendEmptyPages(stored)
	if err != nil || !changed {
		return false
	}
	p.Close()
	p.meta.TotalCompressedSize = int64(len(mended))
	p.Pages = chunk.PagesFrom(shifted{bytes.NewReader(mended), start})
	for range p.read {
		page, err := p.ReadPage()
		if err != nil {
			return false
		}
		parquet.Release(page)
	}
	return true
}

func mendEmptyPages(stored []byte) (mended []byte, changed bool) {
	var protocol thrift.CompactProtocol
	for len(stored) > 0 {
		var header spec.PageHeader
		in := protocol.NewReaderFromBytes(stored)
		err := thrift.NewDecoder(in).Decode(&header)
		size := int(header.CompressedPageSize)
		if err != nil || size < 0 || in.BytesRead()+size > len(stored) {
			return nil, false
		}
		spelled, body := stored[:in.BytesRead()], stored[in.BytesRead():][:size]
		stored = stored[len(spelled)+size:]
		v2 := &header.DataPageHeaderV2.V
		if header.Type == spec.DataPageV2 && size == int(v2.DefinitionLevelsByteLength+v2.RepetitionLevelsByteLength) {
			v2.IsCompressed, changed = thrift.New(false), true
			if spelled, err = thrift.Marshal(&protocol, &header); err != nil {
				return nil, false
			}
		}
		mended = append(append(mended, spelled...), body...)
	}
	return mended, changed
}

// shifted is content that stands at an offset in a file.
type shifted struct {
	content io.ReaderAt
	offset  int64
}

func (s shifted) ReadAt(p []byte, at int64) (int, error) { return s.content.ReadAt(p, at-s.offset) }
