package sqldb

import (
	"context"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// A changeLog implements [endpoint.ChangeLog] over a dialect's.
type changeLog struct {
	store *Store
	// tables has a *dialect.Table for each name, so that a cycle need not ask the catalog.
	tables sync.Map
}

// ChangeLog returns the database's own log of changes, or nil if it keeps none.
func (s *Store) ChangeLog() endpoint.ChangeLog {
	if s.db.Log == nil {
		return nil
	}
	return s.changes
}

// feed returns the source's [endpoint.Feed].
func (s *source) feed() *endpoint.LogFeed {
	f := &endpoint.LogFeed{Marker: s, Schema: s.Schema(), ChangeLog: s.store.ChangeLog(), Refusal: s.refuseLog()}
	if f.Refusal != nil {
		return f
	}
	f.Table = s.name
	f.Described = endpoint.Log{Finder: &destination{store: s.store, found: s.table, current: s.table}, Subscribes: s.store.db.Log.Subscribes()}
	for _, c := range s.table.RowKey() {
		f.Described.Key = append(f.Described.Key, f.Schema.Index(c.Name))
	}
	return f
}

// refuseLog returns why the database's log cannot be the source's watermark, or nil.
func (s *source) refuseLog() error {
	const otherwise = "name a column that rises with each change, or leave the watermark out and set mirror: true"
	switch {
	case s.store.db.Log == nil:
		return fault.Invalidf(fault.Pos{}, "watermark: changes needs PostgreSQL, SQL Server or Dataverse").WithFix(otherwise)
	case s.table == nil || s.table.View || s.table.Inherited:
		return fault.Invalidf(fault.Pos{}, "watermark: changes follows a table, and not a query, a view or a table that others inherit from").
			WithFix("read the table, with where and DBLookup; or " + otherwise)
	case s.table.RowKey() == nil:
		return fault.Invalidf(fault.Pos{}, "table %s has no primary key, by which its changes could be named", s.table.Name).
			WithFix("give it one; or " + otherwise)
	}
	return nil
}

// describe returns the table and the related ones.
func (l *changeLog) describe(ctx context.Context, table string, from endpoint.Cursor) (tables []*dialect.Table, err error) {
	if err := checkReader(from.Reader); err != nil {
		return nil, err
	}
	for _, name := range slices.Concat([]string{table}, from.Related) {
		known, ok := l.tables.Load(name)
		if !ok {
			t, err := l.store.describe(ctx, name)
			if err != nil {
				return nil, err
			}
			if t.Missing {
				return nil, fault.Invalidf(fault.Pos{}, "%s has no table %s", l.store.db.Place, name)
			}
			known = t
			l.tables.Store(name, t)
		}
		tables = append(tables, known.(*dialect.Table))
	}
	if tables[0].RowKey() == nil {
		return nil, fault.Invalidf(fault.Pos{}, "table %s has no primary key", tables[0].Name)
	}
	return tables, nil
}

// checkReader keeps a hub from naming, through a connector, what Sluice did not make.
func checkReader(name string) error {
	if name != "" && !endpoint.IsReaderName(name) {
		return fault.Invalidf(fault.Pos{}, "%q is not the name of one of Sluice's readers", name)
	}
	return nil
}

func (l *changeLog) Changed(ctx context.Context, table string, from endpoint.Cursor) (endpoint.Changed, error) {
	tables, err := l.describe(ctx, table, from)
	if err != nil {
		return endpoint.Changed{}, err
	}
	var found dialect.Changed
	err = l.store.session(ctx, func(c dialect.Conn) (err error) {
		found, err = l.store.db.Log.Changed(ctx, c, tables, from)
		return err
	})
	if err != nil || found.Altered {
		l.tables.Clear()
	}
	if err != nil {
		return endpoint.Changed{}, readError(err)
	}
	for i, t := range found.Tables {
		if t != nil {
			widenKeys(tables[i].RowKey(), slices.Concat(t.Written, t.Deleted))
		}
	}
	changed := endpoint.Changed{Next: found.Next, Altered: found.Altered, Note: found.Note, Own: *found.Tables[0], Related: map[string]endpoint.TableChanges{}}
	for i, name := range from.Related {
		if related := found.Tables[1+i]; related != nil {
			changed.Related[name] = *related
		}
	}
	return changed, nil
}

// widenKeys gives keys the values that a scan would.
func widenKeys(columns []dialect.Column, keys [][]data.Value) {
	for i, c := range columns {
		for k := 0; c.Single && k < len(keys); k++ {
			keys[k][i] = widen(keys[k][i])
		}
	}
}

func (l *changeLog) Pending(ctx context.Context, table string, from endpoint.Cursor) (pending bool, err error) {
	tables, err := l.describe(ctx, table, from)
	if err != nil {
		return false, err
	}
	c, err := l.store.acquire(ctx, false)
	if err != nil {
		return false, err
	}
	defer l.store.release(c)
	return l.store.db.Log.Pending(ctx, c, tables, from)
}

func (l *changeLog) Confirm(_ context.Context, at endpoint.Cursor) error {
	l.store.db.Log.Confirm(at)
	return nil
}

func (l *changeLog) Backlog(ctx context.Context, reader string) (b endpoint.Backlog, err error) {
	if err := checkReader(reader); err != nil {
		return b, err
	}
	err = l.store.read(ctx, func(c dialect.Conn) (err error) {
		b, err = l.store.db.Log.Backlog(ctx, c, reader)
		return err
	})
	return b, err
}

func (l *changeLog) Unsubscribe(ctx context.Context, reader string) error {
	if err := checkReader(reader); err != nil || reader == "" {
		return err
	}
	return l.store.session(ctx, func(c dialect.Conn) error { return l.store.db.Log.Unsubscribe(ctx, c, reader) })
}

// session is [Store.read] for work that may last long.
func (s *Store) session(ctx context.Context, f func(dialect.Conn) error) error {
	return s.retry(ctx, func() error {
		c, err := s.acquire(ctx, false)
		if err != nil {
			return err
		}
		defer s.release(c)
		return f(c)
	})
}
