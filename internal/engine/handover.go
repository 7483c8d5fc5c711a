package engine

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/words"
)

// handOver gives up the rows that another transfer into the table holds.
func (d *deletion) handOver(ctx context.Context, n Neighbour) error {
	holds, err := d.heldBy(ctx, n)
	if fault.Is(err, fault.Invalid) {
		d.suspect("the source of "+n.Name+", which may have them now, cannot be read", func(*candidate) bool { return true })
		return nil
	} else if err != nil || holds == nil {
		return err
	}
	given := d.giveUp(mirror.GivenUp, holds)
	if given > 0 {
		d.Progress.Note(fmt.Sprintf("%s now holds %s that this source no longer has; such rows are not deleted", n.Name, words.Plural(given, "row")))
	}
	return nil
}

// heldBy returns what tells the candidates that a neighbour holds, or nil if it can hold none.
func (d *deletion) heldBy(ctx context.Context, n Neighbour) (func(*candidate) bool, error) {
	if n.Open != nil {
		t, done, err := n.Open(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
		if t.Plan == nil || len(t.Plan.Load.Key) == 0 || t.Plan.Load.Mode == endpoint.UpdateOnly {
			return nil, nil
		}
		columns := t.Plan.Load.Schema.Project(t.Plan.Load.Key)
		keys, set, err := d.keysUnder(ctx, columns)
		if err == nil {
			set, err = keysIn(ctx, t, set, true)
		}
		if err == nil && keySignature(columns) == keySignature(d.keyColumns()) {
			err = d.bequeath(ctx, n.State, set)
		}
		return func(c *candidate) bool { return set[keys[c]] }, err
	}
	if n.State == nil {
		return nil, nil
	}
	theirs, err := openRoster(ctx, n.State, d.Plan.ID != "")
	if err != nil || theirs.updates || theirs.columns == nil {
		return nil, err
	}
	keys, set := map[*candidate]data.Key{}, map[data.Key]bool{}
	if theirs.byID {
		for _, c := range d.candidates {
			keys[c], set[idAsKey(c.id)] = idAsKey(c.id), true
		}
	} else if keys, set, err = d.keysUnder(ctx, theirs.columns); err != nil {
		return nil, err
	}
	held, err := theirs.find(ctx, set)
	return func(c *candidate) bool { _, ok := held[keys[c]]; return ok }, err
}

// bequeath enters the candidates with those keys in a sibling's log, unless they are
// there. It then deletes them in its turn, even if they leave its source before it has run.
func (d *deletion) bequeath(ctx context.Context, heir *state.Stream, keys map[data.Key]bool) error {
	theirs, err := openRoster(ctx, heir, false)
	if err != nil || theirs.columns == nil {
		return err
	}
	held, err := theirs.find(ctx, keys)
	if err != nil {
		return err
	}
	var page mirror.Page
	for _, c := range d.candidates {
		if _, known := held[c.key]; keys[c.key] && !known {
			e := mirror.Entry{Key: c.key, Standing: mirror.Unfinished, ID: c.id, Values: c.values, Fields: c.fields}
			if c.fields == nil && d.Plan.ID != "" {
				e.Standing = mirror.Unsure
			}
			page.Add(&e)
		}
	}
	return theirs.log.Insert(ctx, page)
}

// keysUnder returns the keys that the candidates' rows have under other columns.
func (d *deletion) keysUnder(ctx context.Context, columns data.Schema) (keys map[*candidate]data.Key, set map[data.Key]bool, err error) {
	keys, set = map[*candidate]data.Key{}, map[data.Key]bool{}
	keyer := data.NewKeyer(columns, data.Span(0, len(columns)))
	err = d.lookEach(ctx, columns.Names(), func(c *candidate, held []data.Value) {
		if held != nil {
			keys[c] = keyer.Key(held)
			set[keys[c]] = true
		}
	})
	return keys, set, err
}
