//go:build bench

package bench

import (
	"bufio"
	"context"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

func writeContacts(t *testing.T, path string, rows int) {
	generate(t, path, func(w *bufio.Writer) {
		w.WriteString("emailaddress1,firstname,lastname,telephone1\n")
		for i := range rows {
			n := i * 2654435761 % 1_000_000_007
			fmt.Fprintf(w, "person%d@example.com,First%d,Last%d,+47 555 %05d\n", n, n%977, n%7919, n%100000)
		}
	})
}

// rowsToOutlast returns more rows than any client can create while it is measured.
func rowsToOutlast(p capacity.Profile, users int) int {
	return int(p.Ceiling(capacity.CreateMultiple, 0, users) * (windows + 1.3) * p.Window.Seconds())
}

// untuned runs the whole of Sluice, with no settings, against the whole simulator, in virtual time.
func untuned(t *testing.T, p capacity.Profile, users int) (got rates) {
	dir := t.TempDir()
	writeContacts(t, filepath.Join(dir, "contacts.csv"), rowsToOutlast(p, users))
	text := `
connections:
  crm: {url: "dataverse://bench.example", users: [` + strings.Join([]string{"{token: first}", "{token: second}"}[:users], ", ") + `]}
transfers:
  contacts: {from: contacts.csv, to: {connection: crm, table: contact}, key: emailaddress1}`
	simulated(t, p, dir, text, func(t *testing.T, environment *simulator.Server, load func(context.Context) (runner.Summary, error)) {
		ctx, stop := context.WithCancel(t.Context())
		go func() {
			got = clock(p, func() int { return environment.Stats().Created })
			stop()
		}()
		if s, err := load(ctx); s.Status != runner.Interrupted {
			t.Fatalf("the load was to outlast the measurement: %v", err)
		}
	})
	return got
}

// simulated calls measure in virtual time, with an environment and a way to run the job against it.
func simulated(t *testing.T, p capacity.Profile, dir, text string, measure func(*testing.T, *simulator.Server, func(context.Context) (runner.Summary, error))) {
	j, err := job.Parse(filepath.Join(dir, "job.yaml"), []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		environment, err := simulator.New(simulator.Config{Profile: p, Seed: 1})
		if err != nil {
			t.Fatal(err)
		}
		defer environment.Close()
		defer time.Sleep(time.Hour) // for the timers that a run leaves
		measure(t, environment, func(ctx context.Context) (runner.Summary, error) {
			run, err := runner.Prepare(ctx, j, runner.Options{State: filepath.Join(dir, "state"), Transport: environment.Transport()})
			if err != nil {
				return runner.Summary{}, err
			}
			defer run.Close()
			return run.Execute(ctx)
		})
	})
}

func contactWith(change func(*capacity.Profile)) capacity.Profile {
	p := capacity.Contact()
	change(&p)
	return p
}

func TestDataverseProfiles(t *testing.T) {
	type profile struct {
		name string
		capacity.Profile
	}
	var profiles []profile
	for _, servers := range []int{1, 3, 10} {
		for _, share := range []int{1, 2, 5} {
			profiles = append(profiles, profile{fmt.Sprintf("%d servers, bulk cost 1/%d", servers, share), contactWith(func(p *capacity.Profile) {
				p.Servers, p.Hint, p.CreateMultiple.Row = servers, 4*servers, p.Single.Row/time.Duration(share)
			})})
		}
	}
	profiles = append(profiles,
		profile{"Hint far too low (1, with 10 servers)", contactWith(func(p *capacity.Profile) { p.Servers, p.Hint = 10, 1 })},
		profile{"Hint far too high (52, database full at 4)", contactWith(func(p *capacity.Profile) { p.Hint, p.Knee = 52, 4 })},
		profile{"Round trip of 3 s", contactWith(func(p *capacity.Profile) { p.RTT = 3 * time.Second })},
		profile{"Times out above 150 rows", contactWith(func(p *capacity.Profile) { p.TimeoutAbove = 150 })},
		profile{"Times out above 40 rows", contactWith(func(p *capacity.Profile) { p.TimeoutAbove = 40 })},
		profile{"Far away, 10 servers, costly rows", contactWith(func(p *capacity.Profile) {
			p.RTT, p.Servers, p.Hint, p.CreateMultiple.Row = 1500*time.Millisecond, 10, 40, p.Single.Row
		})},
		profile{"Weak database, high hint, times out above 60 rows", contactWith(func(p *capacity.Profile) { p.Knee, p.Hint, p.TimeoutAbove = 6, 52, 60 })},
		profile{"Custom table", capacity.Custom()},
	)
	row("Profile", "Ceiling", "Best found (threads x rows)", "Sluice", "Of the best", "Sluice, first window")
	for _, p := range profiles {
		best, setting := search(t, p.Profile)
		got := untuned(t, p.Profile, 1)
		row(p.name, fmt.Sprintf("%.0f", p.Ceiling(capacity.CreateMultiple, p.TimeoutAbove, 1)), fmt.Sprintf("%.0f (%s)", best.sustained, setting),
			fmt.Sprintf("%.0f", got.sustained), fmt.Sprintf("%.0f%%", 100*got.sustained/best.sustained), fmt.Sprintf("%.0f", got.first))
		if got.sustained < worstShare*best.sustained {
			t.Errorf("%s: under %s of the best", p.name, percent(worstShare))
		}
	}
}

// The targets, as shares of what the best fixed setting does in the same windows.
const medianShare, worstShare, firstShare = 0.97, 0.93, 0.85

// firstDraw is the seed of the first server drawn. Those below it are for working on the pacer.
const firstDraw = 10_000

// TestDataverseDraws sets the pacer beside the best fixed setting on 200 servers drawn at random.
func TestDataverseDraws(t *testing.T) {
	var sustained, first []float64
	for seed := range uint64(200) {
		p := drawServer(firstDraw + seed)
		best, setting := search(t, p)
		got := paced(t, p)
		share, early := got.sustained/best.sustained, got.first/best.first
		sustained, first = append(sustained, share), append(first, early)
		if share < worstShare || early < firstShare {
			t.Errorf("%s: %.1f%% of %s, and %.1f%% in the first window", describeServer(p), 100*share, setting, 100*early)
		}
	}
	row("Of the best fixed setting", "Median", "Tenth percentile", "Worst")
	show := func(name string, shares []float64) (median float64) {
		slices.Sort(shares)
		median = shares[len(shares)/2]
		row(name, percent(median), percent(shares[len(shares)/10]), percent(shares[0]))
		return median
	}
	median := show("Sustained", sustained)
	show("First window", first)
	if median < medianShare {
		t.Errorf("the median is under %s", percent(medianShare))
	}
}

// TestDataverseDrawsWhole runs the whole of Sluice on the first ten of those servers that take under a million rows.
func TestDataverseDrawsWhole(t *testing.T) {
	row("Server", "Pacer alone", "Whole", "Pacer alone, first window", "Whole, first window")
	for seed, ran := uint64(firstDraw), 0; ran < 10; seed++ {
		p := drawServer(seed)
		if rowsToOutlast(p, 1) > 1_000_000 {
			continue
		}
		ran++
		best, _ := search(t, p)
		alone, whole := paced(t, p), untuned(t, p, 1)
		row(describeServer(p), percent(alone.sustained/best.sustained), percent(whole.sustained/best.sustained),
			percent(alone.first/best.first), percent(whole.first/best.first))
		if whole.sustained < worstShare*best.sustained {
			t.Errorf("%s: under %s of the best", describeServer(p), percent(worstShare))
		}
	}
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func TestDataverseLadder(t *testing.T) {
	p := capacity.Contact()
	row("Method", "Published", "First window", "Sustained")
	show := func(name, published string, got rates) float64 {
		row(name, published, fmt.Sprintf("%.1f", got.first), fmt.Sprintf("%.1f", got.sustained))
		return got.sustained
	}
	show("One by one", "2", fixed(t, p, capacity.Single, 1, 1))
	show("Batched: `$batch` of 250", "6.6", fixed(t, p, capacity.Batch, 1, 250))
	show("Parallel: single rows on 16 threads", "33", fixed(t, p, capacity.Single, 16, 1))
	show("Both: `$batch` of 250 on 128 threads", "about 250, as a burst", fixed(t, p, capacity.Batch, 128, 250))
	show("Both, at its best: `$batch` of 100 on 16 threads", "", fixed(t, p, capacity.Batch, 16, 100))
	show("CreateMultiple of 100 on as many threads as the hint", "", fixed(t, p, capacity.CreateMultiple, p.Hint, 100))
	one := show("Sluice, no settings", "", untuned(t, p, 1))
	two := show("Sluice, two users", "", untuned(t, p, 2))
	if one < 350 || two < 1.8*one {
		t.Errorf("the targets are 350 rows/s, and 1.8 times as many with a second user")
	}
}

// TestDataverseClientCost runs the binary over loopback against a simulator with no costs or limits.
func TestDataverseClientCost(t *testing.T) {
	row("Rows", "Run", "Took", "CPU a row")
	for _, rows := range []int{100, 100_000, 1_000_000} {
		dir := t.TempDir()
		writeContacts(t, filepath.Join(dir, "contacts.csv"), rows)
		environment, err := simulator.New(simulator.Config{})
		if err != nil {
			t.Fatal(err)
		}
		server := httptest.NewServer(environment)
		for _, run := range [][]string{{"First load"}, {"Rerun, nothing changed"}, {"Rerun with --full", "--full"}} {
			u := measure(t, sluice(t, dir, append([]string{
				"copy", "contacts.csv", "dataverse+" + server.URL, "--table", "contact", "--key", "emailaddress1", "--json",
			}, run[1:]...)...))
			row(rows, run[0], u, fmt.Sprintf("%.1f µs", u.cpu.Seconds()*1e6/float64(rows)))
			if s := environment.Stats(); s.Created != rows || s.Updated != 0 {
				t.Errorf("%d created and %d updated", s.Created, s.Updated)
			}
			if rows == 1_000_000 && (u.cpu > 25*time.Second || u.megabytes > 200) {
				t.Errorf("the targets are 25 µs a row and 200 MB")
			}
		}
		server.Close()
		environment.Close()
	}
}
