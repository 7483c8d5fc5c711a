package sqldb

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// Size implements [endpoint.Lister]. A row's values tell what a merge would do
// only if no other row can have its key, and no open transaction has written it.
func (d *destination) Size(ctx context.Context, l endpoint.Load) (int, error) {
	t, err := d.table(ctx)
	if err != nil || t.Missing || d.store.joint.Load() != nil {
		return 0, err
	}
	var rows int64
	err = d.store.read(ctx, func(c dialect.Conn) error {
		target, err := newTarget(ctx, c, d.store.db, t, l)
		if err != nil || !target.unique || target.loose || slices.ContainsFunc(target.columns, isMasked) {
			return err
		}
		rows, err = number(ctx, c, d.store.db.Estimate(t))
		return err
	})
	return int(rows), err
}

func isMasked(c dialect.Column) bool { return c.Hidden != nil && c.Hidden() }

// List implements [endpoint.Lister].
func (d *destination) List(ctx context.Context, l endpoint.Load, yield func([]data.Value) bool) error {
	t, err := d.table(ctx)
	if err != nil {
		return err
	}
	columns, err := columnsOf(t, l.Schema.Names())
	if err != nil {
		return err
	}
	if err := d.store.awaitWrites(ctx, t.SQL); err != nil {
		return err
	}
	q := dialect.Query{SQL: "SELECT " + selectList(d.store.db, columns) + " FROM " + t.SQL + " t", Columns: columns, Strict: true}
	// A row that is given again, after a lost session, is only the truer for it.
	return readError(d.store.retry(ctx, func() error {
		c, err := d.store.acquire(ctx, false)
		if err != nil {
			return err
		}
		defer d.store.release(c)
		return c.Query(ctx, q, yield)
	}))
}
