package wire

import (
	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// The procedures of an [endpoint.Ledger].
var (
	// Records replies with a few records at a time.
	Records = Procedure[Book, []endpoint.Record]{"records", fault.Transient}
	Amend   = Procedure[Amending, None]{"amend", fault.Transient}
)

// A Book is one of a table's ledger.
type Book struct {
	Table string
	Book  uuid.UUID
}

// Amending asks for changes to a table's ledger.
type Amending struct {
	Table string
	endpoint.Amendment
}
