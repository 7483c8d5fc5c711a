package dryrun

import (
	"context"
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// Source returns the rows that the run would have left in a place, or nil if it
// would not have written it yet. real is the place as a source, or nil if it is missing.
func (o *Overlay) Source(place endpoint.Place, real endpoint.Source) endpoint.Source {
	o.mu.Lock()
	t := o.tables[place]
	o.mu.Unlock()
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.loaded || !t.remembers {
		return nil
	}
	s := &source{place: place, rows: t.top, real: real}
	for _, f := range t.schema {
		f.Check = nil
		s.schema = append(s.schema, data.Field{Name: f.Name, Type: f.Type})
	}
	return s
}

type source struct {
	place  endpoint.Place
	schema data.Schema
	rows   endpoint.Reader
	real   endpoint.Source
}

func (s *source) Place() endpoint.Place { return s.place }
func (s *source) Schema() data.Schema   { return s.schema }

func (s *source) Close() error {
	if s.real == nil {
		return nil
	}
	return s.real.Close()
}

func (s *source) Features() endpoint.SourceFeatures {
	if s.place.Table == "" {
		return endpoint.SourceFeatures{} // a file keeps no watermark of its own
	}
	return endpoint.SourceFeatures{Feed: s}
}

// Log implements [endpoint.Feed]. No log has the run's own writes, so the one that it describes gives every row.
func (s *source) Log(watermark string) (*endpoint.Log, error) {
	if s.real != nil {
		return s.real.Features().Feed.Log(watermark)
	}
	assumed := endpoint.LogFeed{Schema: s.schema, Described: endpoint.Log{Key: data.Span(0, len(s.schema))}}
	return assumed.Log(watermark)
}

func (s *source) Narrow(ctx context.Context, scan *endpoint.Scan, from endpoint.Cursor) (*endpoint.Changes, error) {
	if from.Log {
		return &endpoint.Changes{Whole: true}, nil
	}
	return endpoint.MarkFeed(s).Narrow(ctx, scan, from)
}

func (s *source) Mark(ctx context.Context, column int, previous []byte) (endpoint.Marked, error) {
	if s.real == nil {
		return endpoint.Marked{}, nil
	}
	return endpoint.Mark(ctx, s.real, column, previous)
}

func (s *source) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	behind, mark := convert.Behind(scan.Since, scan.Also), slices.Index(scan.Columns, scan.SinceColumn)
	return func(yield func(*data.Batch, error) bool) {
		var line int64
		for b, err := range s.rows.Rows(ctx, s.schema.Project(scan.Columns).Names()) {
			if err != nil {
				yield(nil, err)
				return
			}
			var newer []int
			for i := range b.Len() {
				line++
				b.Origins[i].Line = line
				if behind == nil || !behind(b.Cols[mark].At(i)) {
					newer = append(newer, i)
				}
			}
			if !yield(b.Take(newer), nil) {
				return
			}
		}
	}
}
