package engine

import (
	"context"
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/spill"
)

// A Surveyor is told what a run would make of each row of a source. A row lasts until the call returns.
type Surveyor interface {
	// Winner is given a row that would be written, spelled as the destination
	// would store it. orphans are its fields that refer to a row which is not there.
	Winner(origin data.Origin, row []data.Value, orphans []int) error
	// Twin is given a row whose key the destination cannot tell from another's.
	Twin(row []data.Value) error
	// SetAside is given the key of a row that is filtered or rejected.
	SetAside(key data.Key) error
}

// Survey reads and maps the whole source, and writes nothing. t's state is only its
// place to work. The rows that would not be written are counted in t's Progress.
func Survey(ctx context.Context, t Transfer, s Surveyor) error {
	whole := *t.Plan
	whole.Watermark = -1
	t.Plan, t.Once, t.Deferred, t.settled = &whole, nil, loadedReferences(&whole), true
	reading := &task{Transfer: t, load: whole.Load, verifying: true}
	reading.rejects = progress.NewRejects(func(context.Context, []data.Reject, bool) error { return nil }, t.Progress)
	reading.load.Mode = endpoint.Upsert // an append needs no account of its content here
	return survey{reading, s}.run(ctx)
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

type survey struct {
	*task
	to Surveyor
}

func (s survey) run(ctx context.Context) error {
	file := spill.New(s.State.Dir())
	defer file.Close()
	rows := s.newRowFile(file)
	var planner *mirror.ChangePlanner // with no key, no row loses
	if len(s.load.Key) > 0 {
		planner = mirror.NewChangePlanner(file, mirror.Rules{Ranked: s.load.Newest >= 0, Spelled: mapper.SpelledKey(s.load)})
	}
	sc := &scanner{task: s.task, watermark: &watermark{task: s.task}}
	_, err := sc.scan(ctx, func(c *chunk) error {
		for _, key := range c.present {
			if err := s.to.SetAside(key.Key); err != nil {
				return err
			}
		}
		return rows.add(c, planner)
	})
	wins := func(int) bool { return true }
	if err == nil && planner != nil {
		wins, err = s.pickWinners(ctx, planner, rows)
	}
	if err != nil {
		return err
	}
	return s.tellWinners(ctx, rows.rows(wins))
}

// pickWinners counts the rows that a run would not write, and returns what tells the others.
func (s survey) pickWinners(ctx context.Context, planner *mirror.ChangePlanner, rows *rowFile) (wins func(int) bool, err error) {
	result, err := planner.Resolve(ctx, mirror.NewSnapshot(s.State.Dir(), false), false, nil)
	if err != nil {
		return nil, err
	}
	s.Progress.Superseded.Add(int64(rows.count - result.Sending - len(result.Twins)))
	s.Progress.Rejected.Add(int64(len(result.Twins)))
	if len(result.Twins) > 0 {
		for row, err := range rows.rows(func(n int) bool { _, ok := result.Twins[n]; return ok }) {
			if err == nil {
				err = s.to.Twin(row.Values)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return func(n int) bool { return result.Fate(n) == mirror.Send }, nil
}

func (s survey) tellWinners(ctx context.Context, winners iter.Seq2[*write.Row, error]) error {
	names := s.load.Schema.Names()
	normalizer := s.Plan.Destination.Features().Normalizer
	if normalizer == nil || !normalizer.Normalizes(names) {
		for r, err := range winners {
			if err == nil {
				err = s.tell(r.Origin, r.Values, r.Waiting())
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	var row []data.Value
	for p, err := range write.InBatches(winners, write.MatchRows, func(*write.Row) bool { return true }) {
		if err == nil {
			p.Rows, err = normalizer.Normalize(ctx, names, p.Rows)
		}
		for i := 0; err == nil && i < p.Len(); i++ {
			row = p.Rows.Row(i, row)
			err = s.tell(p.Rows.Origins[i], row, p.States[i].Waiting())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s survey) tell(origin data.Origin, row []data.Value, waiting data.Value) error {
	var orphans []int
	mapper.EachWaiting(s.Plan, waiting, func(field int, _ []data.Value) {
		if row[field].Kind() == data.Unset {
			orphans = append(orphans, field)
		}
	})
	return s.to.Winner(origin, row, orphans)
}
