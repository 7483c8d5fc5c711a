package agent

import (
	"context"
	"iter"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/lookup"
)

// ahead is how many batches are worked on at once: enough to keep the database's sessions busy with lookups.
const ahead = 8

func (d *database) describeSource(ctx context.Context, ref wire.Source) (wire.Described, error) {
	source, err := d.source(ctx, ref)
	if err != nil {
		return wire.Described{}, err
	}
	return wire.Described{Place: d.place(source.Place()), Schema: wire.Schema(source.Schema()), Log: d.describeLog(source)}, nil
}

func (d *database) mark(ctx context.Context, m wire.Marking) (marked endpoint.Marked, err error) {
	source, err := d.source(ctx, m.Source)
	if err != nil {
		return marked, err
	}
	if !wire.Within(len(source.Schema()), m.Column) {
		return marked, wire.Malformedf("the source has no such column")
	}
	return endpoint.Mark(ctx, source, m.Column, m.Previous)
}

func (d *database) read(ctx context.Context, r wire.Reading, _ *data.Batch, reply func([]lookup.Counts, *data.Batch) error) error {
	source, err := d.source(ctx, r.Source)
	if err != nil {
		return err
	}
	scan := r.Scan
	if columns := len(source.Schema()); !wire.Within(columns, scan.Columns...) || !wire.Within(columns, scan.ShardBy, scan.SinceColumn) || len(scan.Columns) > columns {
		return wire.Malformedf("the source has no such column")
	}
	byKey := scan.KeyColumns != nil || scan.Keys != nil
	if byKey && (r.Source.Table == "" || len(scan.KeyColumns) == 0 || !scan.Since.Absent() ||
		!wire.Within(len(source.Schema()), scan.KeyColumns...) || !wire.AllOfLength(len(scan.KeyColumns), scan.Keys)) {
		return wire.Malformedf("the keys are not those of a table")
	}
	c := new(computer)
	if r.Work != nil {
		if c, err = d.newComputer(ctx, source, scan.Columns, r.Work); err != nil {
			return err
		}
	}
	return inorder.Work(ctx, ahead,
		func(ctx context.Context) iter.Seq2[*data.Batch, error] { return source.Read(ctx, scan) },
		c.compute,
		func(b *data.Batch) error { return reply(c.counts(), b) })
}
