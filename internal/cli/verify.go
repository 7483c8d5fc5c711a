package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/verify"
	"github.com/sluice/sluice/internal/words"
)

func (a *app) verifyCommand() *cobra.Command {
	var asJSON, repair, yes bool
	var opts runner.Options
	var out string
	cmd := &cobra.Command{
		Use:   "verify JOB [TRANSFER...]",
		Short: "Read the destination back and compare it with the mapped source",
		Long:  "Read the destination back and compare every key, field and link with the mapped source. It exits 3 if a row is missing, different or extra.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.load(args, &opts)
			if err == nil {
				err = a.checkOutput(j, "--out", out)
			}
			if err == nil && repair {
				err = a.confirm(cmd.Context(), j, yes)
			}
			if err != nil {
				return a.printFailure(cmd.Context(), runFlags{json: asJSON}, err)
			}
			var found runner.Found
			finish := func() error { return nil }
			if out != "" {
				export, err := report.NewExport(out, "transfer", "difference", "key", "position", "column", "source", "destination")
				if err != nil {
					return err
				}
				finish, found = export.Close, func(transfer string, d verify.Difference) error {
					d = d.Labelled()
					return export.Add(transfer, d.Kind, d.Key, d.Position, d.Column, *cmp.Or(d.Source, new("")), *cmp.Or(d.Destination, new("")))
				}
			}
			v, err := runner.Verify(cmd.Context(), j, opts, repair, found)
			err = cmp.Or(err, finish())
			if asJSON {
				err = cmp.Or(err, printJSON(a.stdout, v))
			} else if err == nil {
				printVerification(a.stdout, v)
			}
			if err == nil && !v.Clean() {
				return errRejects
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as one JSON object")
	cmd.Flags().BoolVar(&repair, "repair", false, "first rewrite the rows that are missing or different, as mode and newest allow")
	cmd.Flags().StringVarP(&out, "out", "o", "", "also write every difference to `FILE`: .csv, .xlsx or .jsonl")
	yesFlag(cmd, &yes)
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	return cmd
}

func printVerification(w io.Writer, v runner.Verification) {
	table := newTable(w, "transfer", "read", "matching", "missing", "different", "extra", "kept", "rejected", "repaired")
	for _, t := range v.Transfers {
		table.row(t.Name, t.Read, t.Matching, t.Missing, t.Different, t.Extra, t.Kept, t.Rejected, t.Repaired)
	}
	table.Flush()

	spell := func(value *string) string {
		if value == nil {
			return "null"
		}
		return fmt.Sprintf("%.60q", *value)
	}
	for _, t := range v.Transfers {
		say := func(format string, args ...any) {
			fmt.Fprintln(w, words.Printable(t.Name+": "+fmt.Sprintf(format, args...)))
		}
		for _, total := range t.Totals {
			if total.Source == total.Destination {
				say("%s adds up to %s at both ends", total.Column, words.Amount(total.Source, total.Money))
			} else {
				say("%s adds up to %s in the source, and %s in the destination", total.Column, words.Amount(total.Source, total.Money), words.Amount(total.Destination, total.Money))
			}
		}
		if t.Unchecked != nil {
			say("not compared, as written once or changing with every run: %s", strings.Join(t.Unchecked, ", "))
		}
		for _, note := range t.Notes {
			say("%s", note)
		}
		for _, d := range t.Samples {
			d = d.Labelled()
			line := fmt.Sprintf("%s: key %.60s", d.Kind, d.Key)
			if d.Position != "" {
				line += " (" + d.Position + ")"
			}
			if d.Column != "" {
				line += fmt.Sprintf(": %s is %s, and should be %s", d.Column, spell(d.Destination), spell(d.Source))
			}
			say("%s", line)
		}
		if t.Wrong() > int64(len(t.Samples)) {
			say("there are more; --out FILE lists them all")
		}
	}
	compared := slices.DeleteFunc(slices.Clone(v.Transfers), func(t runner.TransferVerdict) bool { return !t.Compared() })
	switch {
	case !v.Clean():
	case len(compared) == len(v.Transfers):
		fmt.Fprintln(w, "No row is missing, different or extra.")
	case len(compared) > 0:
		fmt.Fprintf(w, "No row is missing, different or extra in the %d of %d transfers that could be compared.\n", len(compared), len(v.Transfers))
	default:
		fmt.Fprintln(w, "Nothing could be compared.")
	}
}
