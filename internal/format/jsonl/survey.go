package jsonl

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"runtime"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/inorder"
)

// blockBytes is how much of a large file's lines are surveyed together.
const blockBytes = 512 << 10

var blocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// survey learns where the rows have values, and of what kinds.
func (t *table) survey(f format.File) (rows int, err error) {
	if t.location.framing == lines && f.Size > 2*blockBytes {
		found, err := surveyBlocks(f, t.tree)
		if err == nil && found.rows > 0 {
			t.tree.absorb(t.tree[0], found.tree[0])
			return found.rows, nil
		}
		// Only a survey from the start can take any length of line, and knows the line of a fault.
	}
	s, err := newScanner(f, &t.tree)
	if err != nil {
		return 0, err
	}
	rows, firstProblem, err := s.survey(t.location)
	if err == nil && rows == 0 {
		err = firstProblem
	}
	return rows, err
}

// survey adds what the rows hold to the scanner's tree.
func (s *scanner) survey(at location) (rows int, firstProblem, err error) {
	s.learning = s.Columns == nil
	s.takeAlike = func() error {
		rows += s.surveyAlike()
		return nil
	}
	err = s.each(at, func(line int, raw []byte, problem error) error {
		if cause, detail := judge(&s.File, raw, problem); cause != "" {
			if firstProblem == nil {
				firstProblem = s.Errorf(line, "no row can be read: %s", data.Reject{Cause: cause, Detail: detail}.Reason())
			}
			return nil
		}
		rows++
		for i := range s.hits {
			n, kind := s.hits[i].node, nulled(s.hits[i].value, s.Nulls).Kind()
			n.seen = true
			if kind != n.kind {
				n.kind = format.Widen(n.kind, kind)
			}
		}
		return nil
	})
	return rows, firstProblem, err
}

// surveyed is what some lines hold.
type surveyed struct {
	tree tree
	rows int
}

// surveyBlocks surveys a file's lines a block at a time, side by side. known is not changed.
func surveyBlocks(f format.File, known tree) (surveyed, error) {
	all := surveyed{tree: known.clone()}
	text, err := f.Text()
	if err != nil {
		return all, err
	}
	err = inorder.Work(context.Background(), runtime.GOMAXPROCS(0),
		func(context.Context) iter.Seq2[[]byte, error] { return wholeLines(text) },
		func(_ context.Context, block []byte) (some surveyed, err error) {
			defer blocks.Put((*[blockBytes]byte)(block[:blockBytes]))
			some.tree = known.clone()
			s := &scanner{Window: format.Window{File: f, Rest: block, EOF: true}, parser: parser{tree: &some.tree}}
			some.rows, _, err = s.survey(location{framing: lines})
			return some, err
		},
		func(some surveyed) error {
			all.tree.absorb(all.tree[0], some.tree[0])
			all.rows += some.rows
			if all.tree.tooWide() {
				return errWide
			}
			return nil
		})
	return all, err
}

// wholeLines yields text in blocks from the pool, each of which ends where a line does.
func wholeLines(text io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var begun []byte
		for {
			block := blocks.Get().(*[blockBytes]byte)[:]
			n := copy(block, begun)
			var err error
			for n < len(block) && err == nil {
				var read int
				read, err = text.Read(block[n:])
				n += read
			}
			end := bytes.LastIndexByte(block[:n], '\n') + 1
			switch {
			case err == io.EOF:
				yield(block[:n], nil)
				return
			case err == nil && end == 0:
				err = errors.New("a line is longer than a block")
			}
			begun = append(begun[:0], block[end:n]...)
			if !yield(block[:end], err) || err != nil {
				return
			}
		}
	}
}
