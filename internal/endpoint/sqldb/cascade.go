package sqldb

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// Cascades reports whether a delete may take other rows with it.
func (d *destination) Cascades() bool { return len(cascading(d.found)) > 0 }

// cascading returns the foreign keys whose rows go with those of t.
func cascading(t *dialect.Table) []dialect.Referrer {
	return slices.DeleteFunc(slices.Clone(t.Referrers), func(r dialect.Referrer) bool { return !r.Deletes })
}

// Cascade implements [endpoint.Cascader], with one query for each foreign key
// and level. Rows that this user may not see are taken to be there: each key
// that could reach some gets a row of nulls.
func (d *destination) Cascade(ctx context.Context, by []string, keys *data.Batch, want map[string][]string) ([]endpoint.Dependents, error) {
	if !d.Cascades() {
		return nil, nil
	}
	key, err := columnsOf(d.found, by)
	if err != nil {
		return nil, err
	}
	c := &cascade{destination: d, key: key, want: want, seen: map[sighting]bool{}, taken: map[string]*endpoint.Matches{}}
	if err := c.start(ctx, keys); err != nil {
		return nil, err
	}
	for len(c.pending) > 0 {
		parents := c.pending[0]
		c.pending = c.pending[1:]
		for _, r := range cascading(parents.table) {
			if err := c.follow(ctx, parents, r); err != nil {
				return nil, err
			}
		}
	}
	var all []endpoint.Dependents
	for _, table := range slices.Sorted(maps.Keys(c.taken)) {
		all = append(all, endpoint.Dependents{Table: table, Matches: *c.taken[table]})
	}
	return all, nil
}

// A cascade follows a delete down through the tables that it reaches.
type cascade struct {
	*destination
	key  []dialect.Column
	want map[string][]string

	pending []level
	seen    map[sighting]bool
	taken   map[string]*endpoint.Matches // by table
}

// A level is rows that a delete takes, whose own children are yet to be found.
type level struct {
	table *dialect.Table
	// links are the columns of the rows: those that other rows refer to.
	links []dialect.Column
	endpoint.Matches
}

// A sighting is what has been done with some values of a table's row, for the sake of one key.
type sighting struct {
	use           use
	key           int
	table, values string
}

type use uint8

const (
	deleted  use = iota // it is the key's own row
	followed            // its children have been asked for
	returned
	hidden // the table cannot be seen
)

func sight(u use, key int, t *dialect.Table, values []data.Value) sighting {
	var encoded []byte
	for _, v := range values {
		encoded = data.AppendValue(encoded, v)
	}
	return sighting{u, key, t.Name, string(encoded)}
}

// note records a sighting, and reports whether it is the first.
func (c *cascade) note(s sighting) bool {
	first := !c.seen[s]
	c.seen[s] = true
	return first
}

// newLevel returns a level of t that has no rows yet.
func (c *cascade) newLevel(t *dialect.Table) (level, error) {
	var names []string
	for _, r := range cascading(t) {
		names = append(names, r.ParentColumns...)
	}
	slices.Sort(names)
	links, err := columnsOf(t, slices.Compact(names))
	if c.store.db.Dynamic {
		for i := range links {
			links[i].Kind = data.Any // as it is stored, whatever its column says
		}
	}
	return level{t, links, endpoint.Matches{Rows: data.NewBatch(len(links))}}, err
}

// extend adds a row to a level, unless the same key has led to it before, as it does in a ring.
func (c *cascade) extend(l *level, key int, links []data.Value) {
	if len(links) > 0 && c.note(sight(followed, key, l.table, links)) {
		l.Keys = append(l.Keys, key)
		l.Rows.Append(data.Origin{}, links)
	}
}

// start finds the rows that are to be deleted.
func (c *cascade) start(ctx context.Context, keys *data.Batch) error {
	first, err := c.newLevel(c.found)
	if err != nil {
		return err
	}
	found, err := c.look(ctx, c.found, c.key, keys, slices.Concat(c.key, first.links))
	for i, key := range found.Keys {
		row := found.Rows.Row(i, nil)
		c.note(sight(deleted, key, c.found, row[:len(c.key)]))
		c.extend(&first, key, row[len(c.key):])
	}
	c.pending = []level{first}
	return err
}

func (c *cascade) descendant(ctx context.Context, name string) (*dialect.Table, error) {
	return c.descendants.Get(name, func() (*dialect.Table, error) { return c.store.describe(ctx, name) })
}

// follow finds the rows that refer to those of a level by one foreign key.
func (c *cascade) follow(ctx context.Context, parents level, r dialect.Referrer) error {
	if len(parents.Keys) == 0 {
		return nil
	}
	t, err := c.descendant(ctx, r.Table)
	if err != nil {
		return err
	}
	next, err := c.newLevel(t)
	if err != nil {
		return err
	}
	wanted, err := columnsOf(t, c.want[t.Name])
	if err != nil {
		return err
	}
	var own []dialect.Column // which show whether a ring has come back to the row that is deleted
	if t.Name == c.found.Name {
		own = c.key
	}
	found, err := c.children(ctx, parents, r, t, slices.Concat(wanted, own, next.links))
	denied := fault.Is(err, fault.Invalid)
	if err != nil && !denied {
		return err
	}
	for i, parent := range found.Keys {
		key, row := parents.Keys[parent], found.Rows.Row(i, nil)
		if own != nil && c.seen[sight(deleted, key, t, row[len(wanted):][:len(own)])] {
			continue
		}
		c.take(key, t, row[:len(wanted)])
		c.extend(&next, key, row[len(wanted)+len(own):])
	}
	c.pending = append(c.pending, next)
	if denied || t.Guarded {
		return c.assume(ctx, t, parents.Keys)
	}
	return nil
}

// children returns columns of the rows of t that refer to the parents by r.
func (c *cascade) children(ctx context.Context, parents level, r dialect.Referrer, t *dialect.Table, columns []dialect.Column) (endpoint.Matches, error) {
	db := c.store.db
	referring, err := columnsOf(t, r.Columns)
	if err != nil {
		return endpoint.Matches{}, err
	}
	var keys dialect.Rows
	var finds, refers []string
	for i, name := range r.ParentColumns {
		at := dialect.Fields(parents.links).Index(name)
		link := parents.links[at]
		keys.Columns, keys.Cells = append(keys.Columns, link), append(keys.Cells, parents.Rows.Cols[at])
		finds = append(finds, "p."+db.Quote(link.Name)+" = "+link.Staged(i))
		refers = append(refers, refersTo("t", referring[i], link, db.Quote))
	}
	keys.Pick = slices.DeleteFunc(upTo(len(parents.Keys)), func(row int) bool {
		return slices.ContainsFunc(keys.Cells, func(cells data.Column) bool { return cells.At(row).Absent() })
	})
	list := "DISTINCT w.n"
	if len(columns) > 0 {
		list = "w.n, " + selectList(db, columns)
	}
	// The join goes by way of the parent, since a child's column may be of another type.
	joins := " w JOIN " + parents.table.SQL + " p ON " + strings.Join(finds, " AND ") + " JOIN " + t.SQL + " t ON " + strings.Join(refers, " AND ")
	return c.store.gather(ctx, keys, len(columns), func(conn dialect.Conn, some dialect.Rows) (dialect.Query, error) {
		from, args, err := conn.Keys(ctx, some)
		return dialect.Query{SQL: "SELECT " + list + " FROM " + from + joins, Args: args, Columns: append([]dialect.Column{dialect.Plain(data.Int)}, columns...)}, err
	})
}

// take adds a row to the result, once for each key.
func (c *cascade) take(key int, t *dialect.Table, row []data.Value) {
	if !c.note(sight(returned, key, t, row)) {
		return
	}
	if c.taken[t.Name] == nil {
		c.taken[t.Name] = &endpoint.Matches{Rows: data.NewBatch(len(row))}
	}
	taken := c.taken[t.Name]
	taken.Keys = append(taken.Keys, key)
	taken.Rows.Append(data.Origin{}, row)
}

// assume gives the keys a row of nulls in t, and in every table below it.
func (c *cascade) assume(ctx context.Context, t *dialect.Table, keys []int) error {
	var fresh []int
	for _, key := range keys {
		if c.note(sight(hidden, key, t, nil)) {
			c.take(key, t, make([]data.Value, len(c.want[t.Name])))
			fresh = append(fresh, key)
		}
	}
	if fresh == nil {
		return nil
	}
	for _, r := range cascading(t) {
		child, err := c.descendant(ctx, r.Table)
		if err != nil {
			return err
		}
		if err := c.assume(ctx, child, fresh); err != nil {
			return err
		}
	}
	return nil
}
