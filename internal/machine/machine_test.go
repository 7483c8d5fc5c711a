package machine

import (
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
)

func open(t *testing.T) *Folder {
	f, err := Open(t.TempDir() + "/runs")
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestATableHasOneHolderInAnyNumberOfProcesses(t *testing.T) {
	f := open(t)
	try := func(table, holder string, want bool) func() {
		t.Helper()
		release, held, err := f.TryHold(t.Context(), table, holder)
		if err != nil || held != want {
			t.Fatalf("%s for %s: held %t, %v", table, holder, held, err)
		}
		return release
	}
	first, second := try("contact", "a", true), try("contact", "a", true)
	try("account", "b", true)()
	first()
	try("contact", "b", false)
	second()
	defer try("contact", "b", true)()
	try("contact", "a", false)
}

func TestARecordIsReplaced(t *testing.T) {
	f, book := open(t), uuid.New()
	for _, value := range []string{"first", "second"} {
		var got string
		err := f.Amend(t.Context(), endpoint.Amendment{Put: []endpoint.Record{{Book: book, Name: book, Value: value}}})
		if err == nil {
			err = f.Records(t.Context(), book, func(r endpoint.Record) error { got = r.Value; return nil })
		}
		if err != nil || got != value {
			t.Errorf("got %q, %v, want %q", got, err, value)
		}
	}
}
