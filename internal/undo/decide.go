package undo

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/journal"
)

const (
	// chunkRows is how many rows are read back together, and chunksAtOnce how many such sets at once.
	chunkRows    = 498
	chunksAtOnce = 8
	// longestWrite is how long an undo's write is taken to last, with its waits.
	longestWrite = 10 * time.Minute
)

// inChunks calls f for sets of rows, several at once.
func inChunks[T any](ctx context.Context, rows []T, f func(context.Context, []T) error) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(chunksAtOnce)
	for chunk := range slices.Chunk(rows, chunkRows) {
		g.Go(func() error { return f(ctx, chunk) })
	}
	return g.Wait()
}

// lookByID returns those columns of each row, or nil for one that is not there.
func lookByID(ctx context.Context, d endpoint.Destination, ids []uuid.UUID, want []string) ([][]data.Value, error) {
	keys := data.NewBatch(1)
	for _, id := range ids {
		keys.Append(data.Origin{}, []data.Value{data.UUIDValue(id)})
	}
	return look(ctx, d, []string{d.Describe().ID}, keys, want)
}

func look(ctx context.Context, d endpoint.Destination, by []string, keys *data.Batch, want []string) ([][]data.Value, error) {
	matches, err := d.Features().Finder.Find(ctx, by, keys, want)
	held := make([][]data.Value, keys.Len())
	for i, k := range matches.Keys {
		held[k] = matches.Rows.Row(i, make([]data.Value, 0, len(want)))
	}
	return held, err
}

func idsOf(rows []*row) (ids []uuid.UUID) {
	for _, r := range rows {
		ids = append(ids, r.first().ID)
	}
	return ids
}

func (t *transfer) look(ctx context.Context, rows []*row, want []string) ([][]data.Value, error) {
	if t.table.ID != "" {
		return lookByID(ctx, t.Destination, idsOf(rows), want)
	}
	pairs := data.NewBatch(len(t.key))
	for _, r := range rows {
		pairs.Append(data.Origin{}, keyOf(r.first().Entry))
	}
	return look(ctx, t.Destination, t.key, pairs, nil)
}

// Decide reads the destination, and settles what becomes of each row. It writes nothing.
func (u *Undo) Decide(ctx context.Context) error {
	// Children come first, since a row's own may explain why it changed late.
	var mu sync.Mutex
	var references []reference
	for _, t := range u.transfers {
		err := inChunks(ctx, t.created(), func(ctx context.Context, rows []*row) error {
			found, err := u.referencesTo(ctx, t, rows)
			mu.Lock()
			defer mu.Unlock()
			references = append(references, found...)
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, ref := range references {
		if ref.from != nil && ref.from.created() {
			ref.from.parents, ref.to.children = append(ref.from.parents, ref.to), append(ref.to.children, ref.from)
		}
	}
	for _, t := range u.transfers {
		err := cmp.Or(inChunks(ctx, t.rows, func(ctx context.Context, rows []*row) error { return u.inspect(ctx, t, rows) }), inChunks(ctx, t.doomed, t.findGone))
		if err != nil {
			return err
		}
	}
	for _, ref := range references {
		if !ref.goes() {
			ref.to.keep(ref.Table)
		}
	}
	return nil
}

func (t *transfer) created() []*row {
	return slices.DeleteFunc(slices.Clone(t.rows), func(r *row) bool { return !r.created() })
}

func (t *transfer) findGone(ctx context.Context, rows []*row) error {
	held, err := t.look(ctx, rows, nil)
	for i, r := range rows {
		r.gone = held[i] == nil
	}
	return err
}

// A reference is one to a row that the run created. from is nil unless the run wrote that row.
type reference struct {
	endpoint.Referrer
	from, to *row
}

func (u *Undo) referencesTo(ctx context.Context, t *transfer, rows []*row) (found []reference, err error) {
	parent := t.Destination.Features().Parent
	if parent == nil {
		return nil, nil
	}
	referrers, err := parent.Referrers(ctx, idsOf(rows))
	for _, r := range referrers {
		from := rowID{table: r.Table, id: r.From}
		if r.Column == "" {
			from = linkID(r.Table, r.From, r.To)
		}
		ref := reference{r, u.rows[from], u.rows[rowID{table: t.table.Place.Table, id: r.To}]}
		if ref.from == nil { // a party names its activity, whichever table that is in
			ref.from = u.anywhere(r.From, r.Column)
		}
		if ref.to != nil && ref.from != ref.to {
			found = append(found, ref)
		}
	}
	return found, err
}

func (u *Undo) anywhere(id uuid.UUID, column string) *row {
	for i := 0; column != "" && i < len(u.transfers); i++ {
		if r := u.rows[rowID{table: u.transfers[i].table.Place.Table, id: id}]; r != nil {
			return r
		}
	}
	return nil
}

// goes reports whether the undo itself removes the reference.
func (ref reference) goes() bool {
	if ref.from == nil || ref.from.left != "" || ref.from.first().Kind == journal.Delete {
		return false
	}
	if ref.from.created() {
		return true
	}
	history, _ := ref.from.history(nil) // inspect has read it
	return slices.ContainsFunc(history, func(c journal.Cell) bool {
		original, _ := history.original(c.Column)
		isParty := ref.Table != ref.from.transfer.table.Place.Table && original.Kind() != data.UUID
		return c.Column == ref.Column || isParty
	})
}

// keep leaves a row that a row of the table refers to, and so all that it refers to in turn.
func (r *row) keep(table string) {
	if r.open() {
		r.leave("a row of " + table + " that stays refers to it")
	}
}

func (r *row) leave(why string) {
	r.left = why
	for _, parent := range r.parents {
		parent.keep(r.transfer.table.Place.Table)
	}
}

// inspect finds which rows are as they were before the run, and which somebody has edited since.
func (u *Undo) inspect(ctx context.Context, t *transfer, rows []*row) error {
	want := data.Schema{{Name: endpoint.Version}, {Name: endpoint.CreatedByUs}, {Name: endpoint.ChangedByUs}}
	for _, name := range slices.Concat(timeColumns, t.written) {
		if i := t.table.Schema.Index(name); i >= 0 {
			want = append(want, t.table.Schema[i])
		}
	}
	held, err := t.look(ctx, rows, want.Names())
	if err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	var h history
	for i, r := range rows {
		switch {
		case held[i] == nil && r.created():
			r.already, r.left = true, ""
		case held[i] == nil:
			r.left = "it has been deleted since"
		case t.table.ID != "":
			if h, err = r.history(h[:0]); err != nil {
				return err
			}
			u.judge(r, h, want, t.table.Rules, held[i])
		}
	}
	return nil
}

func (u *Undo) judge(r *row, h history, columns data.Schema, rules endpoint.ColumnRules, held []data.Value) {
	restored, edited := !r.created(), ""
	for i, v := range held {
		f := &columns[i]
		original, written := h.original(f.Name)
		if !written {
			continue
		}
		unreadable := f.Reduced && v.Kind() == data.Bad
		restored = restored && v.Equal(original) && !unreadable
		cleared := r.disturbed && f.Targets != nil && (v.Absent() || rules[f.Name].List != nil)
		if !h.has(f.Name, v) && !f.CreateOnly && !f.Reduced && !cleared {
			edited = f.Name + " has been edited since"
		}
	}
	edited = cmp.Or(edited, r.signOfEdit(auditOf(columns, held)))
	r.already = restored
	if !restored && edited != "" && !u.force {
		r.leave(edited)
	}
}
