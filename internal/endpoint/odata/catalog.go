package odata

import (
	"context"
	"regexp"
	"slices"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/odata/csdl"
)

// A catalog says what a service holds, from its metadata alone.
type catalog struct{ client *Client }

// version ends the name of an entity that Finance & Operations has revised, as in CustomersV3.
var version = regexp.MustCompile(`V\d+$`)

// Tables implements [endpoint.Catalog].
func (c catalog) Tables(context.Context) (tables []endpoint.Named, _ error) {
	for _, s := range c.client.sets() {
		if s != c.client.company.set {
			tables = append(tables, endpoint.Named{Name: s.Name, Labels: slices.Compact([]string{s.Name, version.ReplaceAllString(s.Name, "")})})
		}
	}
	return tables, nil
}

// Outline implements [endpoint.Catalog].
func (c catalog) Outline(_ context.Context, name string) (endpoint.Outline, error) {
	t, err := c.client.table(name)
	if err != nil {
		return endpoint.Outline{}, err
	}
	o := endpoint.Outline{Keys: t.keys()}
	for _, link := range t.set.Type.Links {
		parent := c.target(t.set, link)
		if !link.Many && link.From != nil && parent != "" {
			o.ForeignKeys = append(o.ForeignKeys, endpoint.ForeignKey{Columns: link.From, Parent: parent, ParentColumns: link.Referenced})
		}
	}
	return o, nil
}

// target returns the set that a link leads to, or "".
func (c catalog) target(from *csdl.Set, link csdl.Link) string {
	if bound := from.Bindings[link.Name]; bound != "" {
		return bound
	}
	sets := c.client.sets()
	i := slices.IndexFunc(sets, func(s *csdl.Set) bool { return s.Type == link.To })
	if i < 0 {
		return ""
	}
	return sets[i].Name
}
