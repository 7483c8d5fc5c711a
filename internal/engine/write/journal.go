package write

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/journal"
)

// journalled are the pages that announce one attempt at a write.
type journalled map[*journal.Journal]int64

var journalKinds = map[endpoint.Op]journal.Kind{
	endpoint.Create: journal.Create, endpoint.Update: journal.Update, endpoint.Delete: journal.Delete,
	endpoint.Merge: journal.Create, // of a link that was found missing
}

// announce makes durable what a write will replace.
func (d *delivery) announce(ctx context.Context, w endpoint.Write, until time.Time) (pages journalled, err error) {
	if d.Journal == nil {
		return nil, nil
	}
	page, key := newPage(d.Load, until), d.Load.Key
	if d.op == endpoint.Delete {
		key = data.Span(0, len(key))
	}
	var row, sent, old []data.Value
	for i, t := range d.batch.States {
		row = d.batch.Rows.Row(i, row)
		e := journal.Entry{Kind: journalKinds[d.op], ID: t.id, Key: t.Key, KeyValues: data.EncodeKey(row, key)}
		if d.op == endpoint.Update {
			old = slices.Grow(old[:0], len(row)+2)[:len(row)+2]
			if _, err := data.DecodeRow(old, t.before); err != nil {
				return nil, err
			}
			e.Before, e.Foreign = old[len(row)].Raw(), old[len(row)+1].Bool()
		}
		if d.op != endpoint.Delete {
			sent = w.Rows.Row(i, sent)
		}
		page.Add(e, sent, old)
	}
	pages = journalled{}
	if pages[d.Journal], err = d.Journal.Record(ctx, page); err != nil {
		return nil, err
	}

	for n, children := range w.Children {
		child := d.Nests[n]
		page := newPage(child.Plan.Load, until)
		for i, rows := range children.Rows {
			for k, id := range children.IDs[i] {
				row = rows.Row(k, row)
				row[children.Column] = data.UUIDValue(w.IDs[i])
				page.Add(journal.Entry{Kind: journal.Create, ID: id, KeyValues: data.EncodeKey(row, page.Key)}, row, nil)
			}
		}
		if pages[child.Journal], err = child.Journal.Record(ctx, page); err != nil {
			return nil, err
		}
	}
	return pages, nil
}

func newPage(l endpoint.Load, until time.Time) *journal.Page {
	return &journal.Page{Header: journal.Header{Columns: l.Schema.Names(), Key: l.Key, Until: until}}
}

// withdraw takes back the announcement of a write that was not applied.
func (pages journalled) withdraw(ctx context.Context) (err error) {
	for j, id := range pages {
		err = cmp.Or(err, j.Withdraw(ctx, id))
	}
	return err
}

// remember keeps for the journal what the changes to row i replace, the row's version,
// and whether somebody else has changed a row that we created.
func (c *comparer) remember(i int) {
	t := &c.States[i]
	t.before = nil
	for f, old := range c.old {
		if c.changes[f].Kind() == data.Unset {
			old = data.UnsetValue()
		}
		// A value that Sluice did not send may be a real one, as in a copy of production.
		if mask := c.w.Plan.Fields[f].Mask; mask != nil && (t.Base == nil || !c.fields.Has(t.Base.Fields, f, old)) {
			old = mask.Apply(old)
		}
		t.before = data.AppendValue(t.before, old)
	}
	afterID := func(n int) data.Value { return c.Held.Cols[len(c.old)+n].At(c.At[i]) }
	version, createdByUs, changedByUs := afterID(1), afterID(2).Bool(), afterID(3).Bool()
	t.before = data.AppendValue(data.AppendValue(t.before, version), data.BoolValue(createdByUs && !changedByUs))
}
