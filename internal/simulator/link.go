package simulator

import (
	"iter"
	"slices"
)

// A reference is how a request names a row other than the one it writes.
// The zero reference is null.
type reference struct {
	table *table
	at    address

	// write, if set, yields the row: it comes earlier in the changeset or, if
	// nested, is part of a deep insert.
	write  *write
	nested bool
}

// A bind sets or clears a lookup.
type bind struct {
	column *column
	to     reference
	undo   bool // clear the lookup instead, if it points at to
	// only, if set, are the tables whose rows a null clears the lookup of.
	only []*table
}

// A family is the rows that a payload lists under a collection.
type family struct {
	via  *navigation
	rows []reference
}

// all yields w and the writes nested in it.
func (w *write) all() iter.Seq[*write] {
	return func(yield func(*write) bool) { w.walk(yield) }
}

func (w *write) walk(yield func(*write) bool) bool {
	if !yield(w) {
		return false
	}
	for ref := range w.references {
		if ref.nested && !ref.write.walk(yield) {
			return false
		}
	}
	return true
}

func (w *write) references(yield func(*reference) bool) {
	for i := range w.binds {
		if !yield(&w.binds[i].to) {
			return
		}
	}
	for _, f := range w.families {
		for i := range f.rows {
			if !yield(&f.rows[i]) {
				return
			}
		}
	}
}

// resolve finds the existing rows that w refers to.
func (w *write) resolve() error {
	for ref := range w.references {
		switch {
		case ref.nested:
			if err := ref.write.resolve(); err != nil {
				return err
			}
		case ref.table != nil:
			ref.settle()
			r := ref.table.find(ref.at)
			if r == "" {
				return ref.table.notFound(ref.at)
			}
			ref.at = address{id: r.id()}
		}
	}
	return nil
}

// settle takes the address of the row that ref's write, if any, has made.
func (ref *reference) settle() {
	if ref.write != nil {
		ref.at = address{id: ref.write.result.id()}
	}
}

// create applies ref's write if it is nested.
func (tx *txn) create(ref *reference) error {
	if !ref.nested {
		return nil
	}
	if err := tx.apply(ref.write); err != nil {
		return err
	}
	ref.settle()
	return nil
}

// bind turns w's binds into values. old is the row that w changes, if any.
func (tx *txn) bind(w *write, old row) error {
	for _, b := range w.binds {
		if b.to.nested && old != "" {
			return errDeepUpdate
		}
		if err := tx.create(&b.to); err != nil {
			return err
		}
		v := cell{column: b.column, null: b.to.table == nil || b.undo}
		if b.undo && old.get(b.column).text != b.to.at.id.String() {
			continue
		}
		if b.only != nil && !slices.Contains(b.only, b.column.targetTable(old)) {
			continue
		}
		if !v.null {
			v.text = b.to.at.id.String()
			if err := w.table.checkLoop(b, old); err != nil {
				return err
			}
		}
		w.cells = append(w.cells, v)
		if kind := b.column.kind; kind != nil && v.null {
			w.cells = append(w.cells, cell{column: kind, null: true})
		} else if kind != nil {
			w.cells = append(w.cells, cell{column: kind, text: b.to.table.Name})
		}
	}
	return nil
}

// checkLoop refuses a bind that would make old its own ancestor. A new row
// cannot be, as nothing points at it.
func (t *table) checkLoop(b bind, old row) error {
	if old == "" || b.to.table != t || !slices.ContainsFunc(t.outgoing, func(rel *relationship) bool {
		return rel.Hierarchical && rel.describes(b.column.Name, t.Name)
	}) {
		return nil
	}
	// The bound on steps is for rows stored before the relationship was hierarchical.
	at, r := t, t.get(b.to.at.id)
	for steps := len(t.byID); steps > 0 && at == t && r != ""; steps-- {
		if r.id() == old.id() {
			return hierarchyLoop.errorf("Creating this parental association would create a loop in %s hierarchy.", t.Set)
		}
		at, r = b.column.target(r)
	}
	return nil
}

// adopt creates or links the rows that w lists under its collections.
func (tx *txn) adopt(w *write) error {
	parent := reference{table: w.table, at: address{id: w.result.id()}}
	for _, f := range w.families {
		if f.via.leadsToParties() {
			if err := tx.makeRoom(w, f); err != nil {
				return err
			}
		} else if !w.created {
			return errDeepUpdate
		}
		for _, ref := range f.rows {
			born := ref.nested && f.via.onward == nil // with its link in place
			if born {
				ref.write.binds = append(ref.write.binds, bind{column: f.via.column, to: parent})
			}
			err := tx.create(&ref)
			if err == nil && !born {
				link := f.via.link(parent, ref, false)
				err = tx.apply(&link)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// link returns the write that joins two rows by n or, with undo, parts them.
func (n *navigation) link(near, far reference, undo bool) write {
	if n.onward != nil {
		w := write{table: n.from, verb: associate}
		if undo {
			w.verb = disassociate
		}
		w.binds = []bind{{column: n.column, to: near}, {column: n.onward.column, to: far}}
		return w
	}
	if n.many {
		near, far = far, near
	}
	w := write{table: n.from, verb: update, at: near.at, earlier: near.write}
	w.binds = []bind{{column: n.column, to: far, undo: undo && far.table != nil}}
	return w
}

// associate adds or removes an intersect row, whose id follows from its two ends.
func (tx *txn) associate(w *write) error {
	t := w.table
	if err := tx.bind(w, ""); err != nil {
		return err
	}
	ends := draft(w.cells)
	id := namedGUID(ends.get(t.outgoing[0].column).text, ends.get(t.outgoing[1].column).text)
	switch linked := t.get(id) != ""; {
	case linked && w.verb == disassociate:
		tx.set(t, id, "")
	case linked && t.quirks.RefuseRepeatedLinks:
		return duplicateID.errorf("Cannot insert duplicate key: the two rows are already associated.")
	case !linked && w.verb == associate:
		if err := ends.start(t, address{}); err != nil {
			return err
		}
		tx.set(t, id, row(tx.stamp(id).pack(nil, ends)))
	}
	return nil
}

// delete removes a row, and treats those that point at it as their relationships say.
func (tx *txn) delete(t *table, id guid) error {
	if t.get(id) == "" {
		return nil // a cascade came by another way
	}
	tx.set(t, id, "")
	for _, rel := range t.incoming {
		for _, r := range rel.referrers(t, id) {
			switch rel.OnDelete {
			case Restrict:
				return deleteRestricted.errorf("The object you tried to delete is associated with another object and cannot be deleted: %s.", rel.Name)
			case Cascade:
				if err := tx.delete(rel.from, r.id()); err != nil {
					return err
				}
			default:
				tx.unlink(rel, r)
			}
		}
	}
	return nil
}

// unlink clears a lookup whatever the rules for writing r are.
func (tx *txn) unlink(rel *relationship, r row) {
	var d draft
	d.copy(rel.from, r)
	d.set(cell{column: rel.column, null: true})
	h := tx.stamp(r.id())
	h.created = r.header().created
	tx.set(rel.from, h.id, row(h.pack(nil, d)))
}
