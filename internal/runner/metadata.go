package runner

import (
	"context"
	"io"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/plan"
)

// SaveMetadata writes the metadata of a connection whose driver can save it: that of the
// tables which the job uses, and of those listed. The tables in withRows bring their rows.
func SaveMetadata(ctx context.Context, j *job.Job, opts Options, connection string, tables, withRows []string, w io.Writer) error {
	r, err := Prepare(ctx, j, opts)
	if err != nil {
		return err
	}
	defer r.Close()
	store, err := r.opener.connections.open(ctx, connection)
	if err != nil {
		return err
	}
	// A transfer whose source is not there yet has not been planned.
	for _, t := range r.Transfers {
		for _, ref := range plan.Referrals(t.Job, t.destination.Describe(), nil) {
			if end, _ := j.Target(t.Job, ref.Reference); end.Connection == connection {
				tables = append(tables, end.Table)
			}
		}
	}
	return store.SaveMetadata(ctx, w, tables, withRows)
}
