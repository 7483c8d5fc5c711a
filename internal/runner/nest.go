package runner

import (
	"context"

	"github.com/sluice/sluice/internal/edi/rowxml"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup"
)

// withNests gives a transfer's source the rows that the job nests in it. They are read as lookups are, and so wait for those who load them.
func (p *planner) withNests(ctx context.Context, t *Transfer, source endpoint.Source, pending []*Transfer) (endpoint.Source, error) {
	if t.Job.From.Nest == nil {
		return source, nil
	}
	return rowxml.Nest(source, t.Job.From.Nest, func(n *job.Nest) (rowxml.Table, error) {
		end := job.End{File: n.File}
		if n.File == "" {
			end = job.End{Connection: t.Job.From.Connection, Table: n.Table}
		}
		p.selection.awaits(&t.inputs, end, pending)
		if n.File == "" {
			searched, description, err := p.describeSearched(ctx, end)
			t.inputs.places = append(t.inputs.places, description.Place)
			if err != nil {
				return rowxml.Table{}, err
			}
			return rowxml.Table{Finder: searched.Features().Finder, Columns: description.Schema, Primary: description.Primary}, nil
		}
		if err := p.awaitWriters(ctx, job.From{End: end}); err != nil {
			return rowxml.Table{}, err
		}
		rows, err := p.opener.openSource(ctx, job.From{End: end}, t.Progress.Warn)
		if err != nil {
			return rowxml.Table{}, err
		}
		t.inputs.places = append(t.inputs.places, rows.Place())
		return rowxml.Table{Finder: lookup.OverSource(rows), Columns: rows.Schema(), Close: rows.Close}, nil
	})
}
