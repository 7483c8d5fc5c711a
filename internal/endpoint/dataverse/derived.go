package dataverse

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
)

// A derived is a fact about a row that can be wanted as if it were a column.
type derived struct {
	properties []string // what a query must select
	annotated  bool     // whether it must ask for annotations
	value      func(webapi.Record) data.Value
}

// targetOf, before a lookup's name, is the table that the lookup points to.
const targetOf = "@target of "

// derive returns the fact of that name, or nil if there is none.
func (t *table) derive(name string) *derived {
	if lookup, ok := strings.CutPrefix(name, targetOf); ok && t.has(lookup) {
		property := t.column(lookup).property
		return &derived{properties: []string{property}, annotated: true, value: func(r webapi.Record) data.Value {
			return data.TextValue(r.Text(property + tableAnnotation))
		}}
	}
	switch name {
	case endpoint.Version: // every answer brings the ETag
		return &derived{value: func(r webapi.Record) data.Value { return data.TextValue(r.Text("@odata.etag")) }}
	case endpoint.CreatedByUs:
		return t.byUs(authorColumn, "createdonbehalfby")
	case endpoint.ChangedByUs:
		return t.byUs("modifiedby", "modifiedonbehalfby")
	}
	return nil
}

// byUs tells whether any of those lookups, if the table has them, holds one of the client's users.
func (t *table) byUs(lookups ...string) *derived {
	var properties []string
	for _, name := range lookups {
		if t.has(name) && t.column(name).readable() {
			properties = append(properties, t.column(name).property)
		}
	}
	return &derived{properties: properties, value: func(r webapi.Record) data.Value {
		return data.BoolValue(slices.ContainsFunc(properties, func(p string) bool { return t.isUser(r.Text(p)) }))
	}}
}

func (c *Client) isUser(id string) bool {
	return id != "" && slices.Contains(c.userIDs, strings.ToLower(id))
}
