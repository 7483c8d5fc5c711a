package wire

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// These follow [endpoint.ChangeLog].
var (
	Changed     = Procedure[Following, endpoint.Changed]{"changed", fault.Transient}
	Pending     = Procedure[Following, bool]{"pending", fault.Transient}
	Confirm     = Procedure[endpoint.Cursor, None]{"confirm", fault.Transient}
	Backlog     = Procedure[string, endpoint.Backlog]{"backlog", fault.Transient}
	Unsubscribe = Procedure[string, None]{"unsubscribe", fault.Transient}
)

// Following asks about the changes to a table.
type Following struct {
	Table  string
	Cursor endpoint.Cursor
}

// A Log is an [endpoint.Log], or why a source has none.
type Log struct {
	Key        []int
	Subscribes bool
	Refusal    *Failure `json:",omitempty"`
}

// AllOfLength reports whether each key has that many values.
func AllOfLength(length int, keys [][]data.Value) bool {
	return !slices.ContainsFunc(keys, func(key []data.Value) bool { return len(key) != length })
}
