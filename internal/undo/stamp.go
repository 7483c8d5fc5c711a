package undo

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/mirror"
)

// Stamp records the versions that a run has left its rows with, by which an undo
// tells that nobody has edited them since. It is called once every transfer
// has ended, since loading a child may change its parent.
func Stamp(ctx context.Context, j *journal.Journal, d endpoint.Destination) error {
	if d.Describe().ID == "" {
		return nil // a link is there or not
	}
	unstamped := idSet{}
	err := j.Replay(ctx, func(_ *journal.Header, e journal.Entry) {
		if e.Kind == journal.Create || e.Kind == journal.Update {
			unstamped[e.ID] = struct{}{}
		} else {
			delete(unstamped, e.ID)
		}
	})
	if err != nil {
		return err
	}
	return recordVersions(ctx, j, d, unstamped, func(id uuid.UUID) journal.Entry { return journal.Entry{Kind: journal.Stamp, ID: id} })
}

// An idSet may hold every row of a run, so it holds nothing else.
type idSet map[uuid.UUID]struct{}

// recordVersions adds an entry to a journal for each of the rows, with its version.
// It leaves out a row that a lost write of ours may still change.
func recordVersions(ctx context.Context, j *journal.Journal, d endpoint.Destination, rows idSet, entry func(uuid.UUID) journal.Entry) error {
	now := time.Now().UnixMilli()
	err := mirror.Open(j.Stream).Unsettled(ctx, func(_ mirror.PendingPage, doubts []mirror.Entry) error {
		for _, e := range doubts {
			if e.Standing == mirror.Changing && e.Until > now {
				delete(rows, e.ID)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return inChunks(ctx, slices.AppendSeq(make([]uuid.UUID, 0, len(rows)), maps.Keys(rows)), func(ctx context.Context, ids []uuid.UUID) error {
		held, err := lookByID(ctx, d, ids, []string{endpoint.Version, endpoint.ChangedByUs})
		if err != nil {
			return err
		}
		telling, err := namesUs(ctx, d, ids, held)
		if err != nil {
			return err
		}
		var page journal.Page
		for i, id := range ids {
			if e := entry(id); held[i] != nil && held[i][0].Raw() != "" {
				e.Version, e.Foreign = held[i][0].Raw(), telling && !held[i][1].Bool()
				page.Add(e, nil, nil)
			}
		}
		_, err = j.Record(ctx, &page)
		return err
	})
}

// namesUs reports whether any of some rows that we have just written is down to
// us. If none is, the table does not say who changed a row. held ends in ChangedByUs.
func namesUs(ctx context.Context, d endpoint.Destination, ids []uuid.UUID, held [][]data.Value) (bool, error) {
	isOurs := func(row []data.Value) bool { return row != nil && row[len(row)-1].Bool() }
	if slices.ContainsFunc(held, isOurs) {
		return true, nil
	}
	if d.Describe().Schema.Index(authorColumn) < 0 {
		return false, nil
	}
	held, err := lookByID(ctx, d, ids, []string{endpoint.CreatedByUs})
	return slices.ContainsFunc(held, isOurs), err
}

// StampRequests returns how many requests it takes to stamp that many rows.
func StampRequests(rows int64) int64 { return (rows + chunkRows - 1) / chunkRows }
