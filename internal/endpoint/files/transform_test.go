package files

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

func TestEachFileIsTransformedOnceAndReadInOrder(t *testing.T) {
	const count, bad = 3 * maxHeld, "070"
	dir := t.TempDir()
	var want, got []string
	for i := range count {
		number := fmt.Sprintf("%03d", i)
		if err := os.WriteFile(filepath.Join(dir, number+".xml"), []byte(number), 0o666); err != nil {
			t.Fatal(err)
		}
		want = append(want, strings.Replace(number, bad, "refused", 1))
	}
	var calls atomic.Int64
	f := File{Path: filepath.Join(dir, "*.xml"), Name: "*.xml"}
	f.Rows, f.Transform = "row", func(_ context.Context, content io.Reader) ([]byte, []string, error) {
		calls.Add(1)
		number, err := io.ReadAll(content)
		if string(number) == bad {
			err = fault.Rowf("refused")
		}
		return fmt.Appendf(nil, "<all><row><n>%s</n></row></all>", number), nil, err
	}
	parts, err := List(t.Context(), f, false)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Open(t.Context(), f, parts, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for b, err := range s.Read(t.Context(), endpoint.Scan{Columns: []int{0}}) {
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range b.Rejects {
			got = append(got, r.Cause)
		}
		for i := range b.Len() {
			got = append(got, b.Cols[0].At(i).String())
		}
	}
	if !slices.Equal(got, want) || calls.Load() != count {
		t.Errorf("%d calls gave %v, want %d and %v", calls.Load(), got, count, want)
	}
}
