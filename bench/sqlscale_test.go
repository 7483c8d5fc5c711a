//go:build bench

package bench

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testserver"
)

var dayRows = flag.Int("day-rows", 70_000_000, "the rows of TestADaysRows: a seventh are packages and the rest their events")

const (
	eventsPerPackage = 6
	// knownPackages are there before the load, for the reader to ask about.
	knownPackages = 100_000
	readInterval  = 5 * time.Millisecond
)

const dayTransfers = `  events:
    from: {file: events.csv}
    to: {connection: db, table: events}
    key: [event_id]
views:
  tracking_log: {child: events, parent: packages, join: [tracking_number]}
`

func writeDay(t *testing.T, dir string, packages, firstEvent int) {
	generate(t, filepath.Join(dir, "packages.csv"), func(w *bufio.Writer) { writePackages(w, packages, firstEvent > 0) })
	generate(t, filepath.Join(dir, "events.csv"), func(w *bufio.Writer) {
		random := rand.New(rand.NewPCG(3, 4))
		fmt.Fprintln(w, "event_id,tracking_number,at,status,depot")
		for i := range packages * eventsPerPackage {
			fmt.Fprintf(w, "%d,%s,%s,%s,%s\n", firstEvent+i, trackingNumber(i/eventsPerPackage/10*9+random.IntN(9)), timestamp(i/100),
				statuses[random.IntN(len(statuses))], depots[random.IntN(len(depots))])
		}
	})
}

// TestADaysRows loads packages and their events at the same time, into indexed tables that somebody is reading.
func TestADaysRows(t *testing.T) {
	db, dir := testserver.Postgres(t), t.TempDir()
	db.Run(keyedPackages, "CREATE TABLE events (event_id bigint PRIMARY KEY, tracking_number text, at timestamp, status text, depot text)",
		"CREATE INDEX ON events (tracking_number)")
	job := packageTransfer("{file: packages.csv}") + dayTransfers
	writeDay(t, dir, knownPackages, 0)
	runSQLJob(t, dir, db, job)
	writeDay(t, dir, *dayRows/(1+eventsPerPackage)/10*10, knownPackages*eventsPerPackage)
	db.Run("VACUUM ANALYZE", "CHECKPOINT")

	stop := readPackages(t, db)
	time.Sleep(5 * time.Second)
	idle := stop()
	stop = readPackages(t, db)
	u := runSQLJob(t, dir, db, job)
	busy := stop()

	var read int64
	for _, transfer := range u.summary(t).Transfers {
		read += transfer.Read
		if transfer.Rejected > 0 {
			t.Errorf("rows were rejected: %+v", transfer)
		}
	}
	row("Rows", "Sluice", "Rows/s", "Reader's p99, idle", "During the load")
	row("--:", "--:", "--:", "--:", "--:")
	row(read, u, int(float64(read)/u.wall.Seconds()), idle.Round(time.Microsecond), busy.Round(time.Microsecond))
	db.Want("SELECT count(*) FROM tracking_log", db.Text("SELECT count(*) FROM events"))
}

// readPackages keeps asking for the log of one package. stop returns the 99th percentile of the answers' times.
func readPackages(t *testing.T, db *testserver.DB) (stop func() time.Duration) {
	session, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan []time.Duration)
	go func() {
		var times []time.Duration
		for ; ctx.Err() == nil; time.Sleep(readInterval) {
			began := time.Now()
			_, err := session.ExecContext(t.Context(), "SELECT * FROM tracking_log WHERE tracking_number = $1", trackingNumber(rand.IntN(knownPackages/10*9)))
			times = append(times, time.Since(began))
			if err != nil {
				t.Errorf("the reader failed: %v", err)
				break
			}
		}
		done <- times
	}()
	return func() time.Duration {
		cancel()
		defer session.Close()
		times := slices.Sorted(slices.Values(<-done))
		return times[len(times)*99/100]
	}
}
