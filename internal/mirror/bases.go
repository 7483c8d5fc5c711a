package mirror

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

// pageOfBases is small, since a whole page is read for each entry that is asked for out of order.
const pageOfBases = 32 << 10

// A baseStore keeps some of a log's entries, to be found by their numbers. It is quickest for rising ones.
type baseStore struct {
	file *spill.File
	// A page has entries in order, each after its number. lasts has the last number of each page.
	pages []spill.Block
	lasts []int

	buf  []byte
	page int    // the one that was last read
	rest []byte // its entries after the one that was last read
}

// fetch reads the log once more, which costs less than setting every entry aside the first time.
func (s *baseStore) fetch(ctx context.Context, l Entries, wanted func(n int) bool) error {
	var page []byte
	var last int
	flush := func() error {
		block, err := s.file.Put(page)
		s.pages, s.lasts, page = append(s.pages, block), append(s.lasts, last), page[:0]
		return err
	}
	err := l.Replay(ctx, func(n int, e *Entry) error {
		if !wanted(n) {
			return nil
		}
		page, last = e.append(le.AppendUint64(page, uint64(n))), n
		if len(page) < pageOfBases {
			return nil
		}
		return flush()
	})
	if err != nil || len(page) == 0 {
		return err
	}
	return flush()
}

func (s *baseStore) read(n int) (e Entry, err error) {
	page, _ := slices.BinarySearch(s.lasts, n)
	if page == len(s.pages) {
		return e, data.ErrCorrupt
	}
	if page != s.page || len(s.rest) == 0 || int(le.Uint64(s.rest)) > n {
		s.page = page
		s.rest, err = s.file.Get(s.pages[page], &s.buf)
	}
	for number := -1; number < n && err == nil; {
		number = int(le.Uint64(s.rest))
		s.rest, err = e.decode(s.rest[8:])
	}
	return e.Clone(), err
}
