package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/undo"
	"github.com/sluice/sluice/internal/words"
)

func (a *app) undoCommand() *cobra.Command {
	var asJSON bool
	var opts runner.Options
	var o runner.UndoOptions
	cmd := &cobra.Command{
		Use:   "undo JOB",
		Short: "Take back a Dataverse run",
		Long: "Delete the rows that a run created in Dataverse, and restore those that it overwrote. Without --yes it only says what it would do.\n" +
			"A row that was edited since, or has gained children, is left. It exits 3 if any row is left or lost.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.load(args, &opts)
			if err == nil && o.All && o.Run != "" {
				err = fault.Invalidf(fault.Pos{}, "--all and --run contradict each other")
			}
			if err != nil {
				return a.printFailure(cmd.Context(), runFlags{json: asJSON}, err)
			}
			u, err := runner.Undo(cmd.Context(), j, opts, o)
			a.wrote = u.Applied
			if asJSON {
				err = cmp.Or(err, printJSON(a.stdout, u))
			} else if err == nil {
				printUndoing(a.stdout, u)
			}
			if err == nil && u.Applied && slices.ContainsFunc(u.Transfers, func(t undo.Account) bool { return t.Left+t.Lost > 0 }) {
				return errRejects
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.Run, "run", "", "the `ID` of the run (default: the last that wrote)")
	cmd.Flags().BoolVar(&o.All, "all", false, "take back every run that is still on record, latest first")
	cmd.Flags().BoolVarP(&o.Apply, "yes", "y", false, "do it")
	cmd.Flags().BoolVar(&o.Force, "force", false, "take back rows that were edited since, too")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as one JSON object, with every row that is left or lost")
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	return cmd
}

func printUndoing(w io.Writer, u runner.Undoing) {
	headings := []string{"transfer", "to delete", "to restore", "already undone", "left", "lost"}
	fmt.Fprintf(w, "Run %s\n", u.Run)
	for i := 1; i < len(u.Runs); i++ {
		fmt.Fprintf(w, "then run %s\n", u.Runs[i].Run)
	}
	if u.Applied {
		headings[1], headings[2] = "deleted", "restored"
	}
	table := newTable(w, headings...)
	for _, t := range u.Transfers {
		table.row(t.Name, t.Deleted, t.Restored, t.Already, t.Left, t.Lost)
	}
	table.Flush()
	const shown = 20
	for _, t := range u.Transfers {
		for _, r := range t.Rows[:min(len(t.Rows), shown)] {
			fmt.Fprintln(w, words.Printable(fmt.Sprintf("%s: %.100s: %s", t.Name, cmp.Or(r.Key, r.ID), r.Reason)))
		}
		if len(t.Rows) > shown {
			fmt.Fprintf(w, "%s: and %s more, which --json lists\n", words.Printable(t.Name), words.Grouped(int64(len(t.Rows)-shown)))
		}
	}
	if u.Synced != nil {
		fmt.Fprintf(w, "Not undone, as a sync's writes are people's edits: %s\n", words.Printable(strings.Join(u.Synced, ", ")))
	}
	if u.Elsewhere != nil {
		fmt.Fprintf(w, "Not undone, as they do not write to Dataverse: %s\n", words.Printable(strings.Join(u.Elsewhere, ", ")))
	}
	if !u.Applied && len(u.Runs) > 1 {
		fmt.Fprintln(w, "Only the latest run's rows have been looked at. Those of the others may be left too, if they were edited since.")
	}
	if !u.Applied {
		fmt.Fprintln(w, "Nothing was changed. Add --yes to do it. What plug-ins and flows did, such as sending mail, cannot be taken back.")
	} else if u.Earlier != "" {
		fmt.Fprintf(w, "To go further back, add --run %s.\n", u.Earlier)
	}
}
