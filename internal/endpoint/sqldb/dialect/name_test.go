package dialect

import (
	"testing"

	"pgregory.net/rapid"
)

func TestANameIsSplitInAnyDatabasesManner(t *testing.T) {
	for name, want := range map[string][2]string{
		"t": {"", "t"}, "dbo.t": {"dbo", "t"}, `"a.b"`: {"", "a.b"}, `"a""b".c`: {`a"b`, "c"},
		"[dbo].[CRONUS$Cust. Ledger Entry]": {"dbo", "CRONUS$Cust. Ledger Entry"}, "`a`.`b``c`": {"a", "b`c"}, "[open.t": {"[open", "t"},
	} {
		if schema, local := SplitName(name); [2]string{schema, local} != want {
			t.Errorf("%s gave %q and %q, want %q", name, schema, local, want)
		}
	}
}

func TestAJoinedNameSplitsIntoItsParts(t *testing.T) {
	part := rapid.StringOf(rapid.RuneFrom([]rune("a .\"[]`")))
	rapid.Check(t, func(t *rapid.T) {
		schema, local := part.Draw(t, "schema"), part.Draw(t, "local")
		joined := JoinName(schema, local)
		if s, l := SplitName(joined); s != schema || l != local {
			t.Fatalf("%s gave %q and %q", joined, s, l)
		}
	})
}
