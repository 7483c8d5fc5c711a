package endpoint

import (
	"context"

	"github.com/sluice/sluice/internal/data"
)

// A Cascader is a Destination whose deletes may take other rows with them.
type Cascader interface {
	// Cascade returns the rows that would be deleted, at any depth, along with
	// those whose columns by equal a row of keys. It leaves out the rows that the
	// destination made by itself. keys are as for [Finder], and by is the ID
	// column where there is one.
	//
	// want names, by table, the columns to return: [ID] alone, where rows have
	// one. Of any other table, one row with no columns is enough for each key.
	Cascade(ctx context.Context, by []string, keys *data.Batch, want map[string][]string) ([]Dependents, error)
}

// Dependents are rows of one table that a delete would take with it.
type Dependents struct {
	Table string // as its Place spells it
	Matches
}
