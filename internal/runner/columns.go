package runner

import (
	"context"

	"github.com/sluice/sluice/internal/fault"
)

// addColumns gives a transfer's table the columns that its plan needs, and plans it again.
func (p *planner) addColumns(ctx context.Context, t *Transfer) error {
	if t.Plan == nil || t.Plan.NewColumns == nil {
		return nil
	}
	if err := t.target.Features().Widener.AddColumns(ctx, t.Plan.NewColumns); err != nil {
		return fault.At(t.Job.At("new_columns"), err)
	}
	verb := "added"
	if p.dry.world != nil {
		verb = "would add"
	}
	for _, f := range t.Plan.NewColumns {
		t.Progress.Warn(verb + " column " + f.Name + " to " + t.To + ", as " + f.Type.String())
	}
	wider, err := p.opener.openDestination(ctx, t.Job)
	if err != nil {
		return err
	}
	t.target, t.widened = wider, true
	return p.plan(ctx, t, false)
}
