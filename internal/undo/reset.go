package undo

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/mirror"
)

// resetState withdraws what the state knows of the rows that are taken back.
// Until that is done a created row keeps its id, so that a run in between doubles none.
func (u *Undo) resetState(ctx context.Context, done bool) error {
	for _, t := range u.transfers {
		if !t.touched {
			continue
		}
		wholly := done
		for _, r := range t.rows {
			wholly = wholly && r.left == ""
		}
		if err := u.resetMirror(ctx, t, done); err != nil {
			return err
		}
		if err := engine.Rewind(ctx, t.Stream, u.run, t.key != nil, wholly); err != nil {
			return err
		}
	}
	return nil
}

func (u *Undo) resetMirror(ctx context.Context, t *transfer, done bool) error {
	links := map[data.Key]*row{}
	for i := 0; t.table.ID == "" && i < len(t.rows); i++ {
		links[t.rows[i].first().Entry.Key] = t.rows[i]
	}
	now, bases := time.Now().UnixMilli(), bases{}
	return mirror.Open(t.Stream).Rewrite(ctx, func(_ int, e *mirror.Entry) bool {
		r := cmp.Or(links[e.Key], u.rows[rowID{table: t.table.Place.Table, id: e.ID}])
		mayLand := e.Standing.InDoubt() && e.Until > now
		switch {
		case r == nil, r.left != "", r.first().Kind == journal.Delete, r.created() && mayLand:
		case r.created() && done:
			return false
		case e.Standing == mirror.Gone:
		case r.created() && t.table.ID != "":
			e.Standing = mirror.Creating
		case r.created():
			e.Standing = mirror.Stale
		default:
			b := bases.after(e, r)
			e.Fields = b.fields
			if !mayLand {
				e.Standing = b.standing
			}
		}
		return true
	})
}

// A base is what the mirror is to know of a row that is restored. It keeps the
// fields that the run left alone, so that the next run sends only those that were
// restored, and a person's edit of any other survives it.
type base struct {
	standing mirror.Standing
	fields   mirror.Fields
}

type bases map[data.Key]base

// after is given a row's entries, oldest first, and returns its base as of each.
func (bs bases) after(e *mirror.Entry, r *row) base {
	b, known := bs[e.Key]
	isUndos := e.Hash == 0 && len(e.Fields) == 0 // an undo's write says nothing of the source
	if isUndos && known {
		return b
	}
	switch {
	case e.Standing == mirror.Unsure:
		b = base{standing: mirror.Unsure}
	case e.Standing == mirror.Stale, e.Standing == mirror.Restored, len(e.Fields) == 0:
		b = base{standing: mirror.Stale}
	default:
		b = base{mirror.Unfinished, e.Fields.Without(r.columns())}
	}
	bs[e.Key] = b
	return b
}

// columns returns those that the run wrote to the row.
func (r *row) columns() (names []string) {
	h, _ := r.history(nil) // inspect has read it
	for _, c := range h {
		names = append(names, c.Column)
	}
	return names
}
