package twoway

import (
	"encoding/binary"

	"github.com/sluice/sluice/internal/spill"
)

// A list is rows of one side, which may be more than memory holds.
type list struct {
	file   *spill.File
	blocks []spill.Block
	open   []byte
	count  int
}

// A listed is a row's id and, unless it is 0, the hash that it was seen with.
type listed struct {
	id  string
	sum uint64
}

const (
	listBlock = 256 << 10
	// batchRows is how many records are worked on together.
	batchRows = 10_000
)

func (l *list) add(id string, sum uint64) error {
	l.open = append(binary.AppendUvarint(binary.LittleEndian.AppendUint64(l.open, sum), uint64(len(id))), id...)
	l.count++
	if len(l.open) < listBlock {
		return nil
	}
	block, err := l.file.Put(l.open)
	l.blocks, l.open = append(l.blocks, block), l.open[:0]
	return err
}

// each calls visit with a batch at a time, in which no id comes twice. Nothing may be added meanwhile.
func (l *list) each(visit func([]listed) error) error {
	var batch []listed
	var buf []byte
	seen := map[string]bool{}
	for i := 0; i <= len(l.blocks); i++ {
		b, err := l.open, error(nil)
		if i < len(l.blocks) {
			b, err = l.file.Get(l.blocks[i], &buf)
		}
		for err == nil && len(b) > 0 {
			size, n := binary.Uvarint(b[8:])
			row := listed{string(b[8+n:][:size]), binary.LittleEndian.Uint64(b)}
			b = b[8+n+int(size):]
			if !seen[row.id] {
				batch, seen[row.id] = append(batch, row), true
			}
			if len(batch) == batchRows {
				err = visit(batch)
				batch = batch[:0]
				clear(seen)
			}
		}
		if err != nil {
			return err
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return visit(batch)
}

// lists are one for each side.
type lists [2]*list

func newLists(file *spill.File) lists { return lists{{file: file}, {file: file}} }

// add lists a record by its first row.
func (all lists) add(it *item) error {
	s := it.First()
	return all[s].add(it.IDs[s], 0)
}

func (all lists) empty() bool { return all[0].count+all[1].count == 0 }
