package draft

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/link"
	"github.com/sluice/sluice/internal/lookup/valuemap"
)

// A migration is the draft of a Salesforce export's way into Dataverse.
type migration struct {
	*drafter
	objects []*object
	leftOut []string
	loads   []*load
	maps    []valueMap
	// cuts and rounds are set if some value will not fit its column.
	cuts, rounds bool
	// users has the ids that the draft needs a Dataverse user for.
	users map[string]bool
}

// A load is one transfer of a migration.
type load struct {
	recipe
	from    *object
	to      endpoint.Description
	labels  []endpoint.Named
	fields  []draftField
	used    map[*objectColumn]bool
	remarks []string
}

type draftField struct{ name, value string }

type valueMap struct {
	name string
	rows []valuemap.Row
}

func (m *migration) object(name string) *object {
	i := slices.IndexFunc(m.objects, func(o *object) bool { return strings.EqualFold(o.name, name) })
	if i < 0 {
		return nil
	}
	return m.objects[i]
}

func (m *migration) draft(ctx context.Context) ([]byte, error) {
	if err := m.chooseLoads(ctx); err != nil {
		return nil, err
	}
	if m.loads == nil {
		return nil, fault.Invalidf(fault.Pos{}, "there is nothing to draft: %s", strings.Join(m.leftOut, "; "))
	}
	for _, l := range m.loads {
		m.mapFields(l)
	}
	if err := m.mapUsers(ctx); err != nil {
		return nil, err
	}
	return m.text()
}

// chooseLoads gives each object the tables that it goes to: by --table, by a recipe, or by its name.
func (m *migration) chooseLoads(ctx context.Context) error {
	tables, err := m.To.Store.Features().Catalog.Tables(ctx)
	if err != nil {
		return err
	}
	wanted, err := m.wantedRecipes(tables)
	if err != nil {
		return err
	}
	for _, r := range wanted {
		o := m.object(r.object)
		switch {
		case o == nil, r.needs != "" && (o.column(r.needs) == nil || o.column(r.needs).filled == 0):
		case r.table == "list" && m.object("CampaignMember") == nil, r.table == "pricelevel" && m.loadInto(r.table) != nil:
		case r.relationship == "" && !slices.ContainsFunc(tables, func(t endpoint.Named) bool { return t.Name == r.table }):
		default:
			err = m.addLoad(ctx, r, o)
		}
		if err != nil {
			return err
		}
	}
	var unplaced []string
	for _, o := range m.objects {
		isSupporting := slices.ContainsFunc(supporting, func(name string) bool { return strings.EqualFold(name, o.name) })
		if !isSupporting && !slices.ContainsFunc(m.loads, func(l *load) bool { return l.from == o }) {
			unplaced = append(unplaced, o.name)
		}
	}
	if unplaced != nil {
		m.leftOut = append(m.leftOut, fmt.Sprintf("%s, with no table; name one as in --table %s=TABLE", strings.Join(unplaced, ", "), unplaced[0]))
	}
	return nil
}

func (m *migration) wantedRecipes(tables []endpoint.Named) (wanted []recipe, _ error) {
	var sources []*transfer
	for _, o := range m.objects {
		sources = append(sources, &transfer{file: o.file})
	}
	told, err := m.toldTables(sources)
	if err != nil {
		return nil, err
	}
	wanted = slices.Clone(recipes)
	for i, o := range m.objects {
		isOwn := func(r recipe) bool { return strings.EqualFold(r.object, o.name) }
		table := strings.ToLower(told[sources[i]])
		switch {
		case isUsers(table):
			return nil, errUsers
		case table != "" && !slices.ContainsFunc(tables, func(t endpoint.Named) bool { return t.Name == table }):
			return nil, fault.Invalidf(fault.Pos{}, "the environment has no table %s", table)
		case table != "" && !slices.ContainsFunc(wanted, func(r recipe) bool { return isOwn(r) && r.table == table }):
			wanted = append(slices.DeleteFunc(wanted, isOwn), recipe{object: o.name, table: table})
		case strings.HasSuffix(o.name, "__c"):
			if table = matchTable(strings.TrimSuffix(o.name, "__c"), tables); table != "" && !isUsers(table) {
				wanted = append(wanted, recipe{object: o.name, table: table})
			}
		}
	}
	return wanted, nil
}

// loadInto returns the first load into a table, or nil.
func (m *migration) loadInto(table string) *load {
	i := slices.IndexFunc(m.loads, func(l *load) bool { return l.table == table })
	if i < 0 {
		return nil
	}
	return m.loads[i]
}

func (m *migration) addLoad(ctx context.Context, r recipe, o *object) error {
	l := &load{recipe: r, from: o, used: map[*objectColumn]bool{}}
	l.name = cmp.Or(r.name, r.table)
	if slices.ContainsFunc(m.loads, func(other *load) bool { return other.name == l.name }) {
		l.name += "_" + fold(o.name)
	}
	if r.table == "task" && m.loadInto("phonecall") == nil {
		l.where = "" // it takes the calls too
	}
	if r.relationship != "" {
		related, err := m.To.Store.Features().Linker.Relationship(ctx, r.relationship)
		if fault.Is(err, fault.Invalid) || err == nil && slices.ContainsFunc(related.Describe().Schema, func(f data.Field) bool { return m.loadInto(f.Name) == nil }) {
			return nil
		}
		if err == nil {
			l.to, m.loads = related.Describe(), append(m.loads, l)
		}
		return err
	}
	table, err := m.To.Store.Destination(ctx, r.table)
	if err != nil {
		return err
	}
	outline, err := m.To.Store.Features().Catalog.Outline(ctx, r.table)
	l.to, l.labels, m.loads = table.Describe(), outline.Columns, append(m.loads, l)
	return err
}

// mapUsers drafts the map from Salesforce's users to Dataverse's. It fills in those who have an enabled user with their address.
func (m *migration) mapUsers(ctx context.Context) error {
	if len(m.users) == 0 {
		return nil
	}
	enabled, err := m.enabledUsers(ctx)
	if err != nil {
		return err
	}
	known := map[string]user{}
	if o := m.object("User"); o != nil {
		for _, u := range o.users {
			known[link.LongSalesforceID(u.id)] = u
		}
	}
	users := valueMap{name: usersMap}
	for _, id := range slices.Sorted(maps.Keys(m.users)) {
		u := known[link.LongSalesforceID(id)]
		users.rows = append(users.rows, valuemap.Row{From: id, To: cmp.Or(enabled[strings.ToLower(u.email)], valuemap.Unfilled), Note: cmp.Or(u.email, u.name)})
	}
	m.maps = append(m.maps, users)
	return nil
}

// enabledUsers returns the address of each, by that address in lower case.
func (m *migration) enabledUsers(ctx context.Context) (map[string]string, error) {
	table, err := m.To.Store.Destination(ctx, usersTable)
	if err != nil {
		return nil, err
	}
	enabled := map[string]string{}
	for b, err := range table.Features().Reader.Rows(ctx, []string{usersAddress, "isdisabled"}) {
		if err != nil {
			return nil, err
		}
		for row := range b.Len() {
			if address := strings.Clone(b.Cols[0].At(row).String()); !b.Cols[1].At(row).Bool() {
				enabled[strings.ToLower(address)] = address
			}
		}
	}
	return enabled, nil
}
