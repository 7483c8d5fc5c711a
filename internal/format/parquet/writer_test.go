package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/formattest"
)

// written returns the file of those rows, in row groups of about that size.
func written(t *testing.T, rows *data.Batch, names string, groupBytes int) (string, *parquet.File) {
	t.Helper()
	var out bytes.Buffer
	w := untyped(&out, names).(*writer)
	defer w.Close()
	w.groupBytes = groupBytes
	for from := 0; from < rows.Len(); from += 1000 {
		batch := data.NewBatch(len(rows.Cols))
		for i := from; i < min(from+1000, rows.Len()); i++ {
			batch.Append(data.Origin{}, rows.Row(i, nil))
		}
		if err := w.Write(batch); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	file, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), file
}

func TestLongColumnsReadBack(t *testing.T) {
	const count = 90_000
	random := rand.New(rand.NewPCG(1, 2))
	text := func(n int) data.Value { return data.TextValue(fmt.Sprint("v", n)) }
	columns := map[string]func(i int) data.Value{
		"constant": func(int) data.Value { return text(0) },
		"few":      func(int) data.Value { return text(random.IntN(5)) },
		"many":     func(int) data.Value { return text(random.IntN(5000)) },
		"distinct": text,
		"varying":  func(i int) data.Value { return text(max(i, count/3)) },
		"late": func(i int) data.Value {
			if i < count/2 {
				return data.Value{}
			}
			return text(i % 3)
		},
		"ints":  func(int) data.Value { return data.IntValue(random.Int64N(600) - 300) },
		"bools": func(int) data.Value { return data.BoolValue(random.IntN(2) == 0) },
	}
	// Text is sure of its type at once, the late column halfway, and the others only at the end.
	for _, names := range []string{"constant few many distinct varying", "few late distinct", "few ints bools distinct"} {
		rows := data.NewBatch(len(strings.Fields(names)))
		for i := range count {
			var row []data.Value
			for _, name := range strings.Fields(names) {
				row = append(row, columns[name](i))
			}
			if i%7 == 3 {
				row[random.IntN(len(row))] = data.Value{}
			}
			rows.Append(data.Origin{}, row)
		}
		for _, size := range []int{1 << 20, groupBytes} {
			content, file := written(t, rows, names, size)
			if several := len(file.RowGroups()) > 1; several != (size < groupBytes) || file.NumRows() != count {
				t.Errorf("%s: %d rows in %d groups of %d bytes", names, file.NumRows(), len(file.RowGroups()), size)
			}
			got, err := formattest.Read(Open, content, format.Options{})
			if err != nil || got.Len() != count {
				t.Fatalf("%s: %v", names, err)
			}
			for c := range rows.Cols {
				for i := range count {
					if got, want := got.Cols[c].At(i), rows.Cols[c].At(i); !got.Equal(want) {
						t.Fatalf("%s: column %d of row %d is %v, want %v", names, c, i, got, want)
					}
				}
			}
		}
	}
}

func TestALateTimeCanBeFinerThanTheRest(t *testing.T) {
	const count = 5000
	for _, odd := range []data.Value{data.UnixValue(data.Instant, 7, 1000), data.UnixValue(data.Instant, 7, 1), data.TextValue("soon")} {
		for _, size := range []int{1, 100_000, groupBytes} {
			var out bytes.Buffer
			w := NewWriter(&out, data.Schema{{Name: "at", Type: data.Type{Kind: data.Instant}}}).(*writer)
			w.groupBytes = size
			var want []string
			for from := 0; from < count; from += 500 {
				rows := data.NewBatch(1)
				for i := from; i < from+500; i++ {
					v := data.UnixValue(data.Instant, int64(i), 0)
					if i == count*3/4 {
						v = odd
					}
					rows.Append(data.Origin{}, []data.Value{v})
					want = append(want, v.String())
				}
				if err := w.Write(rows); err != nil {
					t.Fatal(err)
				}
			}
			if err := errors.Join(w.Finish(), w.Close()); err != nil {
				t.Fatal(err)
			}
			got, err := formattest.Read(Open, out.String(), format.Options{})
			if err != nil || got.Len() != count {
				t.Fatalf("with %v, in groups of %d bytes: %v", odd, size, err)
			}
			for i := range want {
				if got := got.Cols[0].At(i).String(); got != want[i] {
					t.Fatalf("with %v, in groups of %d bytes: row %d is %s, want %s", odd, size, i, got, want[i])
				}
			}
		}
	}
}

func TestRepeatedValuesTakeAFewBits(t *testing.T) {
	random, rows := rand.New(rand.NewPCG(1, 2)), data.NewBatch(1)
	for range 20_000 {
		rows.Append(data.Origin{}, []data.Value{data.TextValue(fmt.Sprint("status ", random.IntN(4)))})
	}
	if content, _ := written(t, rows, "a", groupBytes); len(content) > rows.Len()*3/8 {
		t.Errorf("%d rows of four values take %d bytes", rows.Len(), len(content))
	}
}

// Readers skip a chunk by its bounds, so a wrong one would hide rows.
func TestBounds(t *testing.T) {
	text, decimal, float, whole := data.TextValue, data.DecimalValue, data.FloatValue, data.IntValue
	long := strings.Repeat("9", 30)
	for want, values := range map[string][]data.Value{
		"aa to é":                  {text("b"), text("é"), text("aa"), text("zzz")},
		" to b":                    {text("b"), text("")},
		"-3 to 256":                {whole(1), whole(256), whole(-3)},
		"-2.5 to 1":                {float(-1), float(1), float(-2.5)},
		"-1.50 to 10.00":           {decimal("2.25"), decimal("-1.5"), whole(10)},
		"-" + long + " to " + long: {decimal("-1"), decimal(long), decimal("-" + long), decimal("1")},
		"false to true":            {data.BoolValue(true), data.BoolValue(false)},
		"1969-12-31 to 1970-01-02": {data.UnixValue(data.Date, secondsPerDay, 0), data.UnixValue(data.Date, -secondsPerDay, 0)},
		"none, for NaN":            {float(1), float(math.NaN()), float(2)},
		"none, for long text":      {text("a"), text(strings.Repeat("b", 1000))},
	} {
		for _, repeats := range []int{1, 10} { // plain, and with a dictionary
			rows := data.NewBatch(1)
			rows.Append(data.Origin{}, []data.Value{{}})
			for i := range repeats * len(values) {
				rows.Append(data.Origin{}, []data.Value{values[i%len(values)]})
			}
			_, file := written(t, rows, "a", groupBytes)
			chunk := file.RowGroups()[0].ColumnChunks()[0].(*parquet.FileColumnChunk)
			got := "none"
			if least, greatest, ok := chunk.Bounds(); ok {
				_, decode := decoderOf(chunk.Type())
				got = fmt.Sprint(decode(&least, new([]byte)), " to ", decode(&greatest, new([]byte)))
			}
			if want, _, _ := strings.Cut(want, ","); got != want || chunk.NullCount() != 1 {
				t.Errorf("got %s with %d nulls, want %s with 1", got, chunk.NullCount(), want)
			}
		}
	}
}
