package state

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/testserver"
)

func TestSharedStateThatIsLockedOrSilentIsGivenUp(t *testing.T) {
	db := testserver.Postgres(t)
	relay, location := db.Relayed()
	s := openStore(t, location+"?timeout=2s")
	db.Hold("BEGIN; LOCK sluice_state.version")
	if err := s.exec(t.Context(), "SELECT FROM version"); !fault.Is(err, fault.Fatal) || !strings.Contains(err.Error(), "a lock in the state in postgres://") {
		t.Errorf("with a lock: %v", err)
	}
	relay.MuteAll()
	if err := s.exec(t.Context(), "SELECT 1"); !fault.Is(err, fault.Fatal) || !strings.Contains(err.Error(), "is silent") {
		t.Errorf("with a silent server: %v", err)
	}
	if _, err := Open(t.Context(), db.URL+"?timeout=soon"); !fault.Is(err, fault.Invalid) {
		t.Errorf("with no length of time: %v", err)
	}
}
