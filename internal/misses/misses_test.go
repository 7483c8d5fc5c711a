package misses

import (
	"strconv"
	"testing"
)

func TestTheCommonestComeFirstAndAllAreCounted(t *testing.T) {
	industry, owner := Place{Map, "industry"}, Place{Reference, "ownerid"}
	var tally Tally
	tally.Add(Miss{industry, "Retail"}, Miss{industry, "Technology"}, Miss{industry, "Technology"}, Miss{industry, "Mining"})
	for i := range maxValues + 5 {
		tally.Add(Miss{owner, strconv.Itoa(i)})
	}
	lists := Merge(append(tally.Lists(), List{industry, 1, []Value{{"Retail", 1}}})...)
	if got := lists[0]; got.Place != owner || got.Count != maxValues+5 || len(got.Values) != maxValues {
		t.Errorf("the first list is of %v, with %d misses and %d values", got.Place, got.Count, len(got.Values))
	}
	if got, want := lists[1].Spell(2), `"Retail" (2), "Technology" (2) and 1 more`; got != want {
		t.Errorf("Spell = %s, want %s", got, want)
	}
}
