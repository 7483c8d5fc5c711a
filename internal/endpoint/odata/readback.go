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
)

// check holds a request's successes against what the service shows. It reads back those that
// rest on a claim which is not yet proven, and compares the others with their replies.
//
// besideFailure is set if another part failed, and isolated if that is known to undo the rest.
func (a *attempt) check(ctx context.Context, changes []*change, besideFailure, isolated bool) {
	tested := map[claim]bool{}
	var witnesses []*change
	for _, c := range changes {
		if c.err != nil {
			continue
		}
		open := slices.DeleteFunc(a.claimsOf(c, besideFailure), func(claim claim) bool { return tested[claim] || a.evidence.has(claim) })
		needsReturns := c.op == endpoint.Create && c.after == nil && len(a.returns) > 0
		if len(open) == 0 && !needsReturns && !(besideFailure && isolated) && !a.keyAltered(c) {
			c.err = a.compare(c)
			continue
		}
		witnesses = append(witnesses, c)
		for _, claim := range open {
			tested[claim] = !claim.besideFailure // if one was undone, any may have been
		}
	}
	if witnesses != nil {
		a.examine(ctx, witnesses, besideFailure)
	}
}

// claimsOf returns what a change's success is taken to mean.
func (a *attempt) claimsOf(c *change, besideFailure bool) []claim {
	claims := []claim{{op: c.op}}
	if besideFailure {
		claims = append(claims, claim{besideFailure: true})
	}
	for _, link := range c.nested {
		claims = append(claims, claim{op: c.op, link: link})
	}
	for k := 0; c.op == endpoint.Update && k < len(c.cells); k++ {
		if kind := c.cells[k].Kind(); kind != data.Unset {
			claims = append(claims, claim{op: c.op, column: a.loaded[k].Name, clears: kind == data.Null})
		}
	}
	return claims
}

// keyAltered reports whether the reply to a create shows another key than was sent.
func (a *attempt) keyAltered(c *change) bool {
	return c.op == endpoint.Create && c.after != nil && slices.ContainsFunc(a.load.Key, func(k int) bool {
		col := a.loaded[k]
		_, shown := c.after[col.Name]
		return shown && !c.cells[k].Absent() && !col.Holds(c.cells[k], col.parse(c.after[col.Name]))
	})
}

// examine reads the witnesses back, and gives each its verdict.
func (a *attempt) examine(ctx context.Context, witnesses []*change, besideFailure bool) {
	held, err := a.readBack(ctx, witnesses)
	if declined(err) {
		a.evidence.goBlind()
	}
	var claims []claim
	stands := true
	for _, c := range witnesses {
		row, wasRead := held[c]
		switch {
		case !wasRead && (besideFailure || a.keyAltered(c)):
			c.err = &fault.Error{Class: fault.Unknown, Over: true, Msg: "the row could not be read back", Err: err}
		case !wasRead && c.op == endpoint.Create && c.after == nil && len(a.returns) > 0:
			c.err = &fault.Error{Class: fault.Unknown, Over: true, Msg: "the service did not say what it assigned to the new row", Err: err}
		case wasRead:
			c.err = a.verdict(ctx, c, row, besideFailure)
		}
		stands = stands && c.err != errNotRun
		if c.err == nil && (wasRead || err == nil) {
			claims = append(claims, a.claimsOf(c, besideFailure)...)
		}
	}
	a.evidence.prove(slices.DeleteFunc(claims, func(c claim) bool { return c.besideFailure && !stands }))
}

// readBack returns each witness's row, or nil if it has none. It finds a row by the load's key, as a later run would,
// or else by its address. A witness is left out if it has neither, or if the read fails.
func (a *attempt) readBack(ctx context.Context, witnesses []*change) (map[*change]webapi.Record, error) {
	held, keys := map[*change]webapi.Record{}, data.NewBatch(len(a.key))
	var keyed []*change
	for _, c := range witnesses {
		if key := a.keyOf(c); key != nil {
			keys.Append(data.Origin{}, key)
			keyed = append(keyed, c)
		} else if c.address != "" {
			row, err := a.fetch(ctx, c.address)
			if err != nil {
				return held, err
			}
			held[c] = row
		}
	}
	if keyed == nil {
		return held, nil
	}
	found := make([]webapi.Record, len(keyed))
	err := finder{a.table}.search(ctx, a.key, keys, slices.Concat(a.loaded, a.returns), func(key int, r webapi.Record) { found[key] = r })
	for i := 0; err == nil && i < len(keyed); i++ {
		held[keyed[i]] = found[i]
	}
	return held, err
}

// keyOf returns the values of the load's key for a change, or nil if it lacks one.
func (a *attempt) keyOf(c *change) (key []data.Value) {
	if c.before != nil {
		return appendCells(nil, c.before, a.key)
	}
	for _, k := range a.load.Key {
		if c.cells[k].Absent() {
			return nil
		}
		key = append(key, c.cells[k])
	}
	return key
}

// fetch returns the row at an address, or nil.
func (a *attempt) fetch(ctx context.Context, address string) (row webapi.Record, err error) {
	err = a.table.client.api.Read(ctx, a.table.reach(address), nil, &row)
	if webapi.Refused(err).Status == http.StatusNotFound {
		return nil, nil
	}
	return row, err
}

// verdict judges a success by the row that was read back, which is nil if there is none.
func (a *attempt) verdict(ctx context.Context, c *change, row webapi.Record, besideFailure bool) error {
	version := c.before.Annotation("etag")
	switch {
	case c.op == endpoint.Create && row == nil:
		return a.unfindable(ctx, c, besideFailure)
	case c.op == endpoint.Create:
		c.after = row
		return cmp.Or(a.checkNested(ctx, c), a.compare(c))
	case row == nil:
		return nil // if it was an update, somebody has deleted the row since
	case c.op == endpoint.Delete && besideFailure:
		return errNotRun
	case c.op == endpoint.Delete:
		return a.breach("a row that it had deleted is still there")
	}
	c.after = row
	err := a.compare(c)
	untouched := err != nil && row.Annotation("etag") == version
	switch {
	case untouched && besideFailure:
		return errNotRun
	case untouched && version != "" && !a.evidence.has(claim{op: endpoint.Update}):
		return a.breach("a row that it had updated is as it was, in " + fault.As(err).Column)
	}
	return err
}

// breach stops the run, as the service does not do what its answers say.
func (s *sink) breach(what string) *fault.Error {
	return &fault.Error{
		Msg: "the service reported success for " + s.table.set.Name + ", but " + what,
		Fix: "check that this entity set can be written, and that the user may read its rows",
	}
}

// unfindable deals with a new row that its key does not find. Each later run would create it again.
func (a *attempt) unfindable(ctx context.Context, c *change, besideFailure bool) error {
	var stray webapi.Record
	var err error
	if c.address != "" {
		stray, err = a.fetch(ctx, c.address)
	}
	switch {
	case err == nil && stray == nil && besideFailure:
		return errNotRun
	case stray == nil:
		return a.breach("a row that it had created is not found by its key")
	}
	e := &fault.Error{
		Class: fault.BadRow, Msg: "the service gave the new row another key than it was sent, so the row was deleted again",
		Fix: "choose a key that the service keeps, or allow manual numbers in its number series, or use link",
	}
	for _, k := range a.load.Key {
		if col := a.loaded[k]; !col.Holds(c.cells[k], col.parse(stray[col.Name])) {
			e.Column, e.Detail = col.Name, col.Name+" became "+col.literal(col.parseStored(stray[col.Name]))
		}
	}
	if !a.remove(ctx, stray) {
		e.Class, e.Msg = fault.Fatal, "the service gave a new row another key than it was sent; delete "+c.address+" before you run again"
	} else if !a.evidence.has(claim{op: endpoint.Create}) {
		e.Class = fault.Invalid
	}
	return e
}

// remove takes back a row that this attempt has created.
func (a *attempt) remove(ctx context.Context, row webapi.Record) (removed bool) {
	c, err := a.changeTo(row, webapi.Call{Method: http.MethodDelete})
	if err != nil {
		return false
	}
	parts, err := a.table.client.batcher.send(ctx, a.w.User, [][]webapi.Call{c.calls})
	return err == nil && parts[0].OK()
}

// checkNested takes a new row back if the service has ignored the rows inside it. They then go in a changeset.
// A service that will not show them is believed.
func (a *attempt) checkNested(ctx context.Context, c *change) error {
	key, _ := a.table.predicate(c.after)
	for _, link := range c.nested {
		var children webapi.Page
		err := a.table.client.api.Read(ctx, a.table.reach(a.table.path+key+"/"+link), nil, &children)
		if err != nil || children.Rows == nil || len(children.Rows) > 0 {
			continue
		}
		if !a.remove(ctx, c.after) {
			return a.breach("a new row lacks the " + link + " that were sent inside it").WithFix("remove together, and run again to add them")
		}
		a.flat.Store(true)
		return &fault.Error{Class: fault.Rerouted, Msg: "the service ignores rows inside a new one"}
	}
	return nil
}

// compare sets what was sent beside the row as the service has shown it. A value that the service
// has changed is only noted. A row whose update it has ignored is refused, so that it does not count as loaded.
func (a *attempt) compare(c *change) (err error) {
	for k, sent := range c.cells {
		col := a.loaded[k]
		raw, shown := c.after[col.Name]
		if !shown || sent.Kind() == data.Unset {
			continue
		}
		switch stored := col.parse(raw); {
		case col.Holds(sent, stored), col.FoldsCase && strings.EqualFold(sent.Raw(), stored.Raw()):
		case c.op == endpoint.Update && stored.Equal(col.parse(c.before[col.Name])):
			err = &fault.Error{Class: fault.BadRow, Column: col.Name, Msg: "the service accepted the update, but left the column as it was"}
		default:
			a.evidence.noteAltered(col.Name)
		}
	}
	return err
}
