package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/verify"
	"github.com/sluice/sluice/internal/words"
)

// labelsAtOnce is how many differences wait for one search for the names in them.
const labelsAtOnce = 500

// A labeller spells a transfer's differences as people know them: a choice by
// its label, a reference by its row's name and key, and an amount with separators.
type labeller struct {
	connections *connections
	plan        *plan.Transfer
	waiting     []verify.Difference
	labelled    func(verify.Difference) error
	// names has, by column, what the references of the waiting differences are known as.
	names map[int]map[string]string
}

func (l *labeller) add(ctx context.Context, d verify.Difference) error {
	l.waiting = append(l.waiting, d)
	if len(l.waiting) < labelsAtOnce {
		return nil
	}
	return l.flush(ctx)
}

func (l *labeller) flush(ctx context.Context) error {
	if err := l.findNames(ctx); err != nil {
		return err
	}
	for _, d := range l.waiting {
		key := make([]string, len(d.KeyCells))
		for i, cell := range d.KeyCells {
			key[i] = l.label(cell)
		}
		if label := fmt.Sprintf("%.300s", strings.Join(key, ", ")); label != d.Key {
			d.KeyLabel = label
		}
		if d.Column != "" {
			d.SourceLabel, d.DestinationLabel = l.labelIfAny(d.Cells[0]), l.labelIfAny(d.Cells[1])
		}
		d.KeyCells, d.Cells = nil, nil
		if err := l.labelled(d); err != nil {
			return err
		}
	}
	l.waiting = l.waiting[:0]
	return nil
}

// labelRejects finds what people know the keys of a transfer's sample rejects by, where they hold references or choices.
func (t *Transfer) labelRejects(ctx context.Context, connections *connections) error {
	if t.Plan == nil || len(t.causes) == 0 {
		return nil
	}
	t.keyLabels = map[string]string{}
	l := &labeller{connections: connections, plan: t.Plan, labelled: func(d verify.Difference) error {
		if d.KeyLabel != "" {
			t.keyLabels[d.Key] = d.KeyLabel
		}
		return nil
	}}
	key := t.Plan.Load.Key
	for _, c := range commonest(t.causes) {
		for _, reject := range c.Samples {
			parts := strings.Split(reject.Key, ", ")
			if len(parts) != len(key) { // a value has a comma of its own
				continue
			}
			d := verify.Difference{Key: reject.Key}
			for i, part := range parts {
				d.KeyCells = append(d.KeyCells, verify.Cell{Column: key[i], Value: data.TextValue(part)})
			}
			l.waiting = append(l.waiting, d)
		}
	}
	return l.flush(ctx)
}

// labelIfAny returns "" for a cell that is best spelled as it is.
func (l *labeller) labelIfAny(cell verify.Cell) string {
	label := l.label(cell)
	if cell.Value.Kind() == data.Decimal {
		label = words.Amount(label, verify.IsMoney(l.plan.Load.Schema[cell.Column]))
	}
	if label == cell.Value.String() {
		return ""
	}
	return label
}

func (l *labeller) label(cell verify.Cell) string {
	text, field := cell.Value.String(), l.plan.Load.Schema[cell.Column]
	var labels []string
	switch {
	case cell.Value.Absent():
		return text
	case l.names[cell.Column] != nil:
		for reference := range strings.SplitSeq(text, "\n") {
			labels = append(labels, cmp.Or(l.names[cell.Column][reference], reference))
		}
	case field.Choices != nil && field.Kind != data.Bool:
		return field.Labels(text)
	default:
		return cmp.Or(cell.Value.Label(), text)
	}
	return strings.Join(labels, "; ")
}

// findNames looks up the rows that the waiting differences refer to.
func (l *labeller) findNames(ctx context.Context) error {
	references := map[int][]string{}
	for _, d := range l.waiting {
		for _, cell := range slices.Concat(d.KeyCells, d.Cells) {
			if l.plan.Fields[cell.Column].Reference != nil && !cell.Value.Absent() {
				references[cell.Column] = append(references[cell.Column], strings.Split(cell.Value.String(), "\n")...)
			}
		}
	}
	l.names = map[int]map[string]string{}
	for column, wanted := range references {
		l.names[column] = map[string]string{}
		wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
		for _, target := range l.targetsOf(column) {
			if err := l.search(ctx, target, wanted, l.names[column]); err != nil {
				return err
			}
		}
	}
	return nil
}

// A target is a table that a column may refer to. By is the column that it holds, and Keys are how the job finds a row.
type target struct {
	connection, table, by string
	keys                  []string
}

func (l *labeller) targetsOf(column int) (targets []target) {
	for _, o := range l.plan.Fields[column].Reference.Options {
		group := l.plan.Lookups[o.Group]
		targets = append(targets, target{group.Table.Connection, o.Place.Table, group.Fields[0], group.Keys.Names()})
	}
	// A person may have pointed it at a table that the job never does.
	for _, table := range l.plan.Load.Schema[column].Targets {
		named := slices.ContainsFunc(l.waiting, func(d verify.Difference) bool {
			return slices.ContainsFunc(d.Cells, func(c verify.Cell) bool { return pointsTo(c.Value, table) })
		})
		if named {
			targets = append(targets, target{connection: l.plan.Job.To.Connection, table: table})
		}
	}
	return targets
}

func pointsTo(reference data.Value, table string) bool {
	if reference.Kind() == data.UUID {
		return reference.Table() == table
	}
	return strings.Contains(reference.String(), table+":") // a list of parties
}

// search adds to names those of the references that lead to a row of the target. One that is not found keeps its id.
func (l *labeller) search(ctx context.Context, t target, references []string, names map[string]string) error {
	store, err := l.connections.store(ctx, t.connection)
	if err != nil {
		return err
	}
	destination, err := store.Destination(ctx, t.table)
	if err != nil || destination.Features().Finder == nil {
		return context.Cause(ctx)
	}
	finder := destination.Features().Finder
	table := destination.Describe()
	by := table.Schema.Index(cmp.Or(t.by, table.Identity))
	if by < 0 {
		return nil
	}
	want := slices.DeleteFunc(appendNew(nil, slices.Concat([]string{table.Title}, t.keys)...), func(name string) bool {
		i := table.Schema.Index(name)
		return i < 0 || i == by
	})

	ids, converter := data.NewBatch(1), convert.Plain(table.Schema[by].Kind)
	var asked []string
	for _, reference := range references {
		id, err := converter.Convert(data.TextValue(strings.TrimPrefix(reference, t.table+":")))
		if err == nil && !id.Absent() && names[reference] == "" {
			ids.Append(data.Origin{}, []data.Value{id})
			asked = append(asked, reference)
		}
	}
	if len(asked) == 0 || len(want) == 0 {
		return nil
	}
	matches, err := finder.Find(ctx, []string{table.Schema[by].Name}, ids, want)
	if err != nil { // the user may not read that table, which is no reason to withhold the verdict
		return context.Cause(ctx)
	}
	for row, k := range matches.Keys {
		names[asked[k]] = nameOf(matches.Rows.Row(row, nil))
	}
	return nil
}

// nameOf spells a row's name and keys as Contoso.
func nameOf(cells []data.Value) string {
	var parts []string
	for _, v := range cells {
		if !v.Absent() {
			parts = appendNew(parts, v.String())
		}
	}
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	return parts[0] + " (" + strings.Join(parts[1:], ", ") + ")"
}
