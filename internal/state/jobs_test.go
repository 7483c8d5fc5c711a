package state

import (
	"fmt"
	"testing"
)

func TestAPartHasOneWorkerAndEndsOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		ctx := t.Context()
		store := openStore(t, location)
		mine, theirs := must(store.Job(ctx, "job")), must(openStore(t, location).Job(ctx, "job"))
		var standing struct{ Run string }
		for _, j := range []*Job{mine, theirs} {
			check(t, j.Change(ctx, &standing, func(e JobEditor) (err error) {
				if standing.Run == "" {
					standing.Run, err = e.BeginRun([]byte("plan"))
				}
				return err
			}))
		}
		run := standing.Run
		want := func(want string) {
			t.Helper()
			var got string
			for _, p := range must(theirs.Parts(ctx, run)) {
				got += fmt.Sprintf("%s %d held:%t ended:%t %s;", p.Work, p.Attempts, p.Held, p.Ended, p.Report)
			}
			if got != want {
				t.Errorf("the parts are %q, want %q", got, want)
			}
		}

		first := must(mine.Take(ctx, run, 0))
		check(t, first.Tell(ctx, []byte("half")))
		if must(theirs.Take(ctx, run, 0)) != nil {
			t.Error("a part was taken from its worker")
		}
		want("plan 1 held:true ended:false half;")
		first.Release()
		want("plan 1 held:false ended:false half;")

		check(t, must(theirs.Take(ctx, run, 0)).End(ctx, []byte("done"), [][]byte{[]byte("load")}))
		if must(mine.Take(ctx, run, 0)) != nil || must(mine.Take(ctx, "another run", 1)) != nil {
			t.Error("a part was taken that is not open")
		}
		want("plan 2 held:false ended:true done;load 0 held:false ended:false ;")

		check(t, mine.Change(ctx, &standing, func(e JobEditor) error { return e.EndRun(run, []byte("record")) }))
		want("")
		var runs []string
		for r, err := range store.Runs(ctx, "job", RunFilter{}) {
			check(t, err)
			runs = append(runs, fmt.Sprint(r.ID, r.Finished, r.Attempts, string(r.Record)))
		}
		if want := fmt.Sprint(run, true, 2, "record"); len(runs) != 1 || runs[0] != want {
			t.Errorf("the runs are %q, want %q", runs, want)
		}
	})
}

func TestOldRunsArePruned(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := openStore(t, location)
		var last string
		check(t, s.transact(t.Context(), func(tx querier) error {
			must(addRun(tx, "other", ""))
			for range keptRuns + 3 {
				last = must(addRun(tx, "job", ""))
			}
			return nil
		}))
		ids := func(job string) (ids []string) {
			for r, err := range s.Runs(t.Context(), job, RunFilter{}) {
				ids = append(ids, must(r, err).ID)
			}
			return ids
		}
		if kept := ids("job"); len(kept) != keptRuns || kept[0] != last || len(ids("other")) != 1 {
			t.Errorf("%d runs are kept, and %d of the other job", len(kept), len(ids("other")))
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
