package engine

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/pace"
)

const (
	// matchRows is how many keys are looked up together, and matchAhead how many such sets at once.
	matchRows  = 498
	matchAhead = 4
	// mergedRows takes the place of matchRows where the destination can merge, and so join.
	mergedRows = 10_000
)

// found is what the destination holds for the rows of a batch.
type found struct {
	*writeBatch
	// held has the load's columns and then, if rows have one, the id and, for the journal, the version and authors.
	held *data.Batch
	// at is each row's index in held, or none or several.
	at []int
	// authors is nil unless some row's differences depend on who made them.
	authors map[int]author
}

const (
	none    = -1
	several = -2
)

// look finds the rows whose columns by equal those of keys.
func (r *run) look(ctx context.Context, by []string, keys *data.Batch, want []string) (held *data.Batch, at []int, err error) {
	at = slices.Repeat([]int{none}, keys.Len())
	if keys.Len() == 0 {
		return nil, at, nil
	}
	if r.Plan.ID != "" {
		if want = append(slices.Clip(want), r.Plan.ID); r.Journal != nil {
			want = append(want, endpoint.Version, endpoint.CreatedByUs, endpoint.ChangedByUs)
		}
	}
	matches, err := r.looker.Look(ctx, by, keys, want)
	for row, key := range matches.Keys {
		if at[key] == none {
			at[key] = row
		} else {
			at[key] = several
		}
	}
	return matches.Rows, at, err
}

func (r *run) keyNames() []string { return r.load.Schema.Project(r.load.Key).Names() }

func (r *run) lookByID(ctx context.Context, ids []uuid.UUID, want []string) (*data.Batch, []int, error) {
	return r.look(ctx, []string{r.Plan.ID}, idBatch(ids), want)
}

func idBatch(ids []uuid.UUID) *data.Batch {
	keys := data.NewBatch(1)
	for _, id := range ids {
		keys.Append(data.Origin{}, []data.Value{data.UUIDValue(id)})
	}
	return keys
}

// inBatches gathers the rows that take accepts into sets to be matched. take may change a row's row state.
func inBatches(rows iter.Seq2[*storedRow, error], size int, take func(*storedRow) bool) iter.Seq2[*writeBatch, error] {
	return func(yield func(*writeBatch, error) bool) {
		p := &writeBatch{}
		for row, err := range rows {
			if err != nil {
				yield(nil, err)
				return
			}
			if !take(row) {
				continue
			}
			if p.add(row.origin, row.values, nil, &row.rowState); p.len() == size || p.rows.Full() {
				if !yield(p, nil) {
					return
				}
				p = &writeBatch{}
			}
		}
		if p.rows != nil {
			yield(p, nil)
		}
	}
}

// matchAndQueue finds each row in the destination, and queues what it needs.
//
// A lost update may still land. Until it cannot, a row that differs from it is
// neither compared nor written, since it could be overwritten afterwards. Such
// rows go last.
func (w *writer) matchAndQueue(rows iter.Seq2[*storedRow, error], stored *rowFile, census *mirror.Result) error {
	held := map[int]bool{}
	var until time.Time
	size := matchRows
	if !w.Plan.Matches {
		size = mergedRows
	}
	sweep := func(rows iter.Seq2[*storedRow, error]) error {
		return inorder.Work(w.workers.ctx, matchAhead, func(context.Context) iter.Seq2[*writeBatch, error] {
			return inBatches(rows, size, func(row *storedRow) bool {
				d := census.Doubt(row.key)
				row.id, row.uncertain = d.ID, d.ID != uuid.Nil
				if w.appending() && !row.uncertain {
					row.id, row.derived = derivedID(w.intake.loadOf(row.origin.File).Seed, row.key), true
				}
				if d.Overwrites && d.Hash != row.hash && d.Until.After(time.Now()) && !held[row.number] {
					held[row.number], until = true, later(until, d.Until)
					return false
				}
				return true
			})
		}, w.match, w.dispatch)
	}
	if err := sweep(rows); err != nil || len(held) == 0 {
		return err
	}
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.outwait(w.workers.ctx, until); err != nil {
		return err
	}
	return sweep(w.winners(stored, census, func(n int) bool { return held[n] }))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// outwait waits until the lost requests of an earlier run can no longer land.
func (r *run) outwait(ctx context.Context, until time.Time) error {
	p := r.Progress
	p.update(func() { p.hold = pace.Pause{Reason: "a request of an earlier run may still land", Until: until} })
	defer p.update(func() { p.hold = pace.Pause{} })
	return pace.Sleep(ctx, time.Until(until))
}

func (w *writer) match(ctx context.Context, p *writeBatch) (f found, err error) {
	f.writeBatch = p
	switch {
	case len(w.load.Key) > 0 && !w.empty:
		f.held, f.at, err = w.look(ctx, w.keyNames(), p.rows.Project(w.load.Key), w.load.Schema.Names())
		if err == nil {
			f.authors, err = w.findAuthors(ctx, f)
		}
	case w.load.Finishing, w.appending() && !w.empty && w.intake.found:
		f.held, f.at, err = w.lookByID(ctx, p.ids(), w.load.Schema.Names())
	default:
		f.at = slices.Repeat([]int{none}, p.len())
	}
	return f, err
}

// recover settles the rows of a failed write that an earlier attempt has
// applied. It returns the others, and their indexes in p.
func (w *writer) recover(ctx context.Context, op endpoint.Op, p *writeBatch) (rest *writeBatch, left []int, err error) {
	if op != endpoint.Create && op != endpoint.Update || !slices.ContainsFunc(p.states, func(t rowState) bool { return t.uncertain || t.derived }) {
		return p, span(0, p.len()), nil
	}
	f := found{writeBatch: p}
	if f.held, f.at, err = w.lookByID(ctx, p.ids(), w.load.Schema.Names()); err != nil {
		return nil, nil, err
	}
	c, updates := w.newComparer(f), &writeBatch{matched: true}
	for i := range p.len() {
		if f.at[i] < 0 {
			left = append(left, i)
			continue
		}
		c.move(i)
		switch changes, _ := c.compare(i); { // a row that is being written is not held back
		case changes == nil:
			c.keep(i)
		case op == endpoint.Create: // from an earlier state of the source
			updates.add(p.rows.Origins[i], c.row, changes, &p.states[i])
		default:
			left = append(left, i)
		}
	}
	if err = c.record(ctx); err == nil && updates.rows != nil {
		err = w.send(ctx, endpoint.Update, updates, false)
	}
	return p.take(left), left, err
}
