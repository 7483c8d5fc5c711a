package dataverse

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/format/jsonl"
)

// The most that one query asks for. The service takes URLs of 32,768 characters.
const (
	maxKeys      = 500
	maxKeysBytes = 24_000
)

// Find finds rows with the In function. That needs no alternate key, and takes
// key values that an address cannot hold, such as 2024/117.
func (t *table) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	columns, err := t.named(slices.Concat(by, want))
	s := search{table: t, columns: columns, found: endpoint.Matches{Rows: data.NewBatch(len(want))}}
	if err != nil {
		return s.found, err
	}
	for _, c := range columns[:len(by)] {
		s.by = append(s.by, c.Field)
	}
	query, header := t.selection(columns), headerFor(columns)
	if len(by) == 0 {
		return s.found, s.fetch(ctx, query+"&$top=2", nil, func([]data.Value) []int { return []int{0} })
	}

	for set := range searchBy(s.by).Sets(keys) {
		err := s.fetch(ctx, query+inFilter(s.by, set), header, set.Match)
		if err != nil {
			return s.found, err
		}
	}
	return s.found, nil
}

const (
	preferPages       = "odata.maxpagesize=5000"
	preferAnnotations = `odata.include-annotations="*"`
)

var (
	pageHeader          = http.Header{"Prefer": {preferPages}}
	annotatedPageHeader = http.Header{"Prefer": {preferPages + "," + preferAnnotations}}
)

// headerFor asks for annotations only where a column needs them.
func headerFor(columns []*column) http.Header {
	if slices.ContainsFunc(columns, func(c *column) bool { return c.isParties() || c.derived != nil && c.derived.annotated }) {
		return annotatedPageHeader
	}
	return pageHeader
}

// A search gathers the answers of one Find.
type search struct {
	table   *table
	by      data.Schema
	columns []*column // those of by, then those that are wanted
	found   endpoint.Matches
}

// fetch adds each row of a query's answer once for each key that it matches.
func (s *search) fetch(ctx context.Context, path string, header http.Header, match func([]data.Value) []int) error {
	row := make([]data.Value, len(s.columns))
	return s.table.api.EachRow(ctx, path, header, func(r webapi.Record) error {
		if err := s.table.values(ctx, r, s.columns, row); err != nil {
			return err
		}
		for _, key := range match(row) {
			s.found.Rows.Append(data.Origin{}, row[len(s.by):])
			s.found.Keys = append(s.found.Keys, key)
		}
		return nil
	})
}

func searchBy(by data.Schema) webapi.Search {
	return webapi.Search{By: by, Terms: appendTerms, MaxTerms: maxKeys - 1, MaxBytes: maxKeysBytes, Separator: len(",")}
}

// appendTerms spells a key's value as JSON strings.
func appendTerms(terms []string, _ int, v data.Value) []string {
	text := v.String()
	switch v.Kind() {
	case data.UUID: // undo asks for millions, and they need no escaping
		return append(terms, "%22"+text+"%22")
	case data.DateTime:
		text += "Z"
	}
	// Whether the service ignores spaces at the end is not documented.
	for _, spelling := range slices.Compact([]string{text, strings.TrimRight(text, " ")}) {
		terms = append(terms, webapi.Escape(string(jsonl.AppendValue(nil, data.TextValue(spelling)))))
	}
	return terms
}

// inFilter returns the options that ask for a set of keys.
func inFilter(by data.Schema, set *webapi.KeySet) string {
	var conditions []string
	var aliases strings.Builder
	for i, field := range by {
		n := strconv.Itoa(i)
		conditions = append(conditions, "Microsoft.Dynamics.CRM.In(PropertyName=@p"+n+",PropertyValues=@v"+n+")")
		aliases.WriteString("&@p" + n + "=" + webapi.Escape(webapi.Literal(field.Name)) + "&@v" + n + "=%5B" + strings.Join(set.Terms[i], ",") + "%5D")
	}
	return "&$filter=" + strings.Join(conditions, "%20and%20") + aliases.String()
}
