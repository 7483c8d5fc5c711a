package dataverse

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
)

// A savedTable is a table's metadata, under the names that the service uses.
type savedTable struct {
	Definition              entity
	Labels                  []string
	HasBulkMessages         bool
	Attributes              []savedAttribute
	Keys                    [][]string
	ManyToOneRelationships  []relationship
	ManyToManyRelationships []manyToMany
	Rows                    []webapi.Record `json:",omitempty"`
}

type savedAttribute struct {
	Definition attribute
	Detail     detail
	Labels     []string
}

// Described returns the tables that the client has been asked about.
func (c *Client) Described() (names []string) {
	for _, t := range c.tables.Values() {
		names = append(names, t.LogicalName)
	}
	return names
}

// SaveMetadata writes what a simulator needs to stand in for some tables, and the rows of others.
func (c *Client) SaveMetadata(ctx context.Context, w io.Writer, tables, withRows []string) error {
	const currencies = "transactioncurrency" // they decide the places of an amount
	all, err := c.Tables(ctx)
	if err != nil {
		return err
	}
	labels := map[string][]string{}
	for _, t := range all {
		labels[t.Name] = t.Labels
	}
	if labels[currencies] != nil {
		withRows = append(slices.Clip(withRows), currencies)
	}
	names := strings.Fields(strings.ToLower(strings.Join(slices.Concat(tables, withRows), " ")))
	slices.Sort(names)

	var saved []savedTable
	for _, name := range slices.Compact(names) {
		t, err := c.table(ctx, name)
		if err != nil {
			return err
		}
		if labels[name] == nil {
			continue // it holds the links of a relationship, which is saved with its ends
		}
		s := savedTable{Definition: t.entity, Labels: labels[name]}
		if err := t.save(ctx, &s, slices.ContainsFunc(withRows, func(n string) bool { return strings.EqualFold(n, name) })); err != nil {
			return err
		}
		saved = append(saved, s)
	}
	return json.MarshalWrite(w, struct {
		SluiceMetadata int
		Tables         []savedTable
	}{1, saved}, jsontext.WithIndent(" "), json.OmitZeroStructFields(true), json.Deterministic(true), webapi.AnyText)
}

func (t *table) save(ctx context.Context, s *savedTable, withRows bool) (err error) {
	var direct list[relationship]
	var linked list[manyToMany]
	outline, err := t.Outline(ctx, t.LogicalName)
	if err == nil {
		s.HasBulkMessages, err = t.supports(ctx, t.LogicalName, "CreateMultiple")
	}
	if err == nil {
		err = cmp.Or(t.readRelationships(ctx, t.LogicalName, "ManyToOne", &direct), t.readRelationships(ctx, t.LogicalName, "ManyToMany", &linked))
	}
	if err != nil {
		return err
	}
	s.Keys, s.ManyToOneRelationships, s.ManyToManyRelationships = outline.Keys[1:], direct.Value, linked.Value

	var plain []*column
	for i, c := range t.columns {
		if c.nameOf != "" {
			continue // it comes with its file column
		}
		a := savedAttribute{Definition: c.attribute, Detail: c.detail}
		if k := slices.IndexFunc(outline.Columns, func(n endpoint.Named) bool { return n.Name == c.Name }); k >= 0 {
			a.Labels = outline.Columns[k].Labels
		}
		s.Attributes = append(s.Attributes, a)
		if c.readable() && !c.isLookup() {
			plain = append(plain, &t.columns[i])
		}
	}
	if !withRows {
		return nil
	}
	for p, err := range t.api.Pages(ctx, t.selection(plain)+"&$orderby="+t.PrimaryIdAttribute, pageHeader) {
		if err != nil {
			return err
		}
		s.Rows = append(s.Rows, p.Rows...)
	}
	return nil
}
