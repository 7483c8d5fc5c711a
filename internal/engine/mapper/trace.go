package mapper

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/mask"
)

// A Step is one search that a row made: of a value map, a lookup table or the table of a reference.
type Step struct {
	// In says where it looked, and for a reference Field says for which column.
	In    string `json:"in"`
	Field string `json:"field,omitempty"`
	Key   string `json:"key"`
	// Found is what it found, if it found anything.
	Found *string `json:"found"`
}

// A RowTrace is all that the mapper did with one row. Its values are its own.
type RowTrace struct {
	Outcome
	// Values has each field, converted. One that cannot be is a bad value, and one that was not computed is unset.
	Values []data.Value
	Steps  []Step
}

// Trace maps a few rows, and keeps how each field came to its value.
func Trace(ctx context.Context, c Config, b *data.Batch) (traces []RowTrace, err error) {
	m := New(c, data.Shard{})
	m.tracing, m.resolver.tracing = true, true
	p, err := m.Begin(ctx, b)
	if err != nil {
		return nil, err
	}
	err = p.Each(ctx, func(o *Outcome) {
		t := RowTrace{Outcome: *o, Steps: p.steps[o.Index]}
		t.Row = nil
		for field := range p.columns {
			t.Values = append(t.Values, p.valueOf(field).Clone())
		}
		traces = append(traces, t)
	})
	return traces, err
}

// valueOf converts one field of the current row, whatever became of the others.
func (p *Mapping) valueOf(field int) data.Value {
	o := &p.outcome
	switch {
	case o.at.dropped && !slices.Contains(p.plan.Load.Key, field):
		return data.UnsetValue()
	case o.Reject == nil && !o.Filtered:
		return o.Row[field]
	}
	cells, row := p.cell(field, o.at)
	v, _, err := p.columns[field].convert(cells.At(row))
	switch {
	case err == nil:
		return v
	case p.columns[field].Personal:
		return data.BadValue("it cannot be loaded", mask.Hidden)
	}
	return data.BadValue(fault.As(err).Msg, cells.At(row).String())
}

func (p *Mapping) addStep(row int, steps ...Step) {
	if p.steps == nil {
		p.steps = map[int][]Step{}
	}
	p.steps[row] = append(p.steps[row], steps...)
}

func formulaStep(a formula.Answer, key string, hidden bool) Step {
	s := Step{In: "map " + a.Map, Key: key}
	if a.Group != nil {
		s.In = a.Group.Table.String() + " by " + strings.Join(a.Group.Keys.Names(), ", ")
	}
	var found []string
	for i, v := range a.Values {
		text := v.String()
		if a.Group != nil {
			text = a.Group.Fields[i] + " = " + text
		}
		found = append(found, text)
	}
	switch {
	case a.Missed || found == nil:
	case hidden:
		s.Found = new(mask.Hidden)
	default:
		s.Found = new(strings.Clone(strings.Join(found, ", ")))
	}
	return s
}

// KeyCells returns the current row's key as a reject would show it. They last until the next row.
func (p *Mapping) KeyCells(cells []data.Value) []data.Value {
	for _, k := range p.plan.Load.Key {
		column, i := p.cell(k, p.outcome.at)
		cells = append(cells, p.columns[k].given(column.At(i)))
	}
	return cells
}

// ConvertTyped returns a part of a key that a person typed, as the destination would hold it, or null if it could not.
// For a reference they type the key of its row.
func (m *Mapper) ConvertTyped(ctx context.Context, field int, text string) (data.Value, error) {
	v := data.TextValue(text)
	if ref := m.plan.Fields[field].Reference; ref != nil {
		inputs := make([]data.Value, len(ref.Inputs))
		for _, o := range ref.Options {
			if len(o.Key) == 1 && !o.Default {
				inputs[o.Key[0]] = v
			}
			if o.When >= 0 {
				inputs[o.When] = data.BoolValue(true)
			}
		}
		answers, err := m.resolver.Resolve(ctx, field, [][]data.Value{inputs})
		if err != nil {
			return v, err
		}
		v = answers[0].Value
	}
	converted, err := m.Convert(field, v)
	if err != nil {
		return data.Value{}, nil
	}
	return converted, nil
}
