package agent

import (
	"context"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/endpoint"
)

// describeLog says what following a source's changes would come to.
func (d *database) describeLog(source endpoint.Source) wire.Log {
	log, err := source.Features().Feed.Log(endpoint.LogWatermark)
	switch {
	case err != nil:
		return wire.Log{Refusal: new(failureOf(err, d))}
	case log == nil: // a column has that name
		return wire.Log{}
	}
	return wire.Log{Key: log.Key, Subscribes: log.Subscribes}
}

// following returns the log, and a request in the offer's spelling.
func (d *database) following(f wire.Following) (log endpoint.ChangeLog, listed wire.Following, err error) {
	log = d.store.ChangeLog()
	if log == nil {
		return nil, f, wire.Malformedf("the database keeps no log of changes")
	}
	listed = f
	listed.Table, err = d.listed(f.Table)
	listed.Cursor.Related = make([]string, len(f.Cursor.Related))
	for i := 0; i < len(f.Cursor.Related) && err == nil; i++ {
		listed.Cursor.Related[i], err = d.listed(f.Cursor.Related[i])
	}
	return log, listed, err
}

func (d *database) changed(ctx context.Context, f wire.Following) (endpoint.Changed, error) {
	log, listed, err := d.following(f)
	if err != nil {
		return endpoint.Changed{}, err
	}
	changed, err := log.Changed(ctx, listed.Table, listed.Cursor)
	related := map[string]endpoint.TableChanges{}
	for i, name := range listed.Cursor.Related {
		if changes, ok := changed.Related[name]; ok {
			related[f.Cursor.Related[i]] = changes
		}
	}
	changed.Related = related
	return changed, err
}

func (d *database) pending(ctx context.Context, f wire.Following) (bool, error) {
	log, listed, err := d.following(f)
	if err != nil {
		return false, err
	}
	return log.Pending(ctx, listed.Table, listed.Cursor)
}

func (d *database) confirm(ctx context.Context, at endpoint.Cursor) (none wire.None, err error) {
	if log := d.store.ChangeLog(); log != nil {
		err = log.Confirm(ctx, at)
	}
	return none, err
}

func (d *database) backlog(ctx context.Context, reader string) (endpoint.Backlog, error) {
	if log := d.store.ChangeLog(); log != nil {
		return log.Backlog(ctx, reader)
	}
	return endpoint.Backlog{}, nil
}

func (d *database) unsubscribe(ctx context.Context, reader string) (none wire.None, err error) {
	if log := d.store.ChangeLog(); log != nil {
		err = log.Unsubscribe(ctx, reader)
	}
	return none, err
}
