package postgres

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
)

func FuzzElements(f *testing.F) {
	for _, seed := range []string{`[0:1]={1.5,NULL}`, `{"[\"2026-04-03 10:00:00+05:30\",)"}`, `( 1 , 2 ]`, `1.55 years`, `"\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		same, _ := eachElement(text, func(element string) (string, error) {
			if element == "" || strings.ContainsAny(element, `{}[](),"\`) {
				t.Errorf("%q has the element %q", text, element)
			}
			return element, nil
		})
		if same != text {
			t.Errorf("%q is put together again as %q", text, same)
		}
		if once := inUTC(text); inUTC(once) != once {
			t.Errorf("%q is %q in UTC, and then %q", text, once, inUTC(once))
		}
		if v, _ := checkFractions(data.TextValue(text)); v.Raw() != text {
			t.Errorf("the check changes %q to %q", text, v)
		}
	})
}

func TestInstantsInsideTextAreSpelledInUTC(t *testing.T) {
	const local, want = `{"1890-01-01 00:53:28+00:53:28","2026-04-03 00:00:00.25+05:30",infinity,"0044-03-15 10:00:00+02 BC"}`,
		`{"1890-01-01 00:00:00+00","2026-04-02 18:30:00.25+00",infinity,"0044-03-15 10:00:00+02 BC"}`
	if got := inUTC(local); got != want {
		t.Errorf("got %s", got)
	}
}
