package mapper

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
)

// Gather is [Mapping.Each] for those who want the rows as a batch. It returns those that keep
// accepts, which must have come through. An outcome's Row is sure to have only the key.
func (p *Mapping) Gather(ctx context.Context, keep func(*Outcome) bool) (*data.Batch, error) {
	// A check of the whole row may change any of its cells.
	inRows := func(field int) bool { return p.converted[field] == nil || p.plan.CheckRow != nil }
	p.rest = slices.DeleteFunc(p.rest, func(field int) bool { return !inRows(field) && field != p.plan.Load.Newest })
	rowWise := slices.DeleteFunc(data.Span(0, len(p.columns)), func(field int) bool { return !inRows(field) })

	out, kept := data.NewBatch(len(p.columns)), make([]int32, 0, p.batch.Len())
	for _, field := range rowWise {
		out.Cols[field].Grow(p.batch.Len(), 0)
	}
	err := p.Each(ctx, func(o *Outcome) {
		if !keep(o) {
			return
		}
		kept = append(kept, int32(o.Index))
		for _, field := range rowWise {
			out.Cols[field].Append(o.Row[field])
		}
	})
	if err != nil {
		return nil, err
	}

	all := len(kept) == p.batch.Len()
	for field, cells := range p.converted {
		switch {
		case inRows(field):
		case all:
			out.Cols[field] = *cells
		default:
			out.Cols[field].AppendPicks(cells, kept)
		}
	}
	out.Origins = p.batch.Origins
	if !all {
		out.Origins = make([]data.Origin, len(kept))
		for i, index := range kept {
			out.Origins[i] = p.batch.Origins[index]
		}
	}
	return out, nil
}
