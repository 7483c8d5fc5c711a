package undo

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/inorder"
)

// parentsAtOnce is how many rows are first asked for their children together. For
// so many, the destination can pass over a related table in which no row has a parent.
const parentsAtOnce = 16 * chunkRows

// Decide reads the destination, and settles what becomes of each row. It writes nothing.
func (u *Undo) Decide(ctx context.Context) error {
	// Children come first, since a row's own may explain why it changed late.
	for _, t := range u.transfers {
		err := sideBySide(ctx, inorder.Chunks(u.rowsOf(t, row.created), parentsAtOnce), func(ctx context.Context, rows []int) error {
			return u.eachReferenceTo(ctx, t, rows, u.store.addReference)
		})
		if err != nil {
			return err
		}
	}
	for _, t := range u.transfers {
		err := sideBySide(ctx, inorder.Chunks(u.rowsOf(t, row.written), chunkRows), func(ctx context.Context, rows []int) error { return u.inspect(ctx, t, rows) })
		if err != nil {
			return err
		}
		err = sideBySide(ctx, inorder.Chunks(u.doomed(t), chunkRows), func(ctx context.Context, rows []int) error { return u.findGone(ctx, t, rows) })
		if err != nil {
			return err
		}
	}
	for ref := range u.store.allReferences() {
		if !u.store.goes(ref) {
			u.store.keep(int(ref.to), ref.table)
		}
	}
	return u.store.err()
}

func (u *Undo) findGone(ctx context.Context, t *transfer, rows []int) error {
	held, err := u.look(ctx, t, rows, nil)
	if err != nil {
		return err
	}
	return u.locked(func() {
		for i, n := range rows {
			u.store.change(n, func(r *row) { r.gone = !held.has(i) })
		}
	})
}

// eachReferenceTo asks the destination what refers to some rows that the run created. visit may use the store.
func (u *Undo) eachReferenceTo(ctx context.Context, t *transfer, rows []int, visit func(reference)) error {
	parent := t.Destination.Features().Parent
	if parent == nil {
		return nil
	}
	referrers, err := parent.Referrers(ctx, u.idsOf(rows))
	if err != nil {
		return err
	}
	return u.locked(func() {
		s := u.store
		for _, r := range referrers {
			ref := reference{table: s.names.number(r.Table), column: s.names.number(r.Column)}
			ref.to, ref.from = int32(s.rows.Find(rowID{table: t.tableName, id: r.To})), int32(u.referrer(ref, r.From, r.To))
			if ref.to != 0 && ref.from != ref.to {
				visit(ref)
			}
		}
	})
}

// referrer returns the number of the row or link that holds a reference, or 0 if the run did not write it.
func (u *Undo) referrer(ref reference, from, to uuid.UUID) int {
	if ref.column == 0 {
		return u.store.rows.Find(linkID(ref.table, from, to))
	}
	n := u.store.rows.Find(rowID{table: ref.table, id: from})
	for i := 0; n == 0 && i < len(u.transfers); i++ { // a party names its activity, whichever table that is in
		n = u.store.rows.Find(rowID{table: u.transfers[i].tableName, id: from})
	}
	return n
}

// goes reports whether the undo itself removes the reference.
func (s *rowStore) goes(ref reference) bool {
	n := int(ref.from)
	from := s.get(n)
	if n == 0 || from.left != 0 || from.doomed() {
		return false
	}
	if from.created() {
		return true
	}
	history := s.history(nil, n)
	return slices.ContainsFunc(history.columns(), func(column string) bool {
		original, _ := history.original(column)
		isParty := ref.table != s.rows.Key(n).table && original.Kind() != data.UUID
		return column == s.names.all[ref.column] || isParty
	})
}

// inspected returns the columns that tell whether some rows have been edited. A row with a version needs fewer than one without.
func (t *transfer) inspected(versioned bool) data.Schema {
	columns, times := data.Schema{{Name: endpoint.Version}}, []string{changedColumn}
	if !versioned {
		columns, times = append(columns, data.Field{Name: endpoint.CreatedByUs}, data.Field{Name: endpoint.ChangedByUs}), timeColumns
	}
	for _, name := range slices.Concat(times, t.written) {
		if i := t.table.Schema.Index(name); i >= 0 {
			columns = append(columns, t.table.Schema[i])
		}
	}
	return columns
}

// inspect finds which rows are as they were before the run, and which somebody has edited since.
func (u *Undo) inspect(ctx context.Context, t *transfer, rows []int) error {
	var columns data.Schema
	err := u.locked(func() {
		columns = t.inspected(!slices.ContainsFunc(rows, func(n int) bool { return u.store.get(n).version == 0 }))
	})
	if err != nil {
		return err
	}
	held, err := u.look(ctx, t, rows, columns.Names())
	if err != nil {
		return err
	}
	return u.locked(func() {
		var h history
		var cells []data.Value
		for i, n := range rows {
			r, edited := u.store.get(n), ""
			switch {
			case !held.has(i) && r.created():
				r.already, r.left = true, 0
			case !held.has(i):
				r.left = u.store.reasons.number("it has been deleted since")
			case t.table.ID != "":
				h, cells = u.store.history(h[:0], n), held.rows.Row(held.at[i]-1, cells)
				edited = r.judge(h, columns, t.table.Rules, cells)
			}
			u.store.rows.SetValue(n, r)
			if edited != "" && !u.force {
				u.store.leave(n, edited)
			}
		}
	})
}

// inspectAgain is inspect for rows that have been inspected. One that has the same version still needs no other look.
func (u *Undo) inspectAgain(ctx context.Context, t *transfer, rows []int) error {
	mayDiffer := func(n int) bool { return u.store.get(n).judged == 0 || u.store.get(n).disturbed }
	if t.keptApart() || slices.ContainsFunc(rows, mayDiffer) {
		return u.inspect(ctx, t, rows)
	}
	held, err := u.look(ctx, t, rows, []string{endpoint.Version})
	if err != nil {
		return err
	}
	var changed []int
	for i, n := range rows {
		if versionOf(held.cell(i, 0).Raw()) != u.store.get(n).judged {
			changed = append(changed, n)
		}
	}
	if changed == nil {
		return u.store.err()
	}
	return u.inspect(ctx, t, changed)
}

// keptApart reports whether the run wrote files or lists. They are stored outside their row, whose version may not follow them.
func (t *transfer) keptApart() bool {
	return slices.ContainsFunc(t.inspected(true), func(f data.Field) bool { return f.Kind == data.Bytes || t.table.Rules[f.Name].List != nil })
}

// judge notes whether the row is as it was before the run. If it is not, it returns why somebody may have edited it, or "".
func (r *row) judge(h history, columns data.Schema, rules endpoint.ColumnRules, held []data.Value) (edited string) {
	restored := !r.created()
	for i, v := range held {
		f := &columns[i]
		original, written := h.original(f.Name)
		if !written {
			continue
		}
		unreadable := f.Reduced && v.Kind() == data.Bad
		restored = restored && v.Equal(original) && !unreadable
		cleared := r.disturbed && f.Targets != nil && (v.Absent() || rules[f.Name].List != nil)
		if !h.has(f.Name, v) && !f.CreateOnly && !f.Reduced && !cleared {
			edited = f.Name + " has been edited since"
		}
	}
	a := auditOf(columns, held)
	r.already, r.judged = restored, a.version
	if restored {
		return ""
	}
	return cmp.Or(edited, r.signOfEdit(a))
}
