package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/explain"
	"github.com/sluice/sluice/internal/fault"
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
				lines := func(ctx context.Context, transfer string, rejects []data.Reject) ([][]explain.Cell, error) {
					return runner.SourceLines(ctx, j, opts, transfer, rejects)
				}
				if err := a.saveRejects(cmd.Context(), out, all, lines); err != nil {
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
	cmd.Flags().StringVarP(&out, "out", "o", "", "also write every reject, with its source row, to `FILE`: .csv, .xlsx or .jsonl")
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

// sourceLines finds the source rows of a transfer's rejects.
type sourceLines func(ctx context.Context, transfer string, rejects []data.Reject) ([][]explain.Cell, error)

// saveRejects exports each reject with its source row. A source that cannot be read now costs only those columns.
func (a *app) saveRejects(ctx context.Context, path string, all iter.Seq2[transferRejects, error], lines sourceLines) error {
	var exported []report.Rejects
	for t, err := range all {
		if err != nil {
			return err
		}
		if len(t.rows) == 0 {
			continue
		}
		found, err := lines(ctx, t.transfer, t.rows)
		if err != nil {
			a.notice("warning: the rejects of " + t.transfer + " are exported without their source rows: " + fault.Redact(err.Error()))
		}
		exported = append(exported, report.Rejects{Transfer: t.transfer, Rows: t.rows, Lines: found})
	}
	columns, rows := report.RejectTable(exported)
	export, err := report.NewExport(path, columns...)
	if err != nil {
		return err
	}
	return export.AddAll(rows)
}

func printRejects(w io.Writer, all iter.Seq2[transferRejects, error], what string) error {
	some := false
	for t, err := range all {
		if err != nil {
			return err
		}
		some = some || len(t.rows) > 0
		for _, c := range runner.Causes(t.rows) {
			fmt.Fprintln(w)
			printCause(w, t.transfer, c, what, len(c.Samples))
		}
	}
	if !some {
		fmt.Fprintf(w, "No rows are %s.\n", what)
	}
	return nil
}

// printCause prints a cause, and that many of its samples.
func printCause(w io.Writer, transfer string, c runner.Cause, what string, samples int) {
	count, cause := words.Plural(c.Rows, "row")+" "+what, c.String()
	if why, held := strings.CutPrefix(cause, engine.CauseDeleteHeld); held {
		count, cause = words.Plural(c.Rows, "delete")+" held back", why
	}
	fmt.Fprintf(w, "%s: %s: %s\n", transfer, count, words.Printable(cause))
	for _, r := range c.Samples[:min(len(c.Samples), samples)] {
		fmt.Fprintf(w, "  %s\n", words.Printable(sampleLine(r)))
	}
	if more := c.Rows - int64(samples); more > 0 && samples > 1 {
		fmt.Fprintf(w, "  and %s more\n", words.Grouped(more))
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
