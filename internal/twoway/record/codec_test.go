package record

import (
	"reflect"
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
)

func sample() Record {
	return Record{
		IDs: [2]string{"C1", "7"}, Flags: Open | Held, Pairing: uuid.UUID{9},
		Bases:  []Base{{Agreed, [2]Hash{7, 7}}, {Agreed, [2]Hash{Empty, Null}}, {Standing: Lost}},
		Doubts: []Write{{To: Right, Cells: []Cell{{1, 4, 5, 6}}, Version: 3, Sum: 1 << 60, ID: "8", Receipt: data.Key{Hi: 1, Lo: 2}, Until: 99}},
	}
}

func TestARecordKeepsItsFieldsWhenTheSyncIsEdited(t *testing.T) {
	stored := NewCodec([]string{"no", "name", "phone"}).Append(nil, new(sample()))
	got, err := NewCodec([]string{"name", "city", "no"}).Decode(stored)
	want := sample()
	want.Bases, want.Doubts[0].Cells[0].Field = []Base{want.Bases[1], {Standing: Fresh}, want.Bases[0]}, 0
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func FuzzDecode(f *testing.F) {
	codec := NewCodec([]string{"no", "name", "phone"})
	f.Add(codec.Append(nil, new(sample())))
	f.Fuzz(func(t *testing.T, b []byte) {
		first, err := codec.Decode(b)
		if err != nil {
			return
		}
		second, err := codec.Decode(codec.Append(nil, &first))
		if err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
