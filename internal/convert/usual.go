package convert

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/data"
)

// A shortCut converts the values that are spelled as most are, just as the long way would.
// It reports false for any other, and for any that the column refuses.
type shortCut func(*Converter, data.Value) (data.Value, bool)

// shortCutTo returns the short cut to a type, or nil.
func shortCutTo(to data.Type) shortCut {
	switch {
	case to.Choices != nil:
		return nil
	case to.Kind == data.Int:
		return (*Converter).usualInt
	case to.Kind.IsTime() && !to.NoonDates && (to.Tick == 0 || time.Second%to.Tick == 0):
		return (*Converter).usualTime
	case !to.Min.Absent() || !to.Max.Absent():
		return nil
	case to.Kind == data.Decimal:
		return (*Converter).usualDecimal
	case to.Kind == data.Bool:
		return (*Converter).usualBool
	}
	return nil
}

// A span is the integers, or the seconds of the times, that are sure to be in a column's range.
type span struct{ low, high int64 }

func spanOf(to data.Type) span {
	s := span{math.MinInt64, math.MaxInt64}
	switch kind := to.Min.Kind(); {
	case kind == data.Int:
		s.low = to.Min.Int()
	case kind.IsTime():
		s.low = to.Min.Int() + 1
	case !to.Min.Absent():
		return span{1, 0}
	}
	switch kind := to.Max.Kind(); {
	case kind == data.Int:
		s.high = to.Max.Int()
	case kind.IsTime():
		s.high = to.Max.Int() - 1
	case !to.Max.Absent():
		return span{1, 0}
	}
	return s
}

func (s span) has(n int64) bool { return s.low <= n && n <= s.high }

func (c *Converter) usualInt(v data.Value) (data.Value, bool) {
	const safeDigits = 18
	if v.Kind() != data.Text {
		return v, v.Kind() == data.Int && c.sure.has(v.Int())
	}
	digits, sign := v.Raw(), int64(1)
	if len(digits) > 1 && digits[0] == '-' {
		digits, sign = digits[1:], -1
	}
	var n int64
	for i := range len(digits) {
		digit := digits[i] - '0'
		if digit > 9 {
			return v, false
		}
		n = 10*n + int64(digit)
	}
	return data.IntValue(sign * n), digits != "" && len(digits) <= safeDigits && c.sure.has(sign*n)
}

func (c *Converter) usualDecimal(v data.Value) (data.Value, bool) {
	s := v.Raw()
	if v.Kind() != data.Text && v.Kind() != data.Decimal || s == "" {
		return v, false
	}
	digits := s
	if s[0] == '-' {
		digits = s[1:]
	}
	whole := 0
	for whole < len(digits) && digits[whole]-'0' <= 9 {
		whole++
	}
	if whole == 0 || whole > 1 && digits[0] == '0' {
		return v, false
	}
	places := 0
	if whole < len(digits) {
		places = len(digits) - whole - 1
		pointIsMark := v.Kind() == data.Decimal || c.opts.DecimalMark == '.' || c.opts.DecimalMark == 0 && !mayBeGrouped(s)
		if digits[whole] != '.' || places == 0 || !pointIsMark || !allDigits(digits[whole+1:]) {
			return v, false
		}
	}
	to := &c.to
	if to.Precision == 0 {
		return data.DecimalValue(s), true
	}
	if !to.KeepsZeros {
		s = data.TrimZeros(s)
	}
	return data.DecimalValue(s), places <= to.Scale && whole <= to.Precision-to.Scale
}

func (c *Converter) usualBool(v data.Value) (data.Value, bool) {
	s := v.Raw()
	return data.BoolValue(len(s) == len("true")), v.Kind() == data.Text && (s == "true" || s == "false")
}

func (c *Converter) usualTime(v data.Value) (data.Value, bool) {
	if v.Kind() != data.Text {
		return v, false
	}
	seconds, zoned, ok := usualISO(v.Raw())
	switch c.to.Kind {
	case data.Date:
		ok = ok && seconds%secondsPerDay == 0 && !zoned
	case data.DateTime:
		ok = ok && !zoned
	default:
		ok = ok && (zoned || c.opts.Zone == time.UTC)
	}
	return data.UnixValue(c.to.Kind, seconds, 0), ok && c.sure.has(seconds)
}

// usualISO reads 2026-04-03, or 2026-04-03T09:30:00, which may have a space for its T, and a Z after it.
func usualISO(s string) (seconds int64, zoned, ok bool) {
	if len(s) < len("2026-04-03") || s[4] != '-' || s[7] != '-' {
		return 0, false, false
	}
	century, year, month, day := twoDigits(s[0], s[1]), twoDigits(s[2], s[3]), twoDigits(s[5], s[6]), twoDigits(s[8], s[9])
	seconds, ok = civil(100*century+year, month, day)
	ok = ok && century|year >= 0
	if len(s) == len("2026-04-03") {
		return seconds, false, ok
	}
	zoned = len(s) == len("2026-04-03T09:30:00Z") && s[19] == 'Z'
	if len(s) != len("2026-04-03T09:30:00") && !zoned || s[10] != 'T' && s[10] != ' ' || s[13] != ':' || s[16] != ':' {
		return 0, false, false
	}
	hour, minute, second := twoDigits(s[11], s[12]), twoDigits(s[14], s[15]), twoDigits(s[17], s[18])
	return seconds + int64(hour*3600+minute*60+second), zoned, ok && uint(hour) < 24 && uint(minute) < 60 && uint(second) < 60
}

// twoDigits returns the value of two digits, or -1.
func twoDigits(tens, ones byte) int {
	if tens-'0' > 9 || ones-'0' > 9 {
		return -1
	}
	return int(tens-'0')*10 + int(ones-'0')
}
