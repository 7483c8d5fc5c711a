package write

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/merge"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/plan"
)

// A merger decides which of a row's differences from the destination to write.
// It is a three-way merge, whose base is the source row as it was last sent.
type merger struct {
	plan   *plan.Transfer
	rule   merge.Rule
	fields *mirror.FieldHasher
	// units has, for each column, the one that gives its unit, or -1.
	units []int
	// differs marks the columns in which the current rows differ, and send those of them to write.
	differs, send []bool
	hashes        mirror.Fields
}

func NewMerger(p *plan.Transfer) merger {
	schema := p.Load.Schema
	m := merger{plan: p, fields: mirror.NewFieldHasher(schema), differs: make([]bool, len(schema)), send: make([]bool, len(schema))}
	m.rule = merge.Rule{Columns: merge.Updatable(schema), Newest: p.Load.Newest, Typed: p.ID != ""}
	for _, f := range schema {
		m.units = append(m.units, slices.IndexFunc(schema, func(unit data.Field) bool { return f.Unit != "" && unit.Name == f.Unit }))
	}
	return m
}

// findDifferences turns to a source row and the destination's, and reports whether they differ. All differences are to be written.
func (m *merger) findDifferences(row, old []data.Value) bool {
	differ := m.rule.Differ(row, old, m.differs)
	copy(m.send, m.differs)
	return differ
}

// keepChanged leaves only the differences in fields whose source has changed,
// and those that go with them. It counts the edits that this pass overwrites.
func (m *merger) keepChanged(base mirror.Fields, row, old []data.Value, withheld []int) (overwrites int32) {
	schema := m.plan.Load.Schema
	var anyChanged, stateChanged bool
	for c, v := range row {
		changed := !m.plan.Fields[c].Info.Volatile && !m.fields.Has(base, c, v)
		m.send[c] = m.differs[c] && changed
		anyChanged, stateChanged = anyChanged || changed, stateChanged || changed && schema[c].Last != nil
	}
	for c := range row {
		if m.plan.Fields[c].Info.Volatile && anyChanged || schema[c].Last != nil && stateChanged {
			m.send[c] = m.differs[c]
		}
	}
	// An amount needs its currency, and another currency changes what every amount means.
	for c, unit := range m.units {
		if unit >= 0 && m.send[c] {
			m.send[unit] = m.differs[unit]
		}
	}
	for c, unit := range m.units {
		if unit >= 0 && m.send[unit] {
			m.send[c] = m.differs[c]
		}
	}
	for c := range row {
		edited := m.send[c] && !schema[c].Reduced && !m.plan.Fields[c].Info.Volatile && m.fields.Covers(base, c) &&
			!m.fields.Has(base, c, old[c]) && !m.fields.Has(base, c, data.UnsetValue())
		if edited && !slices.Contains(withheld, c) {
			overwrites++
		}
	}
	return overwrites
}

// keepFinishing leaves only the differences in what a second pass is for.
func (m *merger) keepFinishing() {
	for c, f := range m.plan.Load.Schema {
		m.send[c] = m.send[c] && (f.Last != nil || m.plan.Fields[c].Reference != nil && len(m.plan.Load.Key) > 0)
	}
}

// cells appends the row to write, in which the other cells are unset. It appends nothing if there is nothing to write.
func (m *merger) cells(out, row, old []data.Value, withheld []int) []data.Value {
	load := &m.plan.Load
	for _, c := range withheld {
		m.send[c] = false
	}
	var sends, sendsState, sendsParties bool
	for c, f := range load.Schema {
		sends, sendsState, sendsParties = sends || m.send[c], sendsState || m.send[c] && f.Last != nil, sendsParties || m.send[c] && f.Many
	}
	for c := 0; sends && c < len(row); c++ {
		f := &load.Schema[c]
		finds := f.Locates || m.plan.ID == "" && (c == load.Newest || slices.Contains(load.Key, c))
		switch {
		// A state sent without its status reason would reset the reason.
		case m.send[c], finds, f.Last != nil && sendsState:
			out = append(out, row[c])
		// One list of parties would reset the others.
		case f.Many && sendsParties && row[c].Kind() != data.Unset && !slices.Contains(withheld, c):
			out = append(out, old[c])
		default:
			out = append(out, data.UnsetValue())
		}
	}
	return out
}

// Agrees reports whether a row of the destination holds all that its base says, apart from its key.
func (m *merger) Agrees(base mirror.Fields, held []data.Value) bool {
	for c, v := range held {
		compared := m.fields.Covers(base, c) && !m.plan.Fields[c].Info.Volatile && !slices.Contains(m.plan.Load.Key, c)
		if compared && !m.fields.Has(base, c, v) {
			return false
		}
	}
	return true
}

// AllFields returns the hashes of a row that has been written whole. They last until the next call.
func (m *merger) AllFields(row []data.Value) mirror.Fields {
	m.hashes = m.hashes[:0]
	for c := 0; m.plan.ByField && c < len(row); c++ {
		m.hashes = m.fields.Append(m.hashes, c, row[c])
	}
	return m.hashes
}

// someFields is allFields for a row of which only the columns that pass are certain.
func (m *merger) someFields(row []data.Value, certain func(column int) bool) mirror.Fields {
	m.hashes = m.hashes[:0]
	for c, v := range row {
		if certain(c) {
			m.hashes = m.fields.Append(m.hashes, c, v)
		}
	}
	return m.hashes
}

// asSent returns a value that was read back as it would have been sent: a reference with its likely table.
func (m *merger) asSent(column int, held, source data.Value) data.Value {
	targets := m.plan.Load.Schema[column].Targets
	if held.Kind() != data.UUID || targets == nil {
		return held
	}
	return data.RefValue(held.UUID(), cmp.Or(source.Table(), targets[0]))
}

// maxGuessed bounds the differences that guessBase tries every way of.
const maxGuessed = 12

// guessBase finds the row that a hash was made of, on the assumption that each
// cell was the source's or the destination's. It returns nil if none is.
func (m *merger) guessBase(h *Hasher, hash uint64, row, old []data.Value) mirror.Fields {
	var differing []int
	for c, differs := range m.differs {
		if differs {
			differing = append(differing, c)
		}
	}
	guess := slices.Clone(row)
	guessed := min(len(differing), maxGuessed)
	for edited := range 1 << guessed {
		for i, c := range differing {
			guess[c] = m.asSent(c, old[c], row[c])
			if i < guessed && edited>>i&1 == 1 {
				guess[c] = row[c]
			}
		}
		if h.Sum(guess, nil) == hash {
			return slices.Clone(m.AllFields(guess))
		}
	}
	return nil
}
