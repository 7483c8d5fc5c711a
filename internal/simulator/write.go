package simulator

import (
	"cmp"
	"strings"
)

type verb uint8

const (
	create verb = iota // the row must not exist
	update             // the row must exist
	upsert
	remove
	associate
	disassociate
)

// A write is one row's change.
type write struct {
	table    *table
	verb     verb
	at       address
	cells    []cell
	binds    []bind
	families []family
	etag     string // the version that the row must have, if any

	// earlier, if set, is the write in the same changeset whose row this one changes.
	earlier *write
	// repeatsKey marks an UpsertMultiple target that has its key among its values.
	repeatsKey bool

	// closing, if set, is the message that makes this update.
	closing *closing
	// upload marks the write of a file, whose columns no other write can set.
	upload bool

	// For an elastic table: the row's id and partition, and what is wrong with this target alone.
	identifiers []cell
	err         error

	// Set by apply.
	result  row
	created bool
}

func newWrite(t *table, v verb, p payload) write {
	w := write{table: t, verb: v}
	w.take(p)
	return w
}

// take gives w a payload's values, and its id unless the address has one.
func (w *write) take(p payload) {
	w.cells, w.binds, w.families = p.cells, p.binds, p.families
	if w.at.id == (guid{}) {
		w.at.id = p.id
	}
	if w.table.Elastic && w.earlier == nil {
		w.err = p.err
		w.partition()
	}
}

// applyAll finds every reference before it writes any row, so that the targets
// of one bulk message cannot refer to each other.
func (tx *txn) applyAll(writes []write) error {
	for i := range writes {
		if err := writes[i].resolve(); err != nil {
			return err
		}
	}
	for i := range writes {
		if err := tx.apply(&writes[i]); err != nil {
			return err
		}
	}
	return nil
}

// apply carries out a write whose references have been resolved.
func (tx *txn) apply(w *write) error {
	t := w.table
	if tx.caller != "" && t.quirks.Defects != (Defects{}) {
		dropped := t.quirks.Defects.spoil(w)
		if dropped {
			w.result = t.find(w.at)
			return nil
		}
	}
	if w.verb == associate || w.verb == disassociate {
		return tx.associate(w)
	}
	if w.err != nil {
		return w.err
	}
	if w.earlier != nil {
		w.at, w.identifiers = address{id: w.earlier.result.id()}, w.earlier.identifiers
	}
	old := t.find(w.at)
	switch {
	case old == "" && (w.verb == update || w.verb == remove):
		return t.notFound(w.at)
	case old == "" && w.repeatsKey:
		return unexpected.errorf("An unexpected error occurred: a key column is both in @odata.id and among the values.")
	case old != "" && w.verb == create:
		return t.duplicate(w, old)
	case old != "" && w.etag != "" && w.etag != old.etag():
		return staleVersion.errorf("The version of the existing record doesn't match the RowVersion property provided.")
	case w.verb == remove:
		w.result = old
		return tx.delete(t, old.id())
	}
	if err := tx.bind(w, old); err != nil {
		return err
	}
	if err := cmp.Or(tx.checkRights(w), t.followLifeCycle(w, old)); err != nil {
		return err
	}
	r, err := tx.build(w, old)
	if err != nil {
		return err
	}
	if err := t.checkKeys(r, old); err != nil {
		return err
	}
	w.result, w.created = r, old == ""
	tx.set(t, r.id(), r)
	return tx.adopt(w)
}

// id is the id of the row written, as clients know it.
func (w *write) id() string { return w.result.get(w.table.id).text }

// duplicate explains why w cannot create a row where old is.
func (t *table) duplicate(w *write, old row) error {
	if w.at.key != nil {
		return keyTaken(w.at.values)
	}
	if t.quirks.KeyBeforeID {
		if err := t.checkKeys(row(old.header().pack(nil, w.cells)), ""); err != nil {
			return err
		}
	}
	return duplicateID.errorf("Cannot insert duplicate key: a %s with the id %s exists.", t.Name, w.at.id)
}

// checkKeys refuses r if a row other than old has one of its alternate keys.
func (t *table) checkKeys(r, old row) error {
	for _, key := range t.keys {
		if values := key.values(r); values != nil {
			if holder := t.findByKey(key, values); holder != "" && holder != old {
				return keyTaken(values)
			}
		}
	}
	return nil
}

func keyTaken(values []cell) error {
	var pairs []string
	for _, v := range values {
		pairs = append(pairs, v.column.Name+" = "+v.text)
	}
	return duplicateKey.errorf("Entity Key violated. A record with the same value for %s already exists.", strings.Join(pairs, ", "))
}
