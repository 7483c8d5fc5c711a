package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

type transferRejects struct {
	transfer string
	rows     []data.Reject
}

func (a *app) rejectsCommand() *cobra.Command {
	var asJSON, superseded bool
	var opts runner.Options
	var out string
	cmd := &cobra.Command{
		Use:   "rejects JOB [TRANSFER...]",
		Short: "List the open rejects, grouped by cause",
		Long:  "List the open rejects, grouped by cause. Mend the source or the job and run again: each is retried from the current source.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.load(args, &opts)
			if err == nil {
				err = a.checkOutput(j, "--out", out)
			}
			if err != nil {
				return err
			}
			transfers, err := runner.Select(j, opts.Transfers)
			if err != nil {
				return err
			}
			store, err := runner.ReadState(cmd.Context(), j, opts.State)
			if err != nil {
				return err
			}
			defer store.Close()
			all := func(yield func(transferRejects, error) bool) {
				for _, t := range transfers {
					if rows, err := runner.Rejects(cmd.Context(), store, j, t, superseded); !yield(transferRejects{t.Name, rows}, err) {
						return
					}
				}
			}
			if out != "" {
				if err := saveRejects(out, all); err != nil {
					return err
				}
			}
			switch {
			case asJSON:
				return writeRejects(a.stdout, all)
			case superseded:
				return printRejects(a.stdout, all, "superseded")
			}
			return printRejects(a.stdout, all, "rejected")
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every row, as one JSON object a line")
	cmd.Flags().BoolVar(&superseded, "superseded", false, "list the rows that lost their key to a row with other values")
	cmd.Flags().StringVarP(&out, "out", "o", "", "also write every row to `FILE`: .csv, .xlsx or .jsonl")
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	return cmd
}

// eachReject calls visit with the cells of each reject.
func eachReject(all iter.Seq2[transferRejects, error], visit func(cells ...string) error) error {
	for t, err := range all {
		for i := 0; err == nil && i < len(t.rows); i++ {
			err = visit(report.RejectCells(t.transfer, t.rows[i])...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeRejects(w io.Writer, all iter.Seq2[transferRejects, error]) error {
	type line struct {
		Transfer string `json:"transfer"`
		Key      string `json:"key"`
		Position string `json:"position"`
		Column   string `json:"column"`
		Value    string `json:"value"`
		Reason   string `json:"reason"`
	}
	out := bufio.NewWriter(w)
	return cmp.Or(eachReject(all, func(c ...string) error { return printJSON(out, line{c[0], c[1], c[2], c[3], c[4], c[5]}) }), out.Flush())
}

func saveRejects(path string, all iter.Seq2[transferRejects, error]) error {
	export, err := report.NewExport(path, report.RejectColumns...)
	if err != nil {
		return err
	}
	return cmp.Or(eachReject(all, export.Add), export.Close())
}

func printRejects(w io.Writer, all iter.Seq2[transferRejects, error], what string) error {
	some := false
	for t, err := range all {
		if err != nil {
			return err
		}
		some = some || len(t.rows) > 0
		printCauses(w, t.transfer, runner.Causes(t.rows), what)
	}
	if !some {
		fmt.Fprintf(w, "No rows are %s.\n", what)
	}
	return nil
}

func printCauses(w io.Writer, transfer string, causes []runner.Cause, what string) {
	for _, c := range causes {
		count, cause := words.Plural(c.Rows, "row")+" "+what, c.String()
		if why, held := strings.CutPrefix(cause, engine.CauseDeleteHeld); held {
			count, cause = words.Plural(c.Rows, "delete")+" held back", why
		}
		fmt.Fprintf(w, "\n%s: %s: %s\n", transfer, count, words.Printable(cause))
		for _, r := range c.Samples {
			fmt.Fprintf(w, "  %s\n", words.Printable(sampleLine(r)))
		}
		if more := c.Rows - int64(len(c.Samples)); more > 0 {
			fmt.Fprintf(w, "  and %s more\n", words.Grouped(more))
		}
	}
}

func sampleLine(r data.Reject) string {
	s := r.Origin.String()
	if r.Key != "" {
		s += fmt.Sprintf("  key %.60s", r.Key)
	}
	if r.Value != "" {
		s += fmt.Sprintf("  value %.60q", r.Value)
	}
	if r.Detail != "" {
		s += "  (" + r.Detail + ")"
	}
	return s
}
