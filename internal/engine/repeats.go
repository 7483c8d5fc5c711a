package engine

import (
	"context"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A service that assigns ids keeps no ledger, and its rows' ids say nothing of where they came from.
// Only the state knows what was appended there. Where that may be wrong, the user decides.

func (t *task) errMayRepeat(format string, args ...any) error {
	return fault.Invalidf(t.Plan.Job.Pos, format, args...).
		WithFix("set key (--key for copy); or run with --in-doubt resend to add the rows anyway")
}

// refuseRepeats stops a state's first append if the destination holds one of its first rows.
func (in idSeeder) refuseRepeats(ctx context.Context, arrivals []*arrival, rows *rowFile) error {
	if in.empty || in.Plan.Guarded || in.Full || in.InDoubt == endpoint.Resend {
		return nil
	}
	probes, err := in.probes(arrivals, rows)
	if err != nil {
		return err
	}
	for _, p := range probes {
		there, err := in.holdsAlike(ctx, in.load.Schema.Project(in.Plan.Plain()), p.rows)
		if err != nil {
			return err
		}
		if there {
			return in.errMayRepeat("%s holds rows like those of %s, which may have been added under a state that is gone", in.place(), p.what())
		}
	}
	return nil
}

// holdsAlike reports whether a row of the destination has all the values of one of those, but for its nulls.
func (in idSeeder) holdsAlike(ctx context.Context, columns data.Schema, rows *data.Batch) (bool, error) {
	by := searchable(columns, rows)
	if by == nil {
		rows = rows.Take([]int{0})
		by = searchable(columns, rows)
	}
	if by == nil {
		return false, nil
	}
	found, err := in.Destination.Find(ctx, columns.Project(by).Names(), rows.Project(by), columns.Names())
	for i, k := range found.Keys {
		alike := true
		for c := range columns {
			sent := rows.Cols[c].At(k)
			alike = alike && (sent.Absent() || columns[c].Holds(sent, found.Rows.Cols[c].At(i)))
		}
		if alike {
			return true, nil
		}
	}
	return false, err
}
