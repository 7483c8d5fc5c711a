package odata

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/odata/csdl"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// A table is one entity set, in the connection's company.
type table struct {
	client *Client
	set    *csdl.Set
	// path is the set's, below the root.
	path    string
	columns []*column
	schema  data.Schema
	// primary are the columns of the entity key, and area is the one that names the company, or nil.
	primary []*column
	area    *column
}

func newTable(c *Client, set *csdl.Set) (*table, error) {
	t := &table{client: c, set: set, path: set.Name}
	if set != c.company.set {
		if c.company.unchosen != nil {
			return nil, c.company.unchosen
		}
		t.path = c.company.path + set.Name
	}
	for i := range set.Type.Properties {
		if p := &set.Type.Properties[i]; p.Type != "Edm.Stream" {
			col := t.newColumn(p)
			t.columns, t.schema = append(t.columns, col), append(t.schema, col.Field)
		}
	}
	var err error
	t.primary, err = t.named(set.Type.Key)
	if err != nil || t.primary == nil {
		return nil, fault.Invalidf(fault.Pos{}, "entity set %s has no key of plain properties, so its rows cannot be addressed", set.Name)
	}
	return t, nil
}

// newColumn adds to a property's type when it can be written.
func (t *table) newColumn(p *csdl.Property) *column {
	d, isKey := t.client.dialect, slices.Contains(t.set.Type.Key, p.Name)
	c := newColumn(p, d)
	computed := slices.Contains(d.computed, p.Name)
	noCreate := computed || p.NoCreate || slices.Contains(t.set.NotInserted, p.Name)
	noUpdate := computed || p.NoUpdate || slices.Contains(t.set.NotUpdated, p.Name) || isKey
	if p.Name == d.companyProperty {
		t.area, noCreate = c, false
		c.Check, c.Locates = t.checkArea, t.client.company.area == ""
	}
	c.CreateOnly, c.UpdateOnly = noUpdate && !noCreate, noCreate && !noUpdate
	c.NotNull = c.NotNull && !isKey // the service may assign it
	if noCreate && noUpdate {
		c.ReadOnly = "the service sets it"
	}
	return c
}

// checkArea keeps a row from going to another company than the connection's. The service spells them in small letters.
func (t *table) checkArea(v data.Value) (data.Value, error) {
	area, own := strings.ToLower(v.Raw()), t.client.company.area
	if own != "" && area != own {
		return v, fault.Rowf("the row is of another company than the connection's, which is %s", own)
	}
	return data.TextValue(area), nil
}

// named returns the columns of those names.
func (t *table) named(names []string) (columns []*column, err error) {
	for _, name := range names {
		i := t.schema.Index(name)
		switch {
		case name == endpoint.Version:
			columns = append(columns, versionColumn)
		case i < 0:
			return nil, fault.NoSuch(fault.Pos{}, "entity set "+t.set.Name, "property", name, t.schema.Names())
		default:
			columns = append(columns, t.columns[i])
		}
	}
	return columns, nil
}

func fieldsOf(columns []*column) (fields data.Schema) {
	for _, c := range columns {
		fields = append(fields, c.Field)
	}
	return fields
}

// Describe implements [endpoint.Destination].
func (t *table) Describe() endpoint.Description {
	d := endpoint.Description{
		Place: endpoint.Place{Store: t.client.address(), Table: t.set.Name}, Schema: t.schema, Rules: endpoint.ColumnRules{},
		Modes: t.modes(), Assigns: true, Unique: t.keys(),
	}
	if id := t.client.company.id; id != "" {
		d.Place.Store += ", company " + id
	}
	d.Primary = d.Unique[0]
	if len(d.Primary) == 1 {
		d.Identity = d.Primary[0]
	}
	for _, f := range t.schema {
		if f.UpdateOnly {
			d.Rules[f.Name] = endpoint.ColumnRule{Waits: func(v data.Value) bool { return !v.Absent() }}
		}
	}
	return d
}

// keys returns the sets of columns that tell the rows of one company apart, the entity key first.
func (t *table) keys() [][]string {
	keys := slices.Concat([][]string{t.set.Type.Key}, t.set.Type.AlternateKeys, t.set.AlternateKeys)
	if name := t.client.dialect.unique[t.set.Name]; t.set.Type.Property(name) != nil {
		keys = append(keys, []string{name})
	}
	for i, key := range keys {
		if t.area != nil && len(key) > 1 {
			keys[i] = slices.DeleteFunc(slices.Clone(key), func(name string) bool { return name == t.area.Name })
		}
	}
	return keys
}

func (t *table) modes() []endpoint.Mode {
	switch s := t.set; {
	case s.Type.ReadOnly, s.NoInsert && s.NoUpdate:
		return nil
	case s.NoInsert:
		return []endpoint.Mode{endpoint.UpdateOnly}
	case s.NoUpdate:
		return []endpoint.Mode{endpoint.InsertOnly, endpoint.Append}
	}
	return []endpoint.Mode{endpoint.Upsert, endpoint.InsertOnly, endpoint.UpdateOnly, endpoint.Append}
}

// Features implements [endpoint.Destination].
func (t *table) Features() endpoint.Features {
	f := finder{table: t}
	return endpoint.Features{Finder: f, Reader: f}
}

// Propose implements [endpoint.Destination].
func (t *table) Propose(data.Schema, []int) (data.Schema, error) {
	return nil, fault.Invalidf(fault.Pos{}, "Sluice does not create entity sets")
}

// keepKey leaves readable what a key predicate is made of. Not every service decodes it.
var keepKey = strings.NewReplacer("%27", "'", "%3A", ":")

// predicate returns what follows the set in the address of a row. ok is false if the row lacks part of its key.
func (t *table) predicate(r webapi.Record) (_ string, ok bool) {
	parts := make([]string, len(t.primary))
	for i, c := range t.primary {
		v := c.parseStored(r[c.Name])
		if v.Absent() || v.Kind() == data.Bad {
			return "", false
		}
		parts[i] = keepKey.Replace(webapi.Escape(c.literal(v)))
		if len(parts) > 1 {
			parts[i] = c.Name + "=" + parts[i]
		}
	}
	return "(" + strings.Join(parts, ",") + ")", true
}

const crossCompany = "cross-company=true"

// reach returns a path that leads to a row of any company, and not only of the user's default one.
func (t *table) reach(path string) string {
	if t.area == nil {
		return path
	}
	return webapi.WithOption(path, crossCompany)
}

// refusal is the error of a read, for which no row is to blame.
func (t *table) refusal(err error) error {
	if !fault.Is(err, fault.BadRow) {
		return err
	}
	e := fault.As(err)
	return &fault.Error{Class: fault.Invalid, Msg: "the service refused a query of " + t.set.Name, Detail: e.Detail, Err: e.Err}
}
