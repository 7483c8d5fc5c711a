package dataverse

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// An attempt is one try at a write, with what has been learned of its rows.
type attempt struct {
	*sink
	w endpoint.Write
	// setsState follows each create with an update of its state.
	setsState bool
	// current has what the rows hold now, of the columns that decide how they are updated.
	current  map[uuid.UUID]cells
	passages []passage // by row
}

// prepare reads what an update depends on, and settles each row's passage.
func (a *attempt) prepare(ctx context.Context) (err error) {
	if a.w.Op == endpoint.Delete {
		return nil
	}
	if names := a.decidingColumns(); names != nil {
		a.current, err = a.byID(ctx, a.w.IDs, names)
	}
	if err != nil && !declined(err) {
		return webapi.Unsent(err)
	}
	a.passages = make([]passage, a.w.Rows.Len())
	for i := range a.passages {
		if a.w.Op == endpoint.Create {
			a.passages[i] = a.creation(i)
		} else {
			a.passages[i] = a.update(i)
		}
	}
	return nil
}

func (a *attempt) decidingColumns() (names []string) {
	if a.w.Op != endpoint.Update {
		return nil
	}
	if a.life.locked != nil {
		names = append(a.outcomeColumns(), stateColumn, statusColumn, endpoint.Version)
	}
	for k, c := range a.loaded {
		if len(c.via) > 1 && c.Name != ownerColumn && a.w.Rows.Cols[k].Has(data.Null) {
			names = append(names, targetOf+c.Name)
		}
		if c.isParties() && a.w.Rows.Cols[k].Has(data.Null) {
			names = append(names, c.Name)
		}
	}
	return names
}

func (t *table) outcomeColumns() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.life.outcome)), func(name string) bool { return !t.has(name) })
}

// wanted returns the status that a row's cells ask for, if they ask for one.
func (s *sink) wanted(rows *data.Batch, i int) (want status, asked bool) {
	state, reason := s.cell(rows, i, stateColumn), s.cell(rows, i, statusColumn)
	switch {
	case !reason.Absent():
		return status{s.column(statusColumn).option(reason.Int()).State, reason.Int()}, true
	case !state.Absent():
		return s.firstStatus(state.Int()), true
	}
	return status{}, false
}

func (a *attempt) creation(i int) passage {
	if !a.loadsState {
		return passage{edit: true}
	}
	want, asked := a.wanted(a.w.Rows, i)
	// A row whose state is held back until last must be open meanwhile: a product, so that orders can list it.
	if a.setsState && a.cell(a.w.Rows, i, stateColumn).Kind() == data.Unset && a.cell(a.w.Rows, i, statusColumn).Kind() == data.Unset {
		want, asked = a.firstStatus(0), true
	}
	switch {
	case asked && (a.setsState || want.state != 0):
		return passage{edit: true, then: a.steps(status{state: -1}, want)}
	case !a.cell(a.w.Rows, i, statusColumn).Absent():
		return passage{edit: true, with: &want}
	}
	return passage{edit: true}
}

func (a *attempt) update(i int) passage {
	held := a.current[a.w.IDs[i]]
	want, asked := a.wanted(a.w.Rows, i)
	now, known := held.status()
	if !known {
		now = status{reason: -1}
	}
	keepsState := known && want.state == now.state && a.cell(a.w.Rows, i, statusColumn).Absent()
	if !asked || keepsState {
		want = now
	}
	return a.passage(now, want, a.edits(i, held))
}

// edits reports whether row i has a cell to send with an update. An outcome that
// is sent along with its state is no reason to reopen a row, unless it has changed.
func (a *attempt) edits(i int, held cells) bool {
	for k, c := range a.loaded {
		v := a.w.Rows.Cols[k].At(i)
		old, known := held[c.Name]
		if v.Kind() != data.Unset && c.inBody && !(known && v.Equal(old)) {
			return true
		}
	}
	return false
}

// calls returns the requests for one row of a $batch.
func (a *attempt) calls(i int) (calls []webapi.Call) {
	path := a.EntitySetName + "(" + a.w.IDs[i].String() + ")"
	if a.w.Op == endpoint.Delete {
		return []webapi.Call{{Method: http.MethodDelete, Path: path}}
	}
	// Without a condition, a row deleted meanwhile would come back half empty.
	patch := func(version string, body []byte) webapi.Call {
		return webapi.Call{Method: http.MethodPatch, Path: path, IfMatch: version, Body: append(body, '}')}
	}
	p := a.passages[i]
	if p.reopen != nil {
		// A row that somebody has reopened since it was read must not be closed again.
		calls = append(calls, patch(a.current[a.w.IDs[i]].version(), appendStatus([]byte{'{'}, *p.reopen)))
	}
	switch {
	case a.w.Op == endpoint.Create:
		body := a.appendRow(a.appendID([]byte{'{'}, a.w.IDs[i]), i)
		calls = append(calls, webapi.Call{Method: http.MethodPost, Path: a.EntitySetName, Body: append(body, '}'), Atomic: a.nests})
		path = webapi.FirstRow
	case p.edit || p.with != nil:
		if body := a.appendRow([]byte{'{'}, i); len(body) > 1 {
			calls = append(calls, patch("*", body))
		}
	}
	for _, step := range p.then {
		if message := a.life.messages[step.state]; message != "" {
			calls = append(calls, webapi.Call{Method: http.MethodPost, Path: message, Body: a.closingBody(i, step)})
		} else {
			calls = append(calls, patch("*", appendStatus([]byte{'{'}, step)))
		}
	}
	return calls
}

// conditionalCalls is calls, of which the first asks for the row's version if the write has one. They are one transaction.
func (a *attempt) conditionalCalls(i int) []webapi.Call {
	calls := a.calls(i)
	if a.w.Versions == nil || calls == nil {
		return calls
	}
	if calls[0].Method == http.MethodPost { // a message takes no condition
		path := a.EntitySetName + "(" + a.w.IDs[i].String() + ")"
		body := append(a.appendID([]byte{'{'}, a.w.IDs[i]), '}')
		calls = slices.Insert(calls, 0, webapi.Call{Method: http.MethodPatch, Path: path, Body: body})
	}
	calls[0].IfMatch = a.w.Versions[i]
	return calls
}

// send carries out the write.
func (a *attempt) send(ctx context.Context) (endpoint.Result, error) {
	switch {
	case a.loadsFiles && a.w.Op == endpoint.Update:
		return endpoint.Result{}, a.sendWithFiles(ctx)
	case a.w.Each:
		return a.sendEach(ctx)
	}
	op := a.operations[a.w.Op]
	if !op.inBulk.Load() || slices.ContainsFunc(a.passages, func(p passage) bool { return !p.single() }) {
		op.inBulk.Store(false)
		return endpoint.Result{}, &fault.Error{Class: fault.Rerouted, Msg: "the rows cannot go by " + op.message}
	}
	return endpoint.Result{}, a.sendBulk(ctx)
}

func (a *attempt) sendEach(ctx context.Context) (endpoint.Result, error) {
	var strays []uuid.UUID
	result, err := a.writeBatch(ctx, a.w, a.author(), a.conditionalCalls, func(i int, got webapi.Reply) error {
		err := failure(got)
		if code := webapi.Refused(err).Code; a.w.Versions != nil && (code == codeStale || code == codeNotFound) {
			return endpoint.ErrChanged
		}
		if a.w.Op == endpoint.Delete && webapi.Refused(err).Code == codeNotFound {
			return nil
		}
		if id, named := entityID(got); a.w.Op == endpoint.Create && named && id != a.w.IDs[i] {
			strays = append(strays, id)
		}
		return a.explain(err, i, i+1)
	})
	if strays != nil {
		return result, a.removeStrays(ctx, strays)
	}
	return result, a.explain(err, 0, a.w.Rows.Len())
}

// explain adds what the rows from one index up to another tell about their error.
func (a *attempt) explain(err error, from, to int) error {
	if err == nil || a.w.Op == endpoint.Delete {
		return err
	}
	// Each status has been checked against its state, so the row was not in the state that we took it to start in.
	if webapi.Refused(err).Code == codeBadStatus && a.w.Op == endpoint.Create && a.loadsState && !a.setsState {
		a.startsElsewhere.Store(true)
		return &fault.Error{Class: fault.Rerouted, Msg: "a new row does not start in the first state"}
	}
	return a.blameUser(a.blame(err), from, to)
}
