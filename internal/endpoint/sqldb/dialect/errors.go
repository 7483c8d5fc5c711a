package dialect

import (
	"github.com/sluice/sluice/internal/fault"
)

// The causes for which a database refuses a row, in the same words for all.
const (
	Duplicate  = "a unique constraint refuses the row"
	Orphan     = "a foreign key refuses the row"
	Unchecked  = "a check constraint refuses the row"
	NullColumn = "the column does not take null"
	Unfit      = "a value does not fit its column"
	Triggered  = "a trigger refuses the row"
	Forbidden  = "row security refuses the row"
)

// Refused reports a row that the database would not take. words are the server's.
func Refused(cause, column, words string) *fault.Error {
	return &fault.Error{Class: fault.BadRow, Msg: cause, Column: column, Detail: words}
}

const lost = "the connection to the database was lost"

// Lost reports a connection that broke. The server rolls back what was open on it.
func Lost(err error) *fault.Error {
	return &fault.Error{Class: fault.Transient, Msg: lost, Err: err}
}

// IsLost reports whether err came from [Lost].
func IsLost(err error) bool { return fault.Is(err, fault.Transient) && fault.As(err).Msg == lost }

// InDoubt returns the error of a commit. If the connection broke, the commit may have happened.
func InDoubt(c Conn, err error) error {
	if !fault.Is(err, fault.Transient) || c.Alive() {
		return err
	}
	return &fault.Error{Class: fault.Unknown, Msg: lost + " during a commit", Err: fault.As(err).Err}
}

// Mistake reports that the database would not do what the job asks. words are the server's.
func Mistake(what, words string) *fault.Error {
	return &fault.Error{Class: fault.Invalid, Msg: what, Detail: words}
}
