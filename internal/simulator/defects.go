package simulator

import (
	"slices"
	"strings"
)

// Defects break what every loader has to assume, mostly by reporting success for
// a write that was not carried out as it was sent. They are there to show that a
// loader notices, and so they are no part of [AllQuirks].
type Defects struct {
	IgnoreIDs     bool // a new row gets an id of the service's, whatever it brought
	IgnoreAuthors bool // a request acts for nobody but its caller
	IgnoreUpdates bool // an update changes nothing
	IgnoreStates  bool // an update leaves the state as it is
	IgnoreLinks   bool // associating and disassociating do nothing
	DropNested    bool // a deep insert creates its first row alone
	StartInactive bool // a new row is in the table's second state
	KeepLookups   bool // a lookup is never cleared
	BulkNoLookups bool // a bulk message neither sets nor clears a lookup
	RewriteNames  bool // a plug-in puts a row's name in capitals
	NoRetryAfter  bool // a refusal does not say how long to wait
}

func (d *Defects) named() map[string]*bool {
	return map[string]*bool{
		"ignore-ids":      &d.IgnoreIDs,
		"ignore-authors":  &d.IgnoreAuthors,
		"ignore-updates":  &d.IgnoreUpdates,
		"ignore-states":   &d.IgnoreStates,
		"ignore-links":    &d.IgnoreLinks,
		"drop-nested":     &d.DropNested,
		"start-inactive":  &d.StartInactive,
		"keep-lookups":    &d.KeepLookups,
		"bulk-no-lookups": &d.BulkNoLookups,
		"rewrite-names":   &d.RewriteNames,
		"no-retry-after":  &d.NoRetryAfter,
	}
}

// spoil changes a caller's write, and reports whether it is to be dropped altogether.
func (d *Defects) spoil(w *write) (dropped bool) {
	t := w.table
	if d.IgnoreIDs && w.verb == create && !t.Elastic {
		w.at.id = guid{}
	}
	if d.IgnoreStates && w.verb == update {
		w.cells = slices.DeleteFunc(w.cells, func(v cell) bool { return v.column == t.state || v.column == t.status })
	}
	if d.DropNested {
		w.families = nil
	}
	if d.KeepLookups {
		w.binds = slices.DeleteFunc(w.binds, func(b bind) bool { return b.to.table == nil })
	}
	for i, v := range w.cells {
		if d.RewriteNames && v.column.Name == t.PrimaryName {
			w.cells[i].text = strings.ToUpper(v.text)
		}
	}
	return d.IgnoreUpdates && w.verb == update || d.IgnoreLinks && t.joins != nil
}
