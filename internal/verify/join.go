package verify

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/merge"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/spill"
)

// A join sets the source's rows beside the destination's. Both are sorted into
// parts by key, so that memory holds one part at a time.
type join struct {
	plan *plan.Transfer
	Check
	Verdict
	source, held *side
	// checked are the columns that are compared, and amounts those that are added up.
	checked, amounts []int
	totals           []struct{ both, source, held sum }
	resolver         *mapper.Resolver
	ours, theirs     []data.Value
	differs          []bool
}

func newJoin(t engine.Transfer, c Check) *join {
	j := &join{plan: t.Plan, Check: c, resolver: mapper.NewResolver(mapper.Config{Rejects: t.Rejects}), Verdict: Verdict{Columns: map[string]int64{}}}
	schema, key := t.Plan.Load.Schema, t.Plan.Load.Key
	for i, f := range schema {
		isKey, info := slices.Contains(key, i), t.Plan.Fields[i].Info
		// A row with no key is known by its content, of which a default is no part.
		if info.Volatile || f.Reduced || f.CreateOnly && !isKey && t.Plan.ID != "" || t.Plan.Fields[i].OnCreate || info.Skips && len(key) == 0 {
			j.Unchecked = append(j.Unchecked, f.Name)
			continue
		}
		j.checked = append(j.checked, i)
		if !isKey && (f.Kind == data.Decimal || f.Kind == data.Float) {
			j.amounts = append(j.amounts, i)
		}
	}
	if len(key) == 0 {
		key = j.checked
	}
	j.totals = slices.Grow(j.totals, len(j.amounts))[:len(j.amounts)]
	j.source, j.held = newSide(t.State.Dir(), schema, key), newSide(t.State.Dir(), schema, key)
	j.source.byContent, j.held.byContent = len(t.Plan.Load.Key) == 0, len(t.Plan.Load.Key) == 0
	j.ours, j.theirs = make([]data.Value, len(schema)), make([]data.Value, len(schema)+len(c.Identity))
	j.differs = make([]bool, len(schema))
	return j
}

func (j *join) close() {
	j.source.file.Close()
	j.held.file.Close()
}

func (j *join) compare(ctx context.Context) error {
	var source, held []record
	var next []int // for each held row, the one before it with the same key
	last := map[data.Key]int{}
	err := spill.Join(ctx, j.source.parts, j.held.parts, func(sourcePart, heldPart []byte) error {
		source, held = appendRecords(source[:0], sourcePart), appendRecords(held[:0], heldPart)
		clear(last)
		next = next[:0]
		for i, r := range held { // numbered from 1
			next, last[r.key()] = append(next, last[r.key()]), i+1
		}
		take := func(key data.Key) (match record) {
			if i := last[key]; i > 0 {
				match, *held[i-1].tag(), last[key] = held[i-1], paired, next[i-1]
			}
			return match
		}
		return j.comparePart(ctx, source, held, take)
	})
	for i, c := range j.amounts {
		t := &j.totals[i]
		j.Totals = append(j.Totals, Total{j.plan.Load.Schema[c].Name, total(&t.both, &t.source), total(&t.both, &t.held), IsMoney(j.plan.Load.Schema[c])})
	}
	return err
}

// comparePart judges the rows of one part. take returns one of the held rows with a key, each only once.
func (j *join) comparePart(ctx context.Context, source, held []record, take func(data.Key) record) error {
	// Rows come before the keys that were set aside, and each takes one of the destination's.
	for _, r := range source {
		if *r.tag() == setAside {
			continue
		}
		if err := j.judge(ctx, r, take(r.key())); err != nil {
			return err
		}
	}
	for _, r := range source {
		if *r.tag() == setAside {
			take(r.key())
		}
	}
	for _, r := range held {
		if *r.tag() == paired {
			continue
		}
		if err := j.extra(r); err != nil {
			return err
		}
	}
	return nil
}

// judge accounts for a source row. held is the destination's row with its key, or nil.
func (j *join) judge(ctx context.Context, r, held record) error {
	if held != nil && len(j.amounts) == 0 && bytes.HasPrefix(held.cells(), r.cells()) {
		j.Matching++
		return nil
	}
	if _, err := data.DecodeRow(j.ours, r.cells()); err != nil {
		return err
	}
	if held != nil && bytes.HasPrefix(held.cells(), r.cells()) {
		for i, c := range j.amounts {
			j.totals[i].both.add(j.ours[c])
		}
		j.Matching++
		return nil
	}

	if *r.tag() == orphaned {
		if known, err := j.resolver.WasRejected(ctx, j.plan.Job, data.KeyText(j.ours, j.plan.Load.Key)); known || err != nil {
			j.Rejected++
			return err
		}
	}
	if held == nil && j.plan.Load.Mode == endpoint.UpdateOnly {
		j.Filtered++
		return nil
	}
	for i, c := range j.amounts {
		j.totals[i].source.add(j.ours[c])
	}
	if held == nil {
		j.Missing++
		return j.Found(j.difference("missing", j.ours, j.source.origin(r)))
	}
	if err := j.decodeHeld(held); err != nil {
		return err
	}
	return j.compareCells(r)
}

func (j *join) compareCells(r record) error {
	rule := merge.Rule{Columns: j.checked, Newest: j.plan.Load.Newest, Schema: j.plan.Load.Schema}
	switch outcome := rule.Decide(j.ours, j.theirs, j.differs); {
	case outcome == merge.Same:
		j.Matching++
		return nil
	case outcome == merge.HeldWins || j.plan.Load.Mode == endpoint.InsertOnly:
		j.Kept++
		return nil
	}
	j.Different++
	for c, differs := range j.differs {
		if !differs {
			continue
		}
		d := j.difference("different", j.ours, j.source.origin(r))
		d.Column, d.Source, d.Destination = j.plan.Load.Schema[c].Name, Spell(j.ours[c]), Spell(j.theirs[c])
		d.Cells = []Cell{cellOf(j.ours, c), cellOf(j.theirs, c)}
		j.Columns[d.Column]++
		if err := j.Found(d); err != nil {
			return err
		}
	}
	return nil
}

// Spell returns a value as a Difference has it.
func Spell(v data.Value) *string {
	if v.Absent() {
		return nil
	}
	return new(progress.Excerpt(v.String()))
}

func (j *join) decodeHeld(r record) error {
	_, err := data.DecodeRow(j.theirs, r.cells())
	for i, c := range j.amounts {
		j.totals[i].held.add(j.theirs[c])
	}
	return err
}

func (j *join) extra(r record) error {
	if _, err := data.DecodeRow(j.theirs, r.cells()); err != nil {
		return err
	}
	identity := data.HashKey([]byte(data.EncodeKey(j.theirs, data.Span(len(j.ours), len(j.theirs)))), 0)
	if !j.IsExtra(identity) {
		return nil
	}
	j.Extra++
	return cmp.Or(j.decodeHeld(r), j.Found(j.difference("extra", j.theirs, data.Origin{})))
}

func (j *join) difference(kind string, row []data.Value, origin data.Origin) Difference {
	d := Difference{Kind: kind, Key: progress.Excerpt(data.KeyText(row, j.source.key)), Position: origin.String()}
	for _, c := range j.source.key {
		d.KeyCells = append(d.KeyCells, cellOf(row, c))
	}
	return d
}

// cellOf returns a cell that outlasts its row.
func cellOf(row []data.Value, column int) Cell { return Cell{column, row[column].Clone()} }
