package dataverse

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/endpoint"
)

// labels is a display name in every language.
type labels struct {
	LocalizedLabels    []label
	UserLocalizedLabel label
}

// texts returns the distinct names.
func (l labels) texts() (texts []string) {
	for _, each := range append(l.LocalizedLabels, l.UserLocalizedLabel) {
		if each.Label != "" && !slices.Contains(texts, each.Label) {
			texts = append(texts, each.Label)
		}
	}
	return texts
}

type displayed struct {
	LogicalName, EntitySetName string
	IsIntersect                bool
	DisplayName                labels
}

// Tables implements [endpoint.Catalog].
func (c *Client) Tables(ctx context.Context) (tables []endpoint.Named, err error) {
	var all list[displayed]
	const query = "EntityDefinitions?$select=LogicalName,EntitySetName,IsIntersect"
	err = c.api.Read(ctx, query+",DisplayName", nil, &all)
	if declined(err) {
		err = c.api.Read(ctx, query, nil, &all)
	}
	for _, e := range all.Value {
		if !e.IsIntersect && e.EntitySetName != "" {
			tables = append(tables, endpoint.Named{Name: e.LogicalName, Labels: append(e.DisplayName.texts(), e.EntitySetName)})
		}
	}
	return tables, err
}

// Outline implements [endpoint.Catalog].
func (c *Client) Outline(ctx context.Context, name string) (o endpoint.Outline, err error) {
	t, err := c.table(ctx, name)
	if err != nil {
		return o, err
	}
	var columns list[displayed]
	var keys list[struct{ KeyAttributes []string }]
	for path, answer := range map[string]any{"/Attributes?$select=LogicalName,DisplayName": &columns, "/Keys": &keys} {
		if err := c.api.Read(ctx, definitionPath(t.LogicalName)+path, nil, answer); err != nil && !declined(err) {
			return o, err
		}
	}
	o.Keys = [][]string{{t.PrimaryIdAttribute}}
	for _, k := range keys.Value {
		o.Keys = append(o.Keys, k.KeyAttributes)
	}
	for _, column := range columns.Value {
		o.Columns = append(o.Columns, endpoint.Named{Name: column.LogicalName, Labels: column.DisplayName.texts()})
	}
	for _, f := range t.schema {
		for _, target := range f.Targets {
			o.ForeignKeys = append(o.ForeignKeys, endpoint.ForeignKey{Columns: []string{f.Name}, Parent: target})
		}
	}
	return o, nil
}
