package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A changeToken is a place in a table's history.
type changeToken struct {
	written uint64 // rows of later versions are yet to be seen
	deleted uint64 // likewise deletions; a first read starts this at the present
	expiry  uint64 // the version of the latest ExpireChangeTokens
	issued  int64  // Unix seconds
}

const tokenFormat = "%d!%d!%d!%d"

func (c changeToken) String() string {
	return fmt.Sprintf(tokenFormat, c.written, c.deleted, c.expiry, c.issued)
}

// ExpireChangeTokens makes every delta link given out so far too old to use.
func (s *Server) ExpireChangeTokens() error {
	return s.edit(func(tx *txn) error {
		tx.mark(s.store.expiry, guid{})
		return nil
	})
}

// mark leaves a row with no values in a hidden table.
func (tx *txn) mark(t *table, id guid) { tx.set(t, id, row(tx.stamp(id).pack(nil, nil))) }

// tracksChanges reports whether r starts change tracking or follows one of its links.
func (r *request) tracksChanges() bool {
	_, asked := r.preference("odata.track-changes")
	_, delta := r.options["$deltatoken"]
	return asked || delta || strings.Contains(r.options["$skiptoken"], "!")
}

// A changeQuery reads one page of what has happened to a table.
type changeQuery struct {
	*query
	token *changeToken // nil for the first page of a first read
}

func planChanges(op *operation, q *query) (err error) {
	r := op.request
	if !q.table.TrackChanges {
		return trackingDisabled.errorf("Entity: %s isn't enabled for change tracking.", q.table.Name)
	}
	if err := r.options.allow("$select", "$deltatoken", "$skiptoken"); err != nil {
		return badURL.errorf("Change tracking: %v", err)
	}
	c := changeQuery{query: q}
	if text := cmp.Or(r.options["$skiptoken"], r.options["$deltatoken"]); text != "" {
		c.token = &changeToken{}
		t := c.token
		if _, err := fmt.Sscanf(text, tokenFormat, &t.written, &t.deleted, &t.expiry, &t.issued); err != nil {
			return badURL.errorf("The token '%s' is not one that the service gave.", text)
		}
	}
	op.answer = c.answer
	return q.parseSize()
}

func (c changeQuery) answer(tx *txn) (*reply, error) {
	present := changeToken{written: tx.store.version, deleted: tx.store.version, issued: tx.now.Unix()}
	if r := tx.store.expiry.get(guid{}); r != "" {
		present.expiry = r.version()
	}
	from := present
	from.written = 0
	if c.token != nil {
		from = *c.token
	}
	days, limited := tx.setting("expirechangetrackingindays")
	tooOld := limited && tx.now.After(time.Unix(from.issued, 0).UTC().AddDate(0, 0, days))
	if tooOld || from.expiry != present.expiry || from.deleted > present.deleted {
		return nil, tokenExpired.errorf("Version stamp associated with the client has expired. Please perform a full sync.")
	}

	// Pages go by version, so a row that changes meanwhile comes again on a later one.
	page := slices.Concat(c.table.since(from.written), c.table.deleted.since(from.deleted))
	slices.SortFunc(page, func(a, b row) int { return cmp.Compare(a.version(), b.version()) })
	name, link := "@odata.deltaLink", "$deltatoken="+present.String()
	if len(page) > c.size {
		page = page[:c.size]
		from.written = page[c.size-1].version()
		from.deleted = max(from.deleted, from.written)
		name, link = "@odata.nextLink", "$skiptoken="+from.String()
	}
	rep := c.reply(appendText(c.appendPage(tx, page), name, c.link()+link))
	rep.header.Add("Preference-Applied", "odata.track-changes")
	return rep, nil
}

// appendPage lists the changed rows, and then the deleted ones.
func (c changeQuery) appendPage(tx *txn, page []row) []byte {
	suffix := ""
	if _, delta := c.request.options["$deltatoken"]; delta {
		suffix = "/$delta"
	}
	body := append(appendName(c.view.open(suffix), "value"), '[')
	var deleted []row
	for _, r := range page {
		if c.table.get(r.id()) == "" {
			deleted = append(deleted, r)
		} else {
			body = c.view.appendRow(tx, body, r)
		}
	}
	tx.returned += len(deleted)
	for _, r := range deleted {
		body = appendText(openItem(body), "@odata.context", c.request.root+"$metadata#"+c.table.Set+"/$deletedEntity")
		body = append(appendText(appendText(body, "id", r.id().String()), "reason", "deleted"), '}')
	}
	return append(body, ']')
}

// since returns the rows written after a version.
func (t *table) since(version uint64) (rows []row) {
	for r := range t.all() {
		if r.version() > version {
			rows = append(rows, r)
		}
	}
	return rows
}
