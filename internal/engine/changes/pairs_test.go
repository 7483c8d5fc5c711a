package changes

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/state"
)

// TestNoKeyOutlivesItsRowsOrGoesBeforeThem plays runs, some of them killed, against a plain model of both ends.
func TestNoKeyOutlivesItsRowsOrGoesBeforeThem(t *testing.T) {
	ctx := t.Context()
	id := func(n int) []data.Value { return []data.Value{data.IntValue(int64(n))} }
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		store, err := state.Scratch(ctx)
		must(err)
		defer store.Close()
		stream, err := store.Claim(ctx, state.Claim{})
		must(err)
		source, loaded, changed, whole := map[int]data.Key{}, map[data.Key]bool{}, map[int]bool{}, true

		for range 12 {
			for range rapid.IntRange(0, 3).Draw(t, "edits") {
				row, key := rapid.IntRange(0, 4).Draw(t, "row"), rapid.IntRange(0, 7).Draw(t, "key")
				source[row], changed[row] = data.HashKey([]byte{byte(key)}, 0), true
				if key == 0 {
					delete(source, row)
				}
			}
			ps := newPairs(stream, data.Schema{{Name: "id"}})
			var rows []Row
			var deleted [][]data.Value
			present := map[data.Key]bool{}
			for row := range 5 {
				if key, ok := source[row]; ok && (whole || changed[row]) {
					rows, present[key] = append(rows, Row{Key: key, ID: data.BytesValue([]byte(data.EncodeKey(id(row), []int{0})))}), true
				} else if changed[row] {
					deleted = append(deleted, id(row))
				}
			}
			must(ps.see(ctx, rows, whole))
			var gone []data.Key
			if whole {
				err, gone = ps.endWhole(ctx), slices.Collect(maps.Keys(loaded))
			} else {
				gone, err = ps.endSome(ctx, deleted, present)
			}
			if errors.Is(err, ErrNeedsWhole) {
				whole = true
				continue
			}
			must(err)
			for _, key := range gone {
				delete(loaded, key)
			}
			maps.Copy(loaded, present)
			if rapid.Bool().Draw(t, "killed") {
				continue
			}
			must(ps.settle(ctx))
			changed, whole = map[int]bool{}, false

			want := map[data.Key]bool{}
			for _, key := range source {
				want[key] = true
			}
			if !maps.Equal(loaded, want) {
				t.Fatalf("the destination has %d keys, and the source %d", len(loaded), len(want))
			}
		}
	})
}
