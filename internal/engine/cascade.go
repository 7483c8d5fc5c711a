package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/link"
	"github.com/sluice/sluice/internal/mirror"
)

// dependents are rows of a transfer that deletes would take with them.
type dependents struct {
	roster
	// entries has them by the candidate that they would go with.
	entries map[*candidate][]mirror.Entry
}

// findDependents suspects each candidate whose delete would take a row that no transfer has loaded.
func (d *deletion) findDependents(ctx context.Context) error {
	cascader := d.Plan.Destination.Features().Cascader
	if cascader == nil || len(d.candidates) == 0 {
		return nil
	}
	rosters, want, err := d.rosters(ctx)
	if err != nil {
		return err
	}
	rows := map[string]*dependentRows{}
	for some, keys := range d.batches(d.candidates) {
		found, err := cascader.Cascade(ctx, d.by(), keys, want)
		if err != nil {
			return err
		}
		for _, table := range found {
			if rows[table.Table] == nil {
				rows[table.Table] = &dependentRows{columns: want[table.Table]}
			}
			rows[table.Table].add(table.Matches, some)
		}
	}
	for _, table := range slices.Sorted(maps.Keys(rows)) {
		if err := d.judgeDependents(ctx, table, rows[table], rosters[table]); err != nil {
			return err
		}
	}
	return nil
}

// rosters returns, by table, those of every transfer into the store, and the columns that they know rows by.
func (d *deletion) rosters(ctx context.Context) (rosters map[string][]roster, want map[string][]string, err error) {
	neighbours, err := d.neighbours(ctx)
	if err != nil {
		return nil, nil, err
	}
	rosters, want = map[string][]roster{}, map[string][]string{}
	for _, n := range append(neighbours, Neighbour{Table: d.place().Table, State: d.State}) {
		if n.State == nil {
			continue
		}
		theirs, err := openRoster(ctx, n.State, d.Plan.ID != "")
		if err != nil {
			return nil, nil, err
		}
		columns := theirs.columns.Names()
		if theirs.byID {
			columns = []string{endpoint.ID}
		}
		// The destination cannot give a link's ids, so rows that are known by those count as others'.
		if theirs.updates || len(columns) == 0 || link.IsColumn(columns[0]) {
			continue
		}
		theirs.own = n.State == d.State
		rosters[n.Table] = append(rosters[n.Table], theirs)
		want[n.Table] = slices.Compact(slices.Sorted(slices.Values(append(want[n.Table], columns...))))
	}
	return rosters, want, nil
}

// dependentRows are the rows of one table that would go, each with the candidate that would take it.
type dependentRows struct {
	columns []string
	rows    [][]data.Value
	parents []*candidate
}

func (all *dependentRows) add(found endpoint.Matches, candidates []*candidate) {
	for i, k := range found.Keys {
		all.rows, all.parents = append(all.rows, found.Rows.Row(i, nil)), append(all.parents, candidates[k])
	}
}

// keysIn returns what a roster knows each of the rows by.
func (all *dependentRows) keysIn(r roster) (keys []data.Key, set map[data.Key]bool) {
	var at []int
	for _, f := range r.columns {
		at = append(at, slices.Index(all.columns, f.Name))
	}
	keyer, key := data.NewKeyer(r.columns, data.Span(0, len(at))), make([]data.Value, len(at))
	keys, set = make([]data.Key, len(all.rows)), map[data.Key]bool{}
	for i, row := range all.rows {
		if r.byID {
			keys[i] = idAsKey(row[0].UUID())
		} else {
			for k, column := range at {
				key[k] = row[column]
			}
			keys[i] = keyer.Key(key)
		}
		set[keys[i]] = true
	}
	return keys, set
}

func (d *deletion) judgeDependents(ctx context.Context, table string, all *dependentRows, rosters []roster) error {
	going := map[data.Key]bool{}
	for _, c := range d.candidates {
		going[c.key] = c.suspect == ""
	}
	loaded, wanted := make([]bool, len(all.rows)), map[*candidate]bool{}
	for _, r := range rosters {
		keys, set := all.keysIn(r)
		held, err := r.find(ctx, set)
		if err != nil {
			return err
		}
		found := dependents{roster: r, entries: map[*candidate][]mirror.Entry{}}
		for i, parent := range all.parents {
			if e, ok := held[keys[i]]; ok {
				loaded[i], found.entries[parent] = true, append(found.entries[parent], e)
				wanted[parent] = wanted[parent] || r.own && !going[e.Key]
			}
		}
		d.dependents = append(d.dependents, found)
	}
	d.suspect("the delete would take rows of the same table that are to stay", func(c *candidate) bool { return wanted[c] })

	allowed := slices.ContainsFunc(d.Plan.Job.Cascade, func(name string) bool {
		return strings.EqualFold(name, table) || strings.EqualFold(name[strings.LastIndexByte(name, '.')+1:], table)
	})
	foreign := map[*candidate]bool{}
	for i, parent := range all.parents {
		foreign[parent] = foreign[parent] || !loaded[i] && !allowed
	}
	d.suspect("the delete would take rows of "+table+" that Sluice did not load, and cascade does not list that table", func(c *candidate) bool { return foreign[c] })
	return nil
}

// warnDependents has the transfers whose rows are about to go compare them afresh.
func (d *deletion) warnDependents(ctx context.Context) error {
	for _, theirs := range d.dependents {
		var page mirror.Page
		var keys []data.Key
		for _, c := range d.rows {
			for _, e := range theirs.entries[c] {
				keys = append(keys, e.Key)
				if e.Standing == mirror.Known {
					e.Standing = mirror.Unfinished
					page.Add(&e)
				}
			}
		}
		if err := theirs.log.Insert(ctx, page); err != nil {
			return err
		}
		if err := warnFollower(ctx, theirs.stream, keys); err != nil {
			return err
		}
	}
	return nil
}
