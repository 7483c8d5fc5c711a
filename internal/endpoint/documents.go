package endpoint

import (
	"context"

	"github.com/sluice/sluice/internal/data"
)

// A Reviser is a Source of the lines of documents, in which a later document may replace an earlier one.
type Reviser interface {
	// KeyedBy says which of its columns the key is made from. Those of them that are the same for
	// a whole document identify it. With inOrder, scans leave out the lines of a document that is replaced.
	KeyedBy(columns []int, inOrder bool)
	// Revisions returns the documents that replace others.
	Revisions(ctx context.Context) ([]Revision, error)
}

// A Revision is documents whose earlier lines must go. Its batches have all the source's columns.
type Revision struct {
	// By are the columns that identify a document.
	By []int
	// Heads has a row for each document, of which only what holds for all its lines is filled in.
	Heads *data.Batch
	// Lines are those that the documents have now.
	Lines *data.Batch
}

// A Transactor is a Store in which loads of several tables can commit together.
type Transactor interface {
	// Begin starts a transaction. Until it ends, all that the store's destinations do is part of it.
	// Their sinks are Deferred. Each calls hold from its Commit, and hold returns once the transaction has
	// ended, with an error unless it was committed. Only one load may write at a time, and none in mode Replace.
	Begin(ctx context.Context, hold func(context.Context) error) (Transaction, error)
}

// A Transaction is ended by Commit or else Rollback, which may follow it.
type Transaction interface {
	Commit(ctx context.Context) error
	Rollback()
}
