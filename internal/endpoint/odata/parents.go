package odata

import (
	"context"
	"iter"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/internal/endpoint/odata/csdl"
	"github.com/sluice/sluice/internal/endpoint/webapi"
)

// throughParents yields a set's rows from inside those of the one set that contains them, and nothing if there
// is no such set. Business Central gives an order's lines in no other way, unless it is told the order.
func (t *table) throughParents(ctx context.Context) iter.Seq2[*webapi.Page, error] {
	return func(yield func(*webapi.Page, error) bool) {
		parent, link := t.parent()
		if parent == nil {
			return
		}
		for page, err := range t.client.api.Pages(ctx, query{table: parent}.path("$expand="+link), parentsHeader) {
			lines := &webapi.Page{}
			for i := 0; err == nil && i < len(page.Rows); i++ {
				lines.Rows, err = parent.appendChildren(ctx, lines.Rows, page.Rows[i], link)
			}
			if !yield(lines, err) || err != nil {
				return
			}
		}
	}
}

var parentsHeader = http.Header{"Prefer": {"odata.maxpagesize=500"}}

// parent returns the set whose rows contain this one's, and its link to them. It is nil unless there is just one.
func (t *table) parent() (parent *table, link string) {
	for _, set := range t.client.sets() {
		contains := func(l csdl.Link) bool { return l.Contained && l.Many && l.To == t.set.Type }
		i := slices.IndexFunc(set.Type.Links, contains)
		if i < 0 || set == t.client.company.set {
			continue
		}
		if parent != nil {
			return nil, ""
		}
		parent, _ = t.client.table(set.Name) // one that cannot be read is no way to them
		link = set.Type.Links[i].Name
	}
	return parent, link
}

// appendChildren adds those of a row that was read with them expanded. If they are missing or cut short, it asks for them.
func (t *table) appendChildren(ctx context.Context, rows []webapi.Record, parent webapi.Record, link string) ([]webapi.Record, error) {
	var children []webapi.Record
	err := json.Unmarshal(parent[link], &children, webapi.AnyText)
	if err == nil && parent[link+"@odata.nextLink"] == nil {
		return append(rows, children...), nil
	}
	key, _ := t.predicate(parent)
	for page, err := range t.client.api.Pages(ctx, t.path+key+"/"+link, pageHeader) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, page.Rows...)
	}
	return rows, nil
}
