package report

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAnExportHoldsNoFormula(t *testing.T) {
	for cell, want := range map[string]string{
		"=1+1": "'=1+1", " @SUM(A1)": "' @SUM(A1)", "+47 555": "'+47 555", "-A1": "'-A1", "＝1": "'＝1",
		"a;=1": "a;'=1", "a\n=1": "a\n'=1", "-12.5": "-12.5", "a=b": "a=b",
	} {
		var file strings.Builder
		e, err := ExportTo(&file, ".CSV", cell)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(e.Add(cell), e.Close()); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(file.String(), "\ufeff"))).ReadAll()
		if got := slices.Concat(rows...); err != nil || !slices.Equal(got, []string{want, want}) {
			t.Errorf("%q gave the header and cell %q, %v; want %q", cell, got, err, want)
		}
	}
}

func TestAnExportOfManyBatchesHasEachRowOnce(t *testing.T) {
	const rows = 5000
	var got, want strings.Builder
	e, err := ExportTo(&got, ".jsonl", "key")
	for i := 0; err == nil && i < rows; i++ {
		err = e.Add(fmt.Sprint("=", i))
		fmt.Fprintf(&want, "{\"key\":\"=%d\"}\n", i)
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := e.Close(); err != nil || got.String() != want.String() {
		t.Errorf("got %d bytes and %v, want %d", got.Len(), err, want.Len())
	}
}

func TestSeconds(t *testing.T) {
	for seconds, want := range map[float64]string{0.126: "0.13 s", 12.34: "12.3 s", 120: "2 min", 125: "2 min 5 s", 3600: "1 h", 7500: "2 h 5 min", 200_000: "2 days"} {
		if got := Seconds(seconds); got != want {
			t.Errorf("%v is %q, want %q", seconds, got, want)
		}
	}
}
