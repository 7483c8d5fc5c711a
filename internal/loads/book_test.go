package loads

import (
	"context"
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// closed is a ledger that holds nothing, and that may not be written.
type closed struct{}

func (closed) Records(context.Context, uuid.UUID, func(endpoint.Record) error) error { return nil }
func (closed) Amend(context.Context, endpoint.Amendment) error {
	return fault.Invalidf(fault.Pos{}, "not allowed")
}

var (
	whole  = data.Shard{Count: 1}
	author = Author{Stream: uuid.New(), Job: "job", Transfer: "notes", Source: "in.csv", Rules: 1}
)

func open(t *testing.T, ledger endpoint.Ledger, r Reader) *Book {
	t.Helper()
	b, err := Open(t.Context(), ledger, r)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func save(t *testing.T, b *Book, l *Load, stage Stage) {
	t.Helper()
	l.Stage = stage
	if err := b.Save(t.Context(), l); err != nil {
		t.Fatal(err)
	}
}

func TestWhoseALoadIs(t *testing.T) {
	ledger := &Fallback{First: closed{}, Second: NewOverlay(closed{})}
	b := open(t, ledger, Reader{Author: author, Shard: whole})
	save(t, b, b.Begin("run", File{}, Content{Rows: 1}), Done)
	for _, tc := range []struct {
		name     string
		by       Author
		siblings []string
		own      bool
	}{
		{"the same state, all else changed", Author{Stream: author.Stream}, nil, true},
		{"a lost state", Author{Job: "job", Transfer: "notes", Source: "in.csv", Rules: 2}, nil, true},
		{"a lost state and new names", Author{Job: "other", Transfer: "memos", Source: "in.csv", Rules: 1}, nil, true},
		{"a twin in the same job", Author{Job: "job", Transfer: "memos", Source: "in.csv", Rules: 1}, []string{"notes"}, false},
		{"another source", Author{Job: "other", Transfer: "memos", Source: "more.csv", Rules: 1}, nil, false},
	} {
		if got := open(t, ledger, Reader{tc.by, whole, tc.siblings}).HasOwn(); got != tc.own {
			t.Errorf("%s: own is %t", tc.name, got)
		}
	}
}

func TestALoadIsCleanOnceEveryShardIsDone(t *testing.T) {
	ledger := NewOverlay(closed{})
	shard := func(i, n int) *Book {
		return open(t, ledger, Reader{Author: author, Shard: data.Shard{Index: i, Count: n}})
	}
	first, second := shard(0, 2), shard(1, 2) // they start at the same moment
	save(t, first, first.Begin("run", File{}, Content{Rows: 1}), Done)
	if l := shard(1, 2).Lineage("").Current; l.Clean || l.Joined || l.Stage != Started {
		t.Errorf("with one shard done: %+v", l)
	}
	save(t, second, second.Begin("run", File{}, Content{Rows: 1}), Done)
	b := shard(0, 1)
	line := b.Lineage("")
	if len(line.Own) != 1 || !line.Current.Clean || line.Current.Stage != Done {
		t.Fatalf("with both done: %+v", line.Own)
	}
	b.Revise(line.Current)
	save(t, b, line.Current, Started)
	if l := shard(0, 2).Lineage("").Current; l.Clean || l.Stage != Started {
		t.Errorf("once it is corrected: %+v", l)
	}
}

func TestALedgerListsOnlyTheRowsThatLanded(t *testing.T) {
	ledger := NewOverlay(closed{})
	b := open(t, ledger, Reader{Author: author, Shard: whole})
	l := b.Begin("run", File{}, Content{Rows: 3})
	l.Append = true
	receipt := endpoint.Receipt{Book: l.ID}
	for n := range uint64(3) {
		receipt.Keys = AppendKey(receipt.Keys, data.Key{Hi: 1 << n, Lo: 1 << n})
	}
	records := endpoint.Receipted(endpoint.Write{Receipts: []endpoint.Receipt{receipt}}, []endpoint.Failure{{Row: 1}})
	if err := ledger.Amend(t.Context(), endpoint.Amendment{Put: records}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []uint64{0b101, 0} {
		var got uint64
		if err := b.Landed(t.Context(), l, func(k data.Key) error { got |= k.Hi & k.Lo; return nil }); err != nil || got != want {
			t.Errorf("rows %b, %v, want %b", got, err, want)
		}
		l.Forgotten = true
		save(t, b, l, Done)
	}
}
