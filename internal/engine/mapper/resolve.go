package mapper

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/link"
	"github.com/sluice/sluice/internal/mask"
	"github.com/sluice/sluice/internal/misses"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
)

// A Resolver finds the rows that references point to, a batch at a time.
type Resolver struct {
	plan    *plan.Transfer
	fetcher formula.Fetcher
	// mayWait has the fields whose rows may be yet to come.
	mayWait []string
	// settled is set if the rejects are final even for those.
	settled bool
	rejects func(ctx context.Context, transfer string) ([]data.Reject, error)

	tracing bool

	mu       sync.Mutex
	rejected map[string]map[string]bool // by transfer, the keys of its open rejects
}

// NewResolver returns a resolver for the plan's references.
func NewResolver(c Config) *Resolver {
	return &Resolver{plan: c.Plan, fetcher: c.Fetcher, mayWait: c.Deferred, settled: c.Settled, rejects: c.Rejects, rejected: map[string]map[string]bool{}}
}

// An Answer is what one reference came to.
type Answer struct {
	Value data.Value
	// Misses are the keys that were given a default or left empty.
	Misses []misses.Miss
	steps  []Step
	// waits is set if the row may turn up later. value is then what holds if it does not, or unset.
	waits bool
	// asked is the key that was looked for, and done is set once the search has ended.
	asked string
	done  bool
	// awaited is the key that it waits for.
	awaited string
	miss    misses.Kind
}

// Resolve answers one field for some rows, each given as the reference's inputs.
func (r *Resolver) Resolve(ctx context.Context, field int, rows [][]data.Value) ([]Answer, error) {
	ref := r.plan.Fields[field].Reference
	mayWait := slices.ContainsFunc(r.mayWait, func(name string) bool { return r.plan.Load.Schema.Index(name) == field })
	if ref.List == nil {
		return r.search(ctx, field, rows, mayWait)
	}
	var pieces [][]data.Value
	ends := make([]int, len(rows))
	for i, row := range rows {
		pieces = append(pieces, splitKeys(ref, row)...)
		ends[i] = len(pieces)
	}
	found, err := r.search(ctx, field, pieces, mayWait)
	if err != nil {
		return nil, err
	}
	answers, start := make([]Answer, len(rows)), 0
	for i, end := range ends {
		answers[i], start = joinAnswers(ref.List, found[start:end]), end
	}
	return answers, nil
}

// splitKeys returns the inputs once for each of the keys that they list.
func splitKeys(ref *plan.Reference, row []data.Value) [][]data.Value {
	pieces := [][]data.Value{row}
	for _, o := range ref.Options {
		cell := row[o.Key[0]]
		if o.Default || ref.Split == "" || cell.Kind() != data.Text {
			continue
		}
		keys := slices.DeleteFunc(strings.Split(cell.Raw(), ref.Split), func(s string) bool { return strings.TrimSpace(s) == "" })
		for len(pieces) < len(keys) {
			pieces = append(pieces, row)
		}
		for i := range pieces {
			pieces[i] = slices.Clone(pieces[i])
			pieces[i][o.Key[0]] = (data.Value{})
			if i < len(keys) {
				pieces[i][o.Key[0]] = data.TextValue(strings.TrimSpace(keys[i]))
			}
		}
	}
	return pieces
}

func joinAnswers(list endpoint.List, found []Answer) (all Answer) {
	var references []data.Value
	for _, a := range found {
		all.waits = all.waits || a.waits
		all.Misses, all.steps = append(all.Misses, a.Misses...), append(all.steps, a.steps...)
		switch v := a.Value; v.Kind() {
		case data.UUID, data.Text:
			references = append(references, v)
		case data.Bad, data.Unset:
			return Answer{Value: v, waits: a.waits, steps: all.steps}
		}
	}
	all.Value = list.Join(references)
	return all
}

// search tries each option on the rows that the earlier ones left open.
func (r *Resolver) search(ctx context.Context, field int, rows [][]data.Value, mayWait bool) ([]Answer, error) {
	ref, answers := r.plan.Fields[field].Reference, make([]Answer, len(rows))
	for _, o := range ref.Options {
		var open []int
		var keys, wanted [][]data.Value
		for i, row := range rows {
			if a := &answers[i]; !a.done {
				if key := a.keyFor(o, row); key != nil {
					open, keys, wanted = append(open, i), append(keys, key), append(wanted, sought(o, key))
				}
			}
		}
		if keys == nil {
			continue
		}
		matches, err := r.fetcher.Fetch(ctx, o.Group, wanted)
		if err != nil {
			return nil, err
		}
		for k, m := range matches {
			a := &answers[open[k]]
			steps := a.steps
			if err := r.take(ctx, a, ref, o, keys[k], m, mayWait); err != nil {
				return nil, err
			}
			if r.tracing {
				a.steps = append(steps, r.stepOf(field, o, keys[k], m))
			}
		}
	}
	for i := range answers {
		a := &answers[i]
		if !a.done && a.asked != "" {
			giveUp(ref, a)
		}
		r.finish(field, a)
	}
	return answers, nil
}

// finish gives an answer its miss and, in a key, its label. Neither shows a value that the environment masks.
func (r *Resolver) finish(field int, a *Answer) {
	if r.hides(field) {
		a.asked = mask.Hidden
		if a.Value.Kind() == data.Bad {
			a.Value = data.BadValue(a.Value.Reason(), mask.Hidden)
		}
	}
	if a.miss != "" {
		a.Misses = []misses.Miss{{Place: misses.Place{Kind: a.miss, Name: r.plan.Load.Schema[field].Name}, Value: a.asked}}
	}
	if slices.Contains(r.plan.Load.Key, field) && a.asked != mask.Hidden {
		a.Value = a.Value.Labelled(a.asked)
	}
}

// hides reports whether a reference looks for a personal value as it is.
func (r *Resolver) hides(field int) bool {
	f := &r.plan.Fields[field]
	return f.Personal && slices.ContainsFunc(f.Reference.Options, func(o plan.Option) bool { return o.Masks == nil || slices.Contains(o.Masks, nil) })
}

func (r *Resolver) stepOf(field int, o plan.Option, key []data.Value, m formula.Match) Step {
	s := Step{In: o.Place.Table, Field: r.plan.Load.Schema[field].Name, Key: data.KeyText(key, data.Span(0, len(key)))}
	if r.hides(field) {
		s.Key = mask.Hidden
	}
	if m.Several {
		s.Found = new("several rows")
	} else if m.Row != nil {
		s.Found = new(m.Row[0].String())
	}
	return s
}

// sought returns what the destination holds for a key, which may be nil.
func sought(o plan.Option, key []data.Value) []data.Value {
	if o.Link == nil || key == nil {
		return key
	}
	return []data.Value{o.Link(key[0])}
}

// take applies what one option found for a key.
func (r *Resolver) take(ctx context.Context, a *Answer, ref *plan.Reference, o plan.Option, key []data.Value, m formula.Match, mayWait bool) error {
	asked := data.KeyText(key, data.Span(0, len(key)))
	// One id is in one table. An earlier option with another key comes first, whenever its row turns up.
	a.waits = a.waits && (o.Default || a.awaited != asked)
	if o.Default && a.asked != "" && m.Row != nil {
		a.miss = misses.Reference
	}
	if !o.Default || a.asked == "" {
		a.asked = asked
	}
	twin := o.Spelled && m.Row != nil && !spelledAlike(r.plan.Lookups[o.Group].Keys, key, m.Row[1:])
	if (twin || m.Row == nil && !m.Several) && !o.Default && (!mayWait || r.settled) {
		if rejected, err := r.WasRejected(ctx, o.Loader, asked); rejected || err != nil {
			*a = Answer{Value: data.BadValue(progress.CauseWaiting+o.Transfer+", which was rejected", asked), done: true}
			return err
		}
	}
	switch {
	case m.Several && ref.AmbiguousIsNull:
		a.done, a.miss = true, misses.Ambiguous
	case m.Several:
		a.Value, a.done = data.BadValue(fmt.Sprintf("several rows of %s have this key", o.Place.Table), a.asked), true
	case twin && o.Exact:
		const cause = "the key in %s differs from this one in letter case or accents; set key_case: ignore on %s if they are one record"
		*a = Answer{Value: data.BadValue(fmt.Sprintf(cause, o.Place.Table, cmp.Or(o.Transfer, "its transfer")), asked), done: true}
	case twin && !o.Default && !slices.EqualFunc(key, m.Row[1:], mayBeOneCode):
		const cause = "the key in %s differs from this one in letter case, as two ids may; look for Upper of it if they are one record"
		*a = Answer{Value: data.BadValue(fmt.Sprintf(cause, o.Place.Table), asked), done: true}
	case m.Row == nil && mayWait && !o.Default && !a.waits:
		a.waits, a.awaited = true, asked
	case m.Row == nil:
	case ref.Typed:
		a.Value, a.done = data.RefValue(m.Row[0].UUID(), o.Place.Table), true
	default:
		a.Value, a.done = m.Row[0], true
	}
	return nil
}

// spelledAlike reports whether a key that was found is the one asked for, as it is or as its columns store it.
func spelledAlike(columns data.Schema, asked, found []data.Value) bool {
	for i := range columns {
		if !data.SameSpelling(asked[i], found[i]) && !columns[i].Holds(asked[i], found[i]) {
			return false
		}
	}
	return true
}

// keyFor returns the key to look for under an option, or nil. An input that is
// bad or unset ends the search.
func (a *Answer) keyFor(o plan.Option, row []data.Value) []data.Value {
	if o.When >= 0 {
		if when := row[o.When]; when.Kind() == data.Bad {
			*a = Answer{Value: when, done: true}
			return nil
		} else if !when.Bool() {
			return nil
		}
	}
	key, blank := make([]data.Value, len(o.Key)), true
	for i, input := range o.Key {
		key[i] = row[input]
		if o.Masks != nil && o.Masks[i] != nil {
			key[i] = o.Masks[i].Apply(key[i])
		}
		switch key[i].Kind() {
		case data.Bad, data.Unset:
			*a = Answer{Value: key[i], done: true}
			return nil
		case data.Null:
		default:
			blank = blank && key[i].Kind() == data.Text && strings.TrimSpace(key[i].Raw()) == ""
		}
	}
	if blank {
		return nil
	}
	return key
}

// giveUp decides the value for a key that nothing matched.
func giveUp(ref *plan.Reference, a *Answer) {
	switch {
	case ref.Missing == plan.MissingNull:
		a.miss = misses.Reference
	case ref.Missing == plan.MissingAddress:
		a.Value = data.TextValue(a.asked)
	case a.waits:
		a.Value = data.UnsetValue()
	default:
		var tables []string
		for _, o := range ref.Options {
			if !slices.Contains(tables, o.Place.Table) {
				tables = append(tables, o.Place.Table)
			}
		}
		a.Value = data.BadValue(fmt.Sprintf("no row of %s has this key", strings.Join(tables, " or ")), a.asked)
	}
}

// WasRejected reports whether a transfer has an open reject with that key.
func (r *Resolver) WasRejected(ctx context.Context, t *job.Transfer, key string) (bool, error) {
	if t == nil {
		return false, nil
	}
	fold := func(s string) string { return strings.ToLower(strings.TrimSpace(s)) }
	if t.Link != nil {
		fold = func(s string) string { return link.System(t.Link.System).Canonical(data.TextValue(s)).String() }
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rejected[t.Name] == nil {
		rejects, err := r.rejects(ctx, t.Name)
		if err != nil {
			return false, err
		}
		r.rejected[t.Name] = map[string]bool{}
		for _, reject := range rejects {
			r.rejected[t.Name][fold(reject.Key)] = true
		}
	}
	return r.rejected[t.Name][fold(key)], nil
}

// mayBeOneCode reports whether two values that a table of others holds equal are likely to be one record's. A name is, and so is
// a code in capitals or in small letters, as people and old systems spell them. Ids that differ in one letter's case are not.
func mayBeOneCode(a, b data.Value) bool {
	x, y := data.Spelling(a.Raw()), data.Spelling(b.Raw())
	isName := !strings.ContainsAny(x, "0123456789") || strings.ContainsAny(x, ` \`)
	return data.SameSpelling(a, b) || isName || x == strings.ToUpper(y) || x == strings.ToLower(y) || y == strings.ToUpper(x) || y == strings.ToLower(x)
}
