package runner

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/connector"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// store opens a connection when it is first needed.
func (r *Run) store(ctx context.Context, name string) (endpoint.Store, error) {
	return r.stores.Get(name, func() (endpoint.Store, error) {
		c := r.job.Connection(name)
		store, err := r.openStore(ctx, c)
		if err != nil {
			return nil, fault.At(c.Pos, err)
		}
		return store, nil
	})
}

func (r *Run) openStore(ctx context.Context, c *job.Connection) (endpoint.Store, error) {
	if c.Kind() == job.Dataverse {
		return r.openDataverse(ctx, c)
	}
	if c.IsRemote() {
		return r.openRemote(ctx, c)
	}
	return sqldb.Open(ctx, r.job.Location(c), c.Timeout)
}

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
		parts, err := files.List(ctx, r.file(from.File, from.FileOptions), false)
		if err != nil {
			return nil, fault.At(from.At("file"), err)
		}
		return r.openFiles(ctx, from, parts, warn)
	}
	store, err := r.store(ctx, from.Connection)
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

func (r *Run) openDestination(ctx context.Context, t *job.Transfer) (endpoint.Destination, error) {
	destination, err := r.openRealDestination(ctx, t)
	if err != nil {
		return nil, err
	}
	return r.standIn(destination), nil
}

func (r *Run) openRealDestination(ctx context.Context, t *job.Transfer) (destination endpoint.Destination, err error) {
	if t.To.File != "" {
		destination, err = r.openFileDestination(t.To)
		return destination, fault.At(t.To.At("file"), err)
	}
	store, err := r.store(ctx, t.To.Connection)
	if err != nil {
		return nil, err
	}
	if remote, ok := store.(*connector.Store); ok && !remote.Writable() {
		return nil, fault.Invalidf(t.At("to"), "the connector of %s lets it be read but not written", t.To.Connection).
			WithFix("set write: true in the connector's file")
	}
	if name := t.To.Relationship; name != "" {
		destination, err = store.Features().Linker.Relationship(ctx, name)
		return destination, fault.At(t.To.At("relationship"), err)
	}
	destination, err = store.Destination(ctx, t.To.Table)
	return destination, fault.At(t.To.At("table"), err)
}
