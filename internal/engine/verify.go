package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/spill"
)

// A Verdict is how a destination compares with the mapped source. Of the rows
// read, each is matching, missing, different, kept, superseded, filtered or rejected.
type Verdict struct {
	Read      int64 `json:"read"`
	Matching  int64 `json:"matching"`
	Missing   int64 `json:"missing"`
	Different int64 `json:"different"`
	// Extra rows are in the destination alone, or repeat a key there.
	Extra int64 `json:"extra"`
	// Kept rows differ, but mode or newest says that the destination's stay.
	Kept       int64 `json:"kept"`
	Superseded int64 `json:"superseded"`
	Filtered   int64 `json:"filtered"`
	Rejected   int64 `json:"rejected"`

	// Columns counts the differences in each column that has any.
	Columns map[string]int64 `json:"columns,omitempty"`
	// Unchecked columns are written only once, or change from run to run.
	Unchecked []string `json:"unchecked,omitempty"`
	Totals    []Total  `json:"totals,omitempty"`
}

// A Difference is a row that is missing or extra, or one cell of a row that is different.
type Difference struct {
	Kind     string `json:"kind"`
	Key      string `json:"key"`
	Position string `json:"position,omitempty"`
	Column   string `json:"column,omitempty"`
	// Source and Destination are nil for null.
	Source      *string `json:"source,omitempty"`
	Destination *string `json:"destination,omitempty"`
	// The labels are what people know those by, where that is something else.
	KeyLabel         string `json:"key_label,omitempty"`
	SourceLabel      string `json:"source_label,omitempty"`
	DestinationLabel string `json:"destination_label,omitempty"`
	// KeyCells and Cells, the source's and the destination's, are what to make the labels of.
	KeyCells, Cells []Cell `json:"-"`
}

// A Cell is a value of one of the load's columns.
type Cell struct {
	Column int
	Value  data.Value
}

// Labelled returns the difference with each label in the place of what it stands for.
func (d Difference) Labelled() Difference {
	d.Key = cmp.Or(d.KeyLabel, d.Key)
	if d.SourceLabel != "" {
		d.Source = &d.SourceLabel
	}
	if d.DestinationLabel != "" {
		d.Destination = &d.DestinationLabel
	}
	return d
}

// A Check is what a verification needs beside its transfer.
type Check struct {
	Reader endpoint.Reader
	// Identity names columns that tell the destination's rows apart, and IsExtra
	// has the last word on a row that this source lacks, given a hash of them.
	Identity []string
	IsExtra  func(data.Key) bool
	// Found is called with each difference, one at a time.
	Found func(Difference) error
}

// Verify reads the whole source and the whole destination, and compares them.
// It writes to neither, and t's state is only its place to work.
func Verify(ctx context.Context, t Transfer, c Check) (Verdict, error) {
	whole := *t.Plan
	whole.Watermark = -1
	t.Plan, t.Once, t.Deferred, t.settled = &whole, nil, loadedReferences(&whole), true
	reading := &task{Transfer: t, load: whole.Load, verifying: true}
	reading.rejects = progress.NewRejects(func(context.Context, []data.Reject, bool) error { return nil }, t.Progress)
	reading.load.Mode = endpoint.Upsert // an append needs no account of its content here

	j := newJoin(reading, c)
	defer j.close()
	g, groupCtx := errgroup.WithContext(t.Progress.Metered(ctx))
	g.Go(func() error { return j.readSource(groupCtx) })
	g.Go(func() error { return j.readDestination(groupCtx) })
	if err := g.Wait(); err != nil {
		return Verdict{}, err
	}
	t.Progress.SetPhase(progress.Finishing)
	if err := j.compare(ctx); err != nil {
		return Verdict{}, err
	}
	v, counts := j.Verdict, t.Progress.Counts()
	v.Read, v.Filtered, v.Rejected = counts.Read+counts.Pending, v.Filtered+counts.Filtered, v.Rejected+counts.Rejected
	return v, nil
}

// loadedReferences returns the fields that refer to rows which the job loads.
// If such a row has gone, its children must not pass for rejects.
func loadedReferences(p *plan.Transfer) (names []string) {
	own := p.Destination.Describe().Place
	for i, f := range p.Fields {
		if f.Reference != nil && len(p.Load.Key) > 0 && !slices.Contains(p.Load.Key, i) &&
			slices.ContainsFunc(f.Reference.Options, func(o plan.Option) bool { return o.Transfer != "" || o.Place == own }) {
			names = append(names, p.Load.Schema[i].Name)
		}
	}
	return names
}

// readSource sorts the winning rows into parts, with the keys of the rows that were set aside.
func (j *join) readSource(ctx context.Context) error {
	keyed := len(j.load.Key) > 0
	file := spill.New(j.State.Dir())
	defer file.Close()
	planner, rows := mirror.NewChangePlanner(file, mirror.Rules{Ranked: j.load.Newest >= 0, Spelled: spelledKey(j.load)}), j.newRowFile(file)
	if !keyed {
		planner = nil // no row loses
	}
	_, err := j.scan(ctx, func(c *chunk) error {
		for _, key := range c.present {
			if err := j.source.add(key.Key, setAside, data.Origin{}, nil); err != nil {
				return err
			}
		}
		return rows.add(c, planner)
	})
	wins := func(int) bool { return true }
	if err == nil && keyed {
		wins, err = j.pickWinners(ctx, planner, rows)
	}
	if err != nil {
		return err
	}

	names := j.load.Schema.Names()
	normalizer := j.Plan.Destination.Features().Normalizer
	var row []data.Value
	if normalizer != nil && normalizer.Normalizes(names) {
		for p, err := range inBatches(rows.rows(wins), matchRows, func(*storedRow) bool { return true }) {
			if err == nil {
				p.rows, err = normalizer.Normalize(ctx, names, p.rows)
			}
			for i := 0; err == nil && i < p.len(); i++ {
				row = p.rows.Row(i, row)
				err = j.addSource(p.rows.Origins[i], row, p.states[i].waiting)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	for r, err := range rows.rows(wins) {
		if err == nil {
			err = j.addSource(r.origin, r.values, r.waiting)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pickWinners counts the rows that a run would not write, and returns what tells the others.
func (j *join) pickWinners(ctx context.Context, planner *mirror.ChangePlanner, rows *rowFile) (wins func(int) bool, err error) {
	result, err := planner.Resolve(ctx, mirror.NewSnapshot(j.State.Dir(), false), false, nil)
	if err != nil {
		return nil, err
	}
	j.Superseded, j.Rejected = int64(rows.count-result.Sending-len(result.Twins)), int64(len(result.Twins))
	if len(result.Twins) > 0 {
		for row, err := range rows.rows(func(n int) bool { _, ok := result.Twins[n]; return ok }) {
			if err == nil {
				err = j.source.add(j.source.keyOf(row.values), setAside, data.Origin{}, nil)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return func(n int) bool { return result.Fate(n) == mirror.Send }, nil
}

// unresolved stands for a reference to a row that is not there.
var unresolved = data.BadValue("", "(a row that is not in the destination)")

func (j *join) addSource(origin data.Origin, row []data.Value, waiting data.Value) error {
	tag := byte(whole)
	eachWaiting(j.Plan, waiting, func(field int, _ []data.Value) {
		if row[field].Kind() == data.Unset {
			row[field], tag = unresolved, orphaned
		}
	})
	return j.source.add(j.source.keyOf(row), tag, origin, row)
}

func (j *join) readDestination(ctx context.Context) error {
	schema := j.load.Schema
	var row []data.Value
	for b, err := range j.Reader.Rows(ctx, slices.Concat(schema.Names(), j.Identity)) {
		if err == nil && len(b.Rejects) > 0 {
			err = fmt.Errorf("%s cannot be read back: %s", b.Rejects[0].Origin, b.Rejects[0].Reason())
		}
		for i := 0; err == nil && i < b.Len(); i++ {
			row = b.Row(i, row)
			for c := range schema {
				// A file may give as text what was written with a type.
				if kind := schema[c].Kind; row[c].Kind() != kind && kind != data.Any && !row[c].Absent() {
					if typed, err := convert.Plain(kind).Convert(row[c]); err == nil {
						row[c] = typed
					}
				}
			}
			err = j.held.add(j.held.keyOf(row), whole, data.Origin{}, row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
