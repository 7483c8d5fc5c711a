package sqldb

import (
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

func TestWhereTransactionsCannotBeSeenAMarkStays(t *testing.T) {
	w := watermark{Safe: markOf(data.IntValue(1))}
	w.Candidates = []candidate{{Value: markOf(data.IntValue(2)), Open: []string{"slow"}}, {Value: markOf(data.IntValue(3)), Blind: true}}
	for _, now := range []dialect.Activity{{Blind: true}, {Open: []string{"slow"}}} {
		w.ripen(now)
		if got := w.Safe.value().String(); got != "1" {
			t.Fatalf("with %+v the mark moved to %s", now, got)
		}
	}
	w.ripen(dialect.Activity{})
	if got := w.Safe.value().String(); got != "2" {
		t.Errorf("once the transaction is seen to have ended the mark is %s, want 2", got)
	}
}
