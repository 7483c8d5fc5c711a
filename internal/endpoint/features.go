package endpoint

import (
	"context"

	"github.com/sluice/sluice/internal/fence"
)

// Features are what a destination can do beyond taking rows. Each is nil if it
// cannot. A wrapper copies them, and replaces those that it must.
type Features struct {
	Finder     Finder
	Reader     Reader
	Lister     Lister
	Ledger     Ledger
	Register   Register
	Normalizer Normalizer
	Cascader   Cascader
	Parent     Parent
	RowChecker RowChecker
	KeyChecker KeyChecker
	Screener   Screener
	Widener    Widener
	// Rehearses is set if it knows that the run is dry, and gives each write its true result without making it.
	Rehearses bool
	// Fenced returns the destination with every commit made for an owner, who is confirmed just before it.
	Fenced func(fence.Owner) Destination
	// NewIDs is for a destination with an ID column. Without it, new rows get random ids.
	NewIDs func() IDSeries
}

// A KeyChecker is a Destination that may hide some of its rows from a [Finder].
type KeyChecker interface {
	// CheckKey fails if a row that is not found by those columns may be there all the same, and so be created twice.
	CheckKey(ctx context.Context, key []string) error
}

// SourceFeatures are what a source can do beyond giving all its rows. Each is nil if it cannot.
type SourceFeatures struct {
	Reviser    Reviser
	Feed       Feed
	NullReader NullReader
}

// StoreFeatures are what a store has beyond tables. Each is nil if it lacks it.
type StoreFeatures struct {
	Transactor Transactor
	Catalog    Catalog
	Linker     Linker
}
