package xlsx

import (
	"archive/zip"
	"bytes"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format/xml"
)

// Limits on text. The shared text is the part of a workbook that must be held in memory.
const (
	maxSharedBytes = 1 << 30
	maxSharedTexts = 16 << 20
	// maxCellBytes is many times the most that Excel puts in a cell.
	maxCellBytes = 1 << 20
	maxRowBytes  = 4 << 20
)

func (b *book) cellTooLong(line int) error {
	return b.Errorf(line, "a cell has more text than the limit of %d MB; Excel itself holds %d characters", maxCellBytes>>20, maxCharacters)
}

func (b *book) rowTooLong(line int) error {
	return b.Errorf(line, "the row has more text than the limit of %d MB", maxRowBytes>>20)
}

// sharedText is the texts that cells refer to by number. It is kept in
// blocks, so that growing never needs room for two copies.
type sharedText struct{ blocks []textBlock }

const blockTexts = 64

type textBlock struct {
	bytes []byte
	ends  []uint32
}

func (t *sharedText) len() int {
	if len(t.blocks) == 0 {
		return 0
	}
	return (len(t.blocks)-1)*blockTexts + len(t.blocks[len(t.blocks)-1].ends)
}

func (t *sharedText) add(text []byte) {
	if t.len()%blockTexts == 0 {
		// A full block keeps just the memory that it needs, and hands on the rest.
		var room []byte
		if n := len(t.blocks); n > 0 {
			room = t.blocks[n-1].bytes
			t.blocks[n-1].bytes = bytes.Clone(room)
		}
		t.blocks = append(t.blocks, textBlock{bytes: room[:0], ends: make([]uint32, 0, blockTexts)})
	}
	last := &t.blocks[len(t.blocks)-1]
	last.bytes = append(last.bytes, text...)
	last.ends = append(last.ends, uint32(len(last.bytes)))
}

func (t *sharedText) at(i int) data.Value {
	block, start := &t.blocks[i/blockTexts], uint32(0)
	i %= blockTexts
	if i > 0 {
		start = block.ends[i-1]
	}
	return data.Borrow(data.Text, block.bytes[start:block.ends[i]])
}

func (b *book) readShared(part *zip.File) error {
	if part.UncompressedSize64 > maxSharedBytes {
		return b.Errorf(0, "the workbook's text unzips to more than the limit of %d MB", maxSharedBytes>>20)
	}
	var text richText
	return b.scan(part.Name, func(s *xml.Scanner, token xml.Token, name []byte) error {
		if !text.take(s, token, name) {
			return b.cellTooLong(0)
		}
		if token != xml.End || string(name) != "si" {
			return nil
		}
		if b.shared.len() == maxSharedTexts {
			return b.tooMany("different texts", maxSharedTexts)
		}
		b.shared.add(unescape(text.bytes))
		text.reset()
		return nil
	})
}

// A richText gathers the runs of a string or the value of a cell, without the notes on how to pronounce it.
type richText struct {
	bytes            []byte
	inside, phonetic bool
	present          bool
	// inline is set once the cell has text of its own. Any value beside that is only a copy.
	inline bool
}

func (r *richText) reset() { *r = richText{bytes: r.bytes[:0]} }

// take reports whether the text is still within [maxCellBytes].
func (r *richText) take(s *xml.Scanner, token xml.Token, name []byte) bool {
	switch {
	case token == xml.Text:
		if r.inside && !r.phonetic {
			if len(r.bytes)+len(s.Text) > maxCellBytes {
				return false
			}
			r.bytes = append(r.bytes, s.Text...)
		}
	case string(name) == "v":
		r.inside, r.present = token == xml.Start && !r.inline, true
	case string(name) == "t":
		if !r.inline {
			r.bytes, r.inline = r.bytes[:0], true
		}
		r.inside, r.present = token == xml.Start, true
	case string(name) == "rPh":
		r.phonetic = token == xml.Start
	}
	return true
}

func (r *richText) value() data.Value { return data.Borrow(data.Text, unescape(r.bytes)) }
