package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/link"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

func (a *app) linksCommand() *cobra.Command {
	var opts runner.Options
	var out, in string
	var yes bool
	cmd := &cobra.Command{
		Use:   "links JOB [TRANSFER...]",
		Short: "Export each linked row's id in the source and in the destination",
		Long: "Print, as CSV, the two ids of each row that a transfer with a link has loaded.\n" +
			"Where the destination assigns its ids, --import takes such a file back.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.load(args, &opts)
			switch {
			case err != nil:
				return err
			case in != "" && out != "":
				return fault.Invalidf(fault.Pos{}, "--import and --out contradict each other")
			case in != "":
				return a.importLinks(cmd.Context(), j, opts, in, yes)
			}
			return a.exportLinks(cmd.Context(), j, opts, out)
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "write to `FILE`: .csv, .xlsx or .jsonl (default: standard output)")
	cmd.Flags().StringVar(&in, "import", "", "keep the pairs in this `FILE`, in place of any with the same ids")
	yesFlag(cmd, &yes)
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	return cmd
}

func (a *app) exportLinks(ctx context.Context, j *job.Job, opts runner.Options, path string) error {
	if err := a.checkOutput(j, "--out", path); err != nil {
		return err
	}
	rows, err := runner.Links(ctx, j, opts)
	if err != nil {
		return err
	}
	return a.writeOut(path, func(w io.Writer) error {
		export, err := report.ExportTo(w, cmp.Or(filepath.Ext(path), ".csv"), link.Columns...)
		if err != nil {
			return err
		}
		for _, r := range rows {
			err = cmp.Or(err, export.Add(r.Transfer, r.System, r.Source, r.ID))
		}
		return cmp.Or(err, export.Close())
	})
}

func (a *app) importLinks(ctx context.Context, j *job.Job, opts runner.Options, path string, yes bool) error {
	path, err := filepath.Abs(path)
	if err == nil {
		err = a.confirm(ctx, j, yes)
	}
	if err != nil {
		return err
	}
	imported, err := runner.ImportLinks(ctx, j, opts, path)
	if err == nil {
		fmt.Fprintf(a.stdout, "Imported %s.\n", words.Plural(imported, "pair"))
	}
	return err
}
