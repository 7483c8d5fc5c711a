package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

func oneOfEachKind() *data.Batch {
	b := data.NewBatch(2)
	for i, v := range []data.Value{
		{},
		data.UnsetValue(), data.TextValue("Århus\x00"), data.IntValue(math.MinInt64), data.DecimalValue("-12.50"),
		data.FloatValue(math.Inf(1)), data.BoolValue(true), data.UnixValue(data.Date, -86400, 0), data.UnixValue(data.DateTime, 1, 999_999_999),
		data.UnixValue(data.Instant, 1<<35, 1), data.RefValue(uuid.Max, "account"), data.BytesValue([]byte{0xff}), data.BadValue("why", "what"),
	} {
		b.Append(data.Origin{Line: int64(i * i % 7)}, []data.Value{v, data.IntValue(int64(i))})
	}
	return b
}

func same(a, b *data.Batch) bool {
	if a == nil || b == nil {
		return a == b
	}
	for i := range min(a.Len(), b.Len()) {
		if !slices.Equal(a.Row(i, nil), b.Row(i, nil)) {
			return false
		}
	}
	return slices.Equal(a.Origins, b.Origins) && len(a.Cols) == len(b.Cols)
}

func TestAFrameKeepsEveryKindOfValue(t *testing.T) {
	sent := endpoint.Marked{Since: data.DecimalValue("1.10")}
	encoded, err := newFrame(header{Call: "mark"}, sent, oneOfEachKind())
	if err != nil {
		t.Fatal(err)
	}
	f, err := readFrame(bytes.NewReader(encoded))
	if err != nil {
		t.Fatal(err)
	}
	got, rows, err := open[endpoint.Marked](f)
	if err != nil || f.Call != "mark" || got.Since != sent.Since || !same(rows, oneOfEachKind()) {
		t.Errorf("got %+v, %+v, %v", f.header, got, err)
	}
}

// plain returns a frame before it is compressed.
func plain(head string, rows []byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(head))), []byte(head), rows)
}

func packed(content []byte) []byte {
	z := compressor().EncodeAll(content, nil)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(z))), z...)
}

func oneCell(v data.Value) []byte {
	b := data.NewBatch(1)
	b.Append(data.Origin{}, []data.Value{v})
	return appendBatch(nil, b)
}

func TestMalformedFramesAreRefused(t *testing.T) {
	nulls := func(rows, columns uint32) []byte {
		counts := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, rows), columns)
		return append(counts, make([]byte, min(int64(rows)*int64(columns+1), 2*maxCells))...)
	}
	for name, sent := range map[string][]byte{
		"longer than the limit":  {0xff, 0xff, 0xff, 0xff},
		"not compressed":         plain("{}", nil),
		"a compression bomb":     packed(plain(strings.Repeat(" ", MaxFrame)+"{}", nil)),
		"a header past the end":  packed([]byte{0, 0, 1, 0, '{', '}'}),
		"a header of no JSON":    packed(plain("{", nil)),
		"more rows than bytes":   packed(plain("{}", nulls(math.MaxUint32, 1))),
		"too many cells":         packed(plain("{}", nulls(maxCells, 1))),
		"too many columns":       packed(plain("{}", nulls(0, math.MaxUint32-1))),
		"text that is not UTF-8": packed(plain("{}", oneCell(data.TextValue("\xff")))),
		"a decimal with SQL":     packed(plain("{}", oneCell(data.DecimalValue("1; DROP")))),
		"a short UUID":           packed(plain("{}", oneCell(data.Borrow(data.UUID, []byte("short"))))),
		"a second of nanos":      packed(plain("{}", oneCell(data.UnixValue(data.Instant, 0, 1e9)))),
		"bytes after the rows":   packed(plain("{}", append(oneCell(data.Value{}), 0))),
	} {
		if _, err := readFrame(bytes.NewReader(sent)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := readFrame(bytes.NewReader(packed(plain("{}", nulls(3, 2))))); err != nil {
		t.Errorf("a sound frame: %v", err)
	}
	if _, err := readFrame(bytes.NewReader([]byte{0, 0, 0, 9, 1})); !errors.Is(err, io.EOF) {
		t.Errorf("a frame that the link cut short: %v", err)
	}
}

func TestARowPastTheLimitIsNotSent(t *testing.T) {
	b := data.NewBatch(1)
	b.Append(data.Origin{}, []data.Value{data.Borrow(data.Bytes, make([]byte, MaxFrame))})
	if _, err := newFrame(header{}, None{}, b); !fault.Is(err, fault.TooLarge) {
		t.Error(err)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(plain(`{"Call":"read","Body":{"Scan":{"Columns":[0],"Since":"AwI="},"Work":{"Tables":[{"Schema":[{"Kind":2}]}]}}}`, nil))
	f.Add(plain(`{"Body":[0,1]}`, appendBatch(nil, oneOfEachKind())))
	f.Add(packed(plain(`{"End":true,"Failure":{"Class":9,"Msg":"no"}}`, nil)))
	f.Fuzz(func(t *testing.T, b []byte) {
		_, _ = readFrame(bytes.NewReader(b))
		got, err := decodeFrame(b)
		if err != nil {
			if !errors.Is(err, ErrMalformed) {
				t.Fatal(err)
			}
			return
		}
		_, _, _ = open[Reading](got)
		_, rows, _ := open[any](got)
		for i := 0; rows != nil && i < rows.Len(); i++ {
			for _, v := range rows.Row(i, nil) {
				_ = v.String() // whatever is accepted can be used
			}
		}
		encoded, err := got.encode()
		if err != nil {
			t.Fatal(err)
		}
		if again, err := readFrame(bytes.NewReader(encoded)); err != nil || !same(again.rows, got.rows) {
			t.Fatalf("it does not survive being sent again: %v", err)
		}
	})
}
