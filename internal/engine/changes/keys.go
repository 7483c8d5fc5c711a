package changes

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/plan"
)

// A Row is one of the scan's that has a key, whatever became of it.
type Row struct {
	Key data.Key
	// ID is set if the reader [Reader.WantsIDs].
	ID data.Value
}

// KeyIsID reports whether a transfer's key is just the columns of the id, so that each follows from the other.
func KeyIsID(p *plan.Transfer) bool {
	var columns []int
	for _, k := range p.Load.Key {
		f := p.Fields[k]
		if f.Reference != nil || f.Column < 0 {
			return false
		}
		columns = append(columns, f.Column)
	}
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(columns))), slices.Sorted(slices.Values(p.RowID)))
}

// WantsIDs reports whether See needs them.
func (r *Reader) WantsIDs() bool { return r.pairs != nil }

// See takes in rows of the scan.
func (r *Reader) See(ctx context.Context, rows []Row) error {
	if !r.Whole() {
		for _, row := range rows {
			r.keys[row.Key] = true
		}
	}
	if r.pairs == nil {
		return nil
	}
	if r.Whole() {
		if err := r.beginWhole(ctx); err != nil {
			return err
		}
	}
	return r.pairs.see(ctx, rows, r.Whole())
}

// An Extent is what a scan of only some rows says of the destination's keys.
type Extent struct {
	// Keys are all that it bears on. Gone are those of them that the source no longer has, unless the scan gave them.
	Keys, Gone map[data.Key]bool
	// Loaded is about how many rows the transfer has in the destination.
	Loaded int
}

// End is called when the scan has, and before any write. It returns nil if the scan was whole.
func (r *Reader) End(ctx context.Context) (_ *Extent, err error) {
	if r.Whole() {
		err = r.beginWhole(ctx)
		if err == nil && r.pairs != nil {
			err = r.pairs.endWhole(ctx)
		}
		return nil, err
	}
	x := &Extent{Keys: r.keys, Gone: map[data.Key]bool{}}
	if r.Plan.Job.Deletes {
		err = r.addGone(ctx, x)
	}
	if err == nil && !r.explainsCascades(x) {
		err = ErrNeedsWhole
	}
	if errors.Is(err, ErrNeedsWhole) {
		return nil, cmp.Or(r.beginWhole(ctx), err)
	}
	return x, err
}

func (r *Reader) addGone(ctx context.Context, x *Extent) (err error) {
	var gone []data.Key
	switch {
	case r.pairs == nil:
		gone, err = r.keysOf(ctx, r.changes.Deleted)
	case r.nameless.Load():
		err = ErrNeedsWhole
	default:
		gone, err = r.pairs.endSome(ctx, r.changes.Deleted, r.keys)
	}
	x.Loaded = int(*r.Position.Loaded)
	for _, k := range slices.Concat(gone, r.Position.Gone) {
		x.Gone[k], x.Keys[k] = true, true
	}
	return err
}

// keysOf maps ids to the keys that they are.
func (r *Reader) keysOf(ctx context.Context, ids [][]data.Value) (keys []data.Key, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	config := r.Mapper
	config.Plan = r.Plan.Only(r.Plan.Load.Key, false)
	b := data.NewBatch(len(config.Plan.Columns))
	row := make([]data.Value, len(b.Cols))
	for _, id := range ids {
		for i, column := range config.Plan.Columns {
			if place := slices.Index(r.Plan.Log.Key, column); place >= 0 {
				row[i] = id[place]
			}
		}
		b.Append(data.Origin{}, row)
	}
	mapping, err := mapper.New(config, data.Shard{}).Begin(ctx, b)
	if err != nil {
		return nil, err
	}
	err = mapping.Each(ctx, func(o *mapper.Outcome) {
		if o.Keyed {
			keys = append(keys, o.Key)
		}
	})
	return keys, err
}
