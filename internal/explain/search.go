package explain

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/mask"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/words"
)

// A matcher reports whether the row that a mapping has just mapped is wanted. Calls may overlap.
type matcher func(*mapper.Mapping, *mapper.Outcome, data.Origin) bool

// found is what a search of the source turned up.
type found struct {
	rows *data.Batch
	// keys has each row's key, as it is spelled in the source and as it is converted.
	keys    [][2]string
	unsplit []data.Reject
}

// searchesAhead is how many batches are searched at once.
const searchesAhead = 4

// search reads the whole source, maps no more than each row's key, and returns the rows that match.
func search(ctx context.Context, c mapper.Config, matches matcher) (found, error) {
	c.Plan = c.Plan.KeyOnly()
	p, m := c.Plan, mapper.New(c, data.Shard{})
	batches := func(ctx context.Context) iter.Seq2[*data.Batch, error] {
		return p.Source.Read(ctx, endpoint.Scan{Columns: p.Columns})
	}
	inBatch := func(ctx context.Context, b *data.Batch) (f found, err error) {
		mapping, err := m.Begin(ctx, b)
		if err != nil {
			return f, err
		}
		var rows []int
		err = mapping.Each(ctx, func(o *mapper.Outcome) {
			if matches(mapping, o, b.Origins[o.Index]) {
				rows, f.keys = append(rows, o.Index), append(f.keys, keyTexts(mapping, o))
			}
		})
		f.rows, f.unsplit = b.Take(rows), b.Rejects
		return f, err
	}
	all := found{rows: data.NewBatch(len(p.Columns))}
	err := inorder.Work(ctx, searchesAhead, batches, inBatch, func(f found) error {
		for i, origin := range f.rows.Origins {
			all.rows.Append(origin, f.rows.Row(i, nil))
		}
		all.keys, all.unsplit = append(all.keys, f.keys...), append(all.unsplit, f.unsplit...)
		return nil
	})
	return all, err
}

// keyTexts returns the two ways in which a reject may spell the current row's key.
func keyTexts(m *mapper.Mapping, o *mapper.Outcome) (texts [2]string) {
	cells := m.KeyCells(nil)
	all := data.Span(0, len(cells))
	texts[0] = data.KeyText(cells, all)
	texts[1] = texts[0]
	if o.Keyed {
		texts[1] = data.KeyText(o.Row, all)
	}
	return texts
}

// matcher returns what picks the rows with a key, as the destination compares keys. It notes the key as that would hold it.
func (in *inquiry) matcher(ctx context.Context, parts []string) (matcher, error) {
	load := &in.plan.Load
	switch {
	case len(load.Key) == 0:
		return nil, fault.Invalidf(fault.Pos{}, "transfer %s has no key", in.plan.Job.Name).WithFix("name the row by its place in the source, with --line")
	case len(parts) == 1 && len(load.Key) > 1:
		parts = strings.Split(parts[0], ", ") // as rejects list it
	}
	if len(parts) != len(load.Key) {
		return nil, fault.Invalidf(fault.Pos{}, "the key of %s has %s", in.plan.Job.Name, words.Plural(len(load.Key), "column")).
			WithFix("give --key once for each of %s", strings.Join(load.Schema.Project(load.Key).Names(), ", "))
	}
	m, key := mapper.New(in.Mapper, data.Shard{}), make([]data.Value, len(load.Schema))
	for i, field := range load.Key {
		var err error
		key[field], err = m.ConvertTyped(ctx, field, parts[i])
		if err != nil {
			return nil, err
		}
	}
	var hashed data.Key
	if !slices.ContainsFunc(load.Key, func(k int) bool { return key[k].Absent() }) {
		in.key, hashed = key, data.NewKeyer(load.Schema, load.Key).Key(key)
	}
	// A mask, or the key of a reference's row, may be all that the user has seen.
	text := strings.Join(parts, ", ")
	byText := in.key == nil || slices.ContainsFunc(load.Key, func(k int) bool { return in.plan.Fields[k].Mask != nil || in.plan.Fields[k].Reference != nil })
	return func(m *mapper.Mapping, o *mapper.Outcome, _ data.Origin) bool {
		return o.Keyed && o.Key == hashed || (byText || !o.Keyed) && keyTexts(m, o)[0] == text
	}, nil
}

// Lines returns the source row of each reject as it is now, or nil for one that the source no longer shows.
func Lines(ctx context.Context, c mapper.Config, rejects []data.Reject) ([][]Cell, error) {
	c.Plan = c.Plan.WithAllColumns()
	keys, origins := map[string]bool{}, map[data.Origin]bool{}
	for _, r := range rejects {
		keys[r.Key], origins[r.Origin] = r.Key != "", true
	}
	f, err := search(ctx, c, func(m *mapper.Mapping, o *mapper.Outcome, at data.Origin) bool {
		texts := keyTexts(m, o)
		return origins[at] || keys[texts[0]] || keys[texts[1]]
	})
	if err != nil {
		return nil, err
	}
	byOrigin, byKey := map[data.Origin]int{}, map[string][]int{}
	for i, texts := range f.keys {
		byOrigin[f.rows.Origins[i]] = i
		for _, text := range slices.Compact(texts[:]) {
			byKey[text] = append(byKey[text], i)
		}
	}
	lines := make([][]Cell, len(rejects))
	for n, r := range rejects {
		i, inPlace := byOrigin[r.Origin]
		switch others := byKey[r.Key]; {
		case inPlace && slices.Contains(others, i) && (strings.Trim(r.Key, ", ") != "" || mayBeRow(f.rows, i, r)):
			lines[n] = lineOf(c.Plan, f.rows, i)
		case strings.Trim(r.Key, ", ") != "" && len(others) == 1: // it has moved
			lines[n] = lineOf(c.Plan, f.rows, others[0])
		}
	}
	return lines, nil
}

// mayBeRow reports whether the row at a reject's place can still be its own, where no key says so. A table's rows have no fixed places.
func mayBeRow(rows *data.Batch, i int, r data.Reject) bool {
	holds := slices.ContainsFunc(rows.Row(i, nil), func(v data.Value) bool { return progress.Excerpt(v.String()) == r.Value })
	return holds && r.Value != "" || r.Origin.File != "" && (r.Value == "" || r.Value == mask.Hidden)
}

// Keys calls visit with the key of each source row that has one: as the source spells it, and as the destination would hold it.
func Keys(ctx context.Context, c mapper.Config, visit func(spelled string, key []data.Value)) error {
	var mu sync.Mutex
	_, err := search(ctx, c, func(m *mapper.Mapping, o *mapper.Outcome, _ data.Origin) bool {
		mu.Lock()
		defer mu.Unlock()
		if o.Keyed {
			visit(keyTexts(m, o)[0], o.Row)
		}
		return false
	})
	return err
}
