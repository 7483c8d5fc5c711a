package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

func (d *database) describeTable(ctx context.Context, name string) (wire.Described, error) {
	t, err := d.freshTable(ctx, name)
	if err != nil {
		return wire.Described{}, err
	}
	found := t.Describe()
	described := wire.Described{
		Place: d.place(found.Place), Schema: wire.Schema(found.Schema),
		Identity: found.Identity, ReusesIDs: found.ReusesIDs, Primary: found.Primary, Unique: found.Unique,
	}
	if !d.offer.Write {
		return described, nil
	}
	described.Modes, described.Cascades = found.Modes, t.Cascades()
	described.Parents = slices.DeleteFunc(found.Parents, func(parent string) bool {
		_, whole := d.offer.Table(parent)
		_, local := d.offer.Table(parent[strings.LastIndexByte(parent, '.')+1:])
		return !whole && !local
	})
	for _, f := range found.Schema {
		if f.Check != nil || t.Normalizes([]string{f.Name}) {
			described.Respelled = append(described.Respelled, f.Name)
		}
	}
	return described, nil
}

// proposed returns the table of a proposal that the hub may make.
func (d *database) proposed(ctx context.Context, p wire.Proposal) (table, error) {
	if !wire.Within(len(p.Wanted), p.Key...) {
		return nil, wire.Malformedf("the key is not among the columns")
	}
	if err := cmp.Or(d.checkWritable(), d.checkJoins(data.Schema(p.Wanted))); err != nil {
		return nil, err
	}
	return d.table(ctx, p.Table)
}

func (d *database) propose(ctx context.Context, p wire.Proposal) (wire.Schema, error) {
	t, err := d.proposed(ctx, p)
	if err != nil {
		return nil, err
	}
	proposed, err := t.Propose(data.Schema(p.Wanted), p.Key)
	return wire.Schema(proposed), err
}

func (d *database) addColumns(ctx context.Context, p wire.Proposal) (wire.None, error) {
	t, err := d.proposed(ctx, p)
	if err != nil {
		return wire.None{}, err
	}
	return wire.None{}, t.AddColumns(ctx, data.Schema(p.Wanted))
}

func (d *database) empty(ctx context.Context, name string) (bool, error) {
	t, err := d.table(ctx, name)
	if err != nil {
		return false, err
	}
	return t.Empty(ctx)
}

// fit returns the rows as the columns take them. The hub has converted them
// already, but without the checks that only the database's own code can make.
// refuse is told of each cell that does not fit, which is left as it is.
func fit(rows *data.Batch, columns data.Schema, refuse func(row, column int, err error)) (*data.Batch, error) {
	if len(rows.Cols) != len(columns) {
		return nil, wire.Malformedf("it has %d columns in place of %d", len(rows.Cols), len(columns))
	}
	out := rows.Sized(rows.Len())
	out.Origins = rows.Origins
	for c, field := range columns {
		converter := convert.New(field, convert.Options{})
		for i := range rows.Len() {
			v := rows.Cols[c].At(i)
			if fitted, err := converter.Convert(v); err != nil {
				refuse(i, c, err)
			} else {
				v = fitted
			}
			out.Cols[c].Append(v)
		}
	}
	return out, nil
}

// fitted returns a table, and rows fitted to the columns that a search names.
func (d *database) fitted(ctx context.Context, s wire.Search, rows *data.Batch, refuse func(row, column int, err error)) (table, *data.Batch, error) {
	t, err := d.table(ctx, s.Table)
	if err == nil && t.Describe().Schema == nil {
		t, err = d.freshTable(ctx, s.Table) // it may have been created since
	}
	if err != nil {
		return nil, nil, err
	}
	schema := t.Describe().Schema
	if schema == nil {
		return t, rows, nil
	}
	var columns data.Schema
	for _, name := range s.By {
		// A dry run may name a column that is yet to be added. A search by one fails in the table.
		column := data.Field{Name: name, Type: data.Type{Kind: data.Any}}
		if i := schema.Index(name); i >= 0 {
			column = schema[i]
		}
		columns = append(columns, column)
	}
	rows, err = fit(rows, columns, refuse)
	return t, rows, err
}

// matchesAtOnce keeps a reply small, however many rows a key matches.
const matchesAtOnce = 4096

// searchable returns a table and the keys that it could hold, with their places among those sent.
func (d *database) searchable(ctx context.Context, s wire.Search, sent *data.Batch) (t table, keys *data.Batch, places []int, err error) {
	hopeless := make([]bool, sent.Len())
	t, keys, err = d.fitted(ctx, s, sent, func(row, _ int, _ error) { hopeless[row] = true })
	if err != nil {
		return nil, nil, nil, err
	}
	for row := range hopeless {
		if !hopeless[row] && !slices.ContainsFunc(keys.Cols, func(c data.Column) bool { return c.At(row).Absent() }) {
			places = append(places, row)
		}
	}
	return t, keys.Take(places), places, nil
}

// replyMatches sends rows a few at a time, each with the place of its key.
func replyMatches(found endpoint.Matches, places []int, reply func([]int, *data.Batch) error) error {
	for start := 0; start < len(found.Keys); start += matchesAtOnce {
		var rows, matched []int
		for row := start; row < min(start+matchesAtOnce, len(found.Keys)); row++ {
			rows = append(rows, row)
			matched = append(matched, places[found.Keys[row]])
		}
		if err := reply(matched, found.Rows.Take(rows)); err != nil {
			return err
		}
	}
	return nil
}

func (d *database) look(ctx context.Context, s wire.Search, sent *data.Batch, reply func([]int, *data.Batch) error) error {
	t, keys, places, err := d.searchable(ctx, s, sent)
	if err != nil || t.Describe().Schema == nil {
		return err
	}
	found, err := t.Find(ctx, s.By, keys, s.Want)
	if err != nil {
		return err
	}
	return replyMatches(found, places, reply)
}

// cascade names a table that the offer does not list, since a person has to decide about its rows. It shows none of them.
func (d *database) cascade(ctx context.Context, c wire.Cascading, sent *data.Batch, reply func(wire.Cascaded, *data.Batch) error) error {
	if err := d.checkWritable(); err != nil {
		return err
	}
	for name := range c.Want {
		if err := d.checkServed(ctx, name); err != nil {
			return err
		}
	}
	t, keys, places, err := d.searchable(ctx, wire.Search{Table: c.Table, By: c.By}, sent)
	if err != nil {
		return err
	}
	all, err := t.Cascade(ctx, c.By, keys, c.Want)
	if err != nil {
		return err
	}
	for _, dependents := range all {
		err := replyMatches(dependents.Matches, places, func(matched []int, rows *data.Batch) error {
			return reply(wire.Cascaded{Table: dependents.Table, Keys: matched}, rows)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *database) rows(ctx context.Context, s wire.Search, _ *data.Batch, reply func(wire.None, *data.Batch) error) error {
	if len(s.Want) == 0 {
		return wire.Malformedf("it asks for no column")
	}
	t, err := d.table(ctx, s.Table)
	if err != nil {
		return err
	}
	for b, err := range t.Rows(ctx, s.Want) {
		if err == nil {
			err = reply(wire.None{}, b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *database) respell(ctx context.Context, s wire.Search, rows *data.Batch, reply func(wire.None, *data.Batch) error) error {
	t, rows, err := d.fitted(ctx, s, rows, func(int, int, error) {})
	if err == nil {
		rows, err = t.Normalize(ctx, s.By, rows)
	}
	if err != nil {
		return err
	}
	return reply(wire.None{}, rows)
}
