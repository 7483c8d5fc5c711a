package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/follow"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

// follow runs a job until it is interrupted, and prints each cycle that did anything.
func (a *app) follow(ctx context.Context, j *job.Job, flags runFlags) error {
	if flags.DryRun || flags.Limit > 0 || !flags.Shard.Whole() || flags.rejects != "" || flags.Full && flags.Resume {
		return a.printFailure(ctx, flags, fault.Invalidf(fault.Pos{}, "--follow cannot go with --dry-run, --limit, --shard or --rejects, nor with both --full and --resume"))
	}
	if flags.quiet {
		ctx = pace.WithNotices(ctx, nil)
	}
	f := &following{app: a, flags: flags}
	err := follow.Run(ctx, follow.Config{Job: j, Options: flags.Options, Execute: f.execute, Failed: f.failed})
	switch {
	case err != nil && !f.printed:
		return a.printFailure(ctx, flags, err)
	case err == nil && f.rejects:
		return errRejects
	}
	return err
}

// following shows a follower's cycles.
type following struct {
	*app
	flags runFlags
	// printed is set once it has shown one, and began once one has got through.
	printed, began bool
	// fresh is set unless the last cycle had the plans of an earlier one.
	fresh bool
	// rejects is set while any are open, and problem is the last that was shown.
	rejects bool
	problem string
}

func (f *following) execute(ctx context.Context, r *runner.Run, first bool) (runner.Summary, error) {
	stopProgress := func() {}
	if !f.began && !f.flags.quiet {
		stopProgress = f.showProgress(ctx, r.Transfers)
	}
	summary, err := r.Execute(ctx)
	stopProgress()
	f.wrote, f.fresh = f.wrote || summary.Wrote, first
	f.rejects = slices.ContainsFunc(r.Transfers, (*runner.Transfer).HasRejects)
	if !r.Idle() && summary.Run != "" {
		f.print(r, summary)
	}
	switch {
	case r.Held():
		f.tell(err)
	case err != nil:
		return summary, err
	case f.problem != "":
		f.problem = ""
		fmt.Fprintln(f.stderr, "Following again.")
	}
	if !f.began && !f.flags.quiet && !f.flags.json {
		fmt.Fprintln(f.stderr, "Following changes. Press Ctrl+C to stop.")
	}
	f.began = true
	return summary, err
}

func (f *following) print(r *runner.Run, s runner.Summary) {
	f.printed = true
	switch {
	case f.flags.json:
		_ = json.NewEncoder(f.stdout).Encode(s) // a reader that has gone is no reason to stop
	case !f.began:
		printSummary(f.stdout, s, r.Record(s).Transfers, f.flags.verbose)
	default:
		for _, t := range s.Transfers {
			if t.Read+t.Deleted+t.DeletesHeld > 0 {
				fmt.Fprintln(f.stdout, words.Printable(time.Now().Format(time.TimeOnly)+" "+t.Name+": "+describeCycle(t)))
			}
		}
	}
}

func describeCycle(t runner.TransferSummary) string {
	var parts []string
	for _, count := range []struct {
		rows int64
		what string
	}{
		{t.Created, "created"},
		{t.Updated, "updated"},
		{t.Deleted, "deleted"},
		{t.Unchanged, "unchanged"},
		{t.Superseded, "superseded"},
		{t.Filtered, "filtered"},
		{t.Rejected + t.DeletesRejected, "rejected"},
		{t.DeletesHeld, "to delete, held back"},
	} {
		if count.rows > 0 {
			parts = append(parts, words.Grouped(count.rows)+" "+count.what)
		}
	}
	return strings.Join(slices.Concat([]string{strings.Join(parts, ", ")}, t.Notes), "; ")
}

// failed gives up on a job that has never got through, or that needs a person although it has just been planned.
func (f *following) failed(err error, recorded bool) error {
	if !f.began || (f.fresh || !recorded) && (fault.Is(err, fault.Invalid) || fault.Is(err, fault.Busy)) {
		return err
	}
	f.tell(err)
	return nil
}

// tell shows a problem once, however many cycles meet it.
func (f *following) tell(err error) {
	if text := printableProblem(err); text != f.problem {
		f.problem = text
		fmt.Fprintln(f.stderr, "sluice: still following, but "+text)
	}
}
