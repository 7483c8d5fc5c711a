// Package verify compares a destination with its mapped source, row by row, and writes to neither.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/progress"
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

// Run reads the whole source and the whole destination, and compares them.
// It writes to neither, and t's state is only its place to work.
func Run(ctx context.Context, t engine.Transfer, c Check) (Verdict, error) {
	j := newJoin(t, c)
	defer j.close()
	g, groupCtx := errgroup.WithContext(t.Progress.Metered(ctx))
	g.Go(func() error { return engine.Survey(groupCtx, t, j) })
	g.Go(func() error { return j.readDestination(groupCtx) })
	if err := g.Wait(); err != nil {
		return Verdict{}, err
	}
	t.Progress.SetPhase(progress.Finishing)
	if err := j.compare(ctx); err != nil {
		return Verdict{}, err
	}
	v, counts := j.Verdict, t.Progress.Counts()
	v.Read, v.Superseded = counts.Read+counts.Pending, counts.Superseded
	v.Filtered += counts.Filtered
	v.Rejected += counts.Rejected
	return v, nil
}

// unresolved stands for a reference to a row that is not there.
var unresolved = data.BadValue("", "(a row that is not in the destination)")

// Winner implements [engine.Surveyor].
func (j *join) Winner(origin data.Origin, row []data.Value, orphans []int) error {
	tag := byte(whole)
	for _, field := range orphans {
		row[field], tag = unresolved, orphaned
	}
	return j.source.add(j.source.keyOf(row), tag, origin, row)
}

// Twin implements [engine.Surveyor].
func (j *join) Twin(row []data.Value) error { return j.SetAside(j.source.keyOf(row)) }

// SetAside implements [engine.Surveyor].
func (j *join) SetAside(key data.Key) error { return j.source.add(key, setAside, data.Origin{}, nil) }

func (j *join) readDestination(ctx context.Context) error {
	schema := j.plan.Load.Schema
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
