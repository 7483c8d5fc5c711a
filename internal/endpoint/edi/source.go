package edi

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// SourceOptions say which files give rows, and what rows.
type SourceOptions struct {
	Options
	// Place names the path that the files were found at.
	Place endpoint.Place
	// Rows is "message", which is the default, or a repeating group such as LINLoop1.
	Rows string
	// RowsPos is where the job gives Rows, or else the source.
	RowsPos fault.Pos
	// Columns may be left out, for a useful few.
	Columns []Column
}

// A Source gives the messages of EDIFACT files as rows of text.
type Source struct {
	*Reader
	table *table
	place endpoint.Place
}

// OpenSource checks the envelope of every file, and the paths against the
// messages' definitions. A faulty envelope is a Fatal error.
func OpenSource(ctx context.Context, o SourceOptions) (*Source, error) {
	r, err := Open(ctx, o.Options)
	if err != nil {
		return nil, err
	}
	s := &Source{Reader: r, place: o.Place}
	summaries, err := r.survey(ctx)
	if err == nil {
		err = r.checkEnvelopes(summaries)
	}
	if err == nil {
		s.table, err = newTable(o, definitionsOf(summaries))
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return s, nil
}

func (r *Reader) checkEnvelopes(summaries []interchange.Summary) error {
	var refused []error
	for i, f := range r.files {
		for _, x := range summaries[i].Faults {
			if summaries[i].Refused {
				refused = append(refused, &fault.Error{
					Pos: fault.Pos{File: f.name, Line: x.Line}, Msg: x.String(),
					Fix: "nothing was loaded; have the file sent again, or set lenient to load what it holds",
				})
				break
			}
			r.warn("%v", f.problem(x, true))
		}
	}
	return errors.Join(refused...)
}

// Place implements [endpoint.Source].
func (s *Source) Place() endpoint.Place { return s.place }

func (s *Source) Features() endpoint.SourceFeatures {
	return endpoint.SourceFeatures{}
}

// Schema implements [endpoint.Source].
func (s *Source) Schema() data.Schema {
	schema := make(data.Schema, len(s.table.columns))
	for i, c := range s.table.columns {
		schema[i] = data.Field{Name: c.Name, Type: data.Type{Kind: data.Text}}
	}
	return schema
}

var errStopped = errors.New("the scan was stopped")

// Read implements [endpoint.Source].
func (s *Source) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		width := len(scan.Columns)
		b := data.NewBatch(width)
		handOn := func() error {
			full := b
			if !full.Full() {
				return nil
			}
			b = b.Next()
			if !yield(full, nil) {
				return errStopped
			}
			return nil
		}
		for _, f := range s.files {
			_, err := each(ctx, s.Reader, f, s.rowMaker(ctx, f, scan.Columns), func(x *result[rows]) (err error) {
				from := data.Origin{File: f.name, Line: int64(x.made.line)}
				if x.rejected {
					b.Rejects = append(b.Rejects, reject(from, x.faults))
					return handOn()
				}
				for _, tolerated := range x.faults {
					s.warn("%v", f.problem(tolerated, true))
				}
				for i := 0; i < x.made.count && err == nil; i++ {
					b.Append(from, x.made.values[i*width:][:width])
					err = handOn()
				}
				return err
			})
			if err != nil {
				if err != errStopped {
					yield(nil, err)
				}
				return
			}
		}
		if b.Len()+len(b.Rejects) > 0 {
			yield(b, nil)
		}
	}
}

// reject describes a message by its first fault.
func reject(from data.Origin, faults []interchange.Fault) data.Reject {
	f := faults[0]
	detail := f.Place()
	if f.Detail != "" {
		detail = f.Detail + " (" + detail + ")"
	}
	if len(faults) > 1 {
		detail += fmt.Sprintf(", and %d more that sluice edi check lists", len(faults)-1)
	}
	return data.Reject{Origin: from, Key: f.Message, Column: f.Tag, Cause: f.Cause, Detail: detail}
}
