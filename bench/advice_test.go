//go:build bench

package bench

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/estimate"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

// TestExplain asks about the last of a million loaded rows. It should take no longer than a dry run.
func TestExplain(t *testing.T) {
	const rows = 1_000_000
	s := withRejects(rows)
	dir, location := s.file(t), s.environment(t)
	generate(t, filepath.Join(dir, "job.yaml"), func(w *bufio.Writer) {
		fmt.Fprintf(w, "connections: {crm: %q}\ntransfers: {t: {from: in.csv, to: {connection: crm, table: new_rows}, key: code}}", location)
	})
	timed := func(command string) usage {
		return median(func() usage { return measure(t, sluice(t, dir, strings.Fields(command)...)) })
	}
	dry := timed("run job.yaml --dry-run")
	measure(t, sluice(t, dir, "run", "job.yaml"))
	byKey := timed("explain job.yaml t --key " + s.columns[0].value(nil, rows-1))
	if !strings.Contains(string(byKey.stdout), "created") {
		t.Fatalf("explain printed:\n%s", byKey.stdout)
	}
	row("Dry run", "explain", "Ratio")
	row(dry, byKey, fmt.Sprintf("%.2f", byKey.wall.Seconds()/dry.wall.Seconds()))
	if byKey.wall > dry.wall {
		t.Errorf("explain takes %v, and a dry run %v", byKey.wall, dry.wall)
	}
}

// TestEstimate measures a rate with one load, and holds the estimate of a second against its time, in virtual time.
func TestEstimate(t *testing.T) {
	row("Job", "Measured on", "Then", "Estimate", "Range", "Took", "Off by")
	for _, rows := range [][2]int{{2_000, 2_000}, {2_000, 6_000}, {10_000, 30_000}, {10_000, 150_000}, {150_000, 80_000}, {150_000, 10_000}} {
		for _, name := range []string{"contacts", "a cycle"} {
			t.Run(fmt.Sprint(name, rows), func(t *testing.T) {
				e, took := estimateAndLoad(t, name == "a cycle", rows[0], rows[1])
				off := e.Likely/took - 1
				row(name, rows[0], rows[1], fmt.Sprintf("%.0f s", e.Likely), fmt.Sprintf("%.0f to %.0f s", e.Least, e.Most),
					fmt.Sprintf("%.0f s", took), fmt.Sprintf("%+.0f%%", 100*off))
				if math.Abs(off) > 0.15 {
					t.Errorf("the estimate is off by %.0f%%, want at most 15%%", 100*off)
				}
			})
		}
	}
}

// estimateAndLoad loads some rows, and returns the estimate for more and the seconds that those took.
func estimateAndLoad(t *testing.T, cycle bool, first, more int) (e estimate.Estimate, took float64) {
	dir, text := t.TempDir(), migrationJob
	write := func(rows int) { writeCRM(t, dir, rows/4) }
	if !cycle {
		text, _, _ = strings.Cut(migrationJob, ", parentcustomerid")
		text += "}"
		write = func(rows int) { writeCRM(t, dir, rows/3) }
	}
	j, err := job.Parse(filepath.Join(dir, "job.yaml"), []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	simulated(t, capacity.Contact(), dir, text, func(t *testing.T, environment *simulator.Server, load func(context.Context) (runner.Summary, error)) {
		timedLoad := func() float64 {
			time.Sleep(time.Hour) // the limits start afresh
			start := time.Now()
			if _, err := load(t.Context()); err != nil {
				t.Fatal(err)
			}
			return time.Since(start).Seconds()
		}
		write(first)
		timedLoad()
		write(first + more)
		time.Sleep(time.Hour)
		opts := runner.Options{State: filepath.Join(dir, "state"), Transport: environment.Transport()}
		if e, err = runner.Estimate(t.Context(), j, opts, estimate.DefaultEntitlement); err != nil {
			t.Fatal(err)
		}
		took = timedLoad()
	})
	return e, took
}
