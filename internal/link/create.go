package link

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// create adds some rows of a write, and keeps their pairs.
func (s *sink) create(ctx context.Context, w endpoint.Write, rows []int, r *endpoint.Result) error {
	switch {
	case rows == nil:
		return nil
	case s.table.outside == nil:
		return s.createPaired(ctx, w, rows, r)
	}
	if err := s.refuseRepeats(ctx, w, rows); err != nil {
		return err
	}
	rows, err := s.settleDoubts(ctx, w, rows, r)
	if err != nil || rows == nil {
		return err
	}
	return s.createAnnounced(ctx, w, rows, r)
}

// createPaired has the destination store each pair in the transaction of its row.
func (s *sink) createPaired(ctx context.Context, w endpoint.Write, rows []int, r *endpoint.Result) error {
	create := s.part(w, rows, nil)
	create.Op = endpoint.Create
	var dead []string
	for _, row := range rows {
		source := s.sourceID(w, row)
		create.Pairings = append(create.Pairings, s.pairs.record(s.pairOf(w, row, data.Value{})))
		if _, known := s.pairs.idOf(source); known {
			dead = append(dead, source) // somebody has deleted its row
		}
	}
	if err := s.pairs.amend(ctx, nil, dead); err != nil {
		return err
	}
	created, err := s.send(ctx, create)
	if err != nil {
		return err
	}
	addResult(r, created, rows)
	made := s.made(w, rows, created)
	displaced := s.pairs.displaced(made)
	s.pairs.learn(made, displaced)
	if err := s.pairs.amend(ctx, nil, displaced); err != nil {
		return err
	}
	return s.displaceOtherSystems(ctx, made)
}

// displaceOtherSystems drops the pairs that other systems have for the ids of new rows.
func (s *sink) displaceOtherSystems(ctx context.Context, made []Pair) error {
	ids := make([]Pair, len(made))
	for i, pair := range made {
		ids[i].ID = pair.ID
	}
	for _, other := range s.table.pairs {
		if other == s.pairs {
			continue
		}
		if err := other.amend(ctx, nil, other.displaced(ids)); err != nil {
			return err
		}
	}
	return nil
}

// made returns the pairs of the rows that a write created.
func (s *sink) made(w endpoint.Write, rows []int, created endpoint.Result) (pairs []Pair) {
	for i := 0; created.Returned != nil && i < len(rows); i++ {
		if id := created.Returned.Cols[0].At(i); !id.Absent() {
			pairs = append(pairs, s.pairOf(w, rows[i], id))
		}
	}
	return pairs
}

// createAnnounced records that the rows are being created, creates them, and records their ids. A row that gets no answer stays announced.
func (s *sink) createAnnounced(ctx context.Context, w endpoint.Write, rows []int, r *endpoint.Result) error {
	var announced []Pair
	for _, row := range rows {
		announced = append(announced, Pair{Source: s.sourceID(w, row)})
	}
	if err := s.pairs.amend(ctx, announced, nil); err != nil {
		return err
	}
	create := s.part(w, rows, nil)
	create.Op = endpoint.Create
	created, err := s.send(ctx, create)
	failures := created.Failed
	for i := 0; err != nil && i < len(rows); i++ {
		failures = append(failures, endpoint.Failure{Row: i, Err: err})
	}
	var refused []string
	for _, f := range failures {
		if source := announced[f.Row].Source; fault.MayHaveApplied(f.Err) {
			s.unanswered.Store(source, true)
		} else {
			refused = append(refused, source)
		}
	}
	made := s.made(w, rows, created)
	if err := s.pairs.amend(context.WithoutCancel(ctx), made, append(refused, s.pairs.displaced(made)...)); err != nil {
		return err
	}
	addResult(r, created, rows)
	return err
}

// settleDoubts deals with the rows whose earlier create got no answer, and returns those that are to be created.
func (s *sink) settleDoubts(ctx context.Context, w endpoint.Write, rows []int, r *endpoint.Result) (fresh []int, _ error) {
	for _, row := range rows {
		source := s.sourceID(w, row)
		if id, known := s.pairs.idOf(source); !known || !id.Absent() {
			fresh = append(fresh, row)
			continue
		}
		id, certain, err := s.findByUniqueKey(ctx, w.Rows.Take([]int{row}))
		_, lostJustNow := s.unanswered.Load(source)
		switch {
		case err != nil:
			return nil, err
		case !id.Absent() && s.pairs.sourceOf(id).Absent():
			err = s.adopt(ctx, w, row, id, r)
		case certain, s.load.InDoubt == endpoint.Resend && !lostJustNow:
			fresh = append(fresh, row)
		default:
			r.Failed = append(r.Failed, endpoint.Failure{Row: row, Err: errMayExist})
		}
		if err != nil {
			return nil, err
		}
	}
	return fresh, nil
}

var errMayExist = &fault.Error{
	Class: fault.BadRow, Msg: endpoint.ErrMayExist.Msg,
	Fix: "look for it in the destination; if it is there, pair it with sluice links --import, and otherwise run with --in-doubt resend",
}

// adopt pairs a row with the one that its lost create made, and brings that up to date.
func (s *sink) adopt(ctx context.Context, w endpoint.Write, row int, id data.Value, r *endpoint.Result) error {
	if err := s.pairs.amend(ctx, []Pair{s.pairOf(w, row, id)}, nil); err != nil {
		return err
	}
	ids := make([]data.Value, w.Rows.Len())
	ids[row] = id
	w.Op, w.Children = endpoint.Update, nil
	updated, err := s.send(ctx, s.part(w, []int{row}, ids))
	addResult(r, updated, []int{row})
	return err
}

// findByUniqueKey looks for one row by columns that the destination keeps unique. certain is set if it has such columns.
func (s *sink) findByUniqueKey(ctx context.Context, row *data.Batch) (id data.Value, certain bool, err error) {
	for _, names := range s.table.Destination.Describe().Unique {
		var columns []int
		for _, name := range names {
			columns = append(columns, s.load.Schema.Index(name))
		}
		if slices.ContainsFunc(columns, func(c int) bool { return c < 0 || row.Cols[c].At(0).Absent() }) {
			continue
		}
		found, err := s.table.Find(ctx, names, row.Project(columns), []string{s.table.identity().Name})
		if err == nil && len(found.Keys) == 1 {
			id = found.Rows.Cols[0].At(0)
		}
		return id, true, err
	}
	return id, false, nil
}

// refuseRepeats stops a load that has no pairs, if the destination holds most of its first rows already.
func (s *sink) refuseRepeats(ctx context.Context, w endpoint.Write, rows []int) error {
	const sampled, mostColumns, longest = 20, 3, 200
	s.guard <- struct{}{}
	defer func() { <-s.guard }()
	if s.guarded {
		return nil
	}
	sample := w.Rows.Take(rows[:min(len(rows), sampled)])
	var by []int
	for c, f := range s.load.Schema {
		usable := c != s.key && f.Kind == data.Text && f.Choices == nil
		for i := range sample.Len() {
			v := sample.Cols[c].At(i)
			usable = usable && v.Raw() != "" && len(v.Raw()) <= longest
		}
		if usable && len(by) < mostColumns {
			by = append(by, c)
		}
	}
	if by != nil {
		found, err := s.table.Find(ctx, s.load.Schema.Project(by).Names(), sample.Project(by), nil)
		if err != nil {
			return err
		}
		if there := len(slices.Compact(slices.Sorted(slices.Values(found.Keys)))); 2*there > sample.Len() {
			return fault.Invalidf(fault.Pos{}, "%s holds rows like the source's, and the state has no pairs of ids for them", s.table.Describe().Place).
				WithFix("restore the state, or bring the pairs back with sluice links --import; if the rows are others, run with --in-doubt resend")
		}
	}
	s.guarded = true
	return nil
}
