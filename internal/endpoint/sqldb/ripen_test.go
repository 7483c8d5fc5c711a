package sqldb

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

func TestWhereTransactionsCannotBeSeenAMarkWaitsOutTheOverlap(t *testing.T) {
	start := time.Now()
	var w watermark
	for run, want := range []string{"", "", "", "0", "1"} {
		at := start.Add(time.Duration(run) * overlap / 3)
		w.Candidates = append(w.Candidates, candidate{Value: markOf(data.IntValue(int64(run))), Blind: true, Seen: at})
		w.ripen(dialect.Activity{Blind: true}, at)
		if w.Safe.value().String() != want {
			t.Errorf("after run %d the mark is %q, want %q", run, w.Safe.value(), want)
		}
	}
}
