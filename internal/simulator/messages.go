package simulator

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

// planWrite plans a POST, PATCH or DELETE of one row.
func planWrite(op *operation, w write) error {
	r, t := op.request, w.table
	op.name = map[verb]string{create: "Create", upsert: "Update", remove: "Delete"}[w.verb]
	op.cost = capacity.Single
	if err := t.checkWritable(op.name); err != nil {
		return err
	}
	if err := r.options.allow("$select", "$expand"); err != nil {
		return err
	}
	view, err := newView(r, t)
	if err != nil {
		return err
	}
	if w.verb != remove {
		d, err := r.decoder(t.quirks)
		if err != nil {
			return err
		}
		p, err := d.only(t)
		if err != nil {
			return err
		}
		w.take(p)
	} else {
		w.take(payload{})
	}
	w.condition(r.header)
	op.writes = []write{w}
	op.answer = func(tx *txn) (*reply, error) { return writeReply(tx, r, &op.writes[0], view), nil }
	return nil
}

func (w *write) condition(h http.Header) {
	match := h.Get("If-Match")
	if match != "*" {
		w.etag = match
	}
	switch {
	case w.verb != upsert:
	case match != "":
		w.verb = update
	case h.Get("If-None-Match") == "*":
		w.verb = create
	}
}

func writeReply(tx *txn, r *request, w *write, v *view) *reply {
	rep := noContent()
	if w.verb == remove {
		return rep
	}
	if want, _ := r.preference("return"); want == "representation" {
		rep = v.rowReply(tx, w.result)
		rep.header.Add("Preference-Applied", "return=representation")
		if w.created {
			rep.status = http.StatusCreated
		}
		if r.method == http.MethodPost {
			return rep
		}
	}
	key := w.id()
	if w.at.key != nil {
		_, key, _ = cutArguments(r.segments[0])
		key = strings.NewReplacer("%27", "'", "%2C", ",").Replace(url.PathEscape(key))
	}
	location := r.root + w.table.Set + "(" + key + ")"
	rep.header.Set("OData-EntityId", location)
	rep.header.Set("Location", location)
	return rep
}

func answerNothing(*txn) (*reply, error) { return noContent(), nil }

func (s *Server) hasBulk(t *table) bool { return !t.NoBulk && !t.ReadOnly && !s.config.Profile.NoBulk }

// planBulk plans CreateMultiple, UpdateMultiple, UpsertMultiple or DeleteMultiple.
func (s *Server) planBulk(op *operation, t *table, segment string) error {
	message, qualified := strings.CutPrefix(segment, namespace)
	b := bulk{op: op, table: t, seen: map[identity]bool{}}
	add := map[string]func(payload) error{
		"CreateMultiple": b.create, "UpdateMultiple": b.update, "UpsertMultiple": b.upsert, "DeleteMultiple": b.delete,
	}[message]
	if !qualified || add == nil {
		return noSegment(segment)
	}
	if message == "DeleteMultiple" && !t.Elastic || !s.hasBulk(t) || t.quirks.RefuseBulk {
		return t.refuse(message)
	}
	op.name, op.cost = message, capacity.UpdateMultiple
	op.answer, op.partial = answerNothing, t.Elastic
	if message == "CreateMultiple" {
		op.cost, op.answer = capacity.CreateMultiple, b.createdIDs
	}
	d, err := op.request.decoder(t.quirks)
	if err != nil {
		return err
	}
	op.writes = make([]write, 0, strings.Count(d.body, "@odata.type"))
	if err := d.targets(t, add); err != nil {
		return err
	}
	if len(op.writes) == 0 {
		return badArgument.errorf("Targets is empty.")
	}
	return nil
}

// A bulk gathers the targets of one bulk message into its operation.
type bulk struct {
	op    *operation
	table *table
	seen  map[identity]bool
}

func (b *bulk) create(p payload) error {
	b.op.writes = append(b.op.writes, newWrite(b.table, create, p))
	return nil
}

func (b *bulk) update(p payload) error { return b.existing(update, p) }
func (b *bulk) delete(p payload) error { return b.existing(remove, p) }

// existing keeps the first target for each row and drops the rest without a word.
func (b *bulk) existing(v verb, p payload) error {
	if p.id == (guid{}) {
		return badArgument.errorf("Each target of %s must have its %s.", b.op.name, b.table.ID)
	}
	b.addOnce(newWrite(b.table, v, p))
	return nil
}

func (b *bulk) upsert(p payload) (err error) {
	if p.odataID == "" && (p.id == (guid{}) || b.table.quirks.UpsertNeedsAddress) {
		return b.create(p)
	}
	w := write{table: b.table, verb: upsert}
	if p.odataID != "" {
		if w.at, err = b.table.parseReference(p.odataID); err != nil {
			return err
		}
	}
	w.take(p)
	if w.at.key != nil {
		b.op.cost = capacity.UpsertByKey
		w.repeatsKey = slices.ContainsFunc(p.cells, func(v cell) bool { return w.at.names(v.column) })
	}
	if !b.addOnce(w) {
		return badArgument.errorf("Two targets of UpsertMultiple name the same row.")
	}
	return nil
}

func (b *bulk) addOnce(w write) bool {
	id := w.identity()
	if b.seen[id] && (w.verb == upsert || !b.table.Elastic) { // elastic targets keep their indexes
		return false
	}
	b.seen[id] = true
	b.op.writes = append(b.op.writes, w)
	return true
}

func (b *bulk) createdIDs(*txn) (*reply, error) {
	ids := make([]string, len(b.op.writes))
	for i := range ids {
		ids[i] = b.op.writes[i].id()
	}
	if b.table.quirks.ReverseIDs {
		slices.Reverse(ids)
	}
	return jsonReply(http.StatusOK, map[string]any{
		"@odata.context": b.op.request.root + "$metadata#" + namespace + "CreateMultipleResponse",
		"Ids":            ids,
	}), nil
}
