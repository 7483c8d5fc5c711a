// Package explain says why one row is as it is, or is missing.
//
// It sets three things side by side: what the source gives now, what the
// destination holds now, and what the state has on record. It writes nothing.
package explain

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/mask"
	"github.com/sluice/sluice/internal/merge"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/words"
)

// An Explanation is the story of one key.
type Explanation struct {
	Transfer string `json:"transfer"`
	Key      string `json:"key"`
	// Outcome is one of a summary's words, or "absent".
	Outcome string `json:"outcome"`
	// Position is that of the source row which counts.
	Position string `json:"position"`
	Reason   string `json:"reason"`
	// Run is the one that gave it that outcome, as far as that is known, and Time is when that ended.
	Run    string    `json:"run"`
	Time   time.Time `json:"time,omitzero"`
	Fields []Field   `json:"fields"`
	// Line is the whole source row.
	Line    []Cell        `json:"line,omitempty"`
	Lookups []mapper.Step `json:"lookups,omitempty"`
	// Others are the source's other rows with the key.
	Others []Other `json:"other_rows,omitempty"`
	// Writes are those on record, oldest first.
	Writes []Write `json:"writes,omitempty"`
	// InDestination is set if the destination holds a row with the key.
	InDestination bool `json:"in_destination"`
}

// A Field is one destination column. Its values are nil for null.
type Field struct {
	Name string `json:"name"`
	// From is what the job says of it, and Source has the source's values that it read.
	From        string             `json:"from"`
	Source      map[string]*string `json:"source"`
	Value       *string            `json:"value"`
	Destination *string            `json:"destination"`
	// The labels are those of a choice.
	Label            string `json:"label,omitempty"`
	DestinationLabel string `json:"destination_label,omitempty"`
	// Problem is why the value cannot be loaded.
	Problem string `json:"problem,omitempty"`
	Differs bool   `json:"differs,omitempty"`
}

// A Cell is a named value.
type Cell struct {
	Name  string  `json:"name"`
	Value *string `json:"value"`
}

// An Other is a source row that does not count for its key.
type Other struct {
	Position string `json:"position"`
	Outcome  string `json:"outcome"`
	Reason   string `json:"reason"`
}

// A Question names a row by its key's values or, with none, by its line or number in the source.
type Question struct {
	Key  []string
	Line int64
}

// A Subject is a planned transfer, with what the state knows of it.
type Subject struct {
	Mapper mapper.Config
	Stream *state.Stream
	// Rejects are its open ones.
	Rejects []data.Reject
	// Runs are those that it took part in, latest first.
	Runs []Run
}

// A Run is a transfer's part in one.
type Run struct {
	ID    string
	Ended time.Time
	progress.Counts
	Undone bool
	// Journalled is set if each of its writes is on record.
	Journalled bool
}

// An inquiry gathers what is known of one key.
type inquiry struct {
	Subject
	plan *plan.Transfer
	// rows are the source's rows with the key, traces what the mapper makes of them, and counts the one that counts, or -1.
	rows   *data.Batch
	traces []mapper.RowTrace
	counts int
	// key has a value in each of the load's key columns, or is nil if the destination could hold no such key.
	key []data.Value
	// held has the destination's rows with the key, and id is the first one's.
	held [][]data.Value
	id   uuid.UUID
}

// Row explains one row.
func Row(ctx context.Context, s Subject, q Question) (Explanation, error) {
	s.Mapper.Plan = s.Mapper.Plan.WithAllColumns()
	in := &inquiry{Subject: s, plan: s.Mapper.Plan, counts: -1}
	e := Explanation{Transfer: in.plan.Job.Name, Key: strings.Join(q.Key, ", "), Fields: []Field{}}
	unsplit, err := in.readSource(ctx, q)
	if err == nil {
		err = in.readDestination(ctx)
	}
	if err == nil {
		e.Writes, err = in.readJournal(ctx)
	}
	if err != nil {
		return e, err
	}
	e.InDestination = in.held != nil
	in.describe(&e)
	in.judge(&e, q, unsplit)
	return e, nil
}

// readSource finds and maps the rows that were asked for. It returns the lines that could not be split and may be among them.
func (in *inquiry) readSource(ctx context.Context, q Question) (unsplit []data.Reject, err error) {
	matches := func(_ *mapper.Mapping, _ *mapper.Outcome, at data.Origin) bool { return at.Line == q.Line }
	if q.Key != nil {
		matches, err = in.matcher(ctx, q.Key)
		if err != nil {
			return nil, err
		}
	}
	found, err := search(ctx, in.Mapper, matches)
	if err != nil {
		return nil, err
	}
	in.rows = found.rows
	in.traces, err = mapper.Trace(ctx, in.Mapper, in.rows)
	if err != nil {
		return nil, err
	}
	in.counts = chooseRow(in.traces)
	if in.counts >= 0 && in.traces[in.counts].Keyed {
		in.key = in.traces[in.counts].Values
	}
	return slices.DeleteFunc(found.unsplit, func(r data.Reject) bool {
		lacks := func(part string) bool { return !strings.Contains(r.Value, part) }
		return slices.ContainsFunc(q.Key, lacks) || q.Key == nil && r.Origin.Line != q.Line
	}), nil
}

// chooseRow returns the row that wins or else the last that is rejected, or else the last. With none it returns -1.
func chooseRow(traces []mapper.RowTrace) int {
	standing := func(t mapper.RowTrace) int {
		switch {
		case t.Filtered:
			return 0
		case t.Reject != nil:
			return 1
		}
		return 2
	}
	best := -1
	for i, t := range traces {
		if best < 0 || cmp.Or(cmp.Compare(standing(t), standing(traces[best])), t.Rank.Compare(traces[best].Rank)) >= 0 {
			best = i
		}
	}
	return best
}

func (in *inquiry) readDestination(ctx context.Context) error {
	load, finder := &in.plan.Load, in.plan.Destination.Features().Finder
	if in.key == nil || finder == nil || in.plan.Destination.Describe().Schema == nil {
		return nil
	}
	keys := data.NewBatch(len(load.Schema))
	keys.Append(data.Origin{}, in.key)
	want := load.Schema.Names()
	if in.plan.ID != "" {
		want = append(want, in.plan.ID)
	}
	found, err := finder.Find(ctx, load.Schema.Project(load.Key).Names(), keys.Project(load.Key), want)
	for i := range found.Keys {
		in.held = append(in.held, found.Rows.Row(i, nil))
	}
	if in.held != nil && in.plan.ID != "" {
		in.id = in.held[0][len(load.Schema)].UUID()
	}
	return err
}

// describe fills in the source's line, the lookups and the fields.
func (in *inquiry) describe(e *Explanation) {
	var values []data.Value
	if in.counts >= 0 {
		t := in.traces[in.counts]
		values, e.Position, e.Lookups = t.Values, in.rows.Origins[in.counts].String(), t.Steps
		e.Line = lineOf(in.plan, in.rows, in.counts)
		if e.Key == "" {
			e.Key = data.KeyText(values, in.plan.Load.Key)
		}
	}
	if values == nil && in.held == nil {
		return
	}
	differs := make([]bool, len(in.plan.Fields))
	if values != nil && in.held != nil {
		in.rule().Differ(values, in.held[0], differs)
	}
	for i, planned := range in.plan.Fields {
		column := in.plan.Load.Schema[i]
		f := Field{Name: column.Name, From: planned.Written.Text, Source: map[string]*string{}}
		if planned.Written.Formula {
			f.From = "=" + strings.TrimSpace(f.From)
		}
		if values != nil {
			for _, name := range in.plan.Reads(i) {
				f.Source[name] = e.Line[slices.IndexFunc(e.Line, func(c Cell) bool { return c.Name == name })].Value
			}
			f.Value, f.Label = spell(values[i]), labelOf(column, values[i])
			if values[i].Kind() == data.Bad {
				f.Problem = values[i].Reason()
			}
		}
		if in.held != nil {
			f.Destination, f.DestinationLabel = spell(in.held[0][i]), labelOf(column, in.held[0][i])
			f.Differs = differs[i] && f.Problem == ""
		}
		e.Fields = append(e.Fields, f)
	}
}

// rule compares the columns that a run would bring up to date.
func (in *inquiry) rule() merge.Rule {
	load := &in.plan.Load
	columns := slices.DeleteFunc(merge.Updatable(load.Schema), func(c int) bool { return load.Schema[c].Reduced || in.plan.Fields[c].Info.Volatile })
	return merge.Rule{Columns: columns, Newest: load.Newest, Typed: in.plan.ID != ""}
}

// lineOf returns a source row in the source's order of columns, less what the environment masks.
func lineOf(p *plan.Transfer, rows *data.Batch, row int) (line []Cell) {
	for column, f := range p.Source.Schema() {
		i := slices.Index(p.Columns, column)
		if i < 0 {
			continue
		}
		v := rows.Cols[i].At(row)
		cell := Cell{Name: f.Name}
		switch {
		case v.Absent():
		case p.IsPersonal([]int{column}):
			cell.Value = new(mask.Hidden)
		default:
			cell.Value = new(strings.Clone(v.String()))
		}
		line = append(line, cell)
	}
	return line
}

func spell(v data.Value) *string {
	switch {
	case v.Absent():
		return nil
	case v.Kind() == data.Bytes:
		return new("(" + words.Plural(len(v.Raw()), "byte") + ")")
	}
	return new(progress.Excerpt(v.String()))
}

func labelOf(column data.Field, v data.Value) string {
	if v.Absent() || v.Kind() == data.Bad || column.Kind == data.Bool || column.Choices == nil {
		return ""
	}
	return column.Labels(v.String())
}
