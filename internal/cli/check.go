package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

func (a *app) checkCommand() *cobra.Command {
	var asJSON bool
	var stateDir string
	cmd := &cobra.Command{
		Use:   "check JOB [TRANSFER...]",
		Short: "Validate a job, its connections and both schemas, and print the plan",
		Long:  "Validate a job, its connections and both schemas, and print the load plan. It reads the sources for what would stop a run, and writes nothing.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := job.Load(args[0], a.environment())
			var run *runner.Run
			if err == nil {
				run, err = a.prepare(cmd.Context(), j, runner.Options{Transfers: args[1:], State: stateOf(j, stateDir), ReadOnly: true})
			}
			if err != nil {
				return a.printFailure(cmd.Context(), runFlags{json: asJSON}, err)
			}
			defer run.Close()
			if err := run.Check(cmd.Context()); err != nil {
				return a.printFailure(cmd.Context(), runFlags{json: asJSON}, err)
			}
			if asJSON {
				return printJSON(a.stdout, run.Outline())
			}
			printOutline(a.stdout, run.Outline())
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the plan as one JSON object")
	stateFlag(cmd.Flags(), &stateDir, besideJob)
	return cmd
}

var siteNotes = map[runner.Site]string{
	runner.Central:     "  [runs centrally]",
	runner.Split:       "  [starts on the connector, is finished centrally]",
	runner.OnConnector: "  [runs on the connector]",
}

func printOutline(w io.Writer, o runner.Outline) {
	for _, t := range o.Transfers {
		fmt.Fprintf(w, "%s: %s -> %s\n", t.Name, t.From, t.To)
		line := func(format, value string) {
			if value != "" {
				fmt.Fprintf(w, "  "+format+"\n", words.Printable(value))
			}
		}
		line("runs after %s", strings.Join(t.After, ", "))
		how := string(t.Mode)
		if len(t.Key) > 0 {
			how += " by " + strings.Join(t.Key, ", ")
		}
		if t.Newest != "" {
			how += "; the greatest " + t.Newest + " wins"
		}
		line("%s", how)
		line("where %s", t.Where+siteNotes[t.WhereRuns])
		if strings.EqualFold(t.Watermark, endpoint.LogWatermark) {
			line("%s", "reads only the rows that the source's log of changes names")
		} else {
			line("reads only what is past the watermark %s", t.Watermark)
		}
		if t.Mirror && len(t.Key) > 0 {
			line("%s", "sends only what changed since it was last sent")
		}
		if t.Deletes {
			line("%s", "deletes the rows that it loaded and the source no longer has")
		}
		if t.SecondPass {
			what := "sets any closing states"
			if t.Deferred != nil {
				what = "defers " + strings.Join(t.Deferred, ", ") + " where the row is not there yet, and sets them and any closing states"
			}
			line("%s", strings.TrimSuffix(what+" in a second pass, after "+strings.Join(t.SecondAfter, ", "), ", after "))
		}
		if t.Creates {
			line("%s", "creates the table")
		}
		columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, f := range t.Fields {
			fmt.Fprintf(columns, "    %s\t%s\t<- %s\n", words.Printable(f.Name), f.Type, words.Printable(f.From)+siteNotes[f.Runs])
		}
		columns.Flush()
		for _, l := range t.Lookups {
			line("looks up %s", l)
		}
		for _, note := range t.Notes {
			line("note: %s", note)
		}
	}
	for _, name := range o.Views {
		fmt.Fprintf(w, "view %s: made once both its tables exist\n", name)
	}
	fmt.Fprintln(w, "The job is valid.")
}
