package verify

import (
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/sluice/sluice/internal/data"
)

// A Total is the sum of a column of amounts at each end.
type Total struct {
	Column      string `json:"column"`
	Source      string `json:"source"`
	Destination string `json:"destination"`
	Money       bool   `json:"money,omitempty"`
}

// IsMoney reports whether a column holds amounts that have a currency, or cents.
func IsMoney(f data.Field) bool { return f.Kind == data.Decimal && (f.Unit != "" || f.Scale == 2) }

// A sum adds numbers exactly.
type sum struct {
	// small has, for each number of decimal places, a sum of units of the last place.
	small [19]int64
	large apd.Decimal
}

func (s *sum) add(v data.Value) {
	if !v.Kind().IsNumber() {
		return
	}
	digits := v.String()
	whole, fraction, _ := strings.Cut(digits, ".")
	if units, err := strconv.ParseInt(whole+fraction, 10, 62); err == nil && len(fraction) < len(s.small) {
		// Neither is past half the range, so the sum cannot overflow.
		small := &s.small[len(fraction)]
		*small += units
		if *small > math.MaxInt64/2 || *small < math.MinInt64/2 {
			s.carry()
		}
	} else if d, _, err := apd.NewFromString(digits); err == nil && d.Form == apd.Finite {
		s.plus(d)
	}
}

func (s *sum) plus(d *apd.Decimal) {
	_, _ = apd.BaseContext.Add(&s.large, &s.large, d) // with no precision it never rounds
}

func (s *sum) carry() {
	for places, units := range s.small {
		if units != 0 {
			s.plus(apd.New(units, -int32(places)))
		}
	}
	clear(s.small[:])
}

func total(sums ...*sum) string {
	var all sum
	for _, s := range sums {
		s.carry()
		all.plus(&s.large)
	}
	return data.TrimZeros(all.large.Text('f'))
}
