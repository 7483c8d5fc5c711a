package write

import (
	"iter"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/mirror"
)

// A RowState is what the engine remembers of a row on its way out.
type RowState struct {
	Number    int // in the row file
	Key       data.Key
	Hash, was uint64
	id        uuid.UUID
	// extras is nil for most rows, which keeps a large batch small.
	extras *extras
	// Base is what the mirror knew of it, if that matters.
	Base *mirror.Entry
	// before holds what its update replaces, where that is journalled.
	before []byte
	// overwrites counts the edits that its update replaces.
	overwrites int32
	// Loaded is set if the mirror knows of it at all.
	Loaded bool
	// uncertain is set if a write that may have been applied went unanswered.
	uncertain bool
	// lost is set while its create must be looked for before it is sent again. losses counts those of this run.
	lost   *loss
	losses int8
	// derived is set if its id comes from its content, so that a run whose state is gone may have created it.
	derived bool
	// For a row that was matched: what this run does to it, and whether it is owed a second write.
	created, updated, owed bool
}

// extras never change, so copies of a RowState share them.
type extras struct{ mark, waiting data.Value }

// Carry gives the row copies of its Mark and of what is Waiting.
func (t *RowState) Carry(mark, waiting data.Value) {
	t.extras = nil
	if mark.Kind() != data.Null || waiting.Kind() != data.Null {
		t.extras = &extras{mark.Clone(), waiting.Clone()}
	}
}

// Mark returns the row's watermark.
func (t *RowState) Mark() data.Value {
	if t.extras == nil {
		return data.Value{}
	}
	return t.extras.mark
}

// Waiting returns the row's references that wait for the second pass, as [mapper.Outcome] has them.
func (t *RowState) Waiting() data.Value {
	if t.extras == nil {
		return data.Value{}
	}
	return t.extras.waiting
}

// A Batch is rows that travel together.
type Batch struct {
	// Rows holds all of each row, as the source has it.
	Rows *data.Batch
	// changes, if set, holds only the cells to send.
	changes *data.Batch
	// row states is nil where nothing needs remembering.
	States []RowState
	// matched means that the row states say what becomes of each row.
	matched bool
}

func (p *Batch) Len() int { return p.Rows.Len() }

// rowStateBytes is about what a row state takes, with the entries that it makes in the mirror's log.
const rowStateBytes = 240

func (p *Batch) bytes() int { return p.Rows.Size() + len(p.States)*rowStateBytes }

// reserve makes room for that many rows in all.
func (p *Batch) reserve(rows int) {
	p.Rows.Reserve(rows)
	if p.States != nil {
		p.States = slices.Grow(p.States, rows-p.Len())
	}
}

// payload returns what goes to the sink.
func (p *Batch) payload() *data.Batch {
	if p.changes != nil {
		return p.changes
	}
	return p.Rows
}

func (p *Batch) take(rows []int) *Batch {
	out := &Batch{Rows: p.Rows.Take(rows), matched: p.matched}
	if p.changes != nil {
		out.changes = p.changes.Take(rows)
	}
	if p.States != nil {
		for _, i := range rows {
			out.States = append(out.States, p.States[i])
		}
	}
	return out
}

// slice returns the rows from one index up to another.
func (p *Batch) slice(from, to int) *Batch { return p.take(data.Span(from, to)) }

// add appends a row. changes is nil if all of it is to be sent, and t if the batch has no row states.
func (p *Batch) add(origin data.Origin, row, changes []data.Value, t *RowState) {
	if p.Rows == nil {
		p.Rows = data.NewBatch(len(row))
	}
	if changes != nil && p.changes == nil {
		p.changes = p.Rows.Take(data.Span(0, p.Len()))
	}
	p.Rows.Append(origin, row)
	if p.changes != nil && changes == nil {
		p.changes.Append(origin, row)
	} else if p.changes != nil {
		p.changes.Append(origin, changes)
	}
	if t != nil {
		p.States = append(p.States, *t)
	}
}

func (p *Batch) IDs() []uuid.UUID {
	ids := make([]uuid.UUID, len(p.States))
	for i := range p.States {
		ids[i] = p.States[i].id
	}
	return ids
}

// InBatches gathers the rows that take accepts into sets to be matched. take may change a row's state.
func InBatches(rows iter.Seq2[*Row, error], size int, take func(*Row) bool) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		p := &Batch{}
		for row, err := range rows {
			if err != nil {
				yield(nil, err)
				return
			}
			if !take(row) {
				continue
			}
			p.add(row.Origin, row.Values, nil, &row.RowState)
			if p.Len() == size || p.Rows.Full() {
				if !yield(p, nil) {
					return
				}
				p = &Batch{}
			}
		}
		if p.Rows != nil {
			yield(p, nil)
		}
	}
}

// A Row is a row as it is kept between the scan and the writes, valid until the next.
type Row struct {
	Origin data.Origin
	Values []data.Value
	RowState
}

// PackedRows are some rows as they are kept between the scan and the writes, valid until the next.
type PackedRows struct {
	Columns []data.Packed
	// Picks says which of the columns' cells are theirs.
	Picks []int32
	// Describe gives row all but the values of one of them.
	Describe func(row *Row, pick int32) error
}

// widest returns the most that one of the rows can add to a batch's bytes.
func (r *PackedRows) widest() int {
	size := data.OriginBytes + rowStateBytes
	for c := range r.Columns {
		size += r.Columns[c].Widest()
	}
	return size
}

// addPacked appends those of the rows, with their row states if the batch is to have them.
func (p *Batch) addPacked(rows *PackedRows, picks []int32, tracked bool) error {
	if p.Rows == nil {
		p.Rows = data.NewBatch(len(rows.Columns))
	}
	p.Rows.Origins = slices.Grow(p.Rows.Origins, len(picks))
	var row Row
	for _, pick := range picks {
		if err := rows.Describe(&row, pick); err != nil {
			return err
		}
		p.Rows.Origins = append(p.Rows.Origins, row.Origin)
		if tracked {
			p.States = append(p.States, row.RowState)
		}
	}
	for c := range rows.Columns {
		p.Rows.Cols[c].AppendUnpacked(&rows.Columns[c], picks)
	}
	return nil
}
