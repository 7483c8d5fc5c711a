package sqlserver

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// A tracker plays a database with Change Tracking, as Microsoft documents it, and notes the steps that it is asked for.
type tracker struct {
	*testing.T
	session *conn
	token   []byte

	mu sync.Mutex
	world
	steps []string
}

// A world is how the database stands.
type world struct {
	tracks, tracked, granted, snapshots int
	fork                                string
	columns, current                    int
	// oldest is nil if the table is not tracked. cleansTo takes its place once the changes have been read.
	oldest, cleansTo any
}

var orders = &dialect.Table{
	Name: "orders", SQL: "[dbo].[orders]", Indexes: []dialect.Index{{Columns: []string{"company", "no"}, Unique: true, Primary: true}},
	Columns: []dialect.Column{{Field: data.Field{Name: "company", Type: data.Type{Kind: data.Text}}}, {Field: data.Field{Name: "no", Type: data.Type{Kind: data.Int}}}},
}

func newTracker(t *testing.T) *tracker {
	k := &tracker{T: t, world: world{tracks: 1, tracked: 1, granted: 1, fork: "a", current: 10, oldest: 0}}
	k.session = script{answer: k.answer, transact: func(what string) { k.edit(func(*world) { k.steps = append(k.steps, what) }) }}.connect(t)
	return k
}

func (k *tracker) edit(change func(*world)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change(&k.world)
}

func (k *tracker) answer(statement string, args []string) (rows [][]any) {
	k.mu.Lock()
	defer k.mu.Unlock()
	const changes = "DECLARE @last bigint = CAST(@p1 AS bigint); " +
		"SELECT TOP (500001) t.SYS_CHANGE_OPERATION, t.[company], t.[no] FROM CHANGETABLE(CHANGES [dbo].[orders], @last) AS t"
	switch statement {
	case trackingQuery:
		return [][]any{{"erp", k.tracks, k.snapshots, "loader"}}
	case trackedQuery:
		return [][]any{{k.tracked, k.granted, 7, k.columns}}
	case recoveryFork:
		return [][]any{{k.fork}}
	case "SELECT CHANGE_TRACKING_CURRENT_VERSION()":
		k.steps = append(k.steps, "current")
		return [][]any{{k.current}}
	case "SELECT CHANGE_TRACKING_MIN_VALID_VERSION(OBJECT_ID(@p1))":
		k.steps = append(k.steps, "oldest of "+args[0])
		return [][]any{{k.oldest}}
	case changes:
		k.steps, k.oldest = append(k.steps, "changes after "+args[0]), cmp.Or(k.cleansTo, k.oldest)
		return [][]any{{"I", "dat", 1}, {"U", "dat", 2}, {"D", "usa", 3}}
	case "SET TRANSACTION ISOLATION LEVEL READ COMMITTED":
		k.steps = append(k.steps, "read committed")
		return nil
	}
	if strings.Contains(statement, "EXISTS (SELECT 1 FROM CHANGETABLE(CHANGES [dbo].[orders], @last) AS t)") {
		return [][]any{{min(k.current-dialect.Number(args[0]), 1)}}
	}
	k.Errorf("the script has no answer to %s", statement)
	return nil
}

// run checks what a run finds, and the steps that it takes.
func (k *tracker) run(want, wantSteps string) {
	k.Helper()
	changed, err := tracking{}.Changed(k.Context(), k.session, []*dialect.Table{orders}, endpoint.Cursor{Token: k.token})
	if err != nil {
		k.Fatal(err)
	}
	k.token = changed.Next
	got := strings.TrimSpace("all " + changed.Note)
	if own := changed.Tables[0]; !own.All {
		got = fmt.Sprint(own.Written, own.Deleted)
	}
	k.edit(func(*world) {
		steps := strings.ReplaceAll(strings.Join(k.steps, ", "), " of [dbo].[orders]", "")
		if got != want || steps != wantSteps {
			k.Errorf("\n got: %s, by %s\nwant: %s, by %s", got, steps, want, wantSteps)
		}
		k.steps = nil
	})
}

const threeChanges = "[[dat 1] [dat 2]] [[usa 3]]"

func TestChangesAreReadAsTheProtocolSays(t *testing.T) {
	k := newTracker(t)
	pending := func(want bool) {
		t.Helper()
		got, err := tracking{}.Pending(t.Context(), k.session, []*dialect.Table{orders}, endpoint.Cursor{Token: k.token})
		if got != want || err != nil {
			t.Errorf("pending is %t (%v), want %t", got, err, want)
		}
	}
	k.run("all", "current")
	pending(false)
	k.run("[] []", "oldest, current, oldest")
	k.edit(func(w *world) { w.current = 12 })
	pending(true)
	k.run(threeChanges, "oldest, current, changes after 10, oldest")
	k.edit(func(w *world) { w.current, w.oldest, w.snapshots = 15, 12, 1 })
	k.run(threeChanges, "begin snapshot, oldest, current, changes after 12, end, read committed")
}

func TestAVersionThatCannotBeFollowedHasEveryRowRead(t *testing.T) {
	for name, tc := range map[string]struct {
		edit        func(*world)
		note, steps string
	}{
		"a cleanup or a truncate":          {func(w *world) { w.oldest = 11 }, dialect.NoteLost, "oldest, current"},
		"a cleanup during the read":        {func(w *world) { w.cleansTo = 11 }, dialect.NoteLost, "oldest, current, changes after 10, oldest"},
		"no oldest version":                {func(w *world) { w.oldest = nil }, dialect.NoteLost, "oldest, current"},
		"a counter that went back":         {func(w *world) { w.current = 9 }, dialect.NoteLost, "oldest, current"},
		"a restore that has caught up":     {func(w *world) { w.fork = "b" }, dialect.NoteLost, "current"},
		"a column that was added or typed": {func(w *world) { w.columns = 1 }, dialect.NoteAltered, "current"},
	} {
		t.Run(name, func(t *testing.T) {
			k := newTracker(t)
			k.run("all", "current")
			k.edit(func(w *world) {
				w.current = 20
				tc.edit(w)
			})
			k.run("all "+tc.note, tc.steps)
			var since int
			k.edit(func(w *world) { since, w.current, w.oldest, w.cleansTo = w.current, 30, 0, nil })
			k.run(threeChanges, fmt.Sprintf("oldest, current, changes after %d, oldest", since))
		})
	}
}

func TestAnAdministratorIsToldHowToTurnTrackingOn(t *testing.T) {
	k := newTracker(t)
	k.edit(func(w *world) { *w = world{} })
	_, err := tracking{}.Changed(t.Context(), k.session, []*dialect.Table{orders}, endpoint.Cursor{})
	const want = `
  ALTER DATABASE [erp] SET CHANGE_TRACKING = ON (CHANGE_RETENTION = 7 DAYS, AUTO_CLEANUP = ON);
  ALTER TABLE [dbo].[orders] ENABLE CHANGE_TRACKING;
  GRANT VIEW CHANGE TRACKING ON [dbo].[orders] TO [loader];`
	if !fault.Is(err, fault.Invalid) || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("the error is %v", err)
	}
}
