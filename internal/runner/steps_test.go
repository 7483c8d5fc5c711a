package runner

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

func (w *world) steps() []Step {
	w.Helper()
	j, err := w.job()
	if err != nil {
		w.Fatal(err)
	}
	run, err := Prepare(w.Context(), j, Options{State: w.stateDir, Transport: w.transport})
	if err != nil {
		w.Fatal(err)
	}
	defer run.Close()
	return run.Steps()
}

// runSteps runs the job's steps in turn, and merges their records.
func (w *world) runSteps() Summary {
	w.Helper()
	j, _ := w.job() // steps reports its error
	began := time.Now()
	var outcomes []Outcome
	for _, step := range w.steps() {
		s, err := w.tryAll(w.Context(), step.Narrow(Options{}))
		if err != nil {
			w.Fatal(err)
		}
		outcomes = append(outcomes, Outcome{step, Record{Summary: s, Transfers: make([]TransferRecord, len(s.Transfers))}})
	}
	return Merge(j, began, outcomes).Summary
}

func TestStepsKeepTheOrderOfTransfers(t *testing.T) {
	const (
		accounts = "from: in.csv, to: {connection: crm, table: account}, key: name, fields: {name: A%s}"
		people   = "from: in.csv, " + contacts + ", key: lastname, fields: {lastname: A, parentcustomerid: {ref: accounts, key: B}}"
		other    = "other: {from: in.csv, to: {connection: db, table: other}, key: A}"
	)
	parents := "accounts: {" + fmt.Sprintf(accounts, "")
	for _, tc := range []struct{ name, transfers, want string }{
		{
			"children wait for every shard of their parents, wherever they stand",
			"people: {" + people + "}, " + parents + ", shards: 2}, " + other,
			"[other] 0/1 after []; [accounts] 0/2 after []; [accounts] 1/2 after []; [people] 0/1 after [accounts]",
		},
		{
			"transfers with no shards stay together",
			parents + "}, people: {" + people + ", shards: 2}, " + other,
			"[accounts other] 0/1 after []; [people] 0/2 after [accounts]; [people] 1/2 after [accounts]",
		},
		{
			"deletes follow the shards", parents + ", shards: 2, deletes: true}",
			"[accounts] 0/2 after []; [accounts] 1/2 after []; [accounts] 0/1 after [accounts] deleting",
		},
		{
			"a ring of references is not split",
			"accounts: {" + fmt.Sprintf(accounts, ", primarycontactid: {ref: people, key: B}") + "}, people: {" + people + ", shards: 2}",
			"[accounts people] 0/1 after [accounts people] unsplit [people]",
		},
		{
			"nor is a table that refers to itself", "accounts: {" + fmt.Sprintf(accounts, ", parentaccountid: {ref: accounts, key: B}") + ", shards: 2}",
			"[accounts] 0/1 after [] unsplit [accounts]",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inWorld(t, simulator.Config{}, func(w *world) {
				w.write("A,B", "a,b")
				w.transfers = " {" + tc.transfers + "}"
				var got []string
				for _, s := range w.steps() {
					text := fmt.Sprint(s.Transfers, " ", s.Shard, " after ", s.After)
					if s.Deleting {
						text += " deleting"
					} else if s.Unsplit != nil {
						text += fmt.Sprint(" unsplit ", s.Unsplit)
					}
					got = append(got, text)
				}
				if got := strings.Join(got, "; "); got != tc.want {
					w.Errorf("\n got %s\nwant %s", got, tc.want)
				}
			})
		})
	}
}

func TestStepsCountEachRowOnceAndCapDeletesAsAWhole(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		// Each shard's own share of the cap would be one row.
		w.transfer = byEmail + ", shards: 8, deletes: true, max_deletes: 8"
		want := func(want counts, rows int) {
			t.Helper()
			got := w.runSteps().Transfers[0].Counts
			got.Requests = 0
			if got != want || len(w.crm.Rows("contact")) != rows {
				t.Errorf("%d rows\n got %+v\nwant %+v", len(w.crm.Rows("contact")), got, want)
			}
		}
		w.write(people(40)...)
		want(counts{Read: 40, Created: 40}, 40)
		w.write(slices.Delete(people(40), 3, 11)...)
		want(counts{Read: 32, Unchanged: 32, Deleted: 8}, 32)
		want(counts{Read: 32, Unchanged: 32}, 32)
	})
}

func TestMergedTimelinesAddUp(t *testing.T) {
	began := time.Now()
	step := func(after time.Duration) Outcome {
		return Outcome{Record: Record{
			Summary:  Summary{Started: began.Add(after), Seconds: 2},
			Timeline: []Point{{Seconds: 1, Rows: 10, InFlight: 2}, {Seconds: 2, Rows: 30, Throttled: 1, InFlight: 2}},
		}}
	}
	got := fmt.Sprint(mergeTimelines(began, 3, []Outcome{step(0), step(time.Second)}))
	if want := "[{1.5 25 1 4} {3 60 2 2}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// A gauge notes the most requests that were in flight at once.
type gauge struct {
	http.RoundTripper
	mu        sync.Mutex
	now, most int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
}

func (g *gauge) RoundTrip(r *http.Request) (*http.Response, error) {
	g.add(1)
	defer g.add(-1)
	return g.RoundTripper.RoundTrip(r)
}

func TestAShardKeepsToItsPartOfTheAdvisedConcurrency(t *testing.T) {
	profile := capacity.Contact()
	profile.Hint = 12
	inWorld(t, simulator.Config{Profile: profile}, func(w *world) {
		g := &gauge{RoundTripper: w.transport}
		w.transport, w.transfer = g, byEmail+", batch_size: 10"
		w.write(people(4000)...)
		if _, err := w.try(w.Context(), Options{Shard: data.Shard{Count: 4}}); err != nil || g.most != 3 {
			t.Errorf("%d requests were in flight, want 3: %v", g.most, err)
		}
	})
}
