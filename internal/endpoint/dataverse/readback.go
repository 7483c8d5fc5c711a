package dataverse

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// witnessesEach is how many rows of a write are read back for a claim. One alone might be rejected.
const witnessesEach = 3

// A witness is a row that is read back, with all that it should then hold.
type witness struct {
	row    int
	id     uuid.UUID
	claims []claim
	sent   cells
	status *status
	// before has its version and lookups ahead of an update.
	before cells
	// nested has the first of the rows that are created with it, in each table.
	nested map[*table]uuid.UUID
}

// witnesses picks the rows that put to the test the claims which are not yet proven.
func (a *attempt) witnesses() (all []witness) {
	// A read of an elastic table may not show a write yet.
	if a.w.Op == endpoint.Delete || a.elastic() {
		return nil
	}
	proven, seen := a.evidence.provenSoFar(), map[claim]int{}
	var claims []claim
	for i := range a.w.Rows.Len() {
		claims = slices.DeleteFunc(a.appendClaims(claims[:0], i), func(c claim) bool { return proven[c] || seen[c] == witnessesEach })
		if len(claims) == 0 {
			continue
		}
		for _, c := range claims {
			seen[c]++
		}
		all = append(all, a.witness(i, slices.Clone(claims)))
	}
	return all
}

// appendClaims adds what the write of row i relies on.
func (a *attempt) appendClaims(claims []claim, i int) []claim {
	add := func(what assumption, column string, state int64) {
		claims = append(claims, claim{what, a.w.Op, a.w.Each, column, state})
	}
	if a.w.Op == endpoint.Create {
		add(keepsIDs, "", 0)
	} else {
		add(takesUpdates, "", 0)
	}
	for k, c := range a.loaded {
		// Files are stored apart from their row, so they are checked as references are.
		if c.Targets == nil && c.Kind != data.Bytes {
			continue
		}
		switch kind := a.w.Rows.Cols[k].At(i).Kind(); {
		case kind == data.Null && a.w.Op == endpoint.Update:
			add(clearsLookups, c.Name, 0)
		case kind != data.Null && kind != data.Unset:
			add(setsLookups, c.Name, 0)
		}
	}
	if end := a.endStatus(i); end != nil {
		add(setsStates, "", end.state)
	}
	for _, c := range a.w.Children {
		if c.Rows[i].Len() > 0 {
			add(keepsNested, c.Sink.(*sink).LogicalName, 0)
		}
	}
	return claims
}

// endStatus returns the status that the write leaves row i in, or nil if it says nothing of that.
func (a *attempt) endStatus(i int) *status {
	switch p := a.passages[i]; {
	case p.then != nil:
		return &p.then[len(p.then)-1]
	case p.with != nil:
		return p.with
	case p.reopen != nil:
		return p.reopen
	case a.w.Op == endpoint.Create && a.loadsState && !a.cell(a.w.Rows, i, stateColumn).Absent():
		return &status{reason: -1}
	}
	return nil
}

func (a *attempt) witness(i int, claims []claim) witness {
	w := witness{row: i, id: a.w.IDs[i], claims: claims, sent: cells{}, status: a.endStatus(i), nested: map[*table]uuid.UUID{}}
	for k, c := range a.loaded {
		v := a.w.Rows.Cols[k].At(i)
		leftToDefault := v.Kind() == data.Null && a.w.Op == endpoint.Create
		if v.Kind() != data.Unset && !leftToDefault && c.comparable() {
			w.sent[c.Name] = v.Clone()
		}
	}
	for _, c := range a.w.Children {
		if c.Rows[i].Len() > 0 {
			w.nested[c.Sink.(*sink).table] = c.IDs[i][0]
		}
	}
	return w
}

// comparable reports whether the column reads back as it was written.
func (c *column) comparable() bool {
	return c.selectable() && !c.IsSecured && !c.Reduced && !c.isState() && c.Name != "overriddencreatedon"
}

// readBefore notes what an update's witnesses hold, by which a cell that was
// ignored is told from one that a plug-in changed.
func (a *attempt) readBefore(ctx context.Context, witnesses []witness) error {
	if a.w.Op != endpoint.Update || witnesses == nil {
		return nil
	}
	names := slices.DeleteFunc(sentColumns(witnesses), func(name string) bool { return a.column(name).via == nil })
	held, err := a.byID(ctx, idsOf(witnesses), append(names, endpoint.Version))
	if err != nil && !declined(err) {
		return webapi.Unsent(err)
	}
	for i := range witnesses {
		witnesses[i].before = held[witnesses[i].id]
	}
	return nil
}

func sentColumns(witnesses []witness) []string {
	all := cells{}
	for _, w := range witnesses {
		maps.Copy(all, w.sent)
	}
	return slices.Sorted(maps.Keys(all))
}

func idsOf(witnesses []witness) (ids []uuid.UUID) {
	for _, w := range witnesses {
		ids = append(ids, w.id)
	}
	return ids
}

// readBack checks the witnesses that were written. Where the rows can be sent in
// another way, it turns to that and has the write repeated. Otherwise a breach ends the run.
func (a *attempt) readBack(ctx context.Context, witnesses []witness, result endpoint.Result) error {
	var claims []claim
	witnesses = slices.DeleteFunc(witnesses, func(w witness) bool {
		return slices.ContainsFunc(result.Failed, func(f endpoint.Failure) bool { return f.Row == w.row })
	})
	for _, w := range witnesses {
		claims = append(claims, w.claims...)
	}
	if claims == nil {
		return nil
	}
	s, creates := a.sink, a.w.Op == endpoint.Create
	b := s.evidence.weigh(ctx, a.table, claims, func(ctx context.Context, t *table) error { return s.examine(ctx, t, creates, witnesses) })
	switch {
	case b == nil:
		return nil
	case b.assumption == setsStates && creates && !a.setsState:
		s.startsElsewhere.Store(true)
	case !a.w.Each && b.assumption != keepsIDs && b.assumption != keepsAuthors:
		s.operations[a.w.Op].inBulk.Store(false)
	default:
		return b.stop()
	}
	return &fault.Error{Class: fault.Unknown, Msg: b.stop().Msg}
}

// examine is the [test] of some witnesses.
func (s *sink) examine(ctx context.Context, t *table, created bool, witnesses []witness) error {
	names := append(sentColumns(witnesses), endpoint.Version)
	if t.hasStates() {
		names = append(names, stateColumn, statusColumn)
	}
	held, err := t.byID(ctx, idsOf(witnesses), names)
	if err != nil {
		return err
	}
	if created && len(held) == 0 {
		return &breach{keepsIDs, t.LogicalName, "no row is found under " + witnesses[0].id.String() + ", or the user may not read it"}
	}
	for _, w := range witnesses {
		if held[w.id] == nil {
			continue // somebody has deleted it, or it has gone to an owner whose rows we cannot read
		}
		if b := s.compare(w, held[w.id]); b != nil {
			return b
		}
		for child, id := range w.nested {
			found, err := child.byID(ctx, []uuid.UUID{id}, nil)
			if err != nil {
				return err
			}
			if len(found) == 0 {
				return &breach{keepsNested, t.LogicalName, "no row of " + child.LogicalName + " is found under " + id.String()}
			}
		}
	}
	return nil
}

// compare sets what a witness holds beside what it was sent.
func (s *sink) compare(w witness, held cells) *breach {
	broken := func(what assumption, format string, args ...any) *breach {
		return &breach{what, s.LogicalName, "in row " + w.id.String() + ", " + fmt.Sprintf(format, args...)}
	}
	var altered []string
	if now, known := held.status(); known && w.status != nil {
		if now.state != w.status.state {
			return broken(setsStates, "%s is %d, not %d", stateColumn, now.state, w.status.state)
		}
		if w.status.reason >= 0 && now.reason != w.status.reason {
			altered = append(altered, statusColumn)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.sent)) {
		c, sent, got := s.column(name), w.sent[name], held[name]
		// Dataverse itself gives a currency to a row that holds money.
		ignored := c.via != nil && got.Equal(w.before[name]) && !(name == currencyColumn && sent.Absent())
		switch {
		case sent.Equal(got):
		case name == authorColumn:
			return broken(keepsAuthors, "%s is another user", name)
		case ignored && sent.Absent():
			return broken(clearsLookups, "%s is as it was", name)
		case ignored, c.isParties() && got.Absent():
			return broken(setsLookups, "%s did not take its reference", name)
		default:
			altered = append(altered, name)
		}
	}
	if version := w.before[endpoint.Version]; altered != nil && version.Raw() != "" && version.Equal(held[endpoint.Version]) {
		return broken(takesUpdates, "%s is as it was, and so is the row's version", altered[0])
	}
	for _, name := range altered {
		s.evidence.noteAltered(name)
	}
	return nil
}

// entityID returns the id of the row that a single create made, if the reply names it.
func entityID(r webapi.Reply) (id uuid.UUID, named bool) {
	location := strings.TrimSuffix(r.Header.Get("OData-EntityId"), ")")
	id, err := uuid.Parse(location[strings.LastIndex(location, "(")+1:])
	return id, err == nil
}

// otherIDs returns the ids that CreateMultiple gave its rows, if they are not those that were sent.
func otherIDs(r webapi.Reply, sent []uuid.UUID) []uuid.UUID {
	if bytes.Contains(r.Body, []byte(sent[0].String())) {
		return nil
	}
	var answer struct {
		IDs []uuid.UUID `json:"Ids"`
	}
	if err := json.Unmarshal(r.Body, &answer); err != nil {
		return nil // the rows that are read back will tell
	}
	return slices.DeleteFunc(answer.IDs, func(id uuid.UUID) bool { return slices.Contains(sent, id) })
}

// removeStrays ends the run if rows were created under other ids than ours. It
// deletes them first, since no later run or undo could find them.
func (a *attempt) removeStrays(ctx context.Context, strays []uuid.UUID) error {
	if len(strays) == 0 {
		return nil
	}
	left := 0
	for ids := range slices.Chunk(strays, maxParts) {
		w := endpoint.Write{Rows: &data.Batch{Origins: make([]data.Origin, len(ids))}, User: a.w.User}
		remove := func(i int) []webapi.Call {
			return []webapi.Call{{Method: http.MethodDelete, Path: a.EntitySetName + "(" + ids[i].String() + ")"}}
		}
		result, err := a.writeBatch(ctx, w, "", remove, func(_ int, got webapi.Reply) error { return failure(got) })
		left += len(result.Failed)
		if err != nil {
			left += len(ids)
		}
	}
	b := breach{keepsIDs, a.LogicalName, fmt.Sprintf("%d rows got other ids, such as %s, and %d of them were deleted again", len(strays), strays[0], len(strays)-left)}
	return b.stop().WithFix("look for a plug-in that sets the id, and bypass it; delete any rows that are left before you run again")
}
