package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/explain"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

func (a *app) explainCommand() *cobra.Command {
	var asJSON bool
	var opts runner.Options
	var q explain.Question
	cmd := &cobra.Command{
		Use:   "explain JOB TRANSFER --key VALUE",
		Short: "Say why one row is as it is, or is missing",
		Long: "Show one row's source line, each field and lookup with its value, what was sent and when, what the destination holds,\n" +
			"and why it was rejected, filtered or superseded. It writes nothing.",
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (q.Key == nil) == (q.Line < 1) {
				return fault.Invalidf(fault.Pos{}, "explain needs either --key or --line")
			}
			j, err := a.load(args, &opts)
			var e explain.Explanation
			if err == nil {
				e, err = runner.Explain(cmd.Context(), j, opts, args[1], q)
			}
			switch {
			case err != nil:
				return a.printFailure(cmd.Context(), runFlags{json: asJSON}, err)
			case asJSON:
				return printJSON(a.stdout, e)
			}
			printExplanation(a.stdout, e)
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&q.Key, "key", nil, "the row's key, or its id with a link; give a `VALUE` for each column of the key")
	cmd.Flags().Int64Var(&q.Line, "line", 0, "the row's `LINE` in its file, or its number in a table, in place of a key")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	return cmd
}

func printExplanation(w io.Writer, e explain.Explanation) {
	say := func(w io.Writer, cells ...string) {
		for i, cell := range cells {
			cells[i] = words.Printable(cell)
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	say(w, strings.TrimSpace(e.Transfer+" "+e.Key)+": "+e.Outcome+inRun(e.Run, e.Time))
	say(w, "  "+e.Reason)
	if e.Line != nil {
		fmt.Fprintln(w)
		say(w, "Source, at "+e.Position+": "+spellCells(e.Line))
	}
	for _, o := range e.Others {
		say(w, "Also at "+o.Position+", "+o.Outcome+": "+o.Reason)
	}
	if len(e.Fields) > 0 {
		fmt.Fprintln(w)
		columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		say(columns, "field", "value", "destination", "from")
		for _, f := range e.Fields {
			value, held := withLabel(f.Value, f.Label), withLabel(f.Destination, f.DestinationLabel)
			switch {
			case e.Line == nil || e.Outcome == "filtered" && f.Value == nil:
				value = "-"
			case f.Problem != "":
				value += " (cannot be loaded)"
			case f.Differs:
				held += " (differs)"
			}
			if !e.InDestination {
				held = "-"
			}
			say(columns, f.Name, value, held, f.From)
		}
		columns.Flush()
	}
	if e.Lookups != nil || e.Writes != nil {
		fmt.Fprintln(w)
	}
	for _, s := range e.Lookups {
		found := "nothing"
		if s.Found != nil {
			found = fmt.Sprintf("%.200s", *s.Found)
		}
		say(w, fmt.Sprintf("%s %.60q in %s, and found %s", strings.TrimPrefix(s.Field+": Looked for", ": "), s.Key, s.In, found))
	}
	for _, write := range e.Writes {
		line := "Sent" + inRun(write.Run, write.Time) + ", " + write.Outcome
		if write.Undone {
			line += " and since undone"
		}
		say(w, strings.TrimSuffix(line+": "+spellCells(write.Sent), ": "))
	}
}

func inRun(id string, ended time.Time) string {
	if id == "" {
		return ""
	}
	return " in run " + id + " (" + ended.UTC().Format(time.DateTime) + " UTC)"
}

func spellCells(cells []explain.Cell) string {
	var parts []string
	for _, c := range cells {
		parts = append(parts, c.Name+" "+withLabel(c.Value, ""))
	}
	return strings.Join(parts, ", ")
}

func withLabel(value *string, label string) string {
	switch {
	case value == nil:
		return "null"
	case label != "":
		return fmt.Sprintf("%.40s (%.40s)", *value, label)
	case utf8.RuneCountInString(*value) > 60:
		return fmt.Sprintf("%.60q…", *value)
	}
	return strconv.Quote(*value)
}
