package edi

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/spill"
)

// A Desk is what the sources and destinations of one run share: the files that
// have arrived, the verdicts on them, the record of interchanges, and the way to each partner.
type Desk struct {
	Job    *job.Job
	Stores *storage.Group
	Stdin  io.Reader
	// Ledger is nil where nothing is remembered, as in a copy.
	Ledger *ledger.Ledger
	// Rehearsing is set if nothing is to be recorded or sent.
	Rehearsing bool
	// Release lets in the interchanges that were set aside for their references.
	Release bool
	// Adopting counts rows as sent, without sending them.
	Adopting bool

	inputs  memo.Map[*file]
	surveys memo.Map[*survey]
	// admitted is nil until the run has said which files it takes.
	admitted *inbox

	mu    sync.Mutex
	pages *spill.File
}

// input opens a file once, however many transfers read it.
func (d *Desk) input(ctx context.Context, part files.Part) (*file, error) {
	return d.inputs.Get(part.Name+"\x00"+part.Version, func() (*file, error) { return openFile(ctx, part, d.Stdin) })
}

// keep stores a copy of some bytes until the desk is closed.
func (d *Desk) keep(b []byte) (spill.Block, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pages == nil {
		d.pages = spill.New("")
	}
	return d.pages.Put(b)
}

// view reads the record, if there is one.
func (d *Desk) view(ctx context.Context, f func(ledger.Tx) error) error {
	if d.Ledger == nil {
		return nil
	}
	return d.Ledger.View(ctx, f)
}

// update changes the record, if there is one and this is no rehearsal. f may be called again.
func (d *Desk) update(ctx context.Context, f func(ledger.Tx) error) error {
	if d.Ledger == nil || d.Rehearsing {
		return nil
	}
	return d.Ledger.Update(ctx, f)
}

// Close frees the copies of files.
func (d *Desk) Close() (err error) {
	for _, f := range d.inputs.Values() {
		err = errors.Join(err, f.close())
	}
	if d.pages != nil {
		err = errors.Join(err, d.pages.Close())
	}
	return err
}

// Renew forgets the files and the verdicts, for another cycle of the same run. A release is given once.
func (d *Desk) Renew() {
	_ = d.Close() // it removes only copies
	d.inputs, d.surveys, d.admitted, d.pages, d.Release = memo.Map[*file]{}, memo.Map[*survey]{}, nil, nil, false
}
