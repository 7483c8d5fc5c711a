package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/runner"
)

func (a *app) runsCommand() *cobra.Command {
	var asJSON bool
	var limit int
	var opts runner.Options
	cmd := &cobra.Command{
		Use:   "runs JOB",
		Short: "List a job's runs, latest first",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.load(args, &opts)
			if err != nil {
				return err
			}
			store, err := runner.ReadState(cmd.Context(), j, opts.State)
			if err != nil {
				return err
			}
			defer store.Close()
			records, err := runner.History{Store: store, Job: j}.Latest(cmd.Context(), limit)
			if err != nil {
				return err
			}
			if !asJSON {
				return printRuns(a.stdout, records)
			}
			for _, r := range records {
				err = cmp.Or(err, printJSON(a.stdout, struct {
					runner.Summary
					Undone bool `json:"undone,omitempty"`
				}{r.Summary, r.Undone}))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one summary a line")
	cmd.Flags().IntVar(&limit, "limit", 0, "list only the latest `N`")
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	return cmd
}

func printRuns(w io.Writer, records []runner.Record) error {
	if records == nil {
		_, err := fmt.Fprintln(w, "The job has not run into these destinations.")
		return err
	}
	table := newTable(w, "run", "started (UTC)", "status", "read", "created", "updated", "rejected", "deleted", "seconds", "since then")
	for _, r := range records {
		s, total, since := r.Summary, r.Summary.Total(), ""
		switch {
		case r.Undone:
			since = "undone"
		case r.Verification != nil && r.Verification.Clean():
			since = "verified"
		case r.Verification != nil:
			since = "verify differs"
		}
		table.row(s.Run, s.Started.UTC().Format(time.DateTime), s.Status, total.Read, total.Created, total.Updated, total.Rejected, total.Deleted, fmt.Sprintf("%.1f", s.Seconds), since)
	}
	return table.Flush()
}
