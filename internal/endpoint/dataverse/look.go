package dataverse

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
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

	all := make([]int, len(by))
	for i := range all {
		all[i] = i
	}
	keyer := data.NewKeyer(s.by, all)
	var row []data.Value
	for next := 0; next < keys.Len(); {
		f := newFilter(s.by)
		asked := map[data.Key][]int{}
		for ; next < keys.Len() && !f.full(); next++ {
			row = keys.Row(next, row)
			f.add(row)
			k := keyer.Key(row)
			asked[k] = append(asked[k], next)
		}
		// The filter also lets through other combinations of a composite key's parts.
		err := s.fetch(ctx, query+f.String(), header, func(row []data.Value) []int { return asked[keyer.Key(row)] })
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
	for p, err := range s.table.pages(ctx, path, header) {
		if err != nil {
			return err
		}
		for _, r := range p.Rows {
			if err := s.table.values(ctx, r, s.columns, row); err != nil {
				return err
			}
			for _, key := range match(row) {
				s.found.Rows.Append(data.Origin{}, row[len(s.by):])
				s.found.Keys = append(s.found.Keys, key)
			}
		}
	}
	return nil
}

// A filter asks for the rows whose key columns each hold one of some values.
type filter struct {
	by     data.Schema
	values []map[string]bool // for each column, escaped JSON strings
	bytes  int
}

func newFilter(by data.Schema) *filter {
	f := &filter{by: by}
	for range by {
		f.values = append(f.values, map[string]bool{})
	}
	return f
}

func (f *filter) add(key []data.Value) {
	for i, v := range key {
		text := v.String()
		switch v.Kind() {
		case data.UUID: // undo asks for millions, and they need no escaping
			f.put(i, "%22"+text+"%22")
			continue
		case data.DateTime:
			text += "Z"
		}
		// Whether the service ignores spaces at the end is not documented.
		for _, spelling := range slices.Compact([]string{text, strings.TrimRight(text, " ")}) {
			f.put(i, escape(string(jsonl.AppendValue(nil, data.TextValue(spelling)))))
		}
	}
}

func (f *filter) put(column int, escaped string) {
	if !f.values[column][escaped] {
		f.values[column][escaped] = true
		f.bytes += len(escaped) + len(",")
	}
}

func (f *filter) full() bool {
	return f.bytes >= maxKeysBytes || slices.ContainsFunc(f.values, func(v map[string]bool) bool { return len(v) >= maxKeys-1 })
}

func (f *filter) String() string {
	var conditions []string
	var aliases strings.Builder
	for i, field := range f.by {
		n := strconv.Itoa(i)
		conditions = append(conditions, "Microsoft.Dynamics.CRM.In(PropertyName=@p"+n+",PropertyValues=@v"+n+")")
		aliases.WriteString("&@p" + n + "=" + escape(literal(field.Name)) + "&@v" + n + "=%5B")
		comma := ""
		for value := range f.values[i] {
			aliases.WriteString(comma + value)
			comma = ","
		}
		aliases.WriteString("%5D")
	}
	return "&$filter=" + strings.Join(conditions, "%20and%20") + aliases.String()
}
