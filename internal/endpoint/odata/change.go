package odata

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format/jsonl"
	"github.com/sluice/sluice/internal/merge"
)

// A change is what one row needs, and what became of that.
type change struct {
	row int
	// op is Create, Update or Delete.
	op    endpoint.Op
	calls []webapi.Call
	// cells has those that are sent. The others are unset.
	cells []data.Value
	// before is the row as it was found, and after as the service has shown it since. Either may be nil.
	before, after webapi.Record
	// address is the row's path, once that is known.
	address string
	// nested are the links under which rows are created inside it.
	nested []string
	err    error
}

// decide returns the changes that the write's rows need. It settles the other rows.
func (a *attempt) decide(ctx context.Context) (changes []*change, err error) {
	held := make([][]webapi.Record, a.w.Rows.Len())
	if a.w.Op != endpoint.Create && len(a.key) > 0 {
		keys := a.w.Rows
		if a.w.Op != endpoint.Delete {
			keys = keys.Project(a.load.Key)
		}
		err = finder{a.table}.search(ctx, a.key, keys, a.loaded, func(key int, r webapi.Record) { held[key] = append(held[key], r) })
		if err != nil {
			return nil, webapi.Unsent(a.table.refusal(err))
		}
	}
	for i, found := range held {
		c, err := a.decideRow(i, found)
		if err != nil {
			a.settled.Failed = append(a.settled.Failed, endpoint.Failure{Row: i, Err: err})
		} else if c != nil {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// decideRow returns nil for a row that needs no call.
func (a *attempt) decideRow(i int, held []webapi.Record) (*change, error) {
	op, mode := a.w.Op, a.load.Mode
	switch {
	case len(held) > 1:
		return nil, endpoint.ErrSeveral
	case a.conditional() && (held == nil || !a.asRead(i, held[0])):
		return nil, endpoint.ErrChanged
	case op == endpoint.Delete && held == nil:
		return nil, nil
	case op == endpoint.Delete:
		return a.deletion(i, held[0])
	case held == nil && (op == endpoint.Update || mode == endpoint.UpdateOnly), held != nil && op == endpoint.Merge && mode == endpoint.InsertOnly:
		a.settled.Filtered = append(a.settled.Filtered, i)
		return nil, nil
	case held == nil:
		return a.creation(i)
	}
	return a.update(i, held[0])
}

func (a *attempt) conditional() bool { return a.w.Versions != nil || a.w.Expected != nil }

// asRead reports whether a row still is as the caller found it.
func (a *attempt) asRead(i int, held webapi.Record) bool {
	if a.w.Versions != nil && a.w.Versions[i] != "" {
		return a.w.Versions[i] == held.Annotation("etag")
	}
	for k := 0; a.w.Expected != nil && k < len(a.loaded); k++ {
		expected, c := a.w.Expected.Cols[k].At(i), a.loaded[k]
		if expected.Kind() != data.Unset && !expected.Equal(c.parse(held[c.Name])) {
			return false
		}
	}
	return true
}

func (a *attempt) creation(i int) (*change, error) {
	c := &change{row: i, op: endpoint.Create, cells: a.newCells(a.w.Rows.Row(i, nil))}
	for k, col := range a.loaded {
		if col.ReadOnly != "" && !c.cells[k].Absent() {
			return nil, &fault.Error{Class: fault.BadRow, Column: col.Name, Msg: "no row has this key, and only the service can give it to a new row"}
		}
	}
	c.calls = []webapi.Call{a.post(a.table.path, c.cells)}
	return c, a.addChildren(c)
}

// newCells leaves out of a new row the nulls that the service has a value of its own for: a blank, a default or a number.
func (s *sink) newCells(row []data.Value) []data.Value {
	for k, c := range s.loaded {
		leftToService := !c.blank.Absent() || slices.Contains(s.table.primary, c) || slices.Contains(s.returns, c)
		if row[k].Kind() == data.Null && leftToService {
			row[k] = data.UnsetValue()
		}
	}
	return row
}

func (s *sink) post(path string, cells []data.Value) webapi.Call {
	return webapi.Call{Method: http.MethodPost, Path: s.table.reach(path), Prefer: "return=representation", Body: s.appendNew(nil, cells), Atomic: true}
}

// appendNew appends a new row as JSON, in the connection's company.
func (s *sink) appendNew(b []byte, cells []data.Value) []byte {
	b = append(b, '{')
	t, own := s.table, s.table.client.company.area
	k := slices.Index(s.loaded, t.area)
	if t.area != nil && own != "" && (k < 0 || cells[k].Kind() == data.Unset) {
		b = t.area.appendValue(appendName(b, t.area.Name), data.TextValue(own))
	}
	return append(s.appendMembers(b, cells), '}')
}

func (s *sink) appendMembers(b []byte, cells []data.Value) []byte {
	for _, k := range s.order {
		if c := s.loaded[k]; cells[k].Kind() != data.Unset {
			b = c.appendValue(appendName(b, c.Name), cells[k])
		}
	}
	return b
}

// appendName starts a member of an object that b has begun.
func appendName(b []byte, name string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(jsonl.AppendValue(b, data.TextValue(name)), ':')
}

// update sends the cells that differ. Even one that does not would set off the service's own logic.
func (a *attempt) update(i int, held webapi.Record) (*change, error) {
	row, old := a.w.Rows.Row(i, nil), appendCells(nil, held, a.loaded)
	switch (merge.Rule{Newest: a.load.Newest}).Winner(row, old) {
	case merge.Unranked:
		return nil, endpoint.ErrUnranked
	case merge.HeldWins:
		a.settled.Superseded = append(a.settled.Superseded, i)
		return nil, nil
	}
	for k, c := range a.loaded {
		// An Update's cells have been chosen, so even one that may be stored as it is held is sent.
		same := row[k].Equal(old[k]) || (a.w.Op == endpoint.Merge || row[k].Kind() == data.Null) && c.Holds(row[k], old[k])
		if same || c.CreateOnly || c.ReadOnly != "" || slices.Contains(a.load.Key, k) {
			row[k] = data.UnsetValue()
		}
	}
	body := a.appendMembers([]byte{'{'}, row)
	if len(body) == 1 {
		a.settled.Unchanged++
		return nil, nil
	}
	c, err := a.changeTo(held, webapi.Call{Method: http.MethodPatch, Body: append(body, '}')})
	c.row, c.op, c.cells = i, endpoint.Update, row
	return c, err
}

func (a *attempt) deletion(i int, held webapi.Record) (*change, error) {
	if a.table.set.NoDelete {
		return nil, fault.Rowf("the service does not delete rows of %s", a.table.set.Name)
	}
	c, err := a.changeTo(held, webapi.Call{Method: http.MethodDelete})
	c.row, c.op = i, endpoint.Delete
	return c, err
}

// changeTo addresses a call to a row, on condition that it is still as it was found.
// A row that has no ETag must at least exist, or an update would create it.
func (s *sink) changeTo(held webapi.Record, call webapi.Call) (*change, error) {
	key, ok := s.table.predicate(held)
	version := cmp.Or(held.Annotation("etag"), "*")
	c := &change{before: held, address: s.table.path + key}
	if !ok || strings.ContainsAny(version, "\r\n") {
		return c, fault.Rowf("the service gave the row without a usable key or ETag")
	}
	call.Path, call.IfMatch, call.Atomic = s.table.reach(c.address), version, true
	c.calls = []webapi.Call{call}
	return c, nil
}
