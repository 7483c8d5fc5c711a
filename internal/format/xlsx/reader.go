// Package xlsx reads and writes Excel workbooks, as streams.
//
// A value is read from what the cell stores, never from how it is shown: the
// number format only tells a date or a code from a number. Text is written as
// text, so that it can never be taken for a formula.
package xlsx

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// A table is how the rows of one sheet are laid out.
type table struct {
	sheet sheet
	*format.Layout
	// own is set for a sheet as Sluice wrote it, in which every row under the first is a record.
	own      bool
	declared []declared
	merges   []area
	schema   data.Schema
	// columns has the schema's index for each column of the sheet, or -1 if it has no name.
	columns []int
	// mentionsTotal is set if a record starts as a subtotal might.
	mentionsTotal bool
}

// Open finds the header of a sheet, and reads it through to learn what its columns hold.
func Open(f format.File) (*format.Table, error) {
	b, err := openBook(f)
	if err != nil {
		return nil, err
	}
	chosen, rows, err := b.chooseSheet()
	if err != nil {
		return nil, err
	}
	t := &table{sheet: chosen, own: b.isOwn(chosen)}
	if t.declared, err = b.declaredTables(chosen); err != nil {
		return nil, err
	}
	// The merged cells are listed last, and most sheets have none below their titles.
	w, err := t.survey(b, rows)
	if w != nil && slices.ContainsFunc(w.merges, func(a area) bool { return t.Layout == nil || a.bottom >= t.HeaderLine() }) {
		t.merges = w.merges
		sortAreas(t.merges)
		w, err = t.survey(b, rows)
	}
	if t.Layout != nil && w != nil && !t.own {
		err = errors.Join(err, t.checkEnd(w))
	}
	if err == nil && !t.own && (t.mentionsTotal || t.ShowsSubtotals(t.FirstRows, t.lastRows(w))) {
		err = t.findSubtotals(b)
	}
	if err != nil {
		return nil, err
	}
	return &format.Table{Schema: t.schema, Notes: append(t.Notes, b.unread(chosen)...), Read: t.read}, nil
}

// survey lays the table out, and learns the kinds of its columns. If the layout
// is in doubt it still returns a finished walk, whose merges may settle that.
func (t *table) survey(b *book, rows []format.Sampled) (*walk, error) {
	w := &walk{book: b}
	doubt := t.lay(b, rows)
	if t.Layout == nil {
		if err := w.each(t.sheet, func(*row) error { return nil }); err != nil {
			return nil, err
		}
		return w, doubt
	}
	if err := b.CutFooter(t.Layout, t.pass(b, true)); err != nil {
		return nil, err
	}
	if err := t.learnKinds(w); err != nil {
		return nil, err
	}
	return w, doubt
}

func (t *table) learnKinds(w *walk) error {
	t.schema, t.columns = nil, slices.Repeat([]int{-1}, format.MaxColumns)
	for i, name := range t.Names {
		if name != "" {
			t.columns[i], t.schema = len(t.schema), append(t.schema, data.Field{Name: name})
		}
	}
	return t.eachRecord(w, func(int, string) {}, func(r *row, isHeading bool) error {
		for i, column := range r.columns {
			if c := t.columns[column]; c >= 0 && !isHeading {
				t.schema[c].Kind = format.Widen(t.schema[c].Kind, r.values[i].Kind())
			}
		}
		if len(r.values) > 0 && r.values[0].Kind() == data.Text {
			t.mentionsTotal = t.mentionsTotal || format.MentionsTotal([]byte(r.values[0].Raw()))
		}
		return nil
	})
}

// findSubtotals leaves them out. Their labels then have no say in the kinds of the columns.
func (t *table) findSubtotals(b *book) error {
	err := b.FindSubtotals(t.Layout, t.pass(b, false))
	if err != nil || !t.HasSubtotals() {
		return err
	}
	return t.learnKinds(&walk{book: b})
}

// eachRecord calls visit with each record, and leaveOut with each row among
// them that is none. A heading is one cell that is merged across the whole table.
func (t *table) eachRecord(w *walk, leaveOut func(line int, what string), visit func(r *row, isHeading bool) error) error {
	merged := filler{ahead: t.merges}
	named := func(column int) bool { return t.columns[column] >= 0 }
	return w.each(t.sheet, func(r *row) error {
		switch {
		case !t.Holds(r.number), r.blank && !t.own:
			return nil
		case t.own:
			return visit(r, false)
		case t.isTotals(r.number):
			leaveOut(r.number, "the totals row of a table")
			return nil
		case t.IsSubtotal(r.number):
			leaveOut(r.number, format.Subtotal)
			return nil
		}
		if first := r.values[0]; first.Kind() == data.Text && first.Raw() != "" && t.Suspects(first.Raw()) {
			what, err := w.NoRecord(t.Layout, r.sampled().Widened(len(t.Names)))
			if what != "" {
				leaveOut(r.number, what)
			}
			if what != "" || err != nil {
				return err
			}
		}
		if t.merges == nil {
			return visit(r, false)
		}
		spread := merged.fill(r, named)
		if r.size > maxRowBytes {
			return w.rowTooLong(r.number)
		}
		return visit(r, spread > 1 && spread == len(t.schema))
	})
}

func (t *table) isTotals(line int) bool {
	return slices.ContainsFunc(t.declared, func(d declared) bool { return d.totals && d.bottom == line })
}

// pass reads the rows under the header as text, with or without the totals rows of declared tables.
func (t *table) pass(b *book, withTotals bool) format.Pass {
	return func(visit func(format.Sampled)) error {
		w := &walk{book: b}
		return w.each(t.sheet, func(r *row) error {
			if !r.blank && r.number > t.Top && (withTotals || !t.isTotals(r.number)) {
				visit(r.sampled().Widened(len(t.Names)))
			}
			return nil
		})
	}
}

// lastRows returns those of a finished walk.
func (t *table) lastRows(w *walk) (end []format.Sampled) {
	for _, r := range w.end() {
		if r.Line > t.Top && !t.isTotals(r.Line) {
			end = append(end, r.Widened(len(t.Names)))
		}
	}
	return end
}

// checkEnd looks for a footer among the last rows of a finished walk.
func (t *table) checkEnd(w *walk) error {
	if len(t.declared) > 0 {
		t.Edge = t.declared[0].bottom
	}
	return w.CheckFooter(t.Layout, t.lastRows(w), t.pass(w.book, false))
}

func (t *table) read(f format.File, columns []int, out *format.Output) error {
	b, err := openBook(f)
	if err != nil {
		return err
	}
	values := make([]data.Value, len(t.schema))
	return t.eachRecord(&walk{book: b}, out.LeaveOut, func(r *row, isHeading bool) error {
		if isHeading {
			return out.Reject(r.number, r.values[0].Clone().String(), "the row is one cell, merged across all the columns", "")
		}
		clear(values)
		for i, v := range r.values {
			if c := t.columns[r.columns[i]]; c >= 0 {
				values[c] = v
			} else if !isBlank(v.String()) {
				return out.Reject(r.number, v.Clone().String(), format.CauseUnnamed, "it is in column "+columnName(r.columns[i]))
			}
		}
		for i, c := range columns {
			out.Cols[i].Append(format.Widened(values[c], t.schema[c].Kind))
		}
		return out.EndRow(r.number, r.size)
	})
}
