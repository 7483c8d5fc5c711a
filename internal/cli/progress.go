package cli

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

const (
	// glance is how often a transfer is looked at, and lineEvery how often a log gets a line on it.
	glance    = 50 * time.Millisecond
	lineEvery = 10 * time.Second
	// rateSpan is the period that a rate is taken over: the whole of Dataverse's limit window.
	rateSpan = 5 * time.Minute
)

// showProgress follows the transfers on standard error: with bars on a
// terminal, and lines elsewhere. The function returned waits until all have ended.
func (a *app) showProgress(ctx context.Context, transfers []*runner.Transfer) (wait func()) {
	var bars *mpb.Progress
	out := &a.progress
	if isTerminal(a.stderr) {
		bars = mpb.New(mpb.WithOutput(a.stderr), mpb.WithWidth(20))
		out.redirect(bars)
	}
	stop := context.AfterFunc(ctx, func() {
		fmt.Fprintln(out, "Stopping once the writes in flight have ended. Interrupt again to stop now.")
	})
	var wg sync.WaitGroup
	for _, t := range transfers {
		if bars != nil {
			wg.Go(func() { followWithBar(bars, t) })
		} else {
			fmt.Fprintln(out, words.Printable(t.Job.Name+": "+t.From+" -> "+t.To))
			wg.Go(func() { followWithLines(out, t) })
		}
	}
	return func() {
		wg.Wait()
		stop()
		if bars != nil {
			out.redirect(a.stderr)
			bars.Shutdown()
		}
	}
}

// notice says what a command is waiting for, which may be before any transfer has started.
func (a *app) notice(text string) { fmt.Fprintln(&a.progress, words.Printable(text)) }

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) redirect(w io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.w = w
}

func (l *lockedWriter) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(b)
}

// keepShowing calls show with the transfer's status until it has ended.
func keepShowing(t *runner.Transfer, show func(s progress.Status, text string)) {
	tick := time.NewTicker(glance)
	defer tick.Stop()
	var g gauge
	for {
		select {
		case <-t.Done():
			return
		case now := <-tick.C:
			if s := t.Progress.Status(); s.Phase != progress.Waiting {
				show(s, words.Printable(g.describe(s, now)))
			}
		}
	}
}

func followWithBar(bars *mpb.Progress, t *runner.Transfer) {
	var bar *mpb.Bar
	var mu sync.Mutex
	var shown string
	const steps = 1000
	keepShowing(t, func(s progress.Status, text string) {
		mu.Lock()
		shown = text
		mu.Unlock()
		if bar == nil {
			bar = bars.AddBar(steps, mpb.PrependDecorators(decor.Name(words.Printable(t.Job.Name))),
				mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
					mu.Lock()
					defer mu.Unlock()
					return shown
				})))
		}
		if s.ToWrite > 0 {
			bar.SetCurrent(min(steps*written(s)/s.ToWrite, steps-1))
		}
	})
	if bar != nil {
		bar.Abort(true)
		bar.Wait()
	}
}

// followWithLines prints now and then, and at once when there is a new reason to pause.
func followWithLines(w io.Writer, t *runner.Transfer) {
	last := time.Now()
	told := map[string]bool{"": true}
	keepShowing(t, func(s progress.Status, text string) {
		if time.Since(last) >= lineEvery || !told[s.Next.Reason] {
			fmt.Fprintf(w, "%s: %s\n", words.Printable(t.Job.Name), text)
			last, told[s.Next.Reason] = time.Now(), true
		}
	})
}

func written(s progress.Status) int64 { return max(s.ToWrite-s.Pending, 0) }

// A gauge measures the rate of the current phase.
type gauge struct {
	phase    progress.Phase
	readings []reading // a second apart
}

type reading struct {
	at   time.Time
	rows int64
}

func (g *gauge) rate(phase progress.Phase, rows int64, now time.Time) float64 {
	if phase != g.phase {
		*g = gauge{phase: phase}
	}
	if n := len(g.readings); n == 0 || now.Sub(g.readings[n-1].at) >= time.Second {
		g.readings = append(g.readings, reading{now, rows})
	}
	if now.Sub(g.readings[0].at) > rateSpan {
		g.readings = g.readings[1:]
	}
	first := g.readings[0]
	return float64(rows-first.rows) / max(now.Sub(first.at).Seconds(), glance.Seconds())
}

func (g *gauge) describe(s progress.Status, now time.Time) string {
	var text string
	switch s.Phase {
	case progress.Reading:
		rows := s.Read + s.Pending
		text = fmt.Sprintf("read %s, %s/s", words.Plural(rows, "row"), words.Grouped(int64(g.rate(s.Phase, rows, now))))
	case progress.Writing, progress.Linking:
		rate := g.rate(s.Phase, written(s), now)
		text = fmt.Sprintf("%s of %s", words.Grouped(written(s)), words.Plural(s.ToWrite, "row"))
		if s.Phase == progress.Linking {
			text = "links and states: " + text
		}
		if rate > 0 {
			left := time.Duration(float64(s.ToWrite-written(s)) / rate * float64(time.Second))
			text += fmt.Sprintf(", %s/s, %v left", words.Grouped(int64(rate)), left.Round(time.Second))
		}
	default:
		text = "finishing"
	}
	if s.Rejected > 0 {
		text += ", " + words.Grouped(s.Rejected) + " rejected"
	}
	if s.Waiting > 0 {
		wait := max(s.Next.Until.Sub(now), 0) + time.Second - 1
		text += fmt.Sprintf("; %d waiting %v (%s)", s.Waiting, wait.Truncate(time.Second), s.Next.Reason)
	}
	return text
}
