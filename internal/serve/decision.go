package serve

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
)

// A decision is a flag of sluice run that some transfers have asked for.
type decision struct {
	// Flag is without its dashes.
	Flag      string   `json:"flag"`
	Transfers []string `json:"transfers"`
	// question is what they said. An answer holds only while that is the same.
	question string
}

// meanings has the flags that can be given in the console, and what each does.
var meanings = map[string]string{
	"resume":          "Takes the source as a correction: only rows that have not landed are added, rejects are tried again, and edits made in the destination stay.",
	"full":            "Forgets what was sent: every row is compared and gets the source's values. A transfer with no key adds every row again.",
	"allow-deletes":   "Carries out, this once, the deletes that were held back.",
	"in-doubt resend": "Creates the rows that may have been created already. Any that is there will be there twice.",
	"in-doubt skip":   "Counts the rows that may have been created as loaded. Any that is not there stays missing.",
}

// Meaning says what the flag does.
func (d decision) Meaning() string { return meanings[d.Flag] }

// apply returns the options of a run that has been given the decision.
func (d decision) apply(opts runner.Options) runner.Options {
	opts.Resume, opts.Full, opts.AllowDeletes = d.Flag == "resume", d.Flag == "full", d.Flag == "allow-deletes"
	if choice, ok := strings.CutPrefix(d.Flag, "in-doubt "); ok {
		opts.InDoubt = endpoint.InDoubt(choice)
	}
	return opts
}

// decisionsOf returns the flags that the transfers' advice names, so that the console offers just what the text says.
func decisionsOf(j *job.Job, review runner.Review) (decisions []decision) {
	for _, flag := range []string{"resume", "allow-deletes", "full", "in-doubt resend", "in-doubt skip"} {
		d := decision{Flag: flag}
		for _, t := range review.Transfers {
			if advice := adviceOf(j.Transfer(t.Name), t); strings.Contains(advice, "--"+flag) {
				d.Transfers, d.question = append(d.Transfers, t.Name), d.question+advice
			}
		}
		if d.Transfers != nil {
			decisions = append(decisions, d)
		}
	}
	return decisions
}

// adviceOf returns what a transfer's last run had to say: its error, its notes and the details of its rejects.
func adviceOf(settings *job.Transfer, t runner.TransferReview) string {
	if t.Run == nil {
		return ""
	}
	advice := slices.Clone(t.Summary.Notes)
	for line := range strings.Lines(t.Run.Summary.Error) {
		if strings.HasPrefix(line, t.Name+": ") {
			advice = append(advice, line)
		}
	}
	if settings.From.Once && t.Causes != nil { // only the run that took the file says so
		advice = append(advice, "the rejects stay open until a run with --resume")
	}
	for _, c := range t.Causes {
		advice = append(advice, fmt.Sprint(c.Rows, c.Cause, c.Samples[0].Detail))
	}
	return strings.Join(advice, "\n")
}

// A preview is the dry run of a decision.
type preview struct {
	Decision decision
	Record   runner.Record
	Ended    time.Time
}

// previewLasts is how long after it a decision can be given.
const previewLasts = 15 * time.Minute

// openDecision returns the decision with that flag, if the job asks for it now.
func (j *served) openDecision(ctx context.Context, flag string) (decision, error) {
	f, err := j.findings(ctx)
	if err != nil {
		return decision{}, err
	}
	for _, d := range f.decisions {
		if d.Flag == flag {
			return d, nil
		}
	}
	return decision{}, fault.Invalidf(fault.Pos{}, "job %s does not ask for that decision any more", j.name)
}

// startPreview begins a dry run of a decision.
func (j *served) startPreview(d decision) {
	j.previewing.start(j.server, func(ctx context.Context) error {
		j.preview.Store(nil)
		opts := d.apply(j.options())
		opts.Transfers, opts.DryRun = d.Transfers, true
		run, err := runner.Prepare(ctx, j.job(), opts)
		if err != nil {
			return err
		}
		defer run.Close()
		summary, err := run.Execute(ctx)
		if err == nil {
			j.preview.Store(&preview{d, run.Record(summary), time.Now()})
		}
		return err
	})
}

// previewOf returns the preview that shows what a decision would do now, or nil.
func (j *served) previewOf(d decision) *preview {
	p := j.preview.Load()
	if p == nil || p.Decision.Flag != d.Flag || p.Decision.question != d.question || time.Since(p.Ended) > previewLasts {
		return nil
	}
	return p
}

// decide asks for a run with the decision. It uses the preview up, so a second click does nothing more.
func (j *served) decide(ctx context.Context, d decision) error {
	p := j.previewOf(d)
	if p == nil || !j.preview.CompareAndSwap(p, nil) {
		return fault.Invalidf(fault.Pos{}, "that decision has been given already, or its preview is out of date").WithFix("go back to the job, and preview it again if it still asks")
	}
	return j.change(ctx, func(s *standing) { s.Wanted, s.Decision = true, &d })
}
