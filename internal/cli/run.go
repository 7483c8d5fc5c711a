package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/machine"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

// runFlags are what run and copy have in common.
type runFlags struct {
	runner.Options
	json, quiet, verbose bool
	rejects, misses      string
}

func (f *runFlags) register(cmd *cobra.Command, defaultState string) {
	set := cmd.Flags()
	set.BoolVar(&f.json, "json", false, "print the summary as one JSON object")
	set.BoolVarP(&f.quiet, "quiet", "q", false, "show no progress")
	set.BoolVarP(&f.verbose, "verbose", "v", false, "print every cause of rejects with its samples, and what each lookup cost")
	set.StringVar(&f.misses, "misses", "", "write the values that missed into `DIR`, as maps to fill in")
	stateFlag(set, &f.State, defaultState)
	set.BoolVar(&f.DryRun, "dry-run", false, "give the counts and rejects that a run would, and write nothing")
	set.Func("limit", "take only the first `N` source rows", func(s string) (err error) {
		f.Limit, err = strconv.ParseInt(s, 10, 64)
		if err != nil || f.Limit < 1 {
			return errors.New("it takes a number of rows, 1 or more")
		}
		return nil
	})
	set.Func("shard", "load one part of the keys, as `I/N` with I from 0", func(s string) (err error) {
		f.Shard, err = parseShard(s)
		return err
	})
	set.BoolVar(&f.Full, "full", false, "forget what was sent: compare every row with the destination, and append again")
	set.BoolVar(&f.Resume, "resume", false, "take an append's changed source as a correction, retry the rejects of files taken once, and keep the rows held back as edits")
	set.Func("in-doubt", "settle the rows that may or may not be in the destination: `resend|skip`", func(s string) error {
		f.InDoubt = endpoint.InDoubt(s)
		if f.InDoubt != endpoint.Resend && f.InDoubt != endpoint.Skip {
			return errors.New("it takes resend, to create them again, or skip, to take them as created")
		}
		return nil
	})
	set.StringVar(&f.rejects, "rejects", "", "also write the rejects to `FILE`: .csv, .xlsx or .jsonl")
}

func stateFlag(set *pflag.FlagSet, location *string, byDefault string) {
	set.StringVar(location, "state", "", "keep state in this folder or postgres:// database, `DIR|URL` (default: "+byDefault+")")
}

const besideJob = "$SLUICE_STATE, or .sluice beside the job file"

// stateOf returns where a job's state is, given the flag.
func stateOf(j *job.Job, flag string) string {
	return cmp.Or(flag, os.Getenv("SLUICE_STATE"), runner.DefaultState(j))
}

// load reads the job that a command's arguments start with, and the transfers that follow.
func (a *app) load(args []string, opts *runner.Options) (*job.Job, error) {
	j, err := job.Load(args[0], a.environment())
	if err == nil {
		opts.Transfers, opts.State = args[1:], stateOf(j, opts.State)
		a.connect(opts)
	}
	return j, err
}

// connect gives a run the command's streams.
func (a *app) connect(opts *runner.Options) {
	opts.Stdin, opts.Stdout, opts.Machine = a.stdin, a.stdout, machine.Default()
	opts.Prompt = func(message string) { fmt.Fprintln(a.stderr, words.Printable(message)) }
}

func parseShard(s string) (shard data.Shard, err error) {
	index, count, _ := strings.Cut(s, "/")
	shard.Index, err = strconv.Atoi(index)
	if err == nil {
		shard.Count, err = strconv.Atoi(count)
	}
	if err != nil || shard.Index < 0 || shard.Index >= shard.Count || shard.Count > job.MaxShards {
		return shard, fmt.Errorf("it takes I/N, such as 0/4, with I from 0 to N-1 and N up to %d", job.MaxShards)
	}
	return shard, nil
}

func (a *app) runCommand() *cobra.Command {
	var flags runFlags
	var yes bool
	cmd := &cobra.Command{
		Use:   "run JOB [TRANSFER...]",
		Short: "Run a job file, or some of its transfers",
		Long:  "Run a job file, or some of its transfers. Run it again to resume, to retry rejects, or to send what changed.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.load(args, &flags.Options)
			if err == nil && !flags.DryRun {
				err = a.confirm(cmd.Context(), j, yes)
			}
			if err != nil {
				return a.printFailure(cmd.Context(), flags, err)
			}
			if flags.Follow {
				return a.follow(cmd.Context(), j, flags)
			}
			return a.execute(cmd.Context(), j, flags)
		},
	}
	flags.register(cmd, besideJob)
	yesFlag(cmd, &yes)
	cmd.Flags().BoolVar(&flags.Follow, "follow", false, "keep running, and send each change as it happens")
	cmd.Flags().BoolVar(&flags.AllowDeletes, "allow-deletes", false, "carry out, this once, the deletes that a run held back")
	cmd.Flags().BoolVar(&flags.AcceptDatabase, "accept-database", false, "accept that a connector now leads to another database than before")
	return cmd
}

// prepare opens and plans a job.
func (a *app) prepare(ctx context.Context, j *job.Job, opts runner.Options) (*runner.Run, error) {
	a.connect(&opts)
	return runner.Prepare(ctx, j, opts)
}

func (a *app) execute(ctx context.Context, j *job.Job, flags runFlags) error {
	if flags.Full && flags.Resume {
		return a.printFailure(ctx, flags, fault.Invalidf(fault.Pos{}, "--full and --resume contradict each other"))
	}
	if err := a.checkOutput(j, "--rejects", flags.rejects); err != nil {
		return a.printFailure(ctx, flags, err)
	}
	out := a.stdout
	rowsOnStdout := !flags.DryRun && slices.ContainsFunc(j.Transfers, func(t job.Transfer) bool {
		return t.To.File == "-" && (len(flags.Transfers) == 0 || slices.Contains(flags.Transfers, t.Name))
	})
	if rowsOnStdout {
		out = a.stderr
	}
	if flags.quiet || rowsOnStdout && flags.json {
		ctx = pace.WithNotices(ctx, nil)
	}
	run, err := a.prepare(ctx, j, flags.Options)
	if err != nil {
		if flags.json {
			_ = printJSON(out, runner.FailedSummary(ctx, err)) // err matters more
		}
		return err
	}
	defer run.Close()

	// With the summary on standard error, progress there would break up its JSON.
	stopProgress := func() {}
	if !flags.quiet && !(rowsOnStdout && (flags.json || isTerminal(a.stdout))) {
		stopProgress = a.showProgress(ctx, run.Transfers)
	}
	summary, err := run.Execute(ctx)
	stopProgress()
	a.wrote = summary.Wrote

	if flags.json {
		err = cmp.Or(err, printJSON(out, summary))
	} else if summary.Run != "" {
		printSummary(out, summary, run.Record(summary).Transfers, flags.verbose)
	}
	if flags.rejects != "" && summary.Run != "" {
		err = cmp.Or(err, a.saveRejects(ctx, flags.rejects, func(yield func(transferRejects, error) bool) {
			for _, t := range run.Transfers {
				if rows, err := run.Rejects(ctx, t); !yield(transferRejects{t.Job.Name, rows}, err) {
					return
				}
			}
		}, run.SourceLines))
	}
	if flags.misses != "" && summary.Run != "" {
		err = cmp.Or(err, a.saveMisses(ctx, j, run, flags.misses))
	}
	if err == nil && summary.Rejected() {
		return errRejects
	}
	return err
}

// printFailure gives a script its one object although the job was never opened.
func (a *app) printFailure(ctx context.Context, flags runFlags, err error) error {
	if flags.json {
		_ = printJSON(a.stdout, runner.FailedSummary(ctx, err)) // err matters more
	}
	return err
}
