//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
)

// An erp is a product with an assumed cost for each row that is written. Microsoft documents its limits, and not its speed.
type erp struct {
	name            string
	config          odatatest.Config
	set, key, other string
	rows            int
	// widths and sizes are the fixed settings to try.
	widths, sizes []int
}

func erps(perWrite time.Duration, rows int) []erp {
	costs := odatatest.Costs{Latency: 50 * time.Millisecond, PerRequest: 5 * time.Millisecond, PerWrite: perWrite}
	return []erp{
		{"Business Central", odatatest.Config{Product: odatatest.BusinessCentral, Costs: costs}, "customers", "number", "displayName", rows, []int{5, 10, 40}, []int{100}},
		{"Finance & Operations", odatatest.Config{Product: odatatest.Finance, Costs: costs}, "CustomersV3", "CustomerAccount", "OrganizationName", rows, []int{16, 52}, []int{100, 200, 600, 1000}},
	}
}

// rate creates that many rows with the whole of Sluice, in virtual time, and returns rows a second.
func (e erp) rate(t *testing.T, rows int, settings string) (perSecond float64) {
	dir := t.TempDir()
	generate(t, filepath.Join(dir, "in.csv"), func(w *bufio.Writer) {
		fmt.Fprintf(w, "%s,%s\n", e.key, e.other)
		for i := range rows {
			fmt.Fprintf(w, "K%07d,Name %d\n", i, i%7919)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Hour) // for the timers that a run leaves
		server := odatatest.New(e.config)
		j, err := job.Parse(filepath.Join(dir, "job.yaml"), fmt.Appendf(nil, `
connections: {erp: {url: "odata://bench.example%s", company: %s}}
transfers: {rows: {from: in.csv, to: {connection: erp, table: %s}, key: %s, %s}}`, server.Root(), odatatest.Company, e.set, e.key, settings), nil)
		if err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		run, err := runner.Prepare(t.Context(), j, runner.Options{State: filepath.Join(dir, "state"), Transport: server})
		if err != nil {
			t.Fatal(err)
		}
		defer run.Close()
		if _, err := run.Execute(t.Context()); err != nil || server.Count(e.set) != rows {
			t.Fatalf("%d of %d rows: %v", server.Count(e.set), rows, err)
		}
		perSecond = float64(rows) / time.Since(began).Seconds()
	})
	return perSecond
}

// TestODataNeedsNoTuning sets a job with no settings beside the best fixed setting, and beside one request a row.
func TestODataNeedsNoTuning(t *testing.T) {
	row("Product, simulated", "A row costs", "Untuned, rows/s", "Best fixed", "Its setting", "Share", "One request a row", "Times that")
	// In the last case Finance & Operations runs out of execution time, more than once.
	for _, e := range append(erps(2*time.Millisecond, 30_000), erps(100*time.Millisecond, 30_000)...) {
		best, setting := 0.0, ""
		for _, width := range e.widths {
			for _, size := range e.sizes {
				if got := e.rate(t, e.rows, fmt.Sprintf("parallel: %d, batch_size: %d", width, size)); got > best {
					best, setting = got, fmt.Sprintf("%d x %d", width, size)
				}
			}
		}
		untuned, single := e.rate(t, e.rows, ""), e.rate(t, 300, "parallel: 1, batch_size: 1")
		row(e.name, e.config.PerWrite, fmt.Sprintf("%.0f", untuned), fmt.Sprintf("%.0f", best), setting,
			fmt.Sprintf("%.0f%%", 100*untuned/best), fmt.Sprintf("%.1f", single), fmt.Sprintf("%.0f", untuned/single))
		if untuned < 0.95*best {
			t.Errorf("%s at %v a row: %.0f rows a second is under 95%% of %.0f", e.name, e.config.PerWrite, untuned, best)
		}
		// Where a row costs more than the link, the product's own limit on busy requests caps any client below that.
		if e.config.PerWrite < e.config.Latency/5 && untuned < 20*single {
			t.Errorf("%s: %.0f rows a second is under 20 times %.1f", e.name, untuned, single)
		}
	}
}
