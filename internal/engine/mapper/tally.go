package mapper

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/mask"
	"github.com/sluice/sluice/internal/misses"
	"github.com/sluice/sluice/internal/plan"
)

// A rowMiss is a value that a row of the batch did not find.
type rowMiss struct {
	misses.Miss
	row int
}

// account counts what was adjusted in the current row, if that is to be written.
func (p *Mapping) account() {
	o := &p.outcome
	foreign := o.Keyed && !p.shard.Has(o.Key) || !o.Keyed && p.keyer != nil && p.shard.Index != 0
	if foreign && p.missed != nil {
		if p.foreign == nil {
			p.foreign = map[int]bool{}
		}
		p.foreign[o.Index] = true
	}
	if foreign || o.Reject != nil || o.Filtered || !p.counts() {
		return
	}
	for _, field := range p.adjusting {
		if p.Adjusted == nil {
			p.Adjusted = make([]int64, len(p.columns))
		}
		p.Adjusted[field]++
	}
}

// counts reports whether this shard counts for the batch. Every shard maps all the rows of a transfer with no key.
func (p *Mapping) counts() bool { return p.keyer != nil || p.shard.Index == 0 }

// Misses returns the values that the shard's rows did not find, once they have been visited.
func (p *Mapping) Misses() (all []misses.Miss) {
	for _, m := range p.missed {
		if !p.foreign[m.row] && p.counts() {
			all = append(all, m.Miss)
		}
	}
	return all
}

// watch takes an answer of a lookup or a value map.
func (p *Mapping) watch(a formula.Answer) {
	place := misses.Place{Kind: misses.Map, Name: a.Map}
	if a.Group != nil {
		place = misses.Place{Kind: misses.Lookup, Name: a.Group.Table.String() + " by " + strings.Join(a.Group.Keys.Names(), ", ")}
	}
	key := strings.TrimSpace(data.KeyText(a.Key, data.Span(0, len(a.Key))))
	personal := p.plan.IsPersonal(a.Columns)
	if personal {
		key = mask.Hidden
	}
	if a.Missed {
		p.missed = append(p.missed, rowMiss{misses.Miss{Place: place, Value: key}, a.Row})
	}
	if p.tracing {
		p.addStep(a.Row, formulaStep(a, key, personal || p.plan.Masking && p.feedsMask()))
	}
}

// feedsMask reports whether a lookup's answer may end up in a masked field.
func (p *Mapping) feedsMask() bool {
	return slices.ContainsFunc(p.plan.Fields, func(f plan.Field) bool { return f.Mask != nil && f.Info.Connections != nil })
}

// missChoices notes the values of a rejected row that are no choices, in all of those fields, so that one run shows them all.
func (p *Mapping) missChoices(fields []int, at cursor) {
	for _, field := range fields {
		to := &p.plan.Load.Schema[field]
		if to.Choices == nil {
			continue
		}
		cells, row := p.cell(field, at)
		_, _, err := p.columns[field].convert(cells.At(row))
		unknown, _ := errors.AsType[convert.NoChoice](err)
		for _, value := range unknown.Values {
			if p.columns[field].Personal {
				value = mask.Hidden
			}
			miss := misses.Miss{Place: misses.Place{Kind: misses.Choice, Name: to.Name}, Value: strings.Clone(value)}
			p.missed = append(p.missed, rowMiss{miss, p.outcome.Index})
		}
	}
}
