package sqldb_test

import (
	"context"
	"errors"
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
)

// An owner answers each confirmation with what its function does.
type owner func() error

func (owner) Owner() uuid.UUID                { return uuid.UUID{1} }
func (o owner) Confirm(context.Context) error { return o() }

// fenced returns a load of one row for an owner, up to its commit.
func (f *fixture) fenced(mode endpoint.Mode, row string, o *owner) func() error {
	d, l := f.plan(job{columns: "k v", key: "k", mode: mode})
	ctx := f.Context()
	sink, err := d.Features().Fenced(owner(func() error { return (*o)() })).Open(ctx, l)
	f.must(err)
	return func() error {
		defer sink.Close()
		_, err := sink.Write(ctx, endpoint.Write{Rows: f.batch(l.Schema, row)})
		if err == nil {
			_, err = sink.Commit(ctx)
		}
		return err
	}
}

func TestAnOwnerThatWasTakenOverDoesNotCommit(t *testing.T) {
	errLost := errors.New("taken over")
	on(t, writable, func(f *fixture) {
		f.load(job{columns: "k v", key: "k"}, "1|first")
		for _, mode := range []endpoint.Mode{endpoint.Upsert, endpoint.Replace} {
			o := owner(func() error { return nil })
			load := f.fenced(mode, "1|late", &o)
			o = func() error { return errLost }
			if err := load(); !errors.Is(err, errLost) {
				f.Errorf("%s: %v", mode, err)
			}
			f.Want("SELECT v FROM t", "first")
		}
	})
}

func TestASuccessorEndsATransactionThatWasAboutToCommit(t *testing.T) {
	f := newFixture(t, postgres)
	f.load(job{columns: "k v", key: "k"}, "1|first")
	holds := owner(func() error { return nil })
	frozen := holds
	late := f.fenced(endpoint.Upsert, "2|late", &frozen)
	// It freezes, with the table's lock, just as it has been told that it is the owner.
	frozen = func() error { return f.fenced(endpoint.Upsert, "1|successor", &holds)() }
	if late() == nil {
		t.Error("the frozen owner's commit succeeded")
	}
	f.Want("SELECT k, v FROM t", "1|successor")
}
