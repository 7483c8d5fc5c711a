package undo

import (
	"cmp"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/journal"
)

// A version is the hash of a row's version, or 0 for none.
type version uint64

func versionOf(text string) version {
	if text == "" {
		return 0
	}
	return version(xxh3.HashString(text) | 1)
}

// A row is all that the run did to one row, and what becomes of it. It is kept on disk, so it holds no pointer.
type row struct {
	// lastWrite is the place of its latest write in the [rowStore].
	lastWrite int64
	// until is the latest that a change of ours can have landed, in nanoseconds since 1970.
	until int64
	// before is the version that it had ahead of the run.
	before version
	// version is the one that it has if nobody else has touched it. Without
	// one, only its cells, and the time and author of its last change, tell.
	version version
	// restoring is the version that the undo of a later run set out to bring back.
	restoring version
	// judged is the version that it had when its cells were last looked at.
	judged version

	// transfer is the index of the first that wrote it.
	transfer int32
	left     reason
	// parents begins the list of its references to rows that the run created, and children that
	// of theirs to it. They are 0 unless the run created both rows.
	parents, children int32
	// awaited counts its children that are yet to be deleted.
	awaited int32

	// kind is that of its first write.
	kind journal.Kind
	// overwritten is set if the run updated it, or the undo of a later run has written to it.
	overwritten bool
	// disturbed is set if an undo may have cleared one of its references.
	disturbed bool
	// foreign is set if somebody else is known to have changed it after the run's first write.
	foreign       bool
	already, gone bool
}

func (r row) created() bool { return r.kind == journal.Create }

// doomed reports whether all that the run did was to try to delete the row.
func (r row) doomed() bool { return r.kind == journal.Delete }

// written reports whether the run created or updated the row.
func (r row) written() bool { return !r.doomed() }

// open reports whether the row is still to be taken back.
func (r row) open() bool { return !r.already && !r.gone && r.left == 0 }

func (r row) toDelete() bool { return r.created() && r.open() }

func (r row) toRestore() bool { return r.kind == journal.Update && r.open() }

// addWrite learns from a create or an update.
func (r *row) addWrite(h *journal.Header, e journal.Entry) {
	// The first write may be repeated, and what it found was there before the run.
	r.foreign = r.foreign || e.Foreign && versionOf(e.Before) != r.before
	r.overwritten = r.overwritten || e.Kind != journal.Create
	r.until = max(r.until, h.Until.UnixNano())
}

func (r *row) addNote(h *journal.Header, e journal.Entry) {
	switch {
	case e.Kind == journal.Stamp && !r.disturbed:
		r.version = versionOf(e.Version)
		r.foreign = r.foreign || e.Foreign
	case e.Kind == journal.Disturb:
		r.version, r.disturbed, r.until = 0, true, h.Until.UnixNano()
	}
}

// addRestore keeps the undo of a later run from passing for somebody's edit.
func (r *row) addRestore(h *journal.Header, e journal.Entry) {
	before := versionOf(e.Before)
	switch {
	case e.Version == "" && cmp.Or(r.version, before) == before && h.Until.UnixNano() > r.until:
		r.foreign = r.foreign || e.Foreign && r.version == 0
		r.version, r.restoring, r.until, r.overwritten = 0, before, h.Until.UnixNano(), true
	case e.Version != "" && r.restoring == before && !r.disturbed:
		r.version, r.restoring = versionOf(e.Version), 0
	}
}

func keyOf(e journal.Entry) (key []data.Value) {
	for b := []byte(e.KeyValues); len(b) > 0; {
		var v [1]data.Value
		b, _ = data.DecodeRow(v[:], b) // on damage nothing is left, and the key is short
		key = append(key, v[0])
	}
	return key
}

// A history is every cell that the run wrote to a row, oldest first.
type history []journal.Cell

// original returns what a column held before the run. It is unset in a row that the run created.
func (h history) original(column string) (_ data.Value, written bool) {
	for i := range h {
		if h[i].Column == column {
			return h[i].Old, true
		}
	}
	return data.Value{}, false
}

// has reports whether the column has held v, as far as the run knows.
func (h history) has(column string, v data.Value) bool {
	digest := journal.Digest(v)
	for i := range h {
		c := &h[i]
		if c.Column != column {
			continue
		}
		// The journals of 0.1.0 have an empty attachment as it was sent, although it is stored as null.
		isEmpty := v.Absent() && c.Digest.Kind() == data.Bytes && c.Digest.Raw() == ""
		if isEmpty || digest.Equal(c.Digest) || digest.Equal(journal.Digest(c.Old)) {
			return true
		}
	}
	return false
}

// columns returns those that the run wrote.
func (h history) columns() []string {
	names := make([]string, len(h))
	for i, c := range h {
		names[i] = c.Column
	}
	return names
}
