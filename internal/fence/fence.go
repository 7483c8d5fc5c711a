// Package fence keeps a process that has lost a transfer from changing its destination.
//
// Where state is shared, an owner that freezes is taken over, and may wake at
// any point of a write. So it confirms that it is still the owner just before
// each commit, and its successor first ends the transactions that it left open.
package fence

import (
	"context"

	"github.com/google/uuid"
)

// An Owner holds a shard of a transfer.
type Owner interface {
	// Owner returns an id that is the same for every process that holds this shard.
	Owner() uuid.UUID
	// Confirm fails if another process has taken the shard over.
	Confirm(ctx context.Context) error
}
