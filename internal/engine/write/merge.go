package write

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/merge"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/plan"
)

// A Merger decides which of a row's differences from the destination to write.
// It is a three-way merge, whose base is the source row as it was last sent.
type Merger struct {
	plan   *plan.Transfer
	rule   merge.Rule
	fields *mirror.FieldHasher
	rules  []endpoint.ColumnRule // by column
	// units has, for each column, the one that gives its unit, or -1.
	units []int
	// differs marks the columns in which the current rows differ, and send those of them to write.
	differs, send []bool
	hashes        mirror.Fields
}

// NewMerger returns one for the rows of a plan.
func NewMerger(p *plan.Transfer) Merger {
	schema := p.Load.Schema
	m := Merger{plan: p, fields: mirror.NewFieldHasher(schema), differs: make([]bool, len(schema)), send: make([]bool, len(schema))}
	m.rules = p.Destination.Describe().Rules.Of(schema)
	m.rule = merge.Rule{Columns: merge.Updatable(schema), Newest: p.Load.Newest, Typed: p.ID != "", Schema: schema}
	for _, f := range schema {
		m.units = append(m.units, slices.IndexFunc(schema, func(unit data.Field) bool { return f.Unit != "" && unit.Name == f.Unit }))
	}
	return m
}

// findDifferences turns to a source row and the destination's, and reports whether they differ. All differences are to be written.
func (m *Merger) findDifferences(row, old []data.Value) bool {
	differ := m.rule.Differ(row, old, m.differs)
	copy(m.send, m.differs)
	return differ
}

// addRespelled adds to the differences what a guess at how a column is stored would hide: a change in the source.
func (m *Merger) addRespelled(base mirror.Fields, row, old []data.Value) (added bool) {
	for _, c := range m.rule.Columns {
		v := row[c]
		if !m.rule.Schema[c].StoresIsGuess || v.Absent() || v.Equal(old[c]) || slices.Contains(m.plan.Load.Key, c) {
			continue
		}
		if m.fields.Covers(base, c) && !m.fields.Has(base, c, v) {
			m.differs[c], m.send[c], added = true, true, true
		}
	}
	return added
}

// mayBeBase reports whether a held value is the one last sent, or what a destination makes of that in its usual forms.
func (m *Merger) mayBeBase(base mirror.Fields, c int, held data.Value) bool {
	field := &m.rule.Schema[c]
	if field.Stores == nil {
		return m.fields.Has(base, c, held)
	}
	forms := []data.Value{held, {}, data.TextValue(strings.ToLower(held.Raw()))}
	return slices.ContainsFunc(forms, func(sent data.Value) bool { return field.Holds(sent, held) && m.fields.Has(base, c, sent) })
}

// keepChanged leaves only the differences in fields whose source has changed,
// and those that go with them. It counts the edits that this pass overwrites.
func (m *Merger) keepChanged(base mirror.Fields, row, old []data.Value, withheld []int) (overwrites int32) {
	schema := m.plan.Load.Schema
	var anyChanged, waitingChanged bool
	for c, v := range row {
		changed := !m.plan.Fields[c].Info.Volatile && !m.fields.Has(base, c, v)
		m.send[c] = m.differs[c] && changed
		anyChanged, waitingChanged = anyChanged || changed, waitingChanged || changed && m.rules[c].Waits != nil
	}
	for c := range row {
		if m.plan.Fields[c].Info.Volatile && anyChanged || m.rules[c].Waits != nil && waitingChanged {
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
			!m.mayBeBase(base, c, old[c]) && !m.fields.Has(base, c, data.UnsetValue())
		if edited && !slices.Contains(withheld, c) {
			overwrites++
		}
	}
	return overwrites
}

// keepFinishing leaves only the differences in what a second pass is for.
func (m *Merger) keepFinishing() {
	for c := range m.plan.Load.Schema {
		m.send[c] = m.send[c] && (m.rules[c].Waits != nil || m.plan.Fields[c].Reference != nil && len(m.plan.Load.Key) > 0)
	}
}

// cells appends the row to write, in which the other cells are unset. It appends nothing if there is nothing to write.
func (m *Merger) cells(out, row, old []data.Value, withheld []int) []data.Value {
	load := &m.plan.Load
	for _, c := range withheld {
		m.send[c] = false
	}
	var sends, sendsWaiting, sendsList bool
	for c, rule := range m.rules {
		if m.send[c] {
			sends = true
			sendsWaiting = sendsWaiting || rule.Waits != nil
			sendsList = sendsList || rule.List != nil
		}
	}
	for c := 0; sends && c < len(row); c++ {
		f := &load.Schema[c]
		finds := f.Locates || m.plan.ID == "" && (c == load.Newest || slices.Contains(load.Key, c))
		switch {
		// The columns that wait go together.
		case m.send[c], finds, m.rules[c].Waits != nil && sendsWaiting:
			out = append(out, row[c])
		// One list would reset the others.
		case m.rules[c].List != nil && sendsList && row[c].Kind() != data.Unset && !slices.Contains(withheld, c):
			out = append(out, old[c])
		default:
			out = append(out, data.UnsetValue())
		}
	}
	return out
}

// Agrees reports whether a row of the destination holds all that its base says, apart from its key.
func (m *Merger) Agrees(base mirror.Fields, held []data.Value) bool {
	for c, v := range held {
		compared := m.fields.Covers(base, c) && !m.plan.Fields[c].Info.Volatile && !slices.Contains(m.plan.Load.Key, c)
		if compared && !m.fields.Has(base, c, v) {
			return false
		}
	}
	return true
}

// AllFields returns the hashes of a row that has been written whole. They last until the next call.
func (m *Merger) AllFields(row []data.Value) mirror.Fields {
	m.hashes = m.hashes[:0]
	for c := 0; m.plan.ByField && c < len(row); c++ {
		m.hashes = m.fields.Append(m.hashes, c, row[c])
	}
	return m.hashes
}

// someFields is allFields for a row of which only the columns that pass are certain.
func (m *Merger) someFields(row []data.Value, certain func(column int) bool) mirror.Fields {
	m.hashes = m.hashes[:0]
	for c, v := range row {
		if certain(c) {
			m.hashes = m.fields.Append(m.hashes, c, v)
		}
	}
	return m.hashes
}

// asSent returns a value that was read back as it would have been sent: a reference with its likely table.
func (m *Merger) asSent(column int, held, source data.Value) data.Value {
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
func (m *Merger) guessBase(h *Hasher, hash uint64, row, old []data.Value) mirror.Fields {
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
		if h.Sum(guess) == hash {
			return slices.Clone(m.AllFields(guess))
		}
	}
	return nil
}
