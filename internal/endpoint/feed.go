package endpoint

import (
	"context"

	"github.com/sluice/sluice/internal/data"
)

// A Feed is a Source that can read only what has changed since an earlier scan.
type Feed interface {
	// Log returns the column that tells its rows apart, if the job's watermark asks
	// for the source's own log of changes, which has deletes too. Otherwise it returns -1.
	Log(watermark string) (column int, err error)
	// Narrow limits a scan to what has changed since the token that the last complete
	// run stored, or nil. The scan's SinceColumn is the watermark's. Between them, the
	// scans miss no row, however late it commits.
	//
	// The Changes are complete once the scan has ended. They are nil if the feed
	// cannot go by that column, and has left the scan as it was.
	Narrow(ctx context.Context, scan *Scan, token []byte) (*Changes, error)
}

// Changes is what a scan of a [Feed] has found beside its rows.
type Changes struct {
	// Since is the token that it began with. Next is to be stored once its rows have settled.
	Since, Next []byte
	// Whole is set if a log could not be followed, because Since was nil or too old, and every row was read.
	Whole bool
	// Deleted has, for each row that a log reports gone, the values of the source's columns Key.
	Deleted [][]data.Value
	Key     []int
}

// A Marker is a Source that can leave out the rows below a value of some column.
type Marker interface {
	// Mark returns a scan's Since for a token of a [Feed], and the next token.
	Mark(ctx context.Context, column int, previous []byte) (since data.Value, next []byte, err error)
}

// MarkFeed returns the Feed of a source that keeps no log.
func MarkFeed(m Marker) Feed { return markFeed{m} }

type markFeed struct{ Marker }

func (markFeed) Log(string) (int, error) { return -1, nil }

func (f markFeed) Narrow(ctx context.Context, scan *Scan, token []byte) (*Changes, error) {
	since, next, err := f.Mark(ctx, scan.SinceColumn, token)
	scan.Since = since
	return &Changes{Since: token, Next: next}, err
}

// Mark asks a source's feed what a [Marker] would say, for a wrapper that is one. Since is null if it has no mark to go by.
func Mark(ctx context.Context, s Source, column int, previous []byte) (since data.Value, next []byte, err error) {
	feed, scan := s.Features().Feed, Scan{SinceColumn: column}
	if feed == nil {
		return since, nil, nil
	}
	changes, err := feed.Narrow(ctx, &scan, previous)
	if err != nil || changes == nil {
		return since, nil, err
	}
	return scan.Since, changes.Next, nil
}
