package endpoint

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// A ChangeLog is a database's own record of which rows have changed. It names
// them by their keys, and their values are read from the tables.
type ChangeLog interface {
	// Changed returns what has been committed since the cursor, in a table and
	// the related ones. A read that begins afterwards sees all of it.
	Changed(ctx context.Context, table string, from Cursor) (Changed, error)
	// Pending reports whether any of those tables may have changed since the cursor.
	Pending(ctx context.Context, table string, from Cursor) (bool, error)
	// Confirm lets the database forget the changes before the cursor.
	Confirm(ctx context.Context, at Cursor) error
	// Backlog returns what the database keeps for a reader.
	Backlog(ctx context.Context, reader string) (Backlog, error)
	// Unsubscribe drops that, if there is anything.
	Unsubscribe(ctx context.Context, reader string) error
}

// Changed is a stretch of a [ChangeLog].
type Changed struct {
	// These are as in [Changes].
	Next    []byte
	Altered bool
	Note    string

	Own     TableChanges
	Related map[string]TableChanges
}

// TableChanges name the rows of one table that have changed, each once.
type TableChanges struct {
	// Key has the columns that the rows are named by.
	Key              []string
	Written, Deleted [][]data.Value
	// All is set in their place if any row may have changed.
	All bool
}

// MaxChanges is the most rows of a table that a [ChangeLog] names. With more, reading all of it costs little more.
const MaxChanges = 500_000

// A Backlog is what a database keeps for one reader of its log.
type Backlog struct {
	// Objects names them for people. With none, it keeps nothing.
	Objects []string
	// Bytes is how much of its log it cannot remove meanwhile.
	Bytes int64
	// Lost is set if it has removed some all the same.
	Lost bool
}

var (
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
	readerName = regexp.MustCompile(`^sluice_[a-z0-9_]{0,32}_[0-9a-f]{16}$`)
)

// ReaderName returns a [Cursor.Reader] that shows a label, and is particular to the identity.
func ReaderName(label string, identity ...string) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", identity))
	return fmt.Sprintf("sluice_%.32s_%x", notInName.ReplaceAllString(strings.ToLower(label), "_"), digest[:8])
}

// IsReaderName reports whether [ReaderName] could have made a name. Such a name needs no quotes.
func IsReaderName(name string) bool { return readerName.MatchString(name) }

// LogWatermark is what a job calls a database's log.
const LogWatermark = "changes"

// A LogFeed is the [Feed] of a table or query in a database that may keep a [ChangeLog].
type LogFeed struct {
	Marker
	Schema data.Schema
	// Table is the name that ChangeLog knows it by.
	Table     string
	ChangeLog ChangeLog
	// Described is what Log returns, unless Refusal says why the log cannot be followed.
	Described Log
	Refusal   error
}

// Log implements [Feed].
func (f *LogFeed) Log(watermark string) (*Log, error) {
	switch {
	case !strings.EqualFold(watermark, LogWatermark), f.Schema.Index(watermark) >= 0:
		return nil, nil
	case f.Refusal != nil:
		return nil, new(*fault.As(f.Refusal))
	}
	return &f.Described, nil
}

// Narrow implements [Feed].
func (f *LogFeed) Narrow(ctx context.Context, scan *Scan, from Cursor) (*Changes, error) {
	if !from.Log {
		return MarkFeed(f.Marker).Narrow(ctx, scan, from)
	}
	changed, err := f.ChangeLog.Changed(ctx, f.Table, from)
	if err != nil {
		return nil, err
	}
	c := &Changes{
		Since: from.Token, Next: changed.Next, Whole: changed.Own.All, Altered: changed.Altered, Note: changed.Note,
		Deleted: changed.Own.Deleted, Related: changed.Related,
	}
	if !slices.Equal(changed.Own.Key, f.Schema.Project(f.Described.Key).Names()) {
		return nil, &fault.Error{Msg: "the key of " + f.Table + " has changed since the run began", Fix: "run again"}
	}
	if !c.Whole {
		// A deleted key is looked for too, since its row may have come back.
		scan.KeyColumns, scan.Keys = f.Described.Key, slices.Concat(changed.Own.Written, changed.Own.Deleted)
	}
	if from.Peek || c.Next == nil {
		return c, nil
	}
	next := from
	next.Token = c.Next
	c.Confirm = func(ctx context.Context) error { return f.ChangeLog.Confirm(ctx, next) }
	c.More = func(ctx context.Context) (bool, error) { return f.ChangeLog.Pending(ctx, f.Table, next) }
	return c, nil
}
