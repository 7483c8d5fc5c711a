package cli

import (
	"bytes"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/endpoint/jobfiles"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
)

func (a *app) reportCommand() *cobra.Command {
	var opts runner.Options
	var out, id string
	cmd := &cobra.Command{
		Use:   "report JOB --out FILE",
		Short: "Write one self-contained HTML page on how a job stands",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.load(args, &opts)
			if err == nil {
				err = a.checkOutput(j, "--out", out)
			}
			if err != nil {
				return err
			}
			store, err := runner.ReadState(cmd.Context(), j, opts.State)
			if err != nil {
				return err
			}
			defer store.Close()
			history := runner.History{Store: store, Job: j}
			record, err := history.Find(cmd.Context(), id)
			if err != nil {
				return err
			}
			page, err := report.NewPage(cmd.Context(), history, record)
			if err != nil {
				return err
			}
			return a.writeOut(out, page.Write)
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "write the page to `FILE` (default: standard output)")
	cmd.Flags().StringVar(&id, "run", "", "show the job as it stood after the run with this `ID` (default: the last)")
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	return cmd
}

// checkOutput refuses the file that a flag names, if writing it would destroy something.
func (a *app) checkOutput(j *job.Job, flag, path string) error {
	if path == "" || path == "-" {
		return nil
	}
	use := jobfiles.UseOf(j, path)
	if in, ok := a.stdin.(*os.File); ok && use == "" && isRegularFile(in, path) {
		use = "standard input"
	}
	if use == "" {
		return nil
	}
	return fault.Invalidf(fault.Pos{}, "%s would overwrite %s, which is %s", flag, path, use).WithFix("name another file")
}

// isRegularFile reports whether an open file is the regular one at that path.
func isRegularFile(open *os.File, path string) bool {
	a, errA := open.Stat()
	b, errB := os.Stat(path)
	return errA == nil && errB == nil && a.Mode().IsRegular() && os.SameFile(a, b)
}

// writeOut writes a result to standard output or, once it is whole, to a file that only its owner can read.
func (a *app) writeOut(path string, write func(io.Writer) error) error {
	var result bytes.Buffer
	if err := write(&result); err != nil {
		return err
	}
	if path == "" || path == "-" {
		_, err := result.WriteTo(a.stdout)
		return err
	}
	if err := os.WriteFile(path, result.Bytes(), 0o600); err != nil {
		return &fault.Error{Class: fault.Invalid, Err: err}
	}
	return nil
}
