package dataverse

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// A table is one table of an environment, as its metadata describes it.
type table struct {
	*Client
	entity
	columns []column
	schema  data.Schema
	rules   endpoint.ColumnRules
	// currencyPlaces has the decimal places of each currency, if a column follows them.
	currencyPlaces map[uuid.UUID]int
	// parties is how an activity's parties are reached, if it has lists of them.
	parties *partyTable
	life    lifeCycle
}

// Destination implements [endpoint.Store].
func (c *Client) Destination(ctx context.Context, name string) (endpoint.Destination, error) {
	return c.table(ctx, name)
}

func (c *Client) Features() endpoint.StoreFeatures {
	return endpoint.StoreFeatures{Catalog: c, Linker: c}
}

func (c *Client) table(ctx context.Context, name string) (*table, error) {
	return c.tables.Get(strings.ToLower(name), func() (*table, error) { return c.readTable(ctx, strings.ToLower(name)) })
}

func (c *Client) readTable(ctx context.Context, name string) (*table, error) {
	e, err := c.entity(ctx, name)
	if err != nil {
		return nil, err
	}
	if e.EntitySetName == "" {
		return nil, fault.Invalidf(fault.Pos{}, "the Web API does not serve table %s", name)
	}
	t := &table{rules: endpoint.ColumnRules{}, Client: c, entity: e}
	var foldsAccents bool
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return t.readColumns(ctx) })
	g.Go(func() (err error) {
		foldsAccents, err = c.ignoresAccents(ctx)
		return err
	})
	if err := g.Wait(); err != nil {
		return nil, err
	}
	hasCurrency := slices.ContainsFunc(t.columns, func(c column) bool { return c.Name == currencyColumn })
	for i := range t.columns {
		col := &t.columns[i]
		col.FoldsAccents = col.FoldsCase && foldsAccents
		if hasCurrency && col.typeName() == "Money" {
			col.Unit = currencyColumn
		}
		t.schema = append(t.schema, col.Field)
		if col.IsSecured {
			// The table outlives the call that described it. The client's timeout bounds the wait.
			col.masked = sync.OnceValues(func() (bool, error) { return t.hasMask(context.WithoutCancel(ctx), col) })
			t.schema[i].Hidden = sync.OnceValue(func() bool { return t.hides(context.WithoutCancel(ctx), col) })
		}
		t.rules[col.Name] = col.ColumnRule
	}
	if t.hasStates() {
		t.life = e.lifeCycle()
	}
	return t, nil
}

func (t *table) readColumns(ctx context.Context) error {
	var relationships list[relationship]
	attributes, err := t.readAttributes(ctx, t.LogicalName)
	if err == nil && slices.ContainsFunc(attributes, func(a attribute) bool { return a.isLookup() }) {
		err = t.readRelationships(ctx, t.LogicalName, "ManyToOne", &relationships)
	}
	if err == nil {
		t.currencyPlaces, err = t.readMoneyPlaces(ctx, attributes)
	}
	if err == nil && slices.ContainsFunc(attributes, func(a attribute) bool { return a.typeName() == "PartyList" }) {
		t.parties, err = t.readParties(ctx, t.LogicalName)
	}
	for _, a := range attributes {
		c := newColumn(t.entity, a, relationships.Value)
		isFileName := slices.ContainsFunc(t.columns, func(made column) bool { return made.Name == c.Name })
		if !isFileName {
			t.columns = append(t.columns, c)
		}
		if a.typeName() == "File" {
			t.columns = append(t.columns, fileNameColumn(t.entity, c))
		}
	}
	return err
}

func (t *table) has(name string) bool { return t.schema.Index(name) >= 0 }

// column returns a column that the table is known to have.
func (t *table) column(name string) *column { return &t.columns[t.schema.Index(name)] }

// named returns the columns of those names.
func (t *table) named(names []string) (columns []*column, err error) {
	for _, name := range names {
		if i := t.schema.Index(name); i >= 0 {
			columns = append(columns, &t.columns[i])
			continue
		}
		d := t.derive(name)
		if d == nil {
			return nil, fault.NoSuch(fault.Pos{}, "table "+t.LogicalName, "column", name, t.schema.Names())
		}
		columns = append(columns, &column{derived: d})
	}
	return columns, nil
}

func (t *table) Describe() endpoint.Description {
	primary := []string{t.PrimaryIdAttribute}
	return endpoint.Description{
		Place:  endpoint.Place{Store: t.api.Name, Table: t.LogicalName},
		Schema: t.schema,
		Rules:  t.rules,
		Modes:  []endpoint.Mode{endpoint.Upsert, endpoint.InsertOnly, endpoint.UpdateOnly, endpoint.Append},
		ID:     t.PrimaryIdAttribute, Identity: t.PrimaryIdAttribute, Title: t.PrimaryNameAttribute,
		Primary: primary, Unique: append([][]string{primary}, t.alternateKeys...),
	}
}

func (t *table) Features() endpoint.Features {
	newIDs := func() endpoint.IDSeries { return &idSeries{table: t} }
	return endpoint.Features{Finder: t, Reader: t, Cascader: t, Parent: t, RowChecker: t, KeyChecker: t, NewIDs: newIDs, Screener: t}
}

func (t *table) Propose(data.Schema, []int) (data.Schema, error) {
	return nil, fault.Invalidf(fault.Pos{}, "Sluice does not create Dataverse tables")
}

// selection returns the query for some columns.
func (t *table) selection(columns []*column) string {
	properties := []string{t.PrimaryIdAttribute}
	expand := ""
	for _, c := range columns {
		switch {
		case c.isParties():
			expand = t.parties.expand()
		case c.derived != nil:
			properties = append(properties, c.derived.properties...)
		case c.selectable():
			properties = append(properties, c.property)
		}
	}
	slices.Sort(properties)
	return t.EntitySetName + "?$select=" + strings.Join(slices.Compact(properties), ",") + expand
}

// values fills row with some columns of a record.
func (t *table) values(ctx context.Context, r webapi.Record, columns []*column, row []data.Value) (err error) {
	for i, c := range columns {
		if c.Kind != data.Bytes || !c.isFile() {
			row[i] = t.value(r, c)
			continue
		}
		row[i], err = t.download(ctx, r, c)
		if err != nil {
			return err
		}
	}
	return nil
}

// value returns one column of a record.
func (t *table) value(r webapi.Record, c *column) data.Value {
	if c.derived != nil {
		return c.derived.value(r)
	}
	if c.isParties() {
		return t.parties.value(r, partyRoles[c.Name])
	}
	if c.Reduced && !c.selectable() {
		return data.BadValue("Dataverse does not let it be read", "")
	}
	return c.parse(r[c.property])
}

// Rows implements [endpoint.Reader].
func (t *table) Rows(ctx context.Context, names []string) iter.Seq2[*data.Batch, error] {
	return t.rowsWhere(ctx, names, "")
}

// rowsWhere yields the rows that pass a filter, which may be empty.
func (t *table) rowsWhere(ctx context.Context, names []string, filter string) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		columns, err := t.named(names)
		if err != nil {
			yield(nil, err)
			return
		}
		query := t.selection(columns) + "&$orderby=" + t.PrimaryIdAttribute
		if filter != "" {
			query += "&$filter=" + webapi.Escape(filter)
		}
		hasFiles := slices.ContainsFunc(columns, (*column).isFile)
		row := make([]data.Value, len(columns))
		for p, err := range t.api.Pages(ctx, query, headerFor(columns)) {
			b := data.NewBatch(len(columns))
			for i := 0; i < len(p.Rows) && err == nil; i++ {
				if hasFiles && b.Full() {
					if !yield(b, nil) {
						return
					}
					b = data.NewBatch(len(columns))
				}
				err = t.values(ctx, p.Rows[i], columns, row)
				b.Append(data.Origin{}, row)
			}
			if !yield(b, err) || err != nil {
				return
			}
		}
	}
}

func (t *table) Empty(ctx context.Context) (bool, error) {
	var p webapi.Page
	err := t.api.Read(ctx, t.EntitySetName+"?$select="+t.PrimaryIdAttribute+"&$top=1", nil, &p)
	return len(p.Rows) == 0, err
}
