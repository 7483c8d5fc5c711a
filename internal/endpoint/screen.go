package endpoint

import (
	"context"

	"github.com/sluice/sluice/internal/data"
)

// A Screener is a Destination that can tell of some writes, without sending
// them, that they would be refused. Its own sinks apply that; a dry run asks.
type Screener interface {
	// Screen returns a check of the writes of a load with those columns. Its
	// error is a BadRow that holds for every row of the write.
	Screen(ctx context.Context, columns data.Schema) (func(Write) error, error)
}
