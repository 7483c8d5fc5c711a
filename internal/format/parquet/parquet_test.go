package parquet

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	spec "github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/formattest"
)

func saved[T any](rows ...T) string {
	var out bytes.Buffer
	if err := parquet.Write(&out, rows, parquet.MaxRowsPerRowGroup(2), parquet.Compression(&parquet.Zstd)); err != nil {
		panic(err)
	}
	return out.String()
}

func TestRead(t *testing.T) {
	type numbers struct {
		U8  uint8   `parquet:"u8"`
		U64 uint64  `parquet:"u64"`
		F   float32 `parquet:"f"`
		D   int32   `parquet:"d,decimal(3:9)"`
		Big [5]byte `parquet:"big,decimal(2:10)"`
	}
	type times struct {
		Day   int32            `parquet:"day,date"`
		At    int64            `parquet:"at,timestamp(millisecond)"`
		Spark deprecated.Int96 `parquet:"spark"`
	}
	type address struct {
		City string `parquet:"city,dict"`
	}
	type nested struct {
		Address *address `parquet:"address"`
		Tags    []string `parquet:"tags,list"`
	}
	type deep struct {
		Grid [][]int32 `parquet:"grid,list"`
	}
	whole := saved(address{"Leeds"})
	formattest.Run(t, Open, []formattest.Case{
		{
			Name: "numbers", In: saved(numbers{200, math.MaxUint64, 0.1, -5, [5]byte{0xff, 0xff, 0xff, 0xff, 0x06}}),
			Want: "u8:integer|u64:decimal|f:float|d:decimal|big:decimal / 1: 200|18446744073709551615|0.1|-0.005|-2.50",
		},
		{
			Name: "times", In: saved(times{-1, -1, deprecated.Int96{1000, 0, julianEpoch + 1}}, times{Day: math.MaxInt32 / 500, Spark: deprecated.Int96{2: julianEpoch}}),
			Want: "day:date|at:timestamptz|spark:timestamptz / 1: 1969-12-31|1969-12-31T23:59:59.999Z|1970-01-02T00:00:00.000001Z" +
				" / 2: !13729-03-22 00:00:00 +0000 UTC|1970-01-01T00:00:00Z|1970-01-01T00:00:00Z",
		},
		{
			Name: "groups and lists, over several row groups", In: saved(nested{&address{"Leeds"}, []string{"a", "b"}}, nested{}, nested{Tags: []string{"c"}}),
			Want: `address.city|tags / 1: Leeds|["a","b"] / 2: ∅|[] / 3: ∅|["c"]`,
		},
		{Name: "lists of lists", In: saved(deep{[][]int32{{1, 2}, {}, {3}}}, deep{}), Want: "grid / 1: [[1,2],[],[3]] / 2: []"},
		{Name: "text that is not UTF-8", In: saved(address{"\xe9"}), Want: "city / 1: !\ufffd"},
		{Name: "nothing but nulls", In: saved(nested{}), Want: "address.city:null|tags / 1: ∅|[]"},
		{Name: "no rows", In: saved[address](), Want: "city"},
		{Name: "cut short", In: whole[:len(whole)-9], Err: "not a complete Parquet file"},
		{Name: "encrypted", In: "PARE" + whole[4:], Err: "is encrypted"},
		{Name: "not Parquet", In: "a,b\n1,2\n", Err: "not a complete Parquet file"},
	})
}

// halfType is FLOAT16, which the library reads and cannot be asked for.
type halfType struct{ parquet.Type }

func (halfType) LogicalType() *spec.LogicalType {
	return &spec.LogicalType{Value: new(spec.Float16Type)}
}

func TestHalfFloatsAreExact(t *testing.T) {
	for bits, want := range map[uint16]float64{
		0x3e00: 1.5, 0xc000: -2, 0x7bff: 65504, 0x0001: 0x1p-24, 0x2e66: 0.0999755859375, 0xfc00: math.Inf(-1), 0: 0,
	} {
		_, decode := decoderOf(halfType{parquet.FixedLenByteArrayType(2)})
		v := parquet.FixedLenByteArrayValue([]byte{byte(bits), byte(bits >> 8)})
		if got := decode(&v, new([]byte)); got.Kind() != data.Float || got.Float() != want {
			t.Errorf("%#04x is the %s %s, want %v", bits, got.Kind(), got, want)
		}
	}
	if !math.IsNaN(halfFloat(0x7e00)) {
		t.Error("NaN became a number")
	}
}

// Some writers give a page of nulls no bytes where this library has an empty Snappy block.
func TestAPageOfNullsMayHaveNoBytes(t *testing.T) {
	type row struct {
		N *int32 `parquet:"n,snappy"`
	}
	var out bytes.Buffer
	if err := parquet.Write(&out, []row{{}, {}}, parquet.DataPageVersion(2)); err != nil {
		t.Fatal(err)
	}
	file, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	if err != nil {
		t.Fatal(err)
	}
	var protocol thrift.CompactProtocol
	var header spec.PageHeader
	const magic = "PAR1"
	in := protocol.NewReaderFromBytes(out.Bytes()[len(magic):])
	if err := thrift.NewDecoder(in).Decode(&header); err != nil {
		t.Fatal(err)
	}
	levels := out.Bytes()[len(magic)+in.BytesRead():][:header.DataPageHeaderV2.V.DefinitionLevelsByteLength]
	header.CompressedPageSize, header.CRC, header.DataPageHeaderV2.V.IsCompressed = int32(len(levels)), 0, thrift.New(true)
	page, _ := thrift.Marshal(&protocol, &header)
	file.Metadata().RowGroups[0].Columns[0].MetaData.TotalCompressedSize = int64(len(page) + len(levels))
	footer, _ := thrift.Marshal(&protocol, file.Metadata())
	content := slices.Concat([]byte(magic), page, levels, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
	formattest.Run(t, Open, []formattest.Case{{In: string(content), Want: "n:integer / 1: ∅ / 2: ∅"}})
}

func untyped(out io.Writer, names string) format.Writer {
	var columns data.Schema
	for name := range strings.FieldsSeq(names) {
		columns = append(columns, data.Field{Name: name, Type: data.Type{Kind: data.Any}})
	}
	return NewWriter(out, columns)
}

func TestTheLastRowCanDecideAType(t *testing.T) {
	rows := data.NewBatch(5)
	early := data.TimeValue(data.Instant, time.Date(1500, 1, 1, 0, 0, 0, 0, time.UTC))
	for range 5000 {
		rows.Append(data.Origin{}, []data.Value{{}, data.IntValue(-100), data.IntValue(1), early, data.DecimalValue("1.5")})
	}
	long := strings.Repeat("9", 39)
	rows.Append(data.Origin{}, []data.Value{data.BoolValue(true), data.DecimalValue("0.25"), data.TextValue("x"), data.UnixValue(data.Instant, 0, 1), data.DecimalValue(long)})
	var out bytes.Buffer
	w := untyped(&out, "z y x w v")
	defer w.Close()
	if err := w.Write(rows); err != nil || w.Finish() != nil {
		t.Fatal(err)
	}
	got, err := formattest.Read(Open, out.String(), format.Options{})
	if err != nil {
		t.Fatal(err)
	}
	got.Batch = got.Take([]int{0, 5000})
	if want := "z:bool|y:decimal|x|w|v / 1: ∅|-100.00|1|1500-01-01T00:00:00Z|1.5 / 5001: true|0.25|x|1970-01-01T00:00:00.000000001Z|" + long; got.String() != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestOwnOutputReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := formattest.DrawRows(t,
			rapid.Map(formattest.AwkwardText, data.TextValue), rapid.Map(rapid.Int64(), data.IntValue), rapid.Map(rapid.Float64(), data.FloatValue),
			rapid.Map(rapid.StringMatching(`-?(0|[1-9]\d{0,25})(\.\d{1,12})?`), data.DecimalValue), rapid.Map(rapid.Bool(), data.BoolValue),
			rapid.Map(rapid.Int64Range(-700_000, 2_900_000), func(day int64) data.Value { return data.UnixValue(data.Date, day*secondsPerDay, 0) }),
			rapid.Map(rapid.Int64Range(-9e18, 9e18), func(n int64) data.Value { return data.TimeValue(data.Instant, time.Unix(0, n)) }),
			rapid.Map(rapid.Int64Range(-6e16, 25e16), func(n int64) data.Value { return data.TimeValue(data.DateTime, time.UnixMicro(n).UTC()) }),
			rapid.Map(rapid.SliceOfN(rapid.Byte(), 16, 16), func(b []byte) data.Value { return data.UUIDValue(uuid.UUID(b)) }),
			rapid.Map(rapid.SliceOf(rapid.Byte()), data.BytesValue))
		formattest.RoundTrip(t, rows, func(out *bytes.Buffer) format.Writer { return untyped(out, "j i h g f e d c b a") }, Open)
	})
}

func TestNoRowsStillMakeAFile(t *testing.T) {
	for _, names := range []string{"", "a"} {
		var out bytes.Buffer
		if err := untyped(&out, names).Finish(); err != nil {
			t.Fatal(err)
		}
		formattest.Run(t, Open, []formattest.Case{{In: out.String(), Want: names}})
	}
}

func TestNoDamagedByteCrashesTheReader(t *testing.T) {
	type row struct {
		ID   int64    `parquet:"id"`
		Name *string  `parquet:"name,dict"`
		Tags []string `parquet:"tags,list"`
	}
	whole := saved(row{1, new("Mira"), []string{"a"}}, row{ID: 2})
	for i := range len(whole) {
		damaged := []byte(whole)
		damaged[i] ^= 0x16
		formattest.Survive(t, Open, string(damaged))
	}
}
