package lookup

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
)

func TestKeysOfMixedKindsMatchBySpelling(t *testing.T) {
	c, _ := byID(newFile(data.Any, id(7), text("seven"), text("DK"), text("Denmark"), data.DecimalValue("1.50"), text("half")), false)
	expect(t, "names", fetch(t, New(c), text("7"), text("DK"), text("dk"), data.FloatValue(1.5)), "seven Denmark none half")
}

func TestASourceThatCannotServeIsAnErrorAndNoMiss(t *testing.T) {
	for _, tc := range []struct {
		name  string
		spoil func(*file, *SourceFinder)
		want  string
	}{
		{"a ragged row", func(f *file, _ *SourceFinder) {
			f.rows.Rejects = []data.Reject{{Origin: data.Origin{File: "map.csv", Line: 9}, Cause: "too many fields"}}
		}, "cannot be read: map.csv:9: too many fields"},
		{"an unreadable key", func(f *file, _ *SourceFinder) {
			f.rows.Append(data.Origin{File: "map.csv", Line: 7}, []data.Value{data.BadValue("not UTF-8", "?"), text("Eve")})
		}, "cannot be read: map.csv:7: not UTF-8"},
		{"too many rows", func(_ *file, l *SourceFinder) { l.limit = 10 }, "map.csv needs more than"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := people()
			c, s := byID(f, false)
			tc.spoil(f, s.Finder.(*SourceFinder))
			if got := fetch(t, New(c), id(1)); !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestEmpty(t *testing.T) {
	for f, want := range map[*file]bool{people(): false, newFile(data.Int): true} {
		if got, err := OverSource(f).Empty(t.Context()); got != want || err != nil {
			t.Errorf("Empty() = %v, %v for %d rows", got, err, f.rows.Len())
		}
	}
}
