package dataverse

import (
	"context"
	"slices"
)

// A relationship is a many-to-one relationship, as metadata has it.
type relationship struct {
	SchemaName                              string
	IsHierarchical                          bool
	CascadeConfiguration                    struct{ Delete string }
	ReferencingEntity                       string
	ReferencingAttribute                    string
	ReferencedEntity                        string
	ReferencingEntityNavigationPropertyName string
	ReferencedEntityNavigationPropertyName  string
}

// owners are the tables behind the one that an owner's relationship names.
var owners = []string{"systemuser", "team"}

const principal = "owner"

func (c *Client) readRelationships(ctx context.Context, table, kind string, v any) error {
	err := c.api.Read(ctx, definitionPath(table)+"/"+kind+"Relationships", nil, v)
	if declined(err) {
		return nil // its lookups then have no way to be written, and say so
	}
	return err
}

// attach gives a lookup its targets, and the relationship that leads to each.
// A navigation property often differs from the column's name, and is never derived from it.
func (c *column) attach(relationships []relationship) {
	c.via = map[string]relationship{}
	for _, r := range relationships {
		targets := []string{r.ReferencedEntity}
		if r.ReferencedEntity == principal {
			targets = owners
		}
		for _, target := range targets {
			if r.ReferencingAttribute == c.Name {
				c.via[target], c.Targets = r, append(c.Targets, target)
			}
		}
	}
	slices.Sort(c.Targets)
	if c.Targets == nil && c.ReadOnly == "" {
		c.ReadOnly = "the metadata gives it no relationship"
	}
}

// entity returns a table's definition, less its columns.
func (c *Client) entity(ctx context.Context, name string) (entity, error) {
	return c.entities.Get(name, func() (entity, error) { return c.readEntity(ctx, name) })
}

// setOf returns the entity set of a table that a reference has been resolved in.
func (c *Client) setOf(table string) string {
	e, _ := c.entities.Get(table, func() (entity, error) { panic("dataverse: a reference to " + table + ", which was never described") })
	return e.EntitySetName
}
