package odata

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/webapi"
)

// A query asks for some columns of the rows that meet all its conditions.
type query struct {
	table   *table
	columns []*column
	// conditions are escaped.
	conditions []string
	// everyCompany reaches beyond the user's default company, where the connection names none.
	everyCompany bool
}

// versionColumn stands for a row's ETag, which every answer brings.
var versionColumn = &column{Field: data.Field{Type: data.Type{Kind: data.Text}}}

// longestSelect leaves room for a filter in an address of 8,000 characters. Beyond it every property is read.
const longestSelect = 1500

// path returns the query with further options, which are escaped.
func (q query) path(options ...string) string {
	t, conditions := q.table, q.conditions
	var names []string
	for _, c := range slices.Concat(t.primary, q.columns) {
		if c != versionColumn && !slices.Contains(names, c.Name) {
			names = append(names, c.Name)
		}
	}
	if selected := list(names); len(selected) <= longestSelect {
		options = append(options, "$select="+selected)
	}
	own := t.client.company.area
	if t.area != nil && own != "" {
		conditions = append(slices.Clip(conditions), webapi.Escape(t.area.Name+" eq "+webapi.Literal(own)))
	}
	if t.area != nil && (own != "" || q.everyCompany) {
		options = append(options, crossCompany)
	}
	if len(conditions) == 1 {
		options = append(options, "$filter="+conditions[0])
	} else if len(conditions) > 1 {
		options = append(options, "$filter=("+strings.Join(conditions, ")%20and%20(")+")")
	}
	if options == nil {
		return t.path
	}
	return t.path + "?" + strings.Join(options, "&")
}

// A page is held in memory whole, so it is kept below the products' own 10,000 and 20,000 rows.
var pageHeader = http.Header{"Prefer": {"odata.maxpagesize=5000"}}

// pages yields the answer, in the first way that the service takes.
func (q query) pages(ctx context.Context) iter.Seq2[*webapi.Page, error] {
	t := q.table
	var ways []iter.Seq2[*webapi.Page, error]
	// Without a total order, pages that go by offset could overlap or leave gaps.
	if !t.client.dialect.keyOrder {
		ways = append(ways, t.client.api.Pages(ctx, q.path("$orderby="+list(t.set.Type.Key)), pageHeader))
	}
	ways = append(ways, t.client.api.Pages(ctx, q.path(), pageHeader))
	if q.conditions == nil && t.area == nil {
		ways = append(ways, t.throughParents(ctx))
	}
	return func(yield func(*webapi.Page, error) bool) {
		var refusal error
		for _, way := range ways {
			begun := false
			for page, err := range way {
				if !begun && declined(err) {
					refusal = cmp.Or(refusal, err)
					break
				}
				begun = true
				if !yield(page, err) {
					return
				}
			}
			if begun {
				return
			}
		}
		yield(nil, refusal)
	}
}

// list spells property names for an option.
func list(names []string) string {
	return strings.ReplaceAll(webapi.Escape(strings.Join(names, ",")), "%2C", ",")
}

// first returns the first row of the answer, or nil.
func (q query) first(ctx context.Context, options ...string) (webapi.Record, error) {
	for page, err := range q.table.client.api.Pages(ctx, q.path(append(options, "$top=1")...), nil) {
		if err != nil {
			return nil, err
		}
		if len(page.Rows) > 0 {
			return page.Rows[0], nil
		}
	}
	return nil, nil
}

// batches yields the answer's rows, numbered from 1.
func (q query) batches(ctx context.Context) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		var line int64
		var row []data.Value
		for page, err := range q.pages(ctx) {
			if err != nil {
				yield(nil, q.table.refusal(err))
				return
			}
			b := data.NewBatch(len(q.columns))
			for _, r := range page.Rows {
				line++
				row = appendCells(row[:0], r, q.columns)
				b.Append(data.Origin{Line: line}, row)
			}
			if !yield(b, nil) {
				return
			}
		}
	}
}

func appendCells(row []data.Value, r webapi.Record, columns []*column) []data.Value {
	for _, c := range columns {
		if c == versionColumn {
			row = append(row, orEmpty(r.Annotation("etag")))
		} else {
			row = append(row, c.parse(r[c.Name]))
		}
	}
	return row
}
