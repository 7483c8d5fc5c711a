package merge

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/data"
)

func TestDecide(t *testing.T) {
	type row = []data.Value
	text, number, null := data.TextValue, data.IntValue, data.Value{}
	for _, tc := range []struct {
		name      string
		typed     bool
		row, held row
		want      Outcome
		differs   []bool
	}{
		{"equal rows", false, row{text("a"), number(1)}, row{text("a"), number(1)}, Same, []bool{false, false}},
		{"an unset cell", false, row{data.UnsetValue(), number(1)}, row{text("b"), number(1)}, Same, []bool{false, false}},
		{"null clears a value", false, row{null, number(1)}, row{text("b"), number(1)}, SourceWins, []bool{true, false}},
		{"a number that comes back as text", false, row{number(7), number(1)}, row{text("7"), number(1)}, Same, []bool{false, false}},
		{"the same where kinds are kept", true, row{number(7), number(1)}, row{text("7"), number(1)}, SourceWins, []bool{true, false}},
		{"a newer source", false, row{text("a"), number(2)}, row{text("a"), number(1)}, SourceWins, []bool{false, true}},
		{"a newer destination", false, row{text("a"), number(1)}, row{text("b"), number(2)}, HeldWins, []bool{true, true}},
		{"a destination with no rank", false, row{text("a"), number(1)}, row{text("a"), null}, SourceWins, []bool{false, true}},
		{"a rank that cannot be read", false, row{text("a"), number(1)}, row{text("a"), text("soon")}, Unranked, []bool{false, true}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rule, differs := Rule{Columns: []int{0, 1}, Newest: 1, Typed: tc.typed}, []bool{true, true}
			if got := rule.Decide(tc.row, tc.held, differs); got != tc.want || !slices.Equal(differs, tc.differs) {
				t.Errorf("got %d and %v, want %d and %v", got, differs, tc.want, tc.differs)
			}
		})
	}
}

func TestAColumnThatIsTakenOnlyOnCreateNeverDiffers(t *testing.T) {
	rule := Rule{Columns: Updatable(data.Schema{{CreateOnly: true}, {}}), Newest: -1}
	row, held := []data.Value{data.IntValue(1), data.IntValue(5)}, []data.Value{data.IntValue(2), data.IntValue(5)}
	if got := rule.Decide(row, held, make([]bool, 2)); got != Same {
		t.Errorf("got %d", got)
	}
}
