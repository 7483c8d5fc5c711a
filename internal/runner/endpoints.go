package runner

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

func (r *Run) openSource(ctx context.Context, from job.From, warn func(string)) (endpoint.Source, error) {
	source, err := r.openRealSource(ctx, from, warn)
	if err != nil {
		source = nil
	}
	if pretended := r.pretendedSource(from, source); pretended != nil {
		return pretended, nil
	}
	return source, err
}

func (r *Run) openRealSource(ctx context.Context, from job.From, warn func(string)) (endpoint.Source, error) {
	if from.File != "" {
		parts, err := r.files.List(ctx, from, false)
		if err != nil {
			return nil, fault.At(from.At("file"), err)
		}
		return r.openFiles(ctx, from, parts, warn)
	}
	store, err := r.connections.store(ctx, from.Connection)
	if err != nil {
		return nil, err
	}
	source, err := store.Source(ctx, from.Table, cmp.Or(from.Query, from.Filter))
	if err != nil {
		return nil, fault.At(from.At("table"), err)
	}
	if from.Nulls != nil {
		return source.Features().NullReader.WithNulls(from.Nulls), nil
	}
	return source, nil
}

func (r *Run) openFiles(ctx context.Context, from job.From, listed []driver.File, warn func(string)) (endpoint.Source, error) {
	source, err := r.files.Source(ctx, from, listed, &mapLookups{run: r}, warn)
	return source, fault.At(from.At("file"), err)
}

func (r *Run) openDestination(ctx context.Context, t *job.Transfer) (endpoint.Destination, error) {
	destination, err := r.openRealDestination(ctx, t)
	if err != nil {
		return nil, err
	}
	return r.standIn(destination), nil
}

func (r *Run) openRealDestination(ctx context.Context, t *job.Transfer) (destination endpoint.Destination, err error) {
	if t.To.File != "" {
		destination, err = r.files.Destination(t.To)
		return destination, fault.At(t.To.At("file"), err)
	}
	opened, err := r.connections.open(ctx, t.To.Connection)
	if err != nil {
		return nil, err
	}
	if opened.ReadOnly != nil {
		return nil, fault.At(t.At("to"), new(*opened.ReadOnly))
	}
	store := opened.Store
	if name := t.To.Relationship; name != "" {
		destination, err = store.Features().Linker.Relationship(ctx, name)
		return destination, fault.At(t.To.At("relationship"), err)
	}
	destination, err = store.Destination(ctx, t.To.Table)
	return destination, fault.At(t.To.At("table"), err)
}
