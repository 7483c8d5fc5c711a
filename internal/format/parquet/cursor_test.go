package parquet

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/formattest"
)

// The library's writer ends each column's pages at other rows, and none where a batch does.
func TestPagesOfEverySortReadAsTheLibraryWroteThem(t *testing.T) {
	type row struct {
		Text      string  `parquet:"text,plain"`
		MaybeText *string `parquet:"maybe_text,plain"`
		Delta     string  `parquet:"delta,delta"`
		Entry     string  `parquet:"entry,dict"`
		MaybeOne  *string `parquet:"maybe_one,dict"`
		Bit       bool    `parquet:"bit"`
		MaybeBit  *bool   `parquet:"maybe_bit"`
		Number    *int64  `parquet:"number"`
	}
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"", "a", "é", "größer", strings.Repeat("long ", 30)}
	rows, want := make([]row, 12_000), data.NewBatch(8)
	for i := range rows {
		word, bit, number := words[random.IntN(len(words))], random.IntN(2) == 0, random.Int64()
		text := data.TextValue(word)
		// These two are valid only when they are joined.
		if half, ok := map[int]string{5000: "\xc3", 5001: "\xa9"}[i]; ok {
			word, text = half, data.BadValue("the text is not valid UTF-8", "\ufffd")
		}
		rows[i] = row{Text: word, Delta: word, Entry: word, Bit: bit}
		values := []data.Value{0: text, 2: text, 3: text, 5: data.BoolValue(bit), 7: {}}
		// The first rows have no nulls, and the last have nothing else.
		if i < 2000 || i < 10_000 && random.IntN(3) > 0 {
			rows[i].MaybeText, rows[i].MaybeOne, rows[i].MaybeBit, rows[i].Number = &word, &word, &bit, &number
			values[1], values[4], values[6], values[7] = text, text, data.BoolValue(bit), data.IntValue(number)
		}
		want.Append(data.Origin{Line: int64(i + 1)}, values)
	}
	for version := 1; version <= 2; version++ {
		var file bytes.Buffer
		if err := parquet.Write(&file, rows, parquet.DataPageVersion(version), parquet.PageBufferSize(700), parquet.MaxRowsPerRowGroup(7001)); err != nil {
			t.Fatal(err)
		}
		got, err := formattest.Read(Open, file.String(), format.Options{})
		if err != nil || got.Len() != want.Len() {
			t.Fatalf("version %d: %v", version, err)
		}
		for i := range want.Len() {
			for c := range want.Cols {
				if g, w := got.Cols[c].At(i), want.Cols[c].At(i); g != w || got.Origins[i].Line != want.Origins[i].Line {
					t.Fatalf("version %d, row %d, %s: got %q, want %q", version, i, got.Schema[c].Name, g, w)
				}
			}
		}
	}
}
