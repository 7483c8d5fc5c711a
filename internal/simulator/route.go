package simulator

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

// An operation is a request that has been understood but not yet carried out.
type operation struct {
	request   *request
	name      string // for Stats
	cost      capacity.Kind
	writes    []write
	extraRows int   // written by answer
	partial   bool  // each write stands or falls alone
	err       error // found while reading the request; reported once its time has passed

	// answer runs inside the transaction, after the writes.
	answer func(*txn) (*reply, error)
}

// rows counts what op is charged for: each write, and each row listed in one.
func (op *operation) rows() (n int) {
	for i := range op.writes {
		for w := range op.writes[i].all() {
			n++
			for _, f := range w.families {
				for _, ref := range f.rows {
					if !ref.nested {
						n++
					}
				}
			}
		}
	}
	return n + op.extraRows
}

// A job is everything that one HTTP request asks for.
type job struct {
	name  string
	cost  capacity.Kind
	rows  int
	steps []step

	batch           bool
	continueOnError bool
}

// A step is one transaction: a lone operation, or the operations of a changeset.
type step struct {
	operations []*operation
	changeset  bool
}

// plan reads a request without touching any row, so that it can be priced.
func (s *Server) plan(r *request) *job {
	limit := min(cmp.Or(s.config.MaxRequestBytes, maxBody), maxBody)
	err := r.parseTarget(&s.config.Quirks)
	switch {
	case err != nil:
	case len(r.body) > limit:
		err = tooLarge.errorf("The request is larger than %d bytes.", limit)
	case r.method == http.MethodPost && len(r.segments) == 1 && r.segments[0] == "$batch":
		var j *job
		j, err = s.planBatch(r)
		if err == nil {
			return j
		}
	}
	op := s.planOperation(r, err)
	return &job{name: op.name, cost: op.cost, rows: op.rows(), steps: []step{{operations: []*operation{op}}}}
}

// planOperation plans a request, or its failure if it has already met an error.
func (s *Server) planOperation(r *request, err error) *operation {
	op := &operation{request: r, name: "Invalid", cost: capacity.Read, err: err}
	if err == nil {
		op.err = s.route(op)
	}
	return op
}

func (s *Server) route(op *operation) error {
	r := op.request
	first, rest := r.segments[0], r.segments[1:]
	name, key, keyed := cutArguments(first)
	get := r.method == http.MethodGet
	switch {
	case name == "WhoAmI" && key == "" && len(rest) == 0:
		if !get {
			return noRoute.errorf("No HTTP resource was found that matches a %s of WhoAmI.", r.method)
		}
		op.name, op.answer = "WhoAmI", func(*txn) (*reply, error) { return s.whoAmI(r), nil }
		return nil
	case get && s.catalog[name] != nil:
		op.name, op.answer = "Metadata", func(*txn) (*reply, error) { return s.browse(r) }
		return nil
	}

	t := s.store.bySet[name]
	if t == nil && len(r.segments) == 1 && r.method == http.MethodPost {
		if t, c := s.store.closingNamed(first); c != nil {
			return s.store.planClosing(op, t, c)
		}
	}
	switch {
	case t == nil:
		return noSegment(name)
	case t.unreadable != nil && get:
		return t.unreadable
	case t.Name == "systemuser" && get && len(rest) == 1 && strings.TrimSuffix(rest[0], "()") == columnPrivileges:
		op.name, op.answer = "Metadata", s.store.answerColumnPrivileges
		return nil
	case t.Name == "systemuser" && get && len(rest) == 1 && strings.HasPrefix(rest[0], userPrivilege+"("):
		return s.store.planUserPrivilege(op, rest[0])
	case len(rest) == 1 && !keyed && r.method == http.MethodPost:
		return s.planBulk(op, t, rest[0])
	case len(rest) > 0 && !keyed:
		return noSegment(strings.Join(rest, "/"))
	case !keyed && get && r.options["fetchXml"] != "":
		op.name = "Query"
		return s.store.planFetch(op, t)
	case !keyed && get:
		return planQuery(op, &query{table: t})
	case !keyed && r.method == http.MethodPost:
		return planWrite(op, write{table: t, verb: create})
	case !keyed:
		return badMethod.errorf("%s is not allowed on a collection.", r.method)
	}
	at, err := t.parseAddress(key)
	if err != nil {
		return err
	}
	at = t.partitionAddress(at, r.options)
	if len(rest) > 0 {
		return planRelated(op, reference{table: t, at: at}, rest)
	}
	switch r.method {
	case http.MethodGet:
		return planRetrieve(op, t, at)
	case http.MethodPatch:
		return planWrite(op, write{table: t, verb: upsert, at: at})
	case http.MethodDelete:
		return planWrite(op, write{table: t, verb: remove, at: at})
	}
	return badMethod.errorf("%s is not allowed on a row.", r.method)
}
