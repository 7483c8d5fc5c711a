package formula

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

const dbLookup = "DBLookup"

var lookupFunctions = []function{{
	name: dbLookup, build: (*checker).lookup,
	params: []param{fixed("connection"), fixed("table"), fixed("column name"), pValue},
	shape:  "connection, table, [keyColumn, keyValue]..., resultColumn",
	cycle:  2, arity: func(n int) bool { return n >= 3 && n%2 == 1 },
	doc: "The result column of the table's row that has those keys. No match gives null, and several matches reject the row. " +
		"See [Lookups](formulas.md#lookups).",
	examples: []example{
		{`DBLookup('SOURCEDS', 'Country', 'Code', 'DK', 'Name')`, `'Denmark'`},
		{`DBLookup('SOURCEDS', 'Country', 'Code', 'XX', 'Name')`, `null`},
	},
}, mapFunction}

// lookup builds two nodes: one finds the row, and is shared by all lookups
// with the same keys, and the other picks a column from it.
func (c *checker) lookup(at int, args []term) term {
	if broken(args[:2]...) {
		return term{}
	}
	table := Table{args[0].value.Raw(), args[1].value.Raw()}
	if upper := strings.ToUpper(table.Connection); upper == SourceConnection || upper == DestinationConnection {
		table.Connection = upper
	}
	schema := c.describe(args[0].at, table)
	if schema == nil {
		return term{}
	}

	last := len(args) - 1
	columns, keys := c.lookupKeys(table, schema, args[2:last])
	result := c.tableColumn(table, schema, args[last])
	if result < 0 || broken(keys...) {
		return term{}
	}
	field := schema[result]
	group, position := c.group(table, schema.Project(columns), field.Name)
	row := c.add(at, fmt.Sprint("find ", group), &node{
		op: opFind, index: group, needs: needs{connections: []string{table.Connection}},
	}, keys...)
	return c.apply(at, fmt.Sprint("pick ", position), &node{
		kind: field.Kind, index: position, needs: needs{commaLikely: field.CommaLikely},
		fn: func(f *frame, args []data.Value) data.Value { return asOperand(f.found[args[0].Int()][position]) },
	}, row)
}

// describe returns a table's columns, or nil. It reports a table's problem once.
func (c *checker) describe(at int, table Table) data.Schema {
	if schema, ok := c.tables[table]; ok {
		return schema
	}
	schema, err := c.spec.Describe(table)
	if err == nil && len(schema) == 0 {
		err = c.invalid(at, "lookup table %s has no columns", table)
	}
	if err != nil {
		schema = nil
		c.report(fault.At(c.pos(at), err))
	}
	c.tables[table] = schema
	return schema
}

// tableColumn returns the index of the column that a term names, or -1.
func (c *checker) tableColumn(table Table, schema data.Schema, name term) int {
	if name.node == nil {
		return -1
	}
	i := schema.Index(name.value.Raw())
	if i < 0 {
		c.report(fault.NoSuch(c.pos(name.at), "lookup table "+table.String(), "column", name.value.Raw(), schema.Names()))
	}
	return i
}

// lookupKeys returns the key columns and their values in the table's order, so
// that the order in which they were written makes no second group.
func (c *checker) lookupKeys(table Table, schema data.Schema, pairs []term) (columns []int, keys []term) {
	byColumn := map[int]term{}
	for pair := range slices.Chunk(pairs, 2) {
		i := c.tableColumn(table, schema, pair[0])
		switch _, twice := byColumn[i]; {
		case i < 0:
			byColumn[i] = term{}
		case twice:
			byColumn[i] = c.report(c.invalid(pair[0].at, "the lookup has the key column %q twice", schema[i].Name))
		default:
			byColumn[i] = c.lookupKey(schema[i], pair[1])
		}
	}
	columns = slices.Sorted(maps.Keys(byColumn))
	for _, i := range columns {
		keys = append(keys, byColumn[i])
	}
	return columns, keys
}

func (c *checker) lookupKey(column data.Field, key term) term {
	switch kind := family(column.Kind); {
	case key.node == nil:
	case key.value.Kind() == data.Text && strings.HasPrefix(key.value.Raw(), "##"):
		return c.report(c.invalid(key.at, "a lookup key cannot be a condition").
			WithFix("put the condition in a view, and look the row up there"))
	case key.kind != data.Null && !convertible(key.kind, column.Kind):
		return c.report(c.invalid(key.at, "this is %s, which can never match column %q of type %s", kindName(key.kind), column.Name, column.Type))
	case (kind == data.Decimal || kind == anyTime) && column.Choices == nil && (key.kind == data.Text || key.kind == data.Any):
		// Text with two readings is settled here, where its column is known.
		return c.attempt(key, kind)
	}
	return key
}

// group returns the group for those keys, and the field's position in it.
func (c *checker) group(table Table, keys data.Schema, field string) (group, position int) {
	p := c.prog
	group = slices.IndexFunc(p.groups, func(g Group) bool {
		return g.Table == table && slices.Equal(g.Keys.Names(), keys.Names())
	})
	if group < 0 {
		group, p.groups = len(p.groups), append(p.groups, Group{Table: table, Keys: keys})
	}
	g := &p.groups[group]
	if !slices.Contains(g.Fields, field) {
		g.Fields = append(g.Fields, field)
	}
	return group, slices.Index(g.Fields, field)
}
