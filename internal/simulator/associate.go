package simulator

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

// planRelated plans a request whose path goes on from a row through one of its
// navigation properties.
func planRelated(op *operation, near reference, path []string) error {
	name, key, keyed := cutArguments(path[0])
	n := near.table.navigations[name]
	switch c := near.table.byName[name]; {
	case c != nil && c.isFile():
		return planFile(op, near, c, path[1:])
	case near.table.Name == "list" && len(path) == 1 && (name == addMember || name == removeMember):
		return planMember(op, near, name)
	case n == nil:
	case n.leadsToMembers() && len(path) == 2 && near.table.quirks.MembersByMessage:
		return n.from.refuse("Associate")
	case len(path) == 2 && path[1] == "$ref":
		return planLink(op, near, n, key, keyed)
	case len(path) == 1 && n.many && !keyed && op.request.method == http.MethodGet:
		return planQuery(op, &query{table: n.far(), via: n, parent: near})
	case len(path) == 1 && n.leadsToParties() && !keyed:
		return planParties(op, near, n)
	}
	return noSegment(strings.Join(path, "/"))
}

// planLink plans a request of a $ref, which names the far row by key if keyed.
func planLink(op *operation, near reference, n *navigation, key string, keyed bool) error {
	r := op.request
	if err := r.options.allow("$id"); err != nil {
		return err
	}
	var far reference
	var err error
	undo := r.method == http.MethodDelete
	switch {
	case undo && n.many && keyed:
		far, err = r.reference(n, n.far().Set+"("+key+")")
	case undo && n.many:
		far, err = r.absoluteReference(n, r.options["$id"])
	case keyed, !undo && r.method != http.MethodPost && (n.many || r.method != http.MethodPut):
		return badMethod.errorf("%s is not allowed on this reference.", r.method)
	case !undo:
		far, err = r.referenceInBody(n)
	}
	if err != nil {
		return err
	}
	op.name, op.cost, op.answer = "Associate", capacity.Single, answerNothing
	if undo {
		op.name = "Disassociate"
	}
	op.writes = []write{n.link(near, far, undo)}
	return op.writes[0].table.checkLinkable()
}

func (t *table) checkLinkable() error {
	if t.joins != nil {
		return nil
	}
	return t.checkWritable("Associate")
}

func (r *request) referenceInBody(n *navigation) (reference, error) {
	if _, err := mediaType(r.header, "application/json"); err != nil {
		return reference{}, err
	}
	var body struct {
		Context string `json:"@odata.context"`
		ID      string `json:"@odata.id"`
	}
	if err := json.Unmarshal([]byte(r.body), &body, json.RejectUnknownMembers(true)); err != nil {
		return reference{}, unreadable(err)
	}
	if body.Context != "" {
		return r.reference(n, body.ID)
	}
	return r.absoluteReference(n, body.ID)
}

// absoluteReference reads a URL that has no context to be relative to.
func (r *request) absoluteReference(n *navigation, text string) (reference, error) {
	if !strings.HasPrefix(text, "http") && !strings.HasPrefix(text, "$") {
		return reference{}, badPayload.errorf("The relative URI '%s' was specified without a base URI.", text)
	}
	return r.reference(n, text)
}

// reference reads the URL of a row that n may lead to, or $ and a Content-ID.
func (r *request) reference(n *navigation, text string) (ref reference, err error) {
	tables := n.to
	if n.many {
		tables = []*table{n.far()}
	}
	if strings.HasPrefix(text, "$") {
		if ref, err = r.changeset.reference(text); err != nil {
			return ref, err
		}
	}
	set, _, _ := cutArguments(relative(text))
	for _, t := range tables {
		if t == ref.table {
			return ref, nil
		}
		if t.Set == set {
			at, err := t.parseReference(text)
			return reference{table: t, at: at}, err
		}
	}
	return ref, badPayload.errorf("'%s' does not name a row of %s.", text, tables[0].Set)
}
