package odata

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/odata/csdl"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format/jsonl"
)

// A company is the part of a service that a connection works in. The zero company is the whole.
type company struct {
	// id is what the state knows it by.
	id string
	// area is its value of the dialect's companyProperty.
	area string

	// Where it contains its rows, path leads to them from the set of companies.
	path string
	set  *csdl.Set
	// contained are the collections in it that are no entity set too.
	contained []*csdl.Set
	// unchosen is set if there are several and the job names none. Only the list of them can be read then.
	unchosen error
}

func (c *Client) findCompany(ctx context.Context, name string) (company, error) {
	if c.dialect.companyProperty != "" {
		return c.findArea(ctx, name)
	}
	names := c.dialect.companySets
	if names == nil && name != "" {
		names = businessCentral.companySets
	}
	i := slices.IndexFunc(c.model.Sets, func(s *csdl.Set) bool { return slices.Contains(names, s.Name) })
	switch {
	case i >= 0:
		return c.findContainer(ctx, c.model.Sets[i], name)
	case name != "":
		return c.findContainer(ctx, unlistedCompanies(c.dialect.flat), name)
	}
	return company{}, nil
}

// unlistedCompanies returns the set as Business Central has it, in its web services or its APIs, for metadata that leaves it out.
func unlistedCompanies(webService bool) *csdl.Set {
	name, key := "companies", csdl.Property{Name: "id", Type: "Edm.Guid"}
	if webService {
		name, key = "Company", csdl.Property{Name: "Name", Type: "Edm.String"}
	}
	return &csdl.Set{Name: name, Type: &csdl.Type{Key: []string{key.Name}, Properties: []csdl.Property{key}}}
}

// assume returns the company whose key is the name, where the service will not list them.
func (t *table) assume(name string) (_ company, ok bool) {
	key, ok := t.predicate(webapi.Record{t.primary[0].Name: jsonl.AppendValue(nil, data.TextValue(name))})
	return company{id: name, path: t.set.Name + key + "/", set: t.set, contained: t.client.containedIn(t.set.Type)}, ok && name != ""
}

// findArea checks the name against the legal entities, if the user may list them. A wrong one would read as an empty table.
func (c *Client) findArea(ctx context.Context, name string) (company, error) {
	const set, property = "LegalEntities", "LegalEntityId"
	found := company{id: strings.ToLower(name), area: strings.ToLower(name)}
	if name == "" || !slices.ContainsFunc(c.model.Sets, func(s *csdl.Set) bool { return s.Name == set }) {
		return found, nil
	}
	var known []string
	for page, err := range c.api.Pages(ctx, set+"?$select="+property, nil) {
		if declined(err) {
			return found, nil
		} else if err != nil {
			return company{}, err
		}
		for _, r := range page.Rows {
			known = append(known, strings.ToLower(r.Text(property)))
		}
	}
	if known != nil && !slices.Contains(known, found.area) {
		return company{}, fault.NoSuch(fault.Pos{}, c.address(), "company", name, known)
	}
	return found, nil
}

// findContainer looks a company up by its name, id or display name. With no name, it takes the only one.
func (c *Client) findContainer(ctx context.Context, set *csdl.Set, name string) (company, error) {
	list, err := newTable(c, set)
	if err != nil {
		return company{}, err
	}
	var names []string
	var byName, byLabel []webapi.Record
	for page, err := range c.api.Pages(ctx, set.Name, nil) {
		assumed, isKey := list.assume(name)
		switch {
		case declined(err) && isKey:
			return assumed, nil
		case declined(err):
			return company{}, fault.Invalidf(fault.Pos{}, "%s lists no companies", c.address()).
				WithFix("set company on the connection to an id, or remove it if the service has none")
		case err != nil:
			return company{}, err
		}
		for _, r := range page.Rows {
			is := func(property string) bool { return strings.EqualFold(r.Text(property), name) }
			names = append(names, cmp.Or(r.Text("name"), r.Text("Name"), r.Text("id")))
			switch {
			case name == "", is("name"), is("Name"), is("id"), is("Id"):
				byName = append(byName, r)
			case is("displayName"), is("Display_Name"):
				byLabel = append(byLabel, r)
			}
		}
	}
	if byName == nil {
		byName = byLabel
	}
	found := company{set: set, contained: c.containedIn(set.Type)}
	switch {
	case len(byName) == 1:
		key, _ := list.predicate(byName[0])
		found.path = set.Name + key + "/"
		found.id = cmp.Or(byName[0].Text("name"), byName[0].Text("Name"), key)
	case name == "":
		found.unchosen = fault.Invalidf(fault.Pos{}, "%s has %d companies", c.address(), len(names)).
			WithFix("set company on the connection to one of: %s", strings.Join(names, ", "))
	default:
		return company{}, fault.NoSuch(fault.Pos{}, c.address(), "company", name, names)
	}
	return found, nil
}

func (c *Client) containedIn(t *csdl.Type) (sets []*csdl.Set) {
	for _, link := range t.Links {
		isSet := slices.ContainsFunc(c.model.Sets, func(s *csdl.Set) bool { return s.Name == link.Name })
		if link.Many && link.To != nil && !isSet {
			sets = append(sets, &csdl.Set{Name: link.Name, Type: link.To})
		}
	}
	return sets
}
