package dataverse

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// A reading is one column of a source: an attribute's value, or an annotation on it.
type reading struct {
	data.Field
	of *column
	// properties are where an answer may hold it.
	properties []string
	annotation string
}

// readings returns an attribute under a name, followed by its label and its
// table where it has them, under the names that Dataverse gives those.
func readings(c *column, name string, properties ...string) []reading {
	value := reading{Field: data.Field{Name: name, Type: c.Type, ReadOnly: c.ReadOnly}, of: c, properties: properties}
	value.Check = nil
	if c.Name == authorColumn {
		value.ReadOnly = "Dataverse sets it"
	}
	all := []reading{value}
	add := func(suffix, annotation string) {
		all = append(all, reading{data.Field{Name: name + suffix, Type: data.Type{Kind: data.Text}, ReadOnly: "it describes " + name}, c, properties, annotation})
	}
	if c.Choices != nil || c.isLookup() {
		add("name", labelAnnotation)
	}
	if len(c.Targets) > 1 {
		add("type", tableAnnotation)
	}
	return all
}

func (r *reading) value(row webapi.Record) data.Value {
	for _, property := range r.properties {
		if raw, ok := row[property+r.annotation]; ok && r.annotation == "" {
			return r.of.parse(raw)
		} else if ok && raw.Kind() == '"' {
			text, err := jsontext.AppendUnquote(nil, raw)
			if err != nil {
				return halfCharacter(text)
			}
			return data.Borrow(data.Text, text)
		}
	}
	return data.Value{}
}

// readable reports whether a query can select the column as one value.
func (c *column) readable() bool {
	return c.Kind != data.Any && !c.isParties() && !c.isFile() && c.nameOf == "" && c.selectable()
}

// rows is what a table and a FetchXML query have in common.
type rows struct {
	*table
	readings []reading
}

func (r *rows) Close() error { return nil }

func (r *rows) Schema() (s data.Schema) {
	for _, c := range r.readings {
		s = append(s, c.Field)
	}
	return s
}

// add keeps the readings whose names are not taken.
func (r *rows) add(more ...reading) {
	for _, m := range more {
		if !slices.ContainsFunc(r.readings, func(have reading) bool { return have.Name == m.Name }) {
			r.readings = append(r.readings, m)
		}
	}
}

// batches turns pages into batches.
func (r *rows) batches(ctx context.Context, pages iter.Seq2[*webapi.Page, error], columns []int) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		var line int64
		row := make([]data.Value, len(columns))
		// blank are the secured columns that have shown no value so far.
		blank := slices.DeleteFunc(slices.Clone(columns), func(c int) bool { return !r.readings[c].of.IsSecured || r.readings[c].annotation != "" })
		for _, c := range blank {
			if err := r.readings[c].of.checkUnmasked(); err != nil {
				yield(nil, err)
				return
			}
		}
		for p, err := range pages {
			if fault.Is(err, fault.BadRow) || webapi.Refused(err).Status == http.StatusBadRequest {
				err = &fault.Error{Class: fault.Invalid, Msg: "Dataverse refused the query", Detail: fault.As(err).Detail}
			}
			if err != nil {
				yield(nil, err)
				return
			}
			b := data.NewBatch(len(columns))
			for _, record := range p.Rows {
				for i, c := range columns {
					row[i] = r.readings[c].value(record)
				}
				line++
				b.Append(data.Origin{Line: line}, row)
				blank = slices.DeleteFunc(blank, func(c int) bool { return !row[slices.Index(columns, c)].Absent() })
			}
			if !yield(b, nil) {
				return
			}
		}
		for i := 0; i < len(blank) && line > 0; i++ {
			if err := r.checkVisible(ctx, r.readings[blank[i]].of); err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

// A source is a table, with or without a filter.
type source struct {
	rows
	filter string
}

// Source implements [endpoint.Store]. A query is FetchXML or, with a table, an OData filter.
func (c *Client) Source(ctx context.Context, name, query string) (endpoint.Source, error) {
	if name == "" {
		return c.openFetch(ctx, query)
	}
	t, err := c.table(ctx, name)
	if err != nil {
		return nil, err
	}
	s := &source{rows{table: t}, query}
	var labels []reading
	for i := range t.columns {
		if c := &t.columns[i]; c.readable() {
			all := t.unasked(ctx, readings(c, c.Name, c.property))
			s.readings, labels = append(s.readings, all[0]), append(labels, all[1:]...)
		}
	}
	s.add(labels...)
	return s, nil
}

func (s *source) Place() endpoint.Place { return s.Describe().Place }

func (s *source) Features() endpoint.SourceFeatures {
	return endpoint.SourceFeatures{Feed: s}
}

// trackingNames are what a job may call the record of changes.
var trackingNames = []string{"changes", "change_tracking", "true", "versionnumber"}

// Log implements [endpoint.Feed].
func (s *source) Log(watermark string) (*endpoint.Log, error) {
	switch {
	case !slices.Contains(trackingNames, strings.ToLower(watermark)):
		return nil, nil
	case !s.ChangeTrackingEnabled:
		return nil, fault.Invalidf(fault.Pos{}, "table %s does not track its changes", s.LogicalName).WithFix("turn on Track changes in the table's properties")
	case s.filter != "":
		return nil, fault.Invalidf(fault.Pos{}, "Dataverse cannot filter the changes that it tracks").WithFix("use where in place of filter")
	}
	return &endpoint.Log{Key: []int{s.Schema().Index(s.PrimaryIdAttribute)}}, nil
}

// Narrow implements [endpoint.Feed], for change tracking alone.
func (s *source) Narrow(_ context.Context, scan *endpoint.Scan, from endpoint.Cursor) (*endpoint.Changes, error) {
	if !from.Log {
		return nil, nil
	}
	c := &endpoint.Changes{Since: from.Token, Whole: len(from.Token) == 0}
	c.More = func(ctx context.Context) (bool, error) { return s.hasChanges(ctx, string(c.Next)) }
	scan.Changes, scan.KeyColumns = c, []int{s.Schema().Index(s.PrimaryIdAttribute)}
	return c, nil
}

// deltaPath keeps only the query of a delta link, so that a stored one leads nowhere but to this table.
func (s *source) deltaPath(link string) string {
	_, query, _ := strings.Cut(link, "?")
	return s.EntitySetName + "?" + strings.ReplaceAll(query, " ", "%20")
}

// hasChanges asks for the first of the changes that a delta link leads to.
func (s *source) hasChanges(ctx context.Context, link string) (bool, error) {
	for p, err := range s.api.Pages(ctx, s.deltaPath(link), http.Header{"Prefer": {"odata.maxpagesize=1,odata.track-changes"}}) {
		if webapi.Refused(err).Code == codeExpired {
			return true, nil
		}
		return err == nil && (len(p.Rows) > 0 || p.Delta == ""), err
	}
	return false, nil
}

func (s *source) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	var columns []*column
	header := pageHeader
	for _, c := range scan.Columns {
		columns = append(columns, s.readings[c].of)
		if s.readings[c].annotation != "" {
			header = annotatedPageHeader
		}
	}
	query := s.selection(columns)
	if scan.Changes != nil {
		return s.batches(ctx, s.changes(ctx, query, header, scan), scan.Columns)
	}
	if s.filter != "" {
		query += "&$filter=" + webapi.Escape(s.filter)
	}
	// Without a total order, pages could overlap or leave gaps.
	return s.batches(ctx, s.api.Pages(ctx, query+"&$orderby="+s.PrimaryIdAttribute, header), scan.Columns)
}

// changes yields the rows that have changed, or every row if the place in the record is missing or too old.
func (s *source) changes(ctx context.Context, query string, header http.Header, scan endpoint.Scan) iter.Seq2[*webapi.Page, error] {
	tracking := http.Header{"Prefer": {header.Get("Prefer") + ",odata.track-changes"}}
	c := scan.Changes
	return func(yield func(*webapi.Page, error) bool) {
		seen := map[string]bool{}
		read := func(path string) (expired, stopped bool) {
			for p, err := range s.api.Pages(ctx, path, tracking) {
				if webapi.Refused(err).Code == codeExpired && !c.Whole && len(seen) == 0 {
					return true, false
				}
				p.Rows = slices.DeleteFunc(p.Rows, func(r webapi.Record) bool {
					deleted := strings.HasSuffix(r.Text("@odata.context"), "$deletedEntity")
					if deleted {
						c.Deleted = append(c.Deleted, []data.Value{s.column(s.PrimaryIdAttribute).parse(r["id"])})
					} else if !c.Whole {
						seen[r.Text(s.PrimaryIdAttribute)] = true
					}
					return deleted
				})
				c.Next = []byte(cmp.Or(p.Delta, string(c.Next)))
				if !yield(p, err) || err != nil {
					return false, true
				}
			}
			return false, false
		}

		whole, stopped := len(c.Since) == 0, false
		if !whole {
			whole, stopped = read(s.deltaPath(string(c.Since)))
		}
		if whole {
			c.Whole = true // before the first row, since whoever takes the rows reads it
			read(query)
			return
		}
		again := data.NewBatch(1)
		for _, id := range slices.Concat(scan.Keys...) {
			if !seen[id.String()] {
				again.Append(data.Origin{}, []data.Value{id})
			}
		}
		by := data.Schema{s.column(s.PrimaryIdAttribute).Field}
		for ids := range searchBy(by).Sets(again) {
			for p, err := range s.api.Pages(ctx, query+inFilter(by, ids), header) {
				if stopped || !yield(p, err) {
					return
				}
			}
		}
	}
}
