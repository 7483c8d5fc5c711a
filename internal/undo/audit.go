package undo

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

const (
	// skew allows for the difference between our clock and the server's.
	skew = 5 * time.Minute

	authorColumn  = "createdby"
	changedColumn = "modifiedon"
)

// timeColumns say when a row was changed and created. In a row that was given
// an earlier date of creation, the last of them holds the true one.
var timeColumns = []string{changedColumn, "createdon", "overriddencreatedon"}

// An audit is what Dataverse says of a row's past. A time that it lacks is zero.
type audit struct {
	version                  version
	createdByUs, changedByUs bool
	created, changed         time.Time
}

func auditOf(columns data.Schema, held []data.Value) (a audit) {
	for i, v := range held {
		switch name := columns[i].Name; {
		case v.Absent():
		case name == endpoint.Version:
			a.version = versionOf(v.Raw())
		case name == endpoint.CreatedByUs:
			a.createdByUs = v.Bool()
		case name == endpoint.ChangedByUs:
			a.changedByUs = v.Bool()
		case name == changedColumn:
			a.changed = v.Time()
		case slices.Contains(timeColumns, name) && v.Time().After(a.created):
			a.created = v.Time()
		}
	}
	return a
}

// signOfEdit returns why somebody may have edited the row, whatever its cells say, or "".
func (r *row) signOfEdit(a audit) string {
	const certain, possible = "it has been edited since", "it may have been edited since, as the run ended before it could note the row's version"
	// Loading a child may change its parent.
	late := a.changed.After(time.Unix(0, r.until).Add(skew)) && r.children == 0
	switch {
	case r.foreign, late, r.version != 0 && r.version != a.version:
		return certain
	case r.version != 0:
		return ""
	case r.created() && a.createdByUs && !a.changedByUs:
		return certain
	case r.disturbed: // it was judged before the undo disturbed it
		return ""
	case !r.overwritten && !a.created.IsZero() && !a.changed.IsZero():
		// The times tell even of a person who signs in as the run did.
		if a.changed.After(a.created) && (r.children == 0 || !a.changedByUs) {
			return certain
		}
		return ""
	case !a.changedByUs:
		return possible
	}
	return ""
}
