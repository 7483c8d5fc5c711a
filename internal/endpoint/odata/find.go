package odata

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// longestFilter keeps an address under the 8,099 characters that Business Central takes.
const longestFilter = 5500

// A finder searches a table. Neither product takes the in operator, and Business Central takes
// or only within one property. So it asks for each property's values, and matches the rows itself.
type finder struct {
	table *table
}

// Empty implements [endpoint.Finder]. A set that can be read only by its parent, as an order's lines, may hold rows.
func (f finder) Empty(ctx context.Context) (bool, error) {
	row, err := query{table: f.table, everyCompany: true}.first(ctx)
	if fault.Is(err, fault.BadRow) {
		return false, nil
	}
	return row == nil && err == nil, err
}

// Rows implements [endpoint.Reader].
func (f finder) Rows(ctx context.Context, names []string) iter.Seq2[*data.Batch, error] {
	columns, err := f.table.named(names)
	if err != nil {
		return func(yield func(*data.Batch, error) bool) { yield(nil, err) }
	}
	return query{table: f.table, columns: columns, everyCompany: slices.Contains(columns, f.table.area)}.batches(ctx)
}

// Find implements [endpoint.Finder].
func (f finder) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	found := endpoint.Matches{Rows: data.NewBatch(len(want))}
	columns, err := f.table.named(slices.Concat(by, want))
	if err != nil {
		return found, err
	}
	wanted := columns[len(by):]
	var row []data.Value
	err = f.search(ctx, columns[:len(by)], keys, wanted, func(key int, r webapi.Record) {
		row = appendCells(row[:0], r, wanted)
		found.Rows.Append(data.Origin{}, row)
		found.Keys = append(found.Keys, key)
	})
	return found, f.table.refusal(err)
}

// search calls visit with each row that has one of the keys. It asks for fewer at a time if the service finds a filter too long.
func (f finder) search(ctx context.Context, by []*column, keys *data.Batch, want []*column, visit func(key int, r webapi.Record)) error {
	q := query{table: f.table, columns: slices.Concat(by, want), everyCompany: slices.Contains(by, f.table.area)}
	if len(by) == 0 {
		return f.every(ctx, q, visit)
	}
	s := webapi.Search{By: fieldsOf(by), MaxTerms: longestFilter, Separator: len(orSeparator)}
	s.Terms = func(terms []string, i int, v data.Value) []string { return by[i].appendTerms(terms, v) }
	// One bad key fails a whole query. The limit that finds it is this search's own, until smaller queries have proved it.
	limit, lowered := &f.table.client.maxFilter, false
	s.MaxBytes = int(limit.Load())
	for from := 0; from < keys.Len(); {
		set := s.Next(keys, from)
		matches, err := f.ask(ctx, q, by, set)
		switch {
		case fault.Is(err, fault.BadRow) && set.To-from > 1:
			s.MaxBytes, lowered = min(s.MaxBytes, filterLength(set))/2, webapi.Refused(err).Code != codeBadFilter
			continue
		case webapi.Refused(err).Code == codeBadFilter: // no row can hold that value
			s.MaxBytes = int(limit.Load())
		case err != nil:
			return err
		case lowered && set.To-from > 1:
			limit.Store(int64(s.MaxBytes))
		}
		for _, m := range matches {
			visit(m.key, m.row)
		}
		from = set.To
	}
	return nil
}

// every serves a lookup with no key, which needs to know only whether there is one row or more.
func (f finder) every(ctx context.Context, q query, visit func(key int, r webapi.Record)) error {
	for page, err := range f.table.client.api.Pages(ctx, q.path("$top=2"), nil) {
		if err != nil {
			return err
		}
		for _, r := range page.Rows {
			visit(0, r)
		}
	}
	return nil
}

const orSeparator = "%20or%20"

func filterLength(set *webapi.KeySet) (n int) {
	for _, term := range slices.Concat(set.Terms...) {
		n += len(term) + len(orSeparator)
	}
	return n
}

type match struct {
	key int
	row webapi.Record
}

// ask sends one query. The service may give more than was asked for: * is a wildcard in Finance & Operations.
func (f finder) ask(ctx context.Context, q query, by []*column, set *webapi.KeySet) (matches []match, _ error) {
	for _, terms := range set.Terms {
		q.conditions = append(q.conditions, strings.Join(terms, orSeparator))
	}
	var row []data.Value
	for page, err := range q.pages(ctx) {
		if err != nil {
			return nil, err
		}
		for _, r := range page.Rows {
			row = appendCells(row[:0], r, by)
			for _, key := range set.Match(row) {
				matches = append(matches, match{key, r})
			}
		}
	}
	return matches, nil
}

// appendTerms adds the comparisons that find a value, also in the form that the service may have stored it in.
func (c *column) appendTerms(terms []string, v data.Value) []string {
	v = c.orBlank(v)
	terms = append(terms, webapi.Escape(c.Name+" eq "+c.literal(v)))
	if c.edm == "Edm.String" && c.dialect.codeNames != nil && !v.Equal(capitals(v)) {
		terms = append(terms, webapi.Escape(c.Name+" eq "+c.literal(c.orBlank(capitals(v)))))
	}
	return terms
}
