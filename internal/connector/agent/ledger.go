package agent

import (
	"context"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// writableTable returns a table whose ledger the hub may use.
func (d *database) writableTable(ctx context.Context, name string) (table, error) {
	if err := d.checkWritable(); err != nil {
		return nil, err
	}
	return d.table(ctx, name)
}

func (d *database) records(ctx context.Context, b wire.Book, _ *data.Batch, reply func([]endpoint.Record, *data.Batch) error) error {
	const replyBytes = 1 << 20
	t, err := d.writableTable(ctx, b.Table)
	if err != nil {
		return err
	}
	var records []endpoint.Record
	size := 0
	err = t.Records(ctx, b.Book, func(r endpoint.Record) error {
		records, size = append(records, r), size+len(r.Value)
		if size < replyBytes {
			return nil
		}
		full := records
		records, size = nil, 0
		return reply(full, nil)
	})
	if err != nil {
		return err
	}
	return reply(records, nil)
}

func (d *database) amend(ctx context.Context, a wire.Amending) (wire.None, error) {
	t, err := d.writableTable(ctx, a.Table)
	if err != nil {
		return wire.None{}, err
	}
	return wire.None{}, t.Amend(ctx, a.Amendment)
}
