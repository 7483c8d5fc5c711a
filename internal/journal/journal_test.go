package journal

import (
	"cmp"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/state"
)

func TestAJournalGivesBackWhatWasNotWithdrawn(t *testing.T) {
	ctx := t.Context()
	store, err := state.Scratch(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	stream, err := store.Claim(ctx, state.Claim{Name: state.Name{Transfer: "t"}})
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Release()
	j := &Journal{Stream: stream, Run: "first", Keep: time.Hour}
	var last int64
	for _, phone := range []string{"111", "222"} {
		page := &Page{Header: Header{Columns: []string{"name", "phone"}}}
		page.Add(Entry{Kind: Update, ID: uuid.UUID{1}}, []data.Value{data.UnsetValue(), data.TextValue("new")}, []data.Value{data.UnsetValue(), data.TextValue(phone)})
		last, err = j.Record(ctx, page)
		if err != nil {
			t.Fatal(err)
		}
	}
	var cells []Cell
	err = cmp.Or(j.Withdraw(ctx, last), j.Replay(ctx, func(h *Header, e Entry) { cells, _ = e.AppendCells(cells, h) }))
	if err != nil || len(cells) != 1 || cells[0].Column != "phone" || cells[0].Old.Raw() != "111" || !cells[0].Digest.Equal(Digest(data.TextValue("new"))) {
		t.Errorf("got %+v, %v", cells, err)
	}
}
