package explain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/journal"
)

// A Write is one that a run sent for the row.
type Write struct {
	Run  string    `json:"run"`
	Time time.Time `json:"time,omitzero"`
	// Outcome is created, updated or deleted.
	Outcome string `json:"outcome"`
	Undone  bool   `json:"undone,omitempty"`
	Sent    []Cell `json:"sent,omitempty"`
}

var outcomes = map[journal.Kind]string{journal.Create: created, journal.Update: updated, journal.Delete: deleted}

// readJournal returns the row's writes, oldest first, with one for each run.
func (in *inquiry) readJournal(ctx context.Context) (writes []Write, err error) {
	if in.key == nil {
		return nil, nil
	}
	key := data.NewKeyer(in.plan.Load.Schema, in.plan.Load.Key).Key(in.key)
	var sent [][]journal.Cell
	for _, run := range slices.Backward(in.Runs) {
		if !run.Journalled {
			continue
		}
		w := Write{Run: run.ID, Time: run.Ended, Undone: run.Undone}
		var cells []journal.Cell
		var damage error
		err := (&journal.Journal{Stream: in.Stream, Run: run.ID}).Replay(ctx, func(h *journal.Header, e journal.Entry) {
			if (e.Key == key || e.ID == in.id && in.id != uuid.Nil) && outcomes[e.Kind] != "" && damage == nil {
				w.Outcome = cmp.Or(w.Outcome, outcomes[e.Kind])
				cells, damage = e.AppendCells(cells, h)
			}
		})
		if err := cmp.Or(err, damage); err != nil {
			return nil, err
		}
		if w.Outcome != "" {
			writes, sent = append(writes, w), append(sent, cells)
		}
	}
	known := in.knownValues(slices.Concat(sent...))
	for i, cells := range sent {
		for _, c := range cells {
			writes[i].Sent = slices.DeleteFunc(writes[i].Sent, func(earlier Cell) bool { return earlier.Name == c.Column })
			writes[i].Sent = append(writes[i].Sent, Cell{c.Column, spellSent(c.Digest, known)})
		}
	}
	return writes, nil
}

// knownValues returns those that a long value which was sent may be among. The journal keeps only its digest.
func (in *inquiry) knownValues(cells []journal.Cell) []data.Value {
	known := slices.Concat(in.held...)
	for _, t := range in.traces {
		known = append(known, t.Values...)
	}
	for _, c := range cells {
		known = append(known, c.Old)
	}
	return known
}

func spellSent(digest data.Value, known []data.Value) *string {
	if digest.Kind() != data.Bytes {
		return spell(digest)
	}
	for _, v := range known {
		if journal.Digest(v).Equal(digest) {
			return spell(v)
		}
	}
	return new("(a long value that neither side has now)")
}
