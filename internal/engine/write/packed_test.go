package write

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
)

func TestABatchIsHashedAsEachOfItsRowsIs(t *testing.T) {
	id := data.UUIDValue(uuid.UUID{7})
	value := rapid.SampledFrom([]data.Value{
		{}, data.TextValue("1.50"), data.DecimalValue("1.50"), data.DecimalValue("-0"), data.IntValue(-3), id, id.Labelled("seven"), data.TextValue(strings.Repeat("x", 200)),
	})
	rapid.Check(t, func(t *rapid.T) {
		h := rapid.SampledFrom([]Hasher{{seed: 1}, {stable: []int{0, 2}}, {stable: []int{}}, {decimals: []int{1}}}).Draw(t, "hasher")
		rows := data.NewBatch(3)
		for _, row := range rapid.SliceOf(rapid.SliceOfN(value, 3, 3)).Draw(t, "rows") {
			rows.Append(data.Origin{}, row)
		}
		one, count := h, 0
		for i, got := range h.SumEach(rows) {
			count++
			if want := one.Sum(rows.Row(i, nil)); got != want {
				t.Fatalf("row %d has the hash %x, want %x", i, got, want)
			}
		}
		if count != rows.Len() {
			t.Fatalf("%d of %d rows were hashed", count, rows.Len())
		}
	})
}

type anywhere struct{ endpoint.Destination }

func (anywhere) Describe() endpoint.Description { return endpoint.Description{} }

// A recordingSink spells the lines and values of each write.
type recordingSink struct {
	endpoint.Sink
	route  endpoint.Route
	writes []string
}

func (s *recordingSink) Route(endpoint.Op) endpoint.Route { return s.route }

func (s *recordingSink) Write(_ context.Context, w endpoint.Write) (endpoint.Result, error) {
	var spelled strings.Builder
	for i, origin := range w.Rows.Origins {
		fmt.Fprint(&spelled, origin.Line, w.Rows.Cols[0].At(i))
	}
	s.writes = append(s.writes, spelled.String())
	return endpoint.Result{Created: w.Rows.Len()}, nil
}

func TestPackedRowsMakeTheSameWritesAsSingleOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, maxBytes := rapid.SampledFrom([]int{1, 7, 300, 5000}).Draw(t, "size"), rapid.SampledFrom([]int{1, 2000, 30_000, 1 << 20}).Draw(t, "bytes")
		lengths, tracked := rapid.SliceOfN(rapid.IntRange(0, 500), 1, 5).Draw(t, "lengths"), rapid.Bool().Draw(t, "tracked")
		var cells data.Column
		rows := PackedRows{Columns: make([]data.Packed, 1), Describe: func(row *Row, pick int32) error {
			row.Origin.Line = int64(pick)
			return nil
		}}
		for i := range rapid.IntRange(1, 500).Draw(t, "rows") {
			cells.Append(data.TextValue(strings.Repeat("x", lengths[i%len(lengths)])))
			if i%7 != 3 {
				rows.Picks = append(rows.Picks, int32(i))
			}
		}
		rows.Columns[0].Open(cells.AppendPacked(nil))

		writes := func(add func(*queue) error) []string {
			sink := &recordingSink{route: endpoint.Route{Bulk: pace.New(pace.Config{Parallel: 1}).Lane(pace.Sizes{Pinned: size}), MaxBytes: maxBytes}}
			counts := new(progress.Tracker)
			w := &Writer{workers: pace.NewWorkers(t.Context()), left: -1, queues: map[queueKey]*queue{}}
			w.Config = Config{Plan: &plan.Transfer{Destination: anywhere{}}, Sink: sink, Sending: t.Context(), Progress: counts, Rejects: progress.NewRejects(nil, counts)}
			q := w.queue(queueKey{op: endpoint.Merge})
			q.tracked = tracked
			for range 2 {
				if err := add(q); err != nil {
					t.Fatal(err)
				}
			}
			if err := w.Finish(nil); err != nil {
				t.Fatal(err)
			}
			return sink.writes
		}
		got := writes(func(q *queue) error { return q.addPacked(&rows) })
		want := writes(func(q *queue) (err error) {
			for i := 0; i < len(rows.Picks) && err == nil; i++ {
				pick := rows.Picks[i]
				err = q.add(data.Origin{Line: int64(pick)}, []data.Value{cells.At(int(pick))}, nil, new(RowState))
			}
			return err
		})
		if !slices.Equal(got, want) {
			t.Fatalf("got %d writes, want %d others", len(got), len(want))
		}

		batch := data.NewBatch(1)
		for _, pick := range rows.Picks {
			batch.Append(data.Origin{Line: int64(pick)}, []data.Value{cells.At(int(pick))})
		}
		goesAsItIs := batch.Len() <= size && size <= 2*batch.Len()
		if got := writes(func(q *queue) error { return q.addBatch(batch) }); !tracked && !goesAsItIs && !slices.Equal(got, want) {
			t.Fatalf("a batch gave %d writes, want %d others", len(got), len(want))
		}
	})
}
