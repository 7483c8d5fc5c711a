package simulator

import (
	"cmp"
	"fmt"
	"slices"
)

// principal is the table that metadata names as the far end of every owner column.
const principal = "owner"

// A Relationship describes the link from a lookup column to one of its targets.
// A pair that has none gets one with every default.
type Relationship struct {
	Column string
	Target string // "owner" for a column of type Owner

	Name         string // the schema name; TARGET_TABLE_COLUMN if empty
	Navigation   string // from the row to its target; COLUMN if empty, or COLUMN_TARGET among several targets
	Collection   string // from the target to its rows; Name if empty
	Hierarchical bool   // no row may be its own ancestor
	OnDelete     Action // RemoveLink if empty
}

// An Action says what deleting a row does to the rows that point at it.
type Action string

const (
	RemoveLink Action = "RemoveLink"
	Cascade    Action = "Cascade"
	Restrict   Action = "Restrict"
)

// A ManyToMany links the rows of the table that lists it with those of Other.
type ManyToMany struct {
	Name  string // the schema name
	Other string

	Intersect       string // the table of links; Name if empty
	Navigation      string // from this table; Name if empty
	OtherNavigation string // from Other; Name if empty

	members bool // it holds the members of marketing lists
}

// A relationship is a Relationship made ready for use.
type relationship struct {
	Relationship
	from   *table
	column *column
	to     []*table // several only for an owner
}

// A navigation is a property that leads from a row to others.
type navigation struct {
	*relationship
	many   bool          // it leads from the target to the rows that point at it
	onward *relationship // if set, those are intersect rows, and this leads on from them
}

// far is the table that n leads to. For an owner it is the first of them.
func (n *navigation) far() *table {
	switch {
	case n.onward != nil:
		return n.onward.to[0]
	case n.many:
		return n.from
	}
	return n.to[0]
}

// follow returns the rows that n leads to from r, a row of t.
func (n *navigation) follow(t *table, r row) []row {
	if !n.many {
		if target, found := n.column.target(r); found != "" && slices.Contains(n.to, target) {
			return []row{found}
		}
		return nil
	}
	rows := n.referrers(t, r.id())
	if n.onward != nil {
		for i, link := range rows {
			_, rows[i] = n.onward.column.target(link)
		}
	}
	return rows
}

// referrers returns the rows that point at a row of t.
func (rel *relationship) referrers(t *table, id guid) []row {
	return slices.DeleteFunc(rel.from.having(cell{column: rel.column, text: id.String()}), func(r row) bool {
		return rel.column.targetTable(r) != t
	})
}

func (c *column) targetTable(r row) *table {
	if c.kind != nil {
		name := r.get(c.kind).text
		if i := slices.Index(c.Targets, name); i >= 0 {
			return c.targets[i]
		}
	}
	return c.targets[0]
}

// target returns the row that c points at in r, or "".
func (c *column) target(r row) (*table, row) {
	t := c.targetTable(r)
	id, _ := parseGUID(r.get(c).text)
	return t, t.get(id)
}

// intersect defines the table that holds m's links. Its last two columns are the ends.
func (m ManyToMany) intersect(first, second Table, q *Quirks) Table {
	name := cmp.Or(m.Intersect, m.Name)
	one, two := first.Name+"id", second.Name+"id"
	if one == two {
		one, two = one+"one", two+"two"
	}
	m.Intersect, m.Navigation, m.OtherNavigation = name, cmp.Or(m.Navigation, m.Name), cmp.Or(m.OtherNavigation, m.Name)
	kind := GUID
	var columns []Column
	if m.members {
		columns = []Column{{Name: "entitytype", Type: EntityName, Default: second.Name}}
	}
	if m.members && q.MemberLookups {
		kind = Lookup
	}
	return Table{Name: name, Set: name + "set", NoBulk: true, ReadOnly: true, joins: &m, Columns: append(columns,
		Column{Name: one, Type: kind, Targets: []string{first.Name}},
		Column{Name: two, Type: kind, Targets: []string{second.Name}},
	)}
}

// intersectTables defines a table for each many-to-many relationship.
func intersectTables(definitions []Table, q *Quirks) (tables []Table, err error) {
	for _, def := range definitions {
		for _, m := range def.ManyToMany {
			i := slices.IndexFunc(definitions, func(t Table) bool { return t.Name == m.Other })
			if i < 0 {
				return nil, fmt.Errorf("table %q: relationship %q: there is no table %q", def.Name, m.Name, m.Other)
			}
			tables = append(tables, m.intersect(def, definitions[i], q))
		}
	}
	return tables, nil
}

// relate joins t to the tables that it points at.
func (t *table) relate(byName map[string]*table) error {
	for _, c := range t.columns {
		if c.isLookup() && len(c.Targets) == 0 {
			return fmt.Errorf("column %q: it needs targets", c.Name)
		}
		for _, name := range c.Targets {
			if byName[name] == nil {
				return fmt.Errorf("column %q: there is no table %q", c.Name, name)
			}
			c.targets = append(c.targets, byName[name])
		}
		if c.Type == Owner {
			t.addRelationship(c, principal, c.targets)
			continue
		}
		for _, target := range c.targets {
			t.addRelationship(c, target.Name, []*table{target})
		}
	}
	for _, def := range t.Relationships {
		if !slices.ContainsFunc(t.outgoing, func(rel *relationship) bool { return rel.describes(def.Column, def.Target) }) {
			return fmt.Errorf("relationship %q: no lookup %q points at %q", def.Name, def.Column, def.Target)
		}
	}
	return t.addNavigations()
}

func (r Relationship) describes(column, target string) bool {
	return r.Column == column && r.Target == target
}

func (t *table) addRelationship(c *column, target string, to []*table) {
	def := Relationship{Column: c.Name, Target: target}
	if i := slices.IndexFunc(t.Relationships, func(r Relationship) bool { return r.describes(c.Name, target) }); i >= 0 {
		def = t.Relationships[i]
	}
	if len(to) < len(c.targets) {
		def.Navigation = cmp.Or(def.Navigation, c.Name+"_"+target)
	}
	if t.joins != nil {
		def.OnDelete = Cascade
	}
	def.Name = cmp.Or(def.Name, target+"_"+t.Name+"_"+c.Name)
	def.Navigation, def.Collection = cmp.Or(def.Navigation, c.Name), cmp.Or(def.Collection, def.Name)
	def.OnDelete = cmp.Or(def.OnDelete, RemoveLink)
	rel := &relationship{def, t, c, to}
	t.outgoing = append(t.outgoing, rel)
	for _, target := range to {
		target.incoming = append(target.incoming, rel)
	}
}

func (t *table) addNavigations() (err error) {
	add := func(on *table, name string, n navigation) {
		if on.navigations[name] != nil || on.byProperty[name] != nil {
			err = fmt.Errorf("%s has two properties named %q", on.Name, name)
		}
		on.navigations[name] = &n
	}
	if m := t.joins; m != nil {
		one, two := t.outgoing[0], t.outgoing[1]
		add(one.to[0], m.Navigation, navigation{one, true, two})
		add(two.to[0], m.OtherNavigation, navigation{two, true, one})
		return err
	}
	for _, rel := range t.outgoing {
		add(t, rel.Navigation, navigation{relationship: rel})
		if rel.Target != principal {
			add(rel.to[0], rel.Collection, navigation{relationship: rel, many: true})
		}
	}
	return err
}
