package endpoint

import (
	"context"

	"github.com/sluice/sluice/internal/data"
)

// A Widener is a Destination whose table can be given more columns.
type Widener interface {
	// AddColumns adds those that the table still lacks, as Propose returned them. They
	// are null in the rows that exist. Only a Destination opened afterwards shows them.
	AddColumns(ctx context.Context, columns data.Schema) error
}

// A NullReader is a Source that can take certain values for null.
type NullReader interface {
	// WithNulls returns the source with null in place of each value that one of the words spells.
	WithNulls(words []string) Source
}
