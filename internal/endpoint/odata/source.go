package odata

import (
	"context"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// A source is an entity set, with or without a filter. It has the rows of every company, unless the connection names one.
type source struct {
	// all asks for its rows.
	all query
}

var (
	quoted = regexp.MustCompile(`'[^']*'`)
	lambda = regexp.MustCompile(`(?i)/\s*(any|all)\s*\(`)
)

// Source implements [endpoint.Store]. filter is in OData's own syntax.
func (c *Client) Source(ctx context.Context, name, filter string) (endpoint.Source, error) {
	if name == "" {
		return nil, fault.Invalidf(fault.Pos{}, "an OData service takes no query").WithFix("name an entity set under table, and narrow it with filter")
	}
	t, err := c.table(name)
	if err != nil {
		return nil, err
	}
	s := &source{query{table: t, everyCompany: true}}
	if filter == "" {
		return s, nil
	}
	if c.dialect.ignoresLambdas && lambda.MatchString(quoted.ReplaceAllString(filter, "")) {
		return nil, fault.Invalidf(fault.Pos{}, "Business Central ignores any and all in a filter, and would give every row").
			WithFix("read the related entity set, or use where")
	}
	s.all.conditions = []string{webapi.Escape(strings.TrimSpace(filter))}
	_, err = s.all.first(ctx) // so that a wrong filter stops the job before it writes
	if err != nil {
		return nil, t.refusal(err)
	}
	return s, nil
}

func (s *source) Place() endpoint.Place { return s.all.table.Describe().Place }

func (s *source) Schema() (schema data.Schema) {
	for _, f := range s.all.table.schema {
		f.Check, f.Stores = nil, nil
		schema = append(schema, data.Field{Name: f.Name, Type: f.Type, NotNull: f.NotNull, ReadOnly: f.ReadOnly})
	}
	return schema
}

func (s *source) Features() endpoint.SourceFeatures {
	return endpoint.SourceFeatures{Feed: endpoint.MarkFeed(s)}
}

func (s *source) Close() error { return nil }

func (s *source) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	q := s.all
	for _, i := range scan.Columns {
		q.columns = append(q.columns, q.table.columns[i])
	}
	if !scan.Since.Absent() {
		q.conditions = append(slices.Clip(q.conditions), q.table.columns[scan.SinceColumn].since(scan.Since, scan.Also))
	}
	return q.batches(ctx)
}
