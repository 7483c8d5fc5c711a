package parquet

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestTheExtremesOfAPageAreItsLeastAndGreatestValues(t *testing.T) {
	someByte := rapid.SampledFrom([]byte{0, 1, 0x7f, 0x80, 0xff})
	for name, tc := range map[string]struct {
		order
		value *rapid.Generator[[]byte]
	}{
		"bools":  {boolOrder, rapid.SliceOfN(rapid.ByteRange(0, 1), 1, 1)},
		"int32":  {int32Order, rapid.SliceOfN(someByte, 4, 4)},
		"int64":  {int64Order, rapid.SliceOfN(someByte, 8, 8)},
		"signed": {fixedOrder(2, compareSigned), rapid.SliceOfN(someByte, 2, 2)},
		"arrays": {arrayOrder, rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0, 0, 0xff}), 0, 12)},
	} {
		rapid.Check(t, func(t *rapid.T) {
			values := rapid.SliceOfN(tc.value, 1, 20).Draw(t, "values")
			var page []byte
			for _, v := range values {
				if name == "arrays" {
					page = le.AppendUint32(page, uint32(len(v)))
				}
				page = append(page, v...)
			}
			least, greatest := tc.extremes(page)
			if !slices.Equal(least, slices.MinFunc(values, tc.compare)) || !slices.Equal(greatest, slices.MaxFunc(values, tc.compare)) {
				t.Fatalf("%s: got %x to %x", name, least, greatest)
			}
		})
	}
}

func TestADictionaryNumbersValuesAsAMapWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, want := newDictionary(), map[string]int32{}
		for _, value := range rapid.SliceOfN(rapid.StringMatching(`\x00{0,20}[\x00ab]{0,4}`), 0, 300).Draw(t, "values") {
			if _, known := want[value]; !known {
				want[value] = int32(len(want))
			}
			// What lies beyond a value must not count.
			followed := []byte(value + rapid.StringMatching(`[xy]{0,20}`).Draw(t, "beyond"))
			if got := d.number(slices.Clip(followed)[:len(value)]); got != want[value] || string(d.at(got)) != value {
				t.Fatalf("%q is number %d, want %d", value, got, want[value])
			}
		}
	})
}
