package agent

import (
	"context"
	"slices"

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
	related, room := map[string]endpoint.TableChanges{}, replyRoom(wire.MaxFrame/2)
	for i, name := range listed.Cursor.Related {
		if changes, ok := changed.Related[name]; ok {
			related[f.Cursor.Related[i]] = room.fit(changes)
		}
	}
	changed.Own, changed.Related = room.fit(changed.Own), related
	return changed, err
}

// replyRoom is how many bytes a reply has left for keys.
type replyRoom int

// fit takes room for a table's changes. If there is too little, any of its rows may have changed.
func (r *replyRoom) fit(changes endpoint.TableChanges) endpoint.TableChanges {
	const perValue = 24 // and twice its text, which is more than JSON makes of it
	size := 0
	for _, key := range slices.Concat(changes.Written, changes.Deleted) {
		for _, v := range key {
			size += perValue + 2*len(v.Raw())
		}
	}
	if size > int(*r) {
		return endpoint.TableChanges{Key: changes.Key, All: true}
	}
	*r -= replyRoom(size)
	return changes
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
