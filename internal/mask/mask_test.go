package mask

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
)

func masked(t rapid.TB, secret, kind string, room int, value string) string {
	m, err := New(secret, kind, room)
	if err != nil {
		t.Fatal(err)
	}
	return m.Apply(data.TextValue(value)).String()
}

// A change to these would give every masked key another row.
func TestMasksStayAsTheyWereReleased(t *testing.T) {
	got := []string{masked(t, "secret", "email", 0, "Ada@Example.com"), masked(t, "secret", "name", 0, "Marsh"), masked(t, "secret", "phone", 0, "+45 1")}
	if want := []string{"bamajakikowezapehekecuce@example.invalid", "Susogugefe Falenoduge", "+9990795139622151336"}; !slices.Equal(got, want) {
		t.Errorf("the masks are %q, want %q", got, want)
	}
}

func TestMasksCompareAsTheirValuesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[abAB]{1,3}`)
		a, b, room := name.Draw(t, "a"), name.Draw(t, "b"), rapid.IntRange(21, 30).Draw(t, "room")
		x, y := masked(t, "secret", "name", room, a), masked(t, "secret", "name", room, b)
		if (a == b) != (x == y) || strings.EqualFold(a, b) != strings.EqualFold(x, y) || len(x) > room {
			t.Fatalf("%q and %q became %q and %q", a, b, x, y)
		}
		if x == masked(t, "another", "name", room, a) {
			t.Fatalf("the secret has no bearing on %q", x)
		}
	})
}

func TestAShortColumnCannotKeepKeysApart(t *testing.T) {
	for room, want := range map[int]bool{10: false, 20: true, 0: true} {
		m, err := New("secret", "phone", room)
		if err != nil || m.Unique() != want {
			t.Errorf("a phone of %d characters: %v, and Unique should be %t", room, err, want)
		}
	}
	if _, err := New("secret", "email", 16); err == nil {
		t.Error("an address was fitted into 16 characters")
	}
}
