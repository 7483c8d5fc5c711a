//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testserver"
)

var (
	liveRows    = flag.Int("live-rows", 10_000_000, "the rows of the large source in TestLiveCost")
	liveSeconds = flag.Int("live-seconds", 60, "how long TestLiveLatency changes rows, and TestLiveIdle rests")
	liveCycles  = flag.Int("live-cycles", 10_000, "the cycles of TestLiveStaysFlat")
)

// A liveShop is a PostgreSQL source whose customers each have an address two lookups away, and a PostgreSQL copy.
type liveShop struct {
	*testing.T
	dir      string
	from, to *testserver.DB
	// rows counts the customers. The first hundred thousand have addresses of their own.
	rows int
}

const liveAddresses = 100_000

func newLiveShop(t *testing.T, rows int) *liveShop {
	s := &liveShop{T: t, dir: t.TempDir(), from: testserver.Postgres(t), to: testserver.Postgres(t), rows: rows}
	s.from.Run(
		fmt.Sprintf("CREATE TABLE addresses AS SELECT n AS id, 'City ' || n AS city FROM generate_series(1, %d) n", liveAddresses+1000),
		fmt.Sprintf("CREATE TABLE parties AS SELECT n AS id, n AS address FROM generate_series(1, %d) n", liveAddresses+1000),
		fmt.Sprintf(`CREATE TABLE customers AS SELECT n AS id, 'Name ' || n AS name, n %% 977 * 1.25 AS balance,
			CASE WHEN n <= %d THEN n ELSE %[1]d + 1 + n %% 1000 END AS party FROM generate_series(1, %d) n`, liveAddresses, rows),
		"ALTER TABLE addresses ADD PRIMARY KEY (id)", "ALTER TABLE parties ADD PRIMARY KEY (id)", "ALTER TABLE customers ADD PRIMARY KEY (id)",
		"CREATE INDEX ON parties (address)", "CREATE INDEX ON customers (party)", "VACUUM ANALYZE")
	s.to.Run("CREATE TABLE copy (id int PRIMARY KEY, name text, balance numeric, city text)")
	s.writeJob(", watermark: changes")
	s.run()
	s.to.Run("VACUUM ANALYZE")
	// The load's own log is on the same server, and a slot moves past that only from one checkpoint to the next.
	for range 3 {
		s.from.Run("CHECKPOINT")
		s.run()
	}
	return s
}

func (s *liveShop) writeJob(watermark string) {
	generate(s.T, filepath.Join(s.dir, "job.yaml"), func(w *bufio.Writer) {
		fmt.Fprintf(w, `connections: {db: %q, out: %q}
transfers:
  customers:
    from: {connection: db, table: customers%s}
    to: {connection: out, table: copy}
    key: [id]
    mirror: true
    deletes: true
    fields:
      id: id
      name: name
      balance: balance
      city: =DBLookup('SOURCEDS', 'addresses', 'id', DBLookup('SOURCEDS', 'parties', 'id', party, 'address'), 'city')
`, s.from.URL, s.to.URL, watermark)
	})
}

func (s *liveShop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *liveShop) run() usage { return measure(s.T, sluice(s.T, s.dir, "run", "job.yaml", "--json")) }

// change changes 500 customers all over the table, and the addresses of 500 others.
func (s *liveShop) change() {
	const changes = 500
	first := rand.IntN(liveAddresses/changes/2) * 2
	s.from.Run(fmt.Sprintf(`UPDATE customers SET name = md5(random()::text) WHERE id IN (SELECT generate_series(%d, %d, %d));
		UPDATE addresses SET city = md5(random()::text) WHERE id IN (SELECT generate_series(%d, %d, %d))`,
		first+1, s.rows, s.rows/changes, first+2, liveAddresses, liveAddresses/changes))
}

// follow starts a follower, and returns once it has caught up. next returns the summary of its next cycle.
func (s *liveShop) follow() (process *os.Process, next func() runner.Summary, stop func()) {
	cmd := sluice(s.T, s.dir, "run", "job.yaml", "--follow", "--json")
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	s.must(err)
	s.must(cmd.Start())
	summaries := make(chan runner.Summary, 1<<16)
	go func() {
		defer close(summaries)
		for lines := json.NewDecoder(out); ; {
			var summary runner.Summary
			if lines.Decode(&summary) != nil {
				return
			}
			summaries <- summary
		}
	}()
	<-summaries
	return cmd.Process, func() runner.Summary { return <-summaries }, func() {
		s.must(cmd.Process.Signal(os.Interrupt))
		s.must(cmd.Wait())
	}
}

// TestLiveCost times 1,000 changes in a small source and in a large one.
func TestLiveCost(t *testing.T) {
	var runs, cycles [2]time.Duration
	var rerun time.Duration
	row("Rows", "A run", "A follower's cycle", "A run without the log")
	row("--:", "--:", "--:", "--:")
	for i, rows := range []int{100_000, *liveRows} {
		t.Run(fmt.Sprint(rows), func(t *testing.T) {
			s := newLiveShop(t, rows)
			changed := func(summary runner.Summary) {
				if total := summary.Total(); total.Updated != 1000 {
					t.Fatalf("the run did not update 1,000 rows: %+v", total)
				}
			}
			changeAndRun := func() usage {
				s.change()
				u := s.run()
				changed(u.summary(t))
				return u
			}
			u := median(changeAndRun)
			_, next, stop := s.follow()
			cycles[i] = median(func() usage {
				s.change()
				summary := next()
				changed(summary)
				return usage{wall: time.Duration(summary.Seconds * float64(time.Second))}
			}).wall
			stop()
			s.writeJob("")
			whole := median(changeAndRun)
			runs[i], rerun = u.wall, whole.wall
			row(rows, u, cycles[i], whole)
		})
	}
	if runs[1] > runs[0]*3/2 || cycles[1] > cycles[0]*3/2 {
		t.Errorf("the changes cost over 1.5 times as much in the large source: runs %v, cycles %v", runs, cycles)
	}
	if runs[1] > rerun/20 {
		t.Errorf("the run took %v, which is over a twentieth of %v", runs[1], rerun)
	}
}

// TestLiveLatency commits 1,000 changes a second, each by itself, and half of them two lookups away.
func TestLiveLatency(t *testing.T) {
	s := newLiveShop(t, 1_000_000)
	// A change's value is its own time, and a trigger that is deferred to the commit notes when it has arrived.
	s.to.Run(`CREATE UNLOGGED TABLE arrivals (took interval);
		CREATE FUNCTION arrive() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO arrivals VALUES (clock_timestamp() - (CASE WHEN NEW.name = OLD.name THEN NEW.city ELSE NEW.name END)::timestamptz);
			RETURN NULL;
		END $$;
		CREATE CONSTRAINT TRIGGER arrive AFTER UPDATE ON copy INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION arrive()`)
	process, _, stop := s.follow()
	const perSecond, writers = 1000, 8
	total, began, before := min(*liveSeconds*perSecond, liveAddresses), time.Now(), cpuOf(t, process)
	s.from.SetMaxIdleConns(writers)
	var writing sync.WaitGroup
	for writer := range writers {
		writing.Go(func() {
			for n := writer; n < total; n += writers {
				time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / perSecond)))
				change := []string{"customers SET name", "addresses SET city"}[n%2]
				if _, err := s.from.Exec("UPDATE "+change+" = clock_timestamp()::text WHERE id = $1", 1+n*7919%liveAddresses); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writing.Wait()
	took := time.Since(began)
	time.Sleep(3 * time.Second)
	cpu := cpuOf(t, process) - before
	stop()

	s.to.Want("SELECT count(*) FROM arrivals", fmt.Sprint(total))
	var p50, p99, most float64
	s.must(s.to.QueryRow(`SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY s), percentile_disc(0.99) WITHIN GROUP (ORDER BY s), max(s)
		FROM (SELECT extract(epoch FROM took)::float8 AS s FROM arrivals) a`).Scan(&p50, &p99, &most))
	rate := float64(total) / took.Seconds()
	row("Changes/s", "Median", "99th percentile", "Longest", "Sluice's share of a core")
	row("--:", "--:", "--:", "--:", "--:")
	row(int(rate), fmt.Sprintf("%.2f s", p50), fmt.Sprintf("%.2f s", p99), fmt.Sprintf("%.2f s", most), fmt.Sprintf("%.0f%%", 100*cpu.Seconds()/took.Seconds()))
	if rate < 0.98*perSecond || p99 > 1 {
		t.Errorf("at %.0f changes a second, 99%% arrived within %.2f s", rate, p99)
	}
}

// cpuOf returns the time that a running process has had, as Linux counts it.
func cpuOf(t *testing.T, p *os.Process) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid))
	if err != nil {
		t.Skipf("this benchmark needs Linux: %v", err)
	}
	const tick = 10 * time.Millisecond
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')'):]))
	user, _ := strconv.Atoi(fields[12]) // the kernel wrote them
	system, _ := strconv.Atoi(fields[13])
	return time.Duration(user+system) * tick
}

// TestLiveIdle leaves a follower with nothing to do.
func TestLiveIdle(t *testing.T) {
	process, _, stop := newLiveShop(t, 100_000).follow()
	defer stop()
	before, rest := cpuOf(t, process), time.Duration(*liveSeconds)*time.Second
	time.Sleep(rest)
	share := 100 * (cpuOf(t, process) - before).Seconds() / rest.Seconds()
	row("An idle follower's share of a core", fmt.Sprintf("%.2f%%", share))
	if share >= 1 {
		t.Error("that is not under 1%")
	}
}

// TestLiveStaysFlat runs a follower's cycles in this process, with no pause between them. Every other one has ten changes.
func TestLiveStaysFlat(t *testing.T) {
	s := newLiveShop(t, 100_000)
	j, err := job.Load(filepath.Join(s.dir, "job.yaml"), "")
	s.must(err)
	r, err := runner.Prepare(t.Context(), j, runner.Options{State: runner.DefaultState(j), Follow: true})
	s.must(err)
	defer func() { r.Close() }()
	_, err = r.Execute(t.Context())
	s.must(err)

	row("Cycles", "Heap", "Goroutines", "State")
	row("--:", "--:", "--:", "--:")
	var heaps, states []float64
	for cycle := 1; cycle <= *liveCycles; cycle++ {
		if cycle%2 == 0 {
			s.from.Run(fmt.Sprintf("UPDATE customers SET name = md5(random()::text) WHERE id BETWEEN %d AND %[1]d + 9", rand.IntN(1000)))
		}
		r, err = r.Again(t.Context(), runner.Cycle{Due: map[string]bool{"customers": true}})
		s.must(err)
		_, err = r.Execute(t.Context())
		s.must(err)
		if cycle%(*liveCycles/4) > 0 {
			continue
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.GC() // a pool lets go only at the second collection
		runtime.ReadMemStats(&memory)
		state, err := os.Stat(filepath.Join(runner.DefaultState(j), "state.db"))
		s.must(err)
		heap, size := float64(memory.HeapAlloc)/1e6, float64(state.Size())/1e6
		heaps, states = append(heaps, heap), append(states, size)
		row(cycle, fmt.Sprintf("%.1f MB", heap), runtime.NumGoroutine(), fmt.Sprintf("%.1f MB", size))
	}
	// The history is full after a quarter of them.
	if heaps[3] > heaps[0]*1.1+0.5 || states[3] > states[0]*1.1 {
		t.Error("the follower grows")
	}
}
