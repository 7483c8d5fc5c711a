package driver

import (
	"context"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/job"
)

// A Desk sees to it that the transfers which read messages take each one whole, and once.
// Their sources give the rows of the messages that it admits, and a reject for each that it has refused.
type Desk interface {
	// Reads reports whether a source is of messages.
	Reads(from job.From) bool
	// Admit decides on the interchanges of the files. It reports whether a reject could bear on any other row.
	Admit(ctx context.Context, takes []Take) (entwined bool, err error)
	// Reject refuses the messages that those rows are from. It may be called concurrently.
	Reject(transfer string, rejects []data.Reject)
	// Review reports whether the rejects since the last review change what the sources give.
	// If they do not, any that follow come too late to keep a message out.
	Review() (again bool)
	// Settle records and acknowledges the interchanges, once every transfer has finished with them.
	// The notes are sentences for the user. Unless final is set, it only gives those.
	Settle(ctx context.Context, final bool) (notes []string, err error)
	// Renew readies it for another cycle of the same run, with other files.
	Renew()
}

// A Take is the files that one transfer reads.
type Take struct {
	Transfer *job.Transfer
	// Listed are all that there are, and Files those that this run reads.
	Listed, Files []File
	// Rejects are those that it has open.
	Rejects []data.Reject
	// Refills is set if its table is to get every message that the files have, whichever file brought it first.
	Refills bool
}
