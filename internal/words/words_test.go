package words

import (
	"strings"
	"testing"
	"unicode"
)

func TestSpellings(t *testing.T) {
	for got, want := range map[string]string{
		Grouped(-1234567):         "-1,234,567",
		Plural(1, "row"):          "1 row",
		Plural(1000, "row"):       "1,000 rows",
		Amount("-1234.5", true):   "-1,234.50",
		Amount("1234.5678", true): "1,234.5678",
		Amount("999", false):      "999",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPrintableTextCannotSteerATerminal(t *testing.T) {
	if got := Printable("Søren\x1b[2J\r\nnext"); strings.ContainsFunc(got, unicode.IsControl) || !strings.HasPrefix(got, "Søren") || !strings.HasSuffix(got, "next") {
		t.Errorf("got %q", got)
	}
}
