package changes

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/state"
)

// Another transfer's delete may take rows of this one with it. Usually the source has lost
// them too, and its log says so. If it does not, they must be read again, and the log names none.

const cascadedFact = "cascaded"

// NoteCascade tells a transfer that follows a log of keys whose rows are about to be deleted by another.
func NoteCascade(ctx context.Context, stream *state.Stream, keys []data.Key) error {
	var noted []data.Key
	return stream.Change(ctx, cascadedFact, &noted, func() (state.Forget, error) {
		noted = append(noted, keys...)
		if len(noted) > maxKept {
			noted = []data.Key{{}} // which no scan gives
		}
		return state.Nothing, nil
	})
}

// explainsCascades reports whether a scan of some rows bears on every key that was noted before it began.
func (r *Reader) explainsCascades(x *Extent) bool {
	return !slices.ContainsFunc(r.cascaded, func(k data.Key) bool { return r.State.Shard().Has(k) && !x.Keys[k] })
}

// settleCascades drops those keys.
func (r *Reader) settleCascades(ctx context.Context) error {
	if len(r.cascaded) == 0 {
		return nil
	}
	settled := map[data.Key]bool{}
	for _, k := range r.cascaded {
		settled[k] = r.State.Shard().Has(k)
	}
	var noted []data.Key
	return r.State.Change(ctx, cascadedFact, &noted, func() (state.Forget, error) {
		noted = slices.DeleteFunc(noted, func(k data.Key) bool { return settled[k] })
		return state.Nothing, nil
	})
}
