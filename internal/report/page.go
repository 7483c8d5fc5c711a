package report

import (
	"context"
	"io"

	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

// A Page is a job after one of its runs, as the templates see it.
type Page struct {
	Run runner.Record
	// IsPast is set if the job has run since.
	IsPast    bool
	Transfers []Transfer
	Total     progress.Counts
	Views     []runner.ViewSummary
	// Findings make up the headline, the gravest first, and Tone is the colour of that one.
	Findings []Finding
	Tone     Tone
	Graph    *Graph
	Charts   []Chart
}

// A Tone is how well something stands. The greater is the worse.
type Tone int

// The tones.
const (
	Good Tone = iota
	Mixed
	Bad
)

// String returns the tone's class in the style sheet.
func (t Tone) String() string { return [...]string{"good", "mixed", "bad"}[t] }

// A Transfer is all that is known of one.
type Transfer struct{ runner.TransferReview }

// Verified reports whether it has a verdict that still holds.
func (t Transfer) Verified() bool {
	return t.Verdict != nil && t.Verdict.Compared() && t.Supersedes == nil
}

// Wrong counts the rows that such a verdict finds missing, different or extra.
func (t Transfer) Wrong() int64 {
	if !t.Verified() {
		return 0
	}
	return t.Verdict.Wrong()
}

// Open counts its open rejects.
func (t Transfer) Open() (rows int64) {
	for _, c := range t.Causes {
		rows += c.Rows
	}
	return rows
}

// Result returns what most needs to be known of it, in a few words.
func (t Transfer) Result() Finding {
	switch {
	case t.Run == nil:
		return Finding{Mixed, "not run"}
	case t.Undone != nil:
		return Finding{Bad, "undone"}
	case t.underWay():
		return Finding{Mixed, string(t.Summary.Status)}
	case t.Summary.Status != runner.OK:
		return Finding{Bad, string(t.Summary.Status)}
	case t.Wrong() > 0:
		return Finding{Bad, "differs in " + words.Plural(t.Wrong(), "row")}
	case t.Open() > 0:
		return Finding{Mixed, words.Plural(t.Open(), "reject")}
	case t.IsPartial():
		return Finding{Mixed, "partly loaded"}
	case !t.Verified():
		return Finding{Mixed, "not verified"}
	}
	return Finding{Good, "verified"}
}

func (t Transfer) underWay() bool {
	return t.Summary.Status == runner.Running || t.Summary.Status == runner.Waiting
}

// IsPartial reports whether its last run left rows out, unless a verification has found them there.
func (t Transfer) IsPartial() bool { return t.Partial != "" && (!t.Verified() || t.Wrong() > 0) }

// NewPage lays out how a job stood after a run.
func NewPage(ctx context.Context, history runner.History, run runner.Record) (Page, error) {
	review, isPast, err := history.ReviewAt(ctx, run)
	if err != nil {
		return Page{}, err
	}
	p := Page{Run: run, IsPast: isPast, Views: review.Views, Charts: charts(run.Timeline)}
	for _, t := range review.Transfers {
		p.Transfers = append(p.Transfers, Transfer{t})
		p.Total.Add(t.Summary.Counts)
	}
	p.Findings, p.Graph = findings(run, p.Transfers), newGraph(p.Transfers)
	p.Tone = p.Findings[0].Tone
	return p, nil
}

// Write writes the page as a report that stands by itself.
func (p Page) Write(w io.Writer) error { return Templates().ExecuteTemplate(w, "report", p) }
