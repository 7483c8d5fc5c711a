package data

import (
	"encoding/binary"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// appendTime appends a time in ISO 8601.
func (v Value) appendTime(b []byte) []byte {
	const year1, year10000 = -62135596800, 253402300800
	if v.n < year1 || v.n >= year10000 {
		return v.Time().AppendFormat(b, layouts[v.kind])
	}
	// Spelling the digits here is three times as quick as the library is.
	since := uint64(v.n - year1)
	year, month, day := civilDate(uint32(since / secondsPerDay))
	b = binary.LittleEndian.AppendUint64(b, twoDigits(year/100)|twoDigits(year%100)<<16|'-'<<32|twoDigits(month)<<40|'-'<<56)
	b = binary.LittleEndian.AppendUint16(b, uint16(twoDigits(day)))
	if v.kind == Date {
		return b
	}
	second := uint32(since % secondsPerDay)
	b = append(b, 'T')
	b = binary.LittleEndian.AppendUint64(b, twoDigits(second/3600)|':'<<16|twoDigits(second/60%60)<<24|':'<<40|twoDigits(second%60)<<48)
	if v.nanos != 0 {
		b = append(b, '.')
		for rest := v.nanos; rest != 0; rest = rest % 1e8 * 10 {
			b = append(b, '0'+byte(rest/1e8))
		}
	}
	if v.kind == Instant {
		b = append(b, 'Z')
	}
	return b
}

var layouts = [...]string{Date: time.DateOnly, DateTime: "2006-01-02T15:04:05.999999999", Instant: time.RFC3339Nano}

// twoDigits spells a number under 100, with its first digit in the lowest byte.
func twoDigits(n uint32) uint64 { return uint64('0'+n/10) | uint64('0'+n%10)<<8 }

// civilDate returns the date that is so many days after 1 January of the year 1.
// It counts years from March, so that a leap day comes last.
func civilDate(days uint32) (year, month, day uint32) {
	const marchToJanuary, daysIn400Years, daysIn4Years, daysIn5Months = 306, 146097, 1461, 153
	quarters := 4*(days+marchToJanuary) + 3
	century, quarters := quarters/daysIn400Years, quarters%daysIn400Years|3
	year, dayOfYear := 100*century+quarters/daysIn4Years, quarters%daysIn4Years/4
	month = (5*dayOfYear + 2) / daysIn5Months
	day = dayOfYear - (daysIn5Months*month+2)/5 + 1
	if dayOfYear >= marchToJanuary {
		return year + 1, month - 9, day
	}
	return year, month + 3, day
}
