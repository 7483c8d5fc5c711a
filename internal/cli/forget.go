package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

func (a *app) forgetCommand() *cobra.Command {
	var asJSON bool
	var opts runner.Options
	var o runner.ForgetOptions
	cmd := &cobra.Command{
		Use:   "forget JOB [TRANSFER...]",
		Short: "Drop a job's state, and what Sluice made in its sources",
		Long: "Drop the state of a job or of some transfers, and their replication slots and publications. The next run compares every row.\n" +
			"It leaves the destinations, and records that cannot be rebuilt, such as what was sent to a partner. Without --yes it only says what it would drop, and exits 2.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.load(args, &opts)
			var f runner.Forgetting
			if err == nil {
				f, err = runner.Forget(cmd.Context(), j, opts, o)
			}
			a.wrote = f.Applied
			if err != nil {
				return a.printFailure(cmd.Context(), runFlags{json: asJSON}, err)
			}
			if asJSON {
				err = printJSON(a.stdout, f)
			} else {
				printForgetting(a.stdout, f)
			}
			if err == nil && !o.Apply {
				return fault.Invalidf(fault.Pos{}, "nothing was dropped").WithFix("add --yes to do it")
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&o.Apply, "yes", "y", false, "do it")
	cmd.Flags().BoolVar(&o.Everywhere, "everywhere", false, "also forget the transfers' other destinations, such as those of other environments")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as one JSON object")
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	return cmd
}

func printForgetting(w io.Writer, f runner.Forgetting) {
	verb := "would drop"
	if f.Applied {
		verb = "dropped"
	}
	line := func(t runner.Forgotten, text string) {
		fmt.Fprintln(w, words.Printable(fmt.Sprintf("%s into %s: %s", t.Name, t.To, text)))
	}
	for _, t := range f.Transfers {
		dropped := t.Dropped
		if t.State {
			dropped = slices.Concat([]string{"the state"}, dropped)
		}
		if len(dropped) == 0 {
			line(t, "there is nothing to drop")
		} else {
			line(t, verb+" "+strings.Join(dropped, ", "))
		}
		for _, left := range t.Left {
			line(t, "an administrator must drop "+left)
		}
	}
	for _, t := range f.Elsewhere {
		line(t, "left, as the job now names another destination; --everywhere takes it too")
	}
}
