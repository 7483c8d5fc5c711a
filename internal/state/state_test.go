package state

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/testserver"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestMain(m *testing.M) {
	defer testserver.Stop()
	m.Run()
}

func openStore(t *testing.T, location string) *Store {
	s := must(Open(t.Context(), location))
	t.Cleanup(func() { s.Close() })
	return s
}

func newStore(t *testing.T) *Store { return openStore(t, t.TempDir()) }

// onBoth runs a test on a folder and on PostgreSQL.
func onBoth(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("SQLite", func(t *testing.T) { test(t, t.TempDir()) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, testserver.Postgres(t).URL) })
}

var production = Name{Job: "j", Transfer: "t", Place: "production", Address: "production"}

func claim(i, n int) Claim {
	return Claim{Name: production, Shard: data.Shard{Index: i, Count: n}}
}

func TestAShardHasOneOwner(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := openStore(t, location)
		busy := func(c Claim, want bool) {
			t.Helper()
			st, err := s.Claim(t.Context(), c)
			if err == nil {
				err = st.Finish(t.Context(), nil)
				st.Release()
			}
			if fault.Is(err, fault.Busy) != want || !want && err != nil {
				t.Errorf("claiming %s: %v", c.Shard, err)
			}
		}
		forced := claim(0, 1)
		forced.Reshard = true

		first := must(s.Claim(t.Context(), claim(0, 2)))
		busy(claim(0, 2), true)
		busy(claim(1, 2), false)
		busy(forced, true)
		first.Release()
		busy(claim(0, 3), true) // shard 0 of 2 never finished
		busy(claim(0, 2), false)
		busy(claim(0, 3), false)
		busy(claim(0, 1), true)
		busy(forced, false)
	})
}

func TestStateBelongsToOneTransferAndDestination(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := openStore(t, location)
		fact := func(c Claim, set string) (got string) {
			st := must(s.Claim(t.Context(), c))
			defer st.Release()
			var v string
			if err := st.Change(t.Context(), "f", &v, func() (Forget, error) { got, v = v, set; return Nothing, nil }); err != nil {
				t.Fatal(err)
			}
			return got
		}
		rehearsal, other := claim(0, 1), claim(0, 1)
		rehearsal.Place, other.Transfer = "sandbox", "u"
		if got := fact(rehearsal, "a") + fact(other, "b") + fact(claim(0, 1), "c") + fact(rehearsal, ""); got != "a" {
			t.Errorf("the facts read were %q", got)
		}
	})
}

func TestOnlyACompleteRunClosesRejects(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := openStore(t, location)
		run := func(complete bool, lines ...int64) (open int) {
			st := must(s.Claim(t.Context(), claim(0, 1)))
			defer st.Release()
			for _, line := range lines {
				if err := st.AddRejects(t.Context(), []data.Reject{{Origin: data.Origin{Line: line}}}, false); err != nil {
					t.Fatal(err)
				}
			}
			if err := st.Finish(t.Context(), func(data.Reject) bool { return complete }); err != nil {
				t.Fatal(err)
			}
			return len(must(s.Rejects(t.Context(), production, false)))
		}
		if got := [...]int{run(true, 1, 2), run(false, 2, 3), run(true, 3), run(true)}; got != [...]int{2, 3, 1, 0} {
			t.Errorf("open rejects = %v", got)
		}
	})
}

func TestAResumedRunKeepsItsID(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := openStore(t, location)
		begin := func(work string) string { return must(s.BeginRun(t.Context(), "job", work)) }
		first := begin("all")
		if begin("all") != first || begin("other") == first {
			t.Error("an unfinished run was not resumed, or was by another job")
		}
		if err := s.RecordRun(t.Context(), first, nil, true); err != nil || begin("all") == first {
			t.Errorf("a finished run was resumed: %v", err)
		}
	})
}

func TestStateFromALaterVersionIsRefused(t *testing.T) {
	s := newStore(t)
	must(s.db.Exec("PRAGMA user_version = 999"))
	if _, err := Open(t.Context(), s.Dir()); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), "upgrade Sluice") {
		t.Errorf("Open = %v", err)
	}
}

func TestOnlyItsOwnerCanReadTheState(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	s := newStore(t)
	for _, path := range must(filepath.Glob(filepath.Join(s.Dir(), "*"))) {
		if mode := must(os.Stat(path)).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}
