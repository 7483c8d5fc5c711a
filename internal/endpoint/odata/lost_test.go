package odata_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/runner"
)

var seeds = flag.Int("seeds", 6, "how many histories of kills and faults to play")

var faults = map[string]odatatest.Fault{
	"a lost reply": odatatest.LoseReply, "a lost request": odatatest.LoseRequest, "a late landing": odatatest.LandLate,
	"a failure after the work": odatatest.FailAfter, "an outage": odatatest.Unavailable, "throttling": odatatest.Throttle,
	"an answer that is cut": odatatest.CutAnswer,
}

// Nothing in the service keeps two customers from having one e-mail address.
func TestALostCreateIsLookedForAndNeverDoubled(t *testing.T) {
	for name, fault := range faults {
		for _, config := range []odatatest.Config{{}, central} {
			t.Run(name+" "+string(config.Product), func(t *testing.T) {
				config.Fault = func(n int) odatatest.Fault { return map[int]odatatest.Fault{1: fault, 3: fault, 4: fault}[n] }
				inWorld(t, config, func(w *world) {
					lines := people("email,displayName", 250)
					w.load("customers", "key: email", lines...)
					w.run(counts{Created: 250})
					w.erp.Wait()
					w.holds("customers", lines[0], lines[1:]...)
					w.run(counts{Unchanged: 250})
				})
			})
		}
	}
}

func TestAPartThatIsMissingBesideARefusalMayHaveRun(t *testing.T) {
	for _, config := range []odatatest.Config{{}, central} {
		config.Fault = func(n int) odatatest.Fault { return map[int]odatatest.Fault{2: odatatest.CutAnswer}[n] }
		inWorld(t, config, func(w *world) {
			w.load("customers", "key: email", "email,displayName", "a,first", "b,"+odatatest.Refused, "c,answered", "d,left out")
			w.run(counts{Created: 3, Rejected: 1})
			w.holds("customers", "email", "a", "c", "d")
		})
	}
}

func TestALostCreateWaitsOnlyWhileItCouldDouble(t *testing.T) {
	for _, tc := range []struct {
		key         string
		fault       odatatest.Fault
		least, most time.Duration
	}{
		{"email", odatatest.LoseRequest, 2 * time.Minute, 3 * time.Minute},
		{"email", odatatest.LoseReply, 0, time.Second},
		{"email", odatatest.Unavailable, time.Second, 4 * time.Second},
		{"number", odatatest.LoseRequest, 0, 6 * time.Second},
	} {
		config := central
		config.Fault = func(n int) odatatest.Fault { return map[int]odatatest.Fault{2: tc.fault}[n] }
		inWorld(t, config, func(w *world) {
			w.load("customers", "key: "+tc.key, people(tc.key+",displayName", 9)...)
			began := time.Now()
			w.run(counts{Created: 9})
			if took := time.Since(began); took < tc.least || took > tc.most {
				w.Errorf("%+v took %v", tc, took)
			}
		})
	}
}

func inDoubt(decision endpoint.InDoubt) runner.Options {
	return runner.Options{Options: engine.Options{InDoubt: decision}}
}

func TestARowThatNothingIdentifiesIsLeftToTheUser(t *testing.T) {
	for decision, fault := range map[endpoint.InDoubt]odatatest.Fault{endpoint.Skip: odatatest.LoseReply, endpoint.Resend: odatatest.LoseRequest} {
		config := central
		config.Fault = func(n int) odatatest.Fault { return map[int]odatatest.Fault{2: fault}[n] }
		inWorld(t, config, func(w *world) {
			lines := people("email,displayName", 10)
			w.load("customers", "mode: append", lines...)
			w.says(w.run(counts{Created: 1, Rejected: 9}), "may have been created")
			w.erp.TakeCalls("")
			w.run(counts{Unchanged: 1, Rejected: 9})
			if posts := w.erp.TakeCalls(http.MethodPost); posts != nil {
				w.Fatalf("sent again: %v", posts)
			}
			w.runWith(inDoubt(decision), map[endpoint.InDoubt]counts{endpoint.Skip: {Unchanged: 10}, endpoint.Resend: {Unchanged: 1, Created: 9}}[decision])
			w.run(counts{Unchanged: 10})
			w.holds("customers", lines[0], lines[1:]...)
		})
	}
}

func TestAnAppendedRowIsFoundByWhatTheServiceKeepsUnique(t *testing.T) {
	config := finance
	config.Fault = func(n int) odatatest.Fault { return map[int]odatatest.Fault{2: odatatest.LoseReply}[n] }
	inWorld(t, config, func(w *world) {
		w.load("CustomersV3", "mode: append", append(people("CustomerAccount,OrganizationName", 10), ",numbered by the service")...)
		w.says(w.run(counts{Created: 10, Rejected: 1}), "may have been created")
	})
}

func TestAnAppendDoublesNothingWhenItsStateIsLostOrOld(t *testing.T) {
	inWorld(t, central, func(w *world) {
		w.load("customers", "mode: append", "email,country,number", "a@x,dk,", "b@x,,")
		w.run(counts{Created: 2})
		older := w.TempDir()
		if err := os.CopyFS(older, os.DirFS(w.stateDir)); err != nil {
			w.Fatal(err)
		}
		w.file("in.csv", "email,country,number", "c@x,se,")
		w.run(counts{Created: 1})

		w.stateDir = older
		w.fails("the state is older than the last run")
		w.fails("the state is older than the last run")
		w.stateDir = w.TempDir()
		w.fails("may have been added under a state that is gone")
		w.holds("customers", "email", "a@x", "b@x", "c@x")
		w.runWith(inDoubt(endpoint.Resend), counts{Created: 1})
	})
}

func TestALostStateHoldsBackWhatMayBeAnEdit(t *testing.T) {
	inWorld(t, central, func(w *world) {
		w.load("customers", "key: number", "number,displayName", "A,Ann", "B,Bo")
		w.run(counts{Created: 2})
		w.erp.Edit("customers", "number", "A", row{"displayName": "edited"})
		if err := os.RemoveAll(w.stateDir); err != nil {
			w.Fatal(err)
		}
		w.file("in.csv", "number,displayName", "A,Ann", "B,Bo", "C,Cy")
		w.run(counts{Created: 1, Unchanged: 1, Rejected: 1})
		w.run(counts{Unchanged: 2, Rejected: 1})
		w.holds("customers", "displayName", "edited", "Bo", "Cy")
		w.runWith(full, counts{Updated: 1, Unchanged: 2})
	})
}

func TestALinkKeepsTheIDsThatTheServiceAssigned(t *testing.T) {
	config := central
	config.Costs = odatatest.Costs{Latency: 50 * time.Millisecond}
	config.Fault = func(n int) odatatest.Fault { return map[int]odatatest.Fault{5: odatatest.LoseReply}[n] }
	inWorld(t, config, func(w *world) {
		w.transfers = `{customers: {from: in.csv, to: {connection: erp, table: customers}, link: {system: old, id: id}, fields: {number: no, displayName: name}},
  orders: {from: orders.csv, to: {connection: erp, table: salesOrders}, link: {system: old, id: id}, fields: {customerId: {ref: customers, key: customer}}}}`
		lines := []string{"id,no,name"}
		for i := range 1500 {
			lines = append(lines, fmt.Sprintf("x%d,N%[1]d,Name", i))
		}
		w.file("in.csv", lines...)
		w.file("orders.csv", "id,customer", "o1,x7")
		w.run(counts{Created: 1500}, counts{Created: 1})
		lines[8] = "x7,RENUMBERED,Seven"
		w.file("in.csv", lines...)
		w.run(counts{Updated: 1, Unchanged: 1499}, counts{Unchanged: 1})
		customers := w.erp.Rows("customers")
		seven := slices.IndexFunc(customers, func(r row) bool { return r["number"] == "RENUMBERED" })
		if len(customers) != 1500 || seven < 0 {
			w.Fatalf("%d customers, and the renumbered one at %d", len(customers), seven)
		}
		w.holds("salesOrders", "customerId", customers[seven]["id"].(string))
	})
}

// A killed run's requests go on without it, and it hears nothing more.
func TestKillsFaultsAndEditsLeaveTheServiceEqualToTheSource(t *testing.T) {
	kinds := slices.Sorted(maps.Values(faults))
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var mu sync.Mutex
			random, faulty := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
			config, set, header := central, "customers", "email,displayName"
			if seed%3 == 1 {
				config, set, header = finance, "SalesOrderHeadersV2", "CustomersOrderReference,OrderingCustomerAccountNumber"
			} else if seed%3 == 2 {
				config = odatatest.Config{Quirks: odatatest.Quirks{Minimal: true}}
			}
			config.Costs = odatatest.Costs{Latency: 50 * time.Millisecond, PerWrite: 10 * time.Millisecond}
			config.Fault = func(int) odatatest.Fault {
				mu.Lock()
				defer mu.Unlock()
				if faulty.IntN(5) > 0 {
					return odatatest.None
				}
				return kinds[faulty.IntN(len(kinds))]
			}
			inWorld(t, config, func(w *world) {
				names := map[int]string{}
				edit := func() (lines []string) {
					for range 120 {
						n := random.IntN(400)
						names[n] = fmt.Sprint("Name", random.IntN(3))
						if random.IntN(12) == 0 {
							delete(names, n)
						}
					}
					for _, n := range slices.Sorted(maps.Keys(names)) {
						lines = append(lines, fmt.Sprintf("P%d,%s", n, names[n]))
					}
					key, _, _ := strings.Cut(header, ",")
					w.load(set, "batch_size: 15, deletes: true, max_deletes: 400, key: "+key, append([]string{header}, lines...)...)
					return lines
				}
				for range 6 {
					edit()
					w.kill(4 + random.IntN(20))
				}
				lines := edit()
				if _, err := w.try(w.Context(), runner.Options{Options: engine.Options{AllowDeletes: true}}); err != nil {
					w.Fatal(err)
				}
				time.Sleep(time.Hour)
				w.holds(set, header, lines...)
				w.run(counts{Unchanged: int64(len(lines))})
			})
		})
	}
}

// kill runs the job until it has sent that many requests. The last lands a little later.
func (w *world) kill(requests int) {
	ctx, stop := context.WithCancel(w.Context())
	defer stop()
	var sent atomic.Int64
	w.transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		n := int(sent.Add(1))
		if n == requests {
			stop()
			late := r.Clone(context.Background())
			time.AfterFunc(20*time.Second, func() { _, _ = w.erp.RoundTrip(late) })
		}
		if n >= requests {
			return nil, net.ErrClosed
		}
		got, err := w.erp.RoundTrip(r)
		if ctx.Err() != nil {
			return nil, net.ErrClosed
		}
		return got, err
	})
	_, _ = w.try(ctx, runner.Options{}) // it may or may not have finished
	w.transport = w.erp
}
