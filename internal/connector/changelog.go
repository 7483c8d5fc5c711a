package connector

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/endpoint"
)

// changeLog is the [endpoint.ChangeLog] of a database behind a connector.
type changeLog struct{ store *Store }

func (l changeLog) Changed(ctx context.Context, table string, from endpoint.Cursor) (endpoint.Changed, error) {
	changed, err := ask(ctx, l.store, wire.Changed, wire.Following{Table: table, Cursor: from})
	for _, t := range slices.AppendSeq([]endpoint.TableChanges{changed.Own}, maps.Values(changed.Related)) {
		if !wire.AllOfLength(len(t.Key), t.Written) || !wire.AllOfLength(len(t.Key), t.Deleted) {
			return endpoint.Changed{}, wire.Malformedf("a changed key lacks a column")
		}
	}
	return changed, err
}

func (l changeLog) Pending(ctx context.Context, table string, from endpoint.Cursor) (bool, error) {
	return ask(ctx, l.store, wire.Pending, wire.Following{Table: table, Cursor: from})
}

func (l changeLog) Confirm(ctx context.Context, at endpoint.Cursor) error {
	_, err := ask(ctx, l.store, wire.Confirm, at)
	return err
}

func (l changeLog) Backlog(ctx context.Context, reader string) (endpoint.Backlog, error) {
	return ask(ctx, l.store, wire.Backlog, reader)
}

func (l changeLog) Unsubscribe(ctx context.Context, reader string) error {
	_, err := ask(ctx, l.store, wire.Unsubscribe, reader)
	return err
}

// feed returns the source's [endpoint.Feed].
func (s *Source) feed() endpoint.Feed {
	log := s.described.Log
	return &endpoint.LogFeed{
		Marker: s, Schema: s.Schema(), Table: s.ref.Table, ChangeLog: changeLog{s.store}, Refusal: log.Refusal.Err(),
		Described: endpoint.Log{Key: log.Key, Subscribes: log.Subscribes, Finder: &destination{s.store, s.ref.Table, s.described}},
	}
}
