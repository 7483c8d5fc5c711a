package draft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
)

// references spells how a lookup finds its row, from the ids that some source columns hold. It returns "" if none leads to a table of the lookup's.
// A source of the form A>B stands for column B of the row that A names.
func (m *migration) references(l *load, to data.Field, sources []string) string {
	var options []string
	orphans := false
	for _, source := range sources {
		name, onward, _ := strings.Cut(source, ">")
		c := l.from.column(name)
		if c == nil || len(c.ids) == 0 {
			continue
		}
		key, ids := c.name, c
		if onward != "" {
			key, ids = m.through(c, onward)
		}
		if ids == nil {
			continue
		}
		option, dangles := m.option(l, to, key, ids)
		if option != "" {
			l.used[c], options = true, append(options, option)
		}
		orphans = orphans || dangles
	}
	if options == nil {
		return ""
	}
	if orphans && !to.NotNull && l.relationship == "" {
		options[len(options)-1] += ", missing: null"
	}
	if len(options) == 1 {
		return "{" + options[0] + "}"
	}
	return "[{" + strings.Join(options, "}, {") + "}]"
}

// through returns the formula for a column of the rows that c names, and that column. It is nil if the export lacks it.
func (m *migration) through(c *objectColumn, column string) (formula string, _ *objectColumn) {
	for _, o := range m.objects {
		if onward := o.column(column); c.ids[o.prefix] != nil && onward != nil {
			return m.forThisExport(fmt.Sprintf("=DBLookup('SOURCEDS', '%s', 'Id', %s, '%s')", o.name, c.name, onward.name)), onward
		}
	}
	return "", nil
}

// option spells the search for one column's ids, less its braces. dangles is set if some of them lead to no row that it can find.
func (m *migration) option(l *load, to data.Field, key string, c *objectColumn) (option string, dangles bool) {
	if c.ids[usersPrefix] != nil && slices.Contains(to.Targets, usersTable) {
		m.noteUsers(c)
		return fmt.Sprintf("table: %s, match: %s, key: %s", usersTable, usersAddress, scalar(fmt.Sprintf("=Map('%s', %s)", usersMap, inFormula(key)))), false
	}
	if lists := m.loadInto("pricelevel"); lists != nil && lists.id != "" && slices.Contains(to.Targets, lists.table) {
		if !m.canRead(l, lists.id) {
			return "", false
		}
		return "ref: " + lists.name + ", key: " + scalar(lists.id), c.filled < l.from.rows
	}
	var transfers []string
	reached := map[string]bool{usersPrefix: l.table == "annotation"} // where leaves those rows out
	for _, parent := range m.loads {
		ids := c.ids[parent.from.prefix]
		// The next export may name a kind of row that this one does not.
		mayName := ids != nil || !parent.isByProduct() && slices.Contains(strings.Fields(polymorphic[c.name]), parent.object)
		if mayName && parent.id == "" && slices.Contains(to.Targets, parent.table) {
			transfers, reached[parent.from.prefix] = append(transfers, parent.name), true
			dangles = dangles || parent.from.lacks(ids)
		}
	}
	for prefix := range c.ids {
		dangles = dangles || !reached[prefix]
	}
	switch len(transfers) {
	case 0:
		return "", dangles
	case 1:
		return "ref: " + scalar(transfers[0]) + ", key: " + scalar(key), dangles
	}
	return "ref: " + list(transfers) + ", key: " + scalar(key), dangles
}

// noteUsers adds the ids in a column to the map of users. Where there are too many to list, all the export's users stand in.
func (m *migration) noteUsers(c *objectColumn) {
	for id := range c.values {
		m.users[id] = true
	}
	if users := m.object("User"); users != nil && c.many {
		for _, u := range users.users {
			m.users[u.id] = true
		}
	}
}
