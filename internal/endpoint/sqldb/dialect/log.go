package dialect

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A Log is a database's side of an [endpoint.ChangeLog]. It is safe for concurrent
// use by different readers. The first of the tables is the reader's own.
type Log interface {
	Changed(ctx context.Context, c Conn, tables []*Table, from endpoint.Cursor) (Changed, error)
	Pending(ctx context.Context, c Conn, tables []*Table, from endpoint.Cursor) (bool, error)
	Confirm(at endpoint.Cursor)
	Backlog(ctx context.Context, c Conn, reader string) (endpoint.Backlog, error)
	Unsubscribe(ctx context.Context, c Conn, reader string) error
	// Subscribes is [endpoint.Log.Subscribes].
	Subscribes() bool
	Close()
}

// Changed is [endpoint.Changed].
type Changed struct {
	Next    []byte
	Altered bool
	Note    string
	// Tables has an entry for each table, which is nil for a related one that the log cannot report on.
	Tables []*endpoint.TableChanges
}

// ReadAll makes every table count as changed throughout, for the reason in the note.
func (c *Changed) ReadAll(note string) {
	c.Note = note
	for _, t := range c.Tables {
		if t != nil {
			*t = endpoint.TableChanges{Key: t.Key, All: true}
		}
	}
}

// The notes of a log that could not be followed.
const (
	NoteLost    = "the place in the source's log of changes was lost or had expired, so every row was compared"
	NoteAltered = "a table was altered, rewritten or truncated, so every row was compared"
)

// RowKey returns the columns that tell a table's rows apart: its primary
// key, or else a unique index of columns that cannot be null. It is nil if there are none.
func (t *Table) RowKey() []Column {
	if t.View || t.Inherited {
		return nil
	}
	fields := Fields(t.Columns)
	for _, index := range t.Indexes {
		var key []Column
		for _, name := range index.Columns {
			if i := fields.Index(name); i >= 0 {
				key = append(key, t.Columns[i])
			}
		}
		nullable := slices.ContainsFunc(key, func(c Column) bool { return !c.NotNull })
		if index.Primary || index.Unique && !nullable && len(key) == len(index.Columns) {
			return key
		}
	}
	return nil
}

// Needs gathers what an administrator must do before a log can be read.
type Needs struct{ reasons, lines []string }

// Add notes one reason, with the statements that remove it. A line may be a comment, between /* and */, so that it holds in one line too.
func (n *Needs) Add(reason string, lines ...string) {
	n.reasons = append(n.reasons, reason)
	for _, line := range lines {
		if !strings.HasPrefix(line, "/*") {
			line += ";"
		}
		n.lines = append(n.lines, line)
	}
}

// Err returns the error that lists them, or nil if there are none.
func (n *Needs) Err() error {
	if n.reasons == nil {
		return nil
	}
	return fault.Invalidf(fault.Pos{}, "the database's changes cannot be read: %s", strings.Join(n.reasons, ", and ")).
		WithFix("have an administrator run:\n  %s", strings.Join(n.lines, "\n  "))
}

// CloneRow returns a copy of a row that outlasts its query.
func CloneRow(row []data.Value) []data.Value {
	clone := make([]data.Value, len(row))
	for i, v := range row {
		clone[i] = v.Clone()
	}
	return clone
}
