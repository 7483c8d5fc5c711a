package undo

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/spill"
)

// stampMemory is the most that the ids of a run's rows may take.
const stampMemory = 24 << 20

// Stamp records the versions that a run has left its rows with, by which an undo
// tells that nobody has edited them since. It is called once every transfer
// has ended, since loading a child may change its parent.
func Stamp(ctx context.Context, j *journal.Journal, d endpoint.Destination) error {
	if d.Describe().ID == "" {
		return nil // a link is there or not
	}
	space := spill.NewSpace(j.Stream.Dir())
	defer space.Close()
	unstamped := spill.NewMap[uuid.UUID, bool](space, stampMemory)
	err := j.Replay(ctx, func(_ *journal.Header, e journal.Entry) {
		unstamped.SetValue(unstamped.Add(e.ID), e.Kind == journal.Create || e.Kind == journal.Update)
	})
	if err != nil {
		return err
	}
	err = recordVersions(ctx, j, d, func(yield func(journal.Entry) bool) {
		for n := 1; n <= unstamped.Len(); n++ {
			e, wanted := journal.Entry{Kind: journal.Stamp, ID: unstamped.Key(n)}, unstamped.Value(n)
			if space.Err() != nil || wanted && !yield(e) {
				return
			}
		}
	})
	return cmp.Or(err, space.Err())
}

// recordVersions adds the entries to a journal, each with the version of its row.
// It leaves out a row that a lost write of ours may still change.
func recordVersions(ctx context.Context, j *journal.Journal, d endpoint.Destination, entries iter.Seq[journal.Entry]) error {
	now, mayChange := time.Now().UnixMilli(), map[uuid.UUID]bool{}
	err := mirror.Open(j.Stream).Unsettled(ctx, func(_ mirror.PendingPage, doubts []mirror.Entry) error {
		for _, e := range doubts {
			if e.Standing == mirror.Changing && e.Until > now {
				mayChange[e.ID] = true
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return sideBySide(ctx, inorder.Chunks(entries, chunkRows), func(ctx context.Context, entries []journal.Entry) error {
		entries = slices.DeleteFunc(entries, func(e journal.Entry) bool { return mayChange[e.ID] })
		ids := make([]uuid.UUID, len(entries))
		for i, e := range entries {
			ids[i] = e.ID
		}
		held, err := lookByID(ctx, d, ids, []string{endpoint.ChangedByUs, endpoint.Version})
		if err != nil {
			return err
		}
		telling, err := namesUs(ctx, d, ids, held)
		if err != nil {
			return err
		}
		var page journal.Page
		for i, e := range entries {
			e.Version, e.Foreign = held.cell(i, 1).Raw(), telling && !held.cell(i, 0).Bool()
			if e.Version != "" {
				page.Add(e, nil, nil)
			}
		}
		_, err = j.Record(ctx, &page)
		return err
	})
}

// namesUs reports whether any of some rows that we have just written is down to
// us. If none is, the table does not say who changed a row. changers begins with ChangedByUs.
func namesUs(ctx context.Context, d endpoint.Destination, ids []uuid.UUID, changers held) (bool, error) {
	if changers.anyTrue(0) {
		return true, nil
	}
	if d.Describe().Schema.Index(authorColumn) < 0 {
		return false, nil
	}
	authors, err := lookByID(ctx, d, ids, []string{endpoint.CreatedByUs})
	return authors.anyTrue(0), err
}

// StampRequests returns how many requests it takes to stamp that many rows.
func StampRequests(rows int64) int64 { return (rows + chunkRows - 1) / chunkRows }
