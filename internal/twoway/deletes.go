package twoway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A deletion deals with the rows whose partners are gone.
type deletion struct {
	*cycle
	// doomed are the rows to delete, and listed those that have been judged.
	doomed lists
	listed map[data.Key]bool
	// doubted is set for a side whose rows may have lost their partners to a restore.
	doubted [2]bool
}

func (d *deletion) run(ctx context.Context) error {
	d.doomed, d.listed = newLists(d.file), map[data.Key]bool{}
	bereft := d.bereft
	d.bereft = newLists(d.file)
	for _, s := range record.Sides {
		// More than that many are held back anyway.
		d.doubted[s] = d.Plan.job.Deletes && d.header.Vanished[s.Other()] && bereft[s].count > 0 && bereft[s].count <= d.mostDeletes(s)
		if d.doubted[s] {
			d.sides[d.Plan.first].Progress.Warn("the newest rows of " + d.Plan.tables[s.Other()].name + " are all gone, as after a restore, so each delete is a conflict")
		}
	}
	if err := d.eachBatch(ctx, bereft, d.judge); err != nil {
		return err
	}
	var limits [2]*fault.Error
	for _, s := range record.Sides {
		var err error
		limits[s], err = d.overLimit(ctx, s)
		if err != nil {
			return err
		}
	}
	return d.eachBatch(ctx, d.doomed, func(ctx context.Context, items []*item) error {
		if len(items) == 0 {
			return nil
		}
		return d.remove(ctx, items, limits[items[0].First()])
	})
}

// judge leaves a tombstone for each record, and lists those whose remaining row is to go too.
func (d *deletion) judge(ctx context.Context, items []*item) error {
	items = pick(items, func(it *item) bool { return it.Is(record.Deleted) && !d.listed[keyOf(it.First(), it.IDs[it.First()])] })
	if err := d.reconcile(ctx, items); err != nil {
		return err
	}
	var ended, doomed, revived []*item
	for _, it := range items {
		s := it.First()
		if s == record.Neither {
			ended = append(ended, it)
			continue
		}
		d.listed[keyOf(s, it.IDs[s])] = true
		if d.doubted[s] && !it.Is(record.Buried) {
			it.Forget() // with no bases it stays a conflict, until somebody picks a side
		}
		conflict, edited := d.deletedAndEdited(it)
		switch picked := d.tally.picked(it, conflict); {
		case !d.Plan.job.Deletes:
			ended = append(ended, it)
		case d.KeepRows:
			it.postponed, ended = true, append(ended, it)
		case edited && picked == s:
			d.revive(it)
			revived = append(revived, it)
			continue
		case edited && picked == record.Neither:
			it.problems, ended = append(it.problems, conflict), append(ended, it)
		default:
			it.Set(record.Open, true)
			doomed = append(doomed, it)
			if err := d.doomed.add(it); err != nil {
				return err
			}
		}
		if !it.Is(record.Buried) {
			it.Set(record.Buried, true)
			d.ledgers.bury(s, it.IDs[s], true)
		}
	}
	if err := d.reconcile(ctx, revived); err != nil {
		return err
	}
	return d.end(ctx, slices.Concat(ended, revived), doomed...)
}

// revive has a deleted row made again.
func (d *deletion) revive(it *item) {
	d.ledgers.bury(it.First(), it.IDs[it.First()], false)
	it.Set(record.Deleted|record.Buried|record.Held, false)
	it.create, it.idTaken = true, true
	clear(it.Bases)
}

// deletedAndEdited returns the conflict of a record whose remaining row has been edited, if it has.
func (c *cycle) deletedAndEdited(it *item) (conflict problem, edited bool) {
	s := it.First()
	var edits []string
	for f, base := range it.Bases {
		if base.Edited(s, it.rows[s].Fields[f]) {
			edits = append(edits, c.Plan.column(s, f).Name+" "+quote(it.rows[s].values[f]))
		}
	}
	detail := fmt.Sprintf("%s has deleted it, and %s has %s", c.Plan.tables[s.Other()].name, c.Plan.tables[s].name, strings.Join(edits, ", "))
	err := &fault.Error{Class: fault.BadRow, Msg: CauseDeletedAndEdited, Detail: detail, Fix: fixConflict}
	return problem{place: place{c.Plan.first, wholeRow}, err: err}, edits != nil
}

const allowDeletes = "run with --allow-deletes"

func (d *deletion) mostDeletes(s record.Side) int {
	if limit := d.Plan.job.MaxDeletes; limit != nil {
		return *limit
	}
	return (d.book.rows[s] + 9) / 10
}

// overLimit returns why too many of a side's rows are doomed for any to be deleted, or nil.
func (d *deletion) overLimit(ctx context.Context, s record.Side) (*fault.Error, error) {
	doomed, rows, other := d.doomed[s].count, d.book.rows[s], d.Plan.tables[s.Other()]
	if doomed == 0 {
		return nil, nil
	}
	empty, err := other.destination.Features().Finder.Empty(ctx)
	if empty {
		return &fault.Error{Msg: other.Place.String() + " is empty", Fix: "check that it should be; if so, " + allowDeletes}, err
	}
	most := d.mostDeletes(s)
	if doomed <= most {
		return nil, err
	}
	return &fault.Error{
		Msg: fmt.Sprintf("%d of %d rows are no longer in %s, and max_deletes allows %d", doomed, rows, other.Place, most),
		Fix: fmt.Sprintf("check that they should be gone; if so, %s, or set max_deletes: %d", allowDeletes, doomed),
	}, err
}

// remove deletes rows of one side, but for those that a guard holds back.
func (d *deletion) remove(ctx context.Context, items []*item, limit *fault.Error) error {
	s := items[0].First()
	guards, err := d.cascades(ctx, s, items)
	if err != nil {
		return err
	}
	for i, it := range items {
		guards[i] = cmp.Or(limit, guards[i])
		it.remove = guards[i] == nil || it.Is(record.Held) && d.AllowDeletes
	}
	if err := d.reconcile(ctx, items); err != nil {
		return err
	}
	for i, it := range items {
		if !it.remove && it.First() != record.Neither {
			it.Set(record.Held, true)
			it.reject(place{s, wholeRow}, data.Value{}, heldDelete{guards[i]})
		}
	}
	return d.end(ctx, items)
}

// A heldDelete is the problem of a row whose delete is held back.
type heldDelete struct{ why *fault.Error }

func (h heldDelete) Error() string { return engine.CauseDeleteHeld + h.why.Msg }

// cascades returns, for each row, why deleting it would take others that the job has not given up, or nil.
func (d *deletion) cascades(ctx context.Context, s record.Side, items []*item) ([]*fault.Error, error) {
	t, guards := d.Plan.tables[s], make([]*fault.Error, len(items))
	cascader := t.destination.Features().Cascader
	if cascader == nil {
		return guards, nil
	}
	keys := data.NewBatch(len(t.id))
	for _, it := range items {
		keys.Append(data.Origin{}, decode(it.IDs[s], len(t.id)))
	}
	found, err := cascader.Cascade(ctx, t.columns.Project(t.id).Names(), keys, nil)
	for _, dependents := range found {
		if slices.ContainsFunc(d.Plan.job.Cascade, func(name string) bool { return job.SameTable(name, dependents.Table) }) {
			continue
		}
		for _, k := range dependents.Keys {
			guards[k] = &fault.Error{Msg: "the delete would take rows of " + dependents.Table + ", and cascade does not list that table", Fix: "if they should go, " + allowDeletes}
		}
	}
	return guards, err
}
