package runner

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

var seeds = flag.Uint64("seeds", 8, "how many histories each crash simulation plays")

// stormy is an environment in which one request in four goes wrong.
func stormy(seed uint64) simulator.Config {
	const p = 0.03
	config := simulator.Config{Profile: capacity.Contact(), Seed: seed, Faults: simulator.Faults{
		DropReply: p, GatewayBefore: p, GatewayAfter: p, LateLanding: 3 * p, TokenExpiry: p,
		Deadlock: p, SQLTimeout: p, InnerThrottle: p, LateBy: time.Minute,
	}}
	// Every other history has the opposite of each undocumented behaviour, and so goes by $batch.
	if seed%2 == 1 {
		config.Quirks = simulator.AllQuirks()
		config.Quirks.RefuseBulk = seed%4 == 1
	}
	return config
}

func eachSeed(t *testing.T, test func(*world, *rand.Rand)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			inWorld(t, stormy(seed), func(w *world) { test(w, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

// finish runs the job to its end, and then waits for every request that was lost on the way.
func (w *world) finish(o engine.Options) {
	w.Helper()
	if s, err := w.tryAll(w.Context(), Options{Options: o}); err != nil || s.Rejected() {
		w.Fatalf("%+v, %v", s, err)
	}
	time.Sleep(time.Hour)
}

// Between kills the source is edited, with few enough values that a row often
// goes back to what it was. A mirror that recorded a write only after it was
// confirmed, or that did not outwait a lost one, fails here.
func TestKillsFaultsAndEditsLeaveTheDestinationEqualToTheSource(t *testing.T) {
	eachSeed(t, func(w *world, random *rand.Rand) {
		const keys = 60
		w.transfer = byEmail + ", deletes: true, max_deletes: 1000, batch_size: 5"
		source := map[string]string{}
		edit := func(n int) {
			for range n {
				key := fmt.Sprintf("p%d@example.com", random.IntN(keys))
				source[key] = fmt.Sprint("Name", random.IntN(2))
				if random.IntN(12) == 0 {
					delete(source, key)
				}
			}
			lines := []string{"emailaddress1,lastname"}
			for _, key := range slices.Sorted(maps.Keys(source)) {
				lines = append(lines, key+",Superseded")
			}
			for _, key := range slices.Sorted(maps.Keys(source)) {
				lines = append(lines, key+","+source[key])
			}
			w.write(lines...)
		}

		for range 5 {
			for range 2 {
				edit(keys)
				w.kill(time.Duration(random.Int64N(int64(12*time.Second))), Options{})
			}
			edit(keys)
			// The file's last rows may be among those that it has lost.
			if _, err := w.tryAll(w.Context(), Options{}); stops(err) {
				w.Fatal(err)
			}
			w.finish(allowDeletes)
			got := map[string]string{}
			for _, row := range w.crm.Rows("contact") {
				got[row["emailaddress1"].(string)] = row["lastname"].(string)
			}
			if !maps.Equal(got, source) || w.crm.Count("contact") != len(source) {
				w.Fatalf("%d rows for %d keys\n got %v\nwant %v", w.crm.Count("contact"), len(source), got, source)
			}
		}
		before := w.writes()
		w.finish(engine.Options{})
		if w.writes() != before {
			w.Errorf("a further run wrote %d rows", w.writes()-before)
		}
	})
}

// delaying holds each update back, as a busy gateway might, whether or not its sender lives.
type delaying struct{ http.RoundTripper }

func (d delaying) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.URL.Path, "UpdateMultiple") {
		return d.RoundTripper.RoundTrip(r)
	}
	time.AfterFunc(100*time.Second, func() {
		if resp, err := d.RoundTripper.RoundTrip(r.WithContext(context.Background())); err == nil {
			resp.Body.Close()
		}
	})
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestAnUpdateThatOutlivesItsProcessIsOutwaited(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail
		w.write("emailaddress1,lastname", "a@example.com,Before")
		w.run(counts{Created: 1})
		w.write("emailaddress1,lastname", "a@example.com,Mistake")
		w.transport = delaying{w.transport}
		w.kill(time.Second, Options{})
		w.write("emailaddress1,lastname", "a@example.com,Before")
		w.finish(engine.Options{})
		if got := w.contact("a@example.com")["lastname"]; got != "Before" || w.crm.Stats().Updated != 2 {
			w.Errorf("the name is %q after %d updates", got, w.crm.Stats().Updated)
		}
	})
}

func TestKillsAndFaultsNeitherLoseNorDoubleAnAppend(t *testing.T) {
	eachSeed(t, func(w *world, random *rand.Rand) {
		// An inactive row takes two writes, and a kill can fall between them.
		w.transfer = contacts + ", mode: append, batch_size: 20"
		lines, want := []string{"lastname,statecode"}, map[string]int{}
		for range 300 {
			line := fmt.Sprintf("Name%d,%d", random.IntN(100), random.IntN(2))
			lines = append(lines, line)
			want[line]++
		}
		w.write(lines...)
		for range 6 {
			w.kill(time.Duration(random.Int64N(int64(8*time.Second))), Options{})
		}
		w.finish(engine.Options{})
		got := map[string]int{}
		for _, row := range w.crm.Rows("contact") {
			got[fmt.Sprintf("%s,%s", row["lastname"], row["statecode"])]++
		}
		if !maps.Equal(got, want) {
			w.Errorf(" got %v\nwant %v", got, want)
		}
	})
}

func TestFaultsDoNotChangeTheCounts(t *testing.T) {
	eachSeed(t, func(w *world, _ *rand.Rand) {
		// The alternate key gives a repeated create a second way to fail.
		w.transfer = "to: {connection: crm, table: new_vessel}, key: new_hull, batch_size: 10"
		lines := []string{"new_hull,new_tons"}
		for i := range 400 {
			lines = append(lines, fmt.Sprintf("H/%d,1", i))
		}
		w.write(lines...)
		w.run(counts{Created: 400})
		time.Sleep(time.Hour)
		if w.crm.Count("new_vessel") != 400 || len(w.crm.Stats().Faults) < 3 {
			w.Errorf("%d rows, after faults %v", w.crm.Count("new_vessel"), w.crm.Stats().Faults)
		}
	})
}
