package serve

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/endpoint/edi"
)

// noteOutstanding alerts once on each interchange whose acknowledgement is overdue, and once if it is refused.
func (j *served) noteOutstanding(ctx context.Context) error {
	open, err := j.outstanding(ctx)
	if err != nil {
		return err
	}
	nameOf := func(o edi.Outstanding) string { return fmt.Sprint(o.ID, " ", o.State) }
	var names []string
	for _, o := range open {
		names = append(names, nameOf(o))
	}
	seen, err := j.standing(ctx)
	if err != nil || slices.Equal(names, seen.Unacknowledged) {
		return err
	}
	defer j.changed.send()
	return j.change(ctx, func(s *standing) {
		for _, o := range open {
			if !slices.Contains(s.Unacknowledged, nameOf(o)) {
				j.raise(s, alert{Event: "unacknowledged", Time: time.Now().UTC(), Partner: o.Partner, Reference: o.Reference, Reason: o.State, Text: "needs attention: " + o.Text})
			}
		}
		s.Unacknowledged = names
	})
}

// outstanding returns the job's interchanges that are overdue or were refused.
func (j *served) outstanding(ctx context.Context) ([]edi.Outstanding, error) {
	if len(j.job().EDI.Partners) == 0 {
		return nil, nil
	}
	open, err := (&edi.Desk{Job: j.job(), Ledger: j.interchanges()}).Outstanding(ctx)
	return slices.DeleteFunc(open, func(o edi.Outstanding) bool { return !o.Trouble() }), err
}
