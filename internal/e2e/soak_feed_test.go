package e2e

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testserver"
)

// A feedSoak keeps a shop busy under a follower, and lets one thing after the other go wrong.
type feedSoak struct {
	*shop
	random   *rand.Rand
	follower *process
	columns  int
}

// feedEdits take one random number. Each may fail, as the server may be down or a key taken.
var feedEdits = []string{
	"INSERT INTO customers (id, no, name, party) VALUES (%[1]d, 'N%[1]d', 'new', %[1]d %% 60)",
	"UPDATE customers SET name = md5(random()::text) WHERE id = %d",
	"UPDATE customers SET party = (party + 7) %% 60 WHERE id = %d",
	"UPDATE customers SET id = 1 + (id * 7) %% 200 WHERE id = %d",
	"UPDATE customers SET no = md5(random()::text) WHERE id = %d",
	"DELETE FROM customers WHERE id = %d",
	"UPDATE parties SET address = (address + 1) %% 14 WHERE id = %d %% 60",
	"UPDATE addresses SET city = md5(random()::text) WHERE id = %d %% 14",
	"INSERT INTO addresses VALUES (%d %% 14, 'new')",
	"DELETE FROM addresses WHERE id = %d %% 40",
}

// large is stored out of line, so that the log leaves it out of an update that does not change it.
const large = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 400))"

var feedMishaps = []struct {
	name   string
	happen func(*feedSoak)
}{
	{"a kill", func(s *feedSoak) {
		s.follower.kill()
		s.follow()
	}},
	{"a long transaction", func(s *feedSoak) {
		tx, err := s.from.Begin()
		if err == nil {
			_, err = tx.Exec("INSERT INTO customers (id, no, name, party) SELECT 1 + max(greatest(id, 1000)), md5(random()::text), 'slow', 1 FROM customers")
		}
		if err != nil {
			s.t.Fatal(err)
		}
		time.Sleep(500 * time.Millisecond)
		if err := tx.Commit(); err != nil {
			s.t.Fatal(err)
		}
	}},
	{"an unchanged large value", func(s *feedSoak) {
		s.from.Run("INSERT INTO customers (id, no, name, party) SELECT 1 + max(greatest(id, 1000)), md5(random()::text), " + large + ", 1 FROM customers")
		time.Sleep(200 * time.Millisecond)
		s.from.Run("UPDATE customers SET id = id + 1, party = 2 WHERE id = (SELECT max(id) FROM customers)")
	}},
	{"an added column", func(s *feedSoak) {
		s.columns++
		s.from.Run(fmt.Sprintf("ALTER TABLE customers ADD COLUMN added%d int DEFAULT 1", s.columns))
	}},
	{"a dropped slot", func(s *feedSoak) {
		s.await("the slot to be dropped", func() bool {
			_, err := s.from.Exec(`SELECT pg_terminate_backend(active_pid), pg_sleep(0.05), pg_drop_replication_slot(slot_name)
				FROM pg_replication_slots WHERE database = current_database()`)
			return err == nil
		})
	}},
	{"a restart of PostgreSQL", func(s *feedSoak) { testserver.CrashPostgres(s.t, 0) }},
}

func (s *feedSoak) follow() { s.follower = s.start("run", "job.yaml", "--follow", "--quiet") }

// busy edits the source until it is stopped.
func (s *feedSoak) busy() (stop func()) {
	var stopped atomic.Bool
	var editing sync.WaitGroup
	random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	editing.Go(func() {
		for !stopped.Load() {
			_, _ = s.from.Exec(fmt.Sprintf(feedEdits[random.IntN(len(feedEdits))], 1+random.IntN(200)))
			time.Sleep(2 * time.Millisecond)
		}
	})
	return func() {
		stopped.Store(true)
		editing.Wait()
	}
}

func TestSoakOfAFeed(t *testing.T) {
	for _, key := range []string{"id", "no"} {
		t.Run("by "+key, func(t *testing.T) {
			s := &feedSoak{shop: newShop(t, key), random: rand.New(rand.NewPCG(*soakSeed, 22))}
			s.from.Run("CREATE UNIQUE INDEX ON customers (no)")
			s.write("job.yaml", s.read("job.yaml")+"    max_deletes: 1000\n")
			s.follow()
			defer func() { s.follower.kill() }()
			s.arrives("")
			for round := range max(*soakKills/4, len(feedMishaps)) {
				mishap, stop := feedMishaps[round%len(feedMishaps)], s.busy()
				time.Sleep(time.Duration(s.random.IntN(300)) * time.Millisecond)
				mishap.happen(s)
				time.Sleep(100 * time.Millisecond)
				stop()
				s.await("the server", func() bool { return s.from.Ping() == nil && s.to.Ping() == nil })
				s.await(fmt.Sprintf("the copy to catch up after %s, in round %d", mishap.name, round), s.equal)
				s.run(0, "verify", "job.yaml")
			}
			s.follower.stop(0)
		})
	}
}
