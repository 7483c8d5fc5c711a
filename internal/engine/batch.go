package engine

import (
	"iter"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/mirror"
)

// A rowState is what the engine remembers of a row on its way out.
type rowState struct {
	number    int // in the row file
	key       data.Key
	hash, was uint64
	id        uuid.UUID
	mark      data.Value // its watermark
	// waiting holds its references that wait for the second pass, as [derived] does.
	waiting data.Value
	// base is what the mirror knew of it, if that matters.
	base *mirror.Entry
	// before holds what its update replaces, where that is journalled.
	before []byte
	// overwrites counts the edits that its update replaces.
	overwrites int32
	// loaded is set if the mirror knows of it at all.
	loaded bool
	// uncertain is set if a write that may have been applied went unanswered.
	uncertain bool
	// derived is set if its id comes from its content, so that a run whose state is gone may have created it.
	derived bool
	// For a row that was matched: what this run does to it, and whether it is owed a second write.
	created, updated, owed bool
}

// A writeBatch is rows that travel together.
type writeBatch struct {
	// rows holds all of each row, as the source has it.
	rows *data.Batch
	// changes, if set, holds only the cells to send.
	changes *data.Batch
	// row states is nil where nothing needs remembering.
	states []rowState
	// matched means that the row states say what becomes of each row.
	matched bool
}

func (p *writeBatch) len() int { return p.rows.Len() }

// rowStateBytes is about what a row state takes, with the entries that it makes in the mirror's log.
const rowStateBytes = 240

func (p *writeBatch) bytes() int { return p.rows.Size() + len(p.states)*rowStateBytes }

// reserve makes room for that many rows in all.
func (p *writeBatch) reserve(rows int) {
	p.rows.Reserve(rows)
	if p.states != nil {
		p.states = slices.Grow(p.states, rows-p.len())
	}
}

// payload returns what goes to the sink.
func (p *writeBatch) payload() *data.Batch {
	if p.changes != nil {
		return p.changes
	}
	return p.rows
}

func (p *writeBatch) take(rows []int) *writeBatch {
	out := &writeBatch{rows: p.rows.Take(rows), matched: p.matched}
	if p.changes != nil {
		out.changes = p.changes.Take(rows)
	}
	if p.states != nil {
		for _, i := range rows {
			out.states = append(out.states, p.states[i])
		}
	}
	return out
}

// slice returns the rows from one index up to another.
func (p *writeBatch) slice(from, to int) *writeBatch { return p.take(data.Span(from, to)) }

// add appends a row. changes is nil if all of it is to be sent, and t if the batch has no row states.
func (p *writeBatch) add(origin data.Origin, row, changes []data.Value, t *rowState) {
	if p.rows == nil {
		p.rows = data.NewBatch(len(row))
	}
	if changes != nil && p.changes == nil {
		p.changes = p.rows.Take(data.Span(0, p.len()))
	}
	p.rows.Append(origin, row)
	if p.changes != nil && changes == nil {
		p.changes.Append(origin, row)
	} else if p.changes != nil {
		p.changes.Append(origin, changes)
	}
	if t != nil {
		p.states = append(p.states, *t)
	}
}

func (p *writeBatch) ids() []uuid.UUID {
	ids := make([]uuid.UUID, len(p.states))
	for i := range p.states {
		ids[i] = p.states[i].id
	}
	return ids
}

// inBatches gathers the rows that take accepts into sets to be matched. take may change a row's state.
func inBatches(rows iter.Seq2[*storedRow, error], size int, take func(*storedRow) bool) iter.Seq2[*writeBatch, error] {
	return func(yield func(*writeBatch, error) bool) {
		p := &writeBatch{}
		for row, err := range rows {
			if err != nil {
				yield(nil, err)
				return
			}
			if !take(row) {
				continue
			}
			p.add(row.origin, row.values, nil, &row.rowState)
			if p.len() == size || p.rows.Full() {
				if !yield(p, nil) {
					return
				}
				p = &writeBatch{}
			}
		}
		if p.rows != nil {
			yield(p, nil)
		}
	}
}
