package convert

import (
	"errors"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/data"
)

func TestCuttingAndRounding(t *testing.T) {
	text := New(data.Field{Type: data.Type{Kind: data.Text, Length: 3, UTF16: true}}, Options{})
	for in, want := range map[string]string{"abcd": "abc", "äöüß": "äöü", "ab😀": "ab", "a😀b": "a😀"} {
		_, err := text.Convert(data.TextValue(in))
		if got := text.Cut(data.TextValue(in)).String(); got != want || !errors.Is(err, ErrTooLong) {
			t.Errorf("Cut(%q) = %q after %v, want %q", in, got, err, want)
		}
	}
	money := New(data.Field{Type: data.Type{Kind: data.Decimal, Precision: 9, Scale: 2}}, Options{DecimalMark: ','})
	for in, want := range map[string]string{"1,005": "1.01", "-1,005": "-1.01", "1.234,994": "1234.99", "-0,001": "0", "9,999": "10"} {
		_, err := money.Convert(data.TextValue(in))
		excess, _ := errors.AsType[TooPrecise](err)
		if got := money.Round(data.TextValue(in), excess.Places).String(); got != want {
			t.Errorf("Round(%q) = %s after %v, want %s", in, got, err, want)
		}
	}
}

func TestAListOfChoicesNamesEachThatIsUnknown(t *testing.T) {
	choices := []data.Choice{{Number: 1, Labels: []string{"Cloud"}}, {Number: 2, Labels: []string{"Hardware; Servers"}}}
	c := New(data.Field{Type: data.Type{Kind: data.Text, Choices: choices}}, Options{ChoiceSeparator: "|"})
	if got, err := c.Convert(data.TextValue("Hardware; Servers|cloud")); err != nil || got.String() != "1,2" {
		t.Errorf("Convert = %q, %v", got, err)
	}
	_, err := c.Convert(data.TextValue("Fax| Telex|Cloud"))
	if unknown, _ := errors.AsType[NoChoice](err); !slices.Equal(unknown.Values, []string{"Fax", "Telex"}) {
		t.Errorf("the unknown choices are %q, in %v", unknown.Values, err)
	}
}
