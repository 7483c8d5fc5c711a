// Package changes follows a source's log of changes for one run of a transfer.
//
// It narrows the scan to the rows that have changed, those that look up a row
// that has, and those that were rejected. It then says which keys are gone.
// Whatever it cannot work out from the log, it has read whole: it never leaves a gap.
//
// A row has two names here. Its id is what the log knows it by, and its key what the destination does.
package changes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/lookup"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
)

// A Position is what one run leaves for the next, beside the log's token.
type Position struct {
	// Retry has the ids of the rejected rows, which are read again although the token has passed them.
	Retry [][]byte
	// Gone has the keys whose deletes were held back or refused.
	Gone []data.Key `json:",omitempty"`
	// Loaded counts the rows in the destination. It is nil unless deletes have been followed since the last whole scan.
	Loaded *int64 `json:",omitempty"`
	// Whole is set from when a scan of every row is needed until one has settled.
	Whole bool `json:",omitempty"`
	// Lookups is the fingerprint of the looked-up tables that no log reports on, or 0 if there are none.
	Lookups uint64 `json:",omitempty"`
}

// maxKept bounds the ids and keys of a Position. With more, the token stays where it is.
const maxKept = 200_000

// Following is what a run needs in order to follow a log, and what it has to tell afterwards.
type Following struct {
	// Reader and Peek are as in an [endpoint.Cursor].
	Reader string
	Peek   bool
	// Tables are the looked-up ones, and Related those of them that are in the source's store.
	Tables  map[formula.Table]lookup.Table
	Related []formula.Table
	// SkipRetries leaves the rejected rows alone, unless one has changed.
	SkipRetries bool
	// Reused is set if the plan was made for an earlier run. See [ErrAltered].
	Reused bool

	// More is set by the run to [endpoint.Changes.More]. Polls is set if that misses the changes of a looked-up table.
	More  func(context.Context) (bool, error)
	Polls bool
}

// ErrAltered ends a run that has written nothing, and whose plan must be made again.
var ErrAltered = errors.New("a table of the source has been altered since the transfer was planned")

// ErrNeedsWhole ends a run that has written nothing. The next reads every row.
var ErrNeedsWhole = errors.New("the changes bear on rows that the log does not name")

// A Config sets up a [Reader].
type Config struct {
	*Following
	Plan   *plan.Transfer
	State  *state.Stream
	Mapper mapper.Config
	// Fingerprint is [lookup.Fetcher.Fingerprint].
	Fingerprint func(ctx context.Context, groups []int) (uint64, error)
	Warn        func(string)

	// Token and Position are what the last run left. Store replaces the position.
	Token    []byte
	Position Position
	Store    func(context.Context, Position) error
}

// A Reader follows the log for one run. Only ID and Reject are safe for concurrent use.
type Reader struct {
	Config
	changes *endpoint.Changes
	lookups uint64
	// retries is set if the scan has the rejected rows.
	retries bool
	// keys are those of the rows that the scan has given, unless it is whole.
	keys map[data.Key]bool
	// pairs is nil unless the transfer deletes, and a row's key is not its id.
	pairs *pairs
	// cascaded are the keys that [NoteCascade] had been given as the scan began.
	cascaded []data.Key
	// nameless is set if a row's id has a column that the job reads as null.
	nameless atomic.Bool

	mu       sync.Mutex
	rejected map[string]bool
	stuck    bool
}

// NewReader returns a Reader that has asked for nothing yet.
func NewReader(c Config) *Reader {
	return &Reader{Config: c, keys: map[data.Key]bool{}, rejected: map[string]bool{}}
}

func (f *Following) cursor(p *plan.Transfer, token []byte) endpoint.Cursor {
	cursor := endpoint.Cursor{Token: token, Log: true, Reader: f.Reader, Peek: f.Peek}
	for _, table := range f.Related {
		if p.Log.Finder != nil && !p.Job.StaleLookups && !slices.Contains(cursor.Related, table.Name) {
			cursor.Related = append(cursor.Related, table.Name)
		}
	}
	slices.Sort(cursor.Related)
	return cursor
}

// Check fails if the log could not be followed. It leaves the source as it is.
func Check(ctx context.Context, p *plan.Transfer, f *Following) error {
	cursor := f.cursor(p, nil)
	cursor.Peek = true
	_, err := p.Source.Features().Feed.Narrow(ctx, new(endpoint.Scan), cursor)
	return fault.At(p.Job.From.At("watermark"), err)
}

// Narrow limits a scan to the rows that may need a write.
func (r *Reader) Narrow(ctx context.Context, scan *endpoint.Scan) (err error) {
	if err := r.State.Fact(ctx, cascadedFact, &r.cascaded); err != nil {
		return err
	}
	whole := r.Position.Whole || r.Plan.Job.Deletes && r.Position.Loaded == nil
	if r.Plan.Job.Deletes && !KeyIsID(r.Plan) {
		r.pairs = newPairs(r.State, r.Plan.Source.Schema().Project(r.Plan.Log.Key))
		whole = whole || !r.State.Shard().Whole() // a row whose key changes may leave its shard
	}
	if r.Plan.Log.Finder == nil { // no log has the looked-up tables, and this one may give its rows only once it has been read
		changed, err := r.fingerprint(ctx, nil)
		if err != nil {
			return err
		}
		whole = whole || changed
	}
	token := r.Token
	if whole && !r.Plan.Log.Subscribes {
		token = nil
	}
	narrowed := *scan
	r.changes, err = r.Plan.Source.Features().Feed.Narrow(ctx, &narrowed, r.cursor(r.Plan, token))
	switch {
	case err != nil:
		return fault.At(r.Plan.Job.From.At("watermark"), err)
	case r.changes.Altered && r.Reused:
		return ErrAltered
	case r.changes.Note != "":
		r.Warn(r.changes.Note)
	}
	r.More = r.changes.More
	if r.Plan.Log.Finder != nil {
		changed, err := r.fingerprint(ctx, r.changes.Related)
		if err != nil {
			return err
		}
		whole = whole || changed
	}
	if !whole && !r.changes.Whole {
		whole, err = r.addKeys(ctx, &narrowed)
	}
	if whole && !r.changes.Whole {
		r.changes.Whole = true
	} else {
		*scan = narrowed
	}
	if err != nil || !r.changes.Whole {
		return err
	}
	return r.beginWhole(ctx)
}

// beginWhole keeps a scan of every row from being followed by one of less, should it not settle.
func (r *Reader) beginWhole(ctx context.Context) error {
	if r.Position.Whole || r.Token == nil {
		return nil
	}
	r.Position.Whole = true
	return r.Store(ctx, r.Position)
}

// fingerprint reads the looked-up tables that the log does not report on, and reports whether one has changed.
func (r *Reader) fingerprint(ctx context.Context, reported map[string]endpoint.TableChanges) (changed bool, err error) {
	groups := slices.DeleteFunc(r.Plan.Watched(), func(group int) bool {
		table := r.Plan.Lookups[group].Table
		_, ok := reported[table.Name]
		return ok && slices.Contains(r.Related, table) && r.Plan.Formulas != nil && group < len(r.Plan.Formulas.Groups())
	})
	r.Polls = len(groups) > 0
	if !r.Polls {
		return false, nil
	}
	r.lookups, err = r.Fingerprint(ctx, groups)
	changed = err == nil && r.Token != nil && r.lookups != r.Position.Lookups
	if changed {
		r.Warn(NoteLookups)
	}
	return changed, err
}

// NoteLookups explains a whole scan.
const NoteLookups = "a looked-up table has changed, so the whole source was read; stale_lookups: true would spare that"

// addKeys adds to a scan the rows that look up a changed row, and those to retry. It reports whether all must be read instead.
func (r *Reader) addKeys(ctx context.Context, scan *endpoint.Scan) (whole bool, err error) {
	all, asked := data.Span(0, len(r.Plan.Log.Key)), map[string]bool{}
	for _, id := range scan.Keys {
		asked[data.EncodeKey(id, all)] = true
	}
	ask := func(id []data.Value) {
		if encoded := data.EncodeKey(id, all); !asked[encoded] {
			asked[encoded], scan.Keys = true, append(scan.Keys, id)
		}
	}
	tracer := lookup.Tracer{Program: r.Plan.Formulas, Tables: r.Tables, Source: r.Plan.Log.Finder, Want: r.Plan.Source.Schema().Project(r.Plan.Log.Key).Names()}
	for _, table := range r.Related {
		ids, err := tracer.Trace(ctx, table, r.changes.Related[table.Name])
		if errors.Is(err, lookup.ErrUntraceable) {
			r.Warn("the whole source was read, since the changes in " + table.Name + " could not be traced to the rows that look them up")
			return true, nil
		} else if err != nil {
			return false, err
		}
		for _, id := range ids {
			ask(id)
		}
	}

	// Rejects are closed all together or not at all. A feed that streams its rows has not said which have changed.
	r.retries = !r.SkipRetries || r.Position.Gone != nil || scan.Changes != nil ||
		slices.ContainsFunc(r.Position.Retry, func(id []byte) bool { return asked[string(id)] })
	for _, encoded := range r.Position.Retry {
		if !r.retries {
			r.rejected[string(encoded)] = true
			continue
		}
		id := make([]data.Value, len(all))
		if _, err := data.DecodeRow(id, encoded); err != nil {
			return false, err
		}
		ask(id)
	}
	return false, nil
}

// Whole reports whether the scan has every row. That is known once it has given one, or has ended.
func (r *Reader) Whole() bool { return r.changes.Whole }

// Retried reports whether the scan has every row that was rejected.
func (r *Reader) Retried() bool { return r.retries || r.Whole() }

// ID returns that of a row of the scan, as one value.
func (r *Reader) ID(b *data.Batch, row int) data.Value {
	var id []byte
	for _, column := range r.Plan.RowID {
		v := b.Cols[column].At(row)
		if v.Absent() {
			r.nameless.Store(true)
			return data.UnsetValue()
		}
		id = data.AppendValue(id, v)
	}
	return data.Borrow(data.Bytes, id)
}

// Reject notes the ID of a rejected row, which is Unset if it is not known.
func (r *Reader) Reject(id data.Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id.Kind() != data.Bytes || len(r.rejected) >= maxKept {
		r.stuck = true
		return
	}
	r.rejected[strings.Clone(id.Raw())] = true
}

// An Outcome is what a run made of the scan.
type Outcome struct {
	progress.Counts
	// Undeleted has the keys of the deletes that may have been held back or refused.
	Undeleted []data.Key
}

// Settle is called once every row has. It returns what to store, unless the token has to stay where it is.
func (r *Reader) Settle(ctx context.Context, o Outcome) (token []byte, next Position, moves bool, err error) {
	if r.stuck || len(o.Undeleted) > maxKept {
		return nil, next, false, nil
	}
	next = Position{Gone: o.Undeleted, Lookups: r.lookups}
	for _, id := range slices.Sorted(maps.Keys(r.rejected)) {
		next.Retry = append(next.Retry, []byte(id))
	}
	switch {
	case !r.Plan.Job.Deletes, r.pairs != nil && r.nameless.Load():
	case r.Whole():
		next.Loaded = new(o.Created + o.Updated + o.Unchanged)
	default:
		next.Loaded = new(max(*r.Position.Loaded+o.Created-o.Deleted, 0))
	}
	err = r.settleCascades(ctx)
	if err == nil && r.pairs != nil {
		err = r.pairs.settle(ctx)
	}
	return r.changes.Next, next, err == nil, err
}

// Confirm is called once that has been stored.
func (r *Reader) Confirm(ctx context.Context) error {
	if r.changes.Confirm == nil {
		return nil
	}
	return r.changes.Confirm(ctx)
}

// SkipQuiet moves a confirmed token past a stretch of the log in which none of the tables has changed.
// A large load into the same server leaves one, which the next runs would otherwise have to decode.
func (r *Reader) SkipQuiet(ctx context.Context, store func(token []byte) error) error {
	// The source moves the start of its decoding one step behind the token.
	for step := 0; step < 2 && r.Plan.Log.Subscribes && r.changes.Confirm != nil; step++ {
		var scan endpoint.Scan
		next, err := r.Plan.Source.Features().Feed.Narrow(ctx, &scan, r.cursor(r.Plan, r.changes.Next))
		if err != nil {
			return err
		}
		quiet := !next.Whole && len(scan.Keys) == 0
		for _, related := range next.Related {
			quiet = quiet && !related.All && len(related.Written)+len(related.Deleted) == 0
		}
		if !quiet {
			return nil
		}
		if err := store(next.Next); err != nil {
			return err
		}
		r.changes, r.More = next, next.More
		if err := r.Confirm(ctx); err != nil {
			return err
		}
	}
	return nil
}
