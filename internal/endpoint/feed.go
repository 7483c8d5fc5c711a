package endpoint

import (
	"context"

	"github.com/sluice/sluice/internal/data"
)

// A Feed is a Source that can read only what has changed since an earlier scan.
//
// Its caller narrows a scan, reads it and settles its rows. It then stores the
// next token, and last confirms it. A kill at any point repeats changes, and loses none.
type Feed interface {
	// Log describes the source's own log of changes, if the job's watermark
	// asks for that. It returns nil for the name of a column.
	Log(watermark string) (*Log, error)
	// Narrow limits a scan to what has changed since the cursor. Between them, the
	// scans miss no row, however late it commits.
	//
	// The Changes are complete once the scan has ended. They are nil if the feed
	// cannot go by the scan's SinceColumn, and has left the scan as it was.
	Narrow(ctx context.Context, scan *Scan, from Cursor) (*Changes, error)
}

// A Log is a source's own record of its changes, which has deletes too.
type Log struct {
	// Key has the columns that it tells rows apart by.
	Key []int
	// Finder searches the source's table. It is set if the log can report on related tables.
	Finder Finder
	// Subscribes is set if the source keeps something for each [Cursor.Reader], until a [ChangeLog] is told to drop it.
	Subscribes bool
}

// A Cursor is where a reader stands in a [Feed].
type Cursor struct {
	// Token is the Next of the last scan whose rows have all settled, or nil.
	Token []byte
	// Log asks for the source's [Log], in place of the scan's SinceColumn.
	Log bool
	// Reader is the same from run to run, and different for every other reader. See [ReaderName].
	// Without one, a log that subscribes gives every row, and no token.
	Reader string
	// Related names other tables of the source's store, whose changes the log is to report too.
	Related []string
	// Peek leaves the source as it is. The token that follows must not be used.
	Peek bool
}

// Changes is what a scan of a [Feed] has found beside its rows.
type Changes struct {
	// Since is the token that it began with. Next is to be stored once its rows have settled.
	Since, Next []byte
	// Whole is set if a log could not be followed, and every row was read.
	Whole bool
	// Altered is set if a table's definition has changed since the token was made.
	Altered bool
	// Note, unless it is empty, tells a user why more was read than had changed.
	Note string
	// Deleted has the [Log.Key] of each row that a log reports gone. A row that the scan gives has come back since.
	Deleted [][]data.Value
	// Related has those of the cursor's related tables that the log can report on. It is set before the scan.
	Related map[string]TableChanges

	// Confirm, unless it is nil, lets the source forget the changes before Next. Call it once Next is stored.
	Confirm func(context.Context) error `json:"-"`
	// More, unless it is nil, reports whether anything has changed since Next. It costs at most one request.
	More func(context.Context) (bool, error) `json:"-"`
}

// A Marker is a Source that can leave out the rows below a value of some column.
type Marker interface {
	Mark(ctx context.Context, column int, previous []byte) (Marked, error)
}

// Marked is what a [Marker] makes of a token of a [Feed].
type Marked struct {
	// Since is the scan's. It is null if there is no mark to go by.
	Since data.Value
	// Next and Note are those of the [Changes].
	Next []byte
	Note string
}

// MarkFeed returns the Feed of a source that keeps no log.
func MarkFeed(m Marker) Feed { return markFeed{m} }

type markFeed struct{ Marker }

func (markFeed) Log(string) (*Log, error) { return nil, nil }

func (f markFeed) Narrow(ctx context.Context, scan *Scan, from Cursor) (*Changes, error) {
	marked, err := f.Mark(ctx, scan.SinceColumn, from.Token)
	scan.Since = marked.Since
	return &Changes{Since: from.Token, Next: marked.Next, Note: marked.Note}, err
}

// Mark asks a source's feed what a [Marker] would say, for a wrapper that is one.
func Mark(ctx context.Context, s Source, column int, previous []byte) (Marked, error) {
	feed, scan := s.Features().Feed, Scan{SinceColumn: column}
	if feed == nil {
		return Marked{}, nil
	}
	changes, err := feed.Narrow(ctx, &scan, Cursor{Token: previous})
	if err != nil || changes == nil {
		return Marked{}, err
	}
	return Marked{Since: scan.Since, Next: changes.Next, Note: changes.Note}, nil
}
