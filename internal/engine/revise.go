package engine

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/engine/write"
)

// revise deletes the lines that a replaced document no longer has. The evidence is the replacement, which lists them all.
func (r *run) revise(ctx context.Context) error {
	reviser := r.Plan.Reviser()
	if reviser == nil || r.Destination == nil || r.Plan.Job.To.File != "" || r.Limit > 0 || r.KeepRows {
		return nil
	}
	revisions, err := reviser.Revisions(ctx)
	if err != nil || revisions == nil {
		return err
	}
	w := r.newWriter(ctx, r.output, -1)
	for i := 0; i < len(revisions) && err == nil; i++ {
		err = r.deleteDroppedLines(ctx, w, revisions[i])
	}
	return w.Finish(err)
}

func (r *run) deleteDroppedLines(ctx context.Context, w *write.Writer, revision endpoint.Revision) error {
	by := r.Plan.FieldsFrom(revision.By)
	if by == nil || r.Plan.Job.Link != nil {
		r.Progress.Warn("a message replaces an earlier one, but no line was removed, since the table has no columns that name the document")
		return nil
	}
	heads, err := r.mapFields(ctx, revision.Heads, by)
	if err != nil {
		return err
	}
	lines, err := r.mapFields(ctx, revision.Lines, r.load.Key)
	if err != nil {
		return err
	}
	width := len(r.load.Key)
	keyer, kept := data.NewKeyer(r.keyColumns(), data.Span(0, width)), map[data.Key]bool{}
	for i := range lines.Len() {
		kept[keyer.Key(lines.Row(i, nil))] = true
	}
	isNewer, err := r.newerThan(ctx, revision.Heads)
	if err != nil {
		return err
	}
	want := r.keyNames()
	if r.load.Newest >= 0 {
		want = append(want, r.load.Schema[r.load.Newest].Name)
	}
	if r.Plan.ID != "" {
		want = append(want, r.Plan.ID)
	}
	found, err := r.Destination.Find(ctx, r.load.Schema.Project(by).Names(), heads, want)
	for i := 0; i < len(found.Keys) && err == nil; i++ {
		row := found.Rows.Row(i, nil)
		if slices.ContainsFunc(row[:width], data.Value.Absent) || kept[keyer.Key(row)] || isNewer(row[width:], heads.Origins[found.Keys[i]]) {
			continue
		}
		var id uuid.UUID
		if r.Plan.ID != "" {
			id = row[len(row)-1].UUID()
		}
		key := keyer.Key(row)
		kept[key] = true // two replacements may find it
		if !r.memory.writing {
			err = r.memory.beginWriting(ctx)
		}
		if err == nil {
			err = w.Delete(row[:width], key, id)
		}
	}
	return err
}

// newerThan returns what tells a line that is newer than the replacement from an origin, given the line's value of newest.
func (r *run) newerThan(ctx context.Context, heads *data.Batch) (func(held []data.Value, from data.Origin) bool, error) {
	if r.load.Newest < 0 {
		return func([]data.Value, data.Origin) bool { return false }, nil
	}
	mapped, err := r.mapFields(ctx, heads, []int{r.load.Newest})
	newest := map[data.Origin]data.Value{}
	for i := 0; err == nil && i < mapped.Len(); i++ {
		newest[mapped.Origins[i]] = mapped.Cols[0].At(i)
	}
	return func(held []data.Value, from data.Origin) bool {
		sent, known := newest[from]
		newer, _ := convert.Outranks(held[0], sent)
		return known && newer
	}, err
}

// mapFields returns some fields of the rows that have them all, whatever the filter says. The rows have all the source's columns.
func (t *task) mapFields(ctx context.Context, rows *data.Batch, fields []int) (*data.Batch, error) {
	config := t.mapperConfig()
	config.Plan, config.Deferred = t.Plan.Only(fields, false), nil
	config.Plan.Load.Key = data.Span(0, len(fields))
	mapping, err := mapper.New(config, data.Shard{}).Begin(ctx, rows.Project(config.Plan.Columns))
	if err != nil {
		return nil, err
	}
	mapped := data.NewBatch(len(fields))
	return mapped, mapping.Each(ctx, func(o *mapper.Outcome) {
		if o.Keyed {
			mapped.Append(rows.Origins[o.Index], o.Row)
		}
	})
}
