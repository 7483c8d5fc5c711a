package cli

import (
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/estimate"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

func (a *app) estimateCommand() *cobra.Command {
	var asJSON bool
	var opts runner.Options
	var entitlement int64
	cmd := &cobra.Command{
		Use:   "estimate JOB [TRANSFER...]",
		Short: "Say how long a load will take, and what it draws from the daily entitlement",
		Long: "Count what a run would write, and say how long that takes at the rate last measured there, or else at an assumed one.\n" +
			"It reads the sources as a dry run does, and writes nothing.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if entitlement < 1 {
				return fault.Invalidf(fault.Pos{}, "--entitlement takes a number of operations, 1 or more")
			}
			j, err := a.load(args, &opts)
			var e estimate.Estimate
			if err == nil {
				e, err = runner.Estimate(cmd.Context(), j, opts, entitlement)
			}
			switch {
			case err != nil:
				return a.printFailure(cmd.Context(), runFlags{json: asJSON}, err)
			case asJSON:
				return printJSON(a.stdout, e)
			}
			printEstimate(a.stdout, e)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&opts.Full, "full", false, "estimate a run with --full")
	cmd.Flags().Int64Var(&entitlement, "entitlement", estimate.DefaultEntitlement, "the `OPERATIONS` that your tenant's application users have in a day")
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	return cmd
}

func printEstimate(w io.Writer, e estimate.Estimate) {
	fmt.Fprintf(w, "The run should take %s.\n", spellRange(e.Range))
	fmt.Fprintf(w, "It reads %s, which took %s, and would reject %s.\n", words.Plural(e.Read, "row"), report.Seconds(e.ReadSeconds), words.Grouped(e.Rejected))
	for _, d := range e.Destinations {
		fmt.Fprintf(w, "\n%s: %s, %s\n", words.Printable(d.Connection), words.Plural(d.Writes, "write"), spellRange(d.Range))
		if d.Writes == 0 {
			continue
		}
		fmt.Fprintf(w, "  The rate is %s.\n", d.Basis)
		for _, more := range d.MoreUsers {
			fmt.Fprintf(w, "  With %d users: %s, if the database keeps up.\n", more.Users, spellRange(more.Range))
		}
		if d.Real != nil {
			fmt.Fprintf(w, "  This simulator runs fast. At the service's own speed: %s.\n", spellRange(*d.Real))
		}
		if d.Entitlement > 0 {
			fmt.Fprintf(w, "  About %s: %.1f%% of a daily entitlement of %s, which all users share. Plug-ins add to that.\n",
				words.Plural(d.Operations, "operation"), 100*d.Share, words.Grouped(d.Entitlement))
		}
		if d.Share > 1 {
			fmt.Fprintf(w, "  That is more than a day allows: spread it over %.0f days, or buy capacity.\n", math.Ceil(d.Share))
		}
	}
}

func spellRange(r estimate.Range) string {
	span := report.Seconds(r.Least) + " to " + report.Seconds(r.Most)
	switch {
	case r.Least == r.Most:
		return "about " + report.Seconds(r.Most)
	case r.Likely == 0:
		return span
	}
	return "about " + report.Seconds(r.Likely) + " (" + span + ")"
}
