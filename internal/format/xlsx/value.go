package xlsx

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// keptDigits is how many digits of a number Excel keeps.
const keptDigits = 15

// number returns the value of a numeric cell, which may share the memory of text.
func (b *book) number(text []byte, s *style) data.Value {
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return data.BadValue("the cell does not hold the number that it should", string(text))
	}
	switch whole := bytes.TrimLeft(text, "-"); {
	case s.date || s.clock:
		return b.time(f, s)
	case s.padded != nil && f >= 0 && f == math.Trunc(f):
		return data.TextValue(padded(text, f, s.width(f)))
	case f == math.Trunc(f) && math.Abs(f) < 1e15:
		return data.IntValue(int64(f))
	case whole[0] != '0' && !bytes.ContainsFunc(whole, func(r rune) bool { return r < '0' || r > '9' }):
		return format.Number(text) // a program wrote more digits than Excel would
	case len(text) > keptDigits:
		// What arithmetic left as 0.30000000000000004 is the 0.3 that Excel shows.
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'e', keptDigits-1, 64), 64)
		if significant(strconv.FormatFloat(rounded, 'f', -1, 64)) <= keptDigits-3 {
			f = rounded
		}
	}
	return format.Number(strconv.AppendFloat(text[:0], f, 'f', -1, 64))
}

// padded spells a whole number with zeros in front, up to that width.
func padded(stored []byte, f float64, width int) string {
	digits := string(stored)
	if strings.Trim(digits, "0123456789") != "" {
		digits = strconv.FormatFloat(math.Abs(f), 'f', 0, 64)
	}
	return strings.Repeat("0", max(width-len(digits), 0)) + digits
}

func significant(digits string) int {
	return len(strings.Trim(strings.Replace(digits, ".", "", 1), "-0"))
}

const (
	secondsPerDay = 24 * 60 * 60
	// The serials of 1 January 1970, in each date system.
	epoch1900, epoch1904 = 25569, 24107
	// leapSerial is 29 February 1900, a day that only Excel has.
	leapSerial = 60
	endSerial  = 2958466 // the year 10000
)

// time reads a serial to the millisecond, which is as fine as Excel goes.
func (b *book) time(serial float64, s *style) data.Value {
	if s.isClock(serial) {
		return clock(serial)
	}
	epoch := int64(epoch1900)
	switch {
	case serial < 0, serial >= endSerial, !b.from1904 && (serial < 1 || math.Floor(serial) == leapSerial):
		return data.BadValue("the cell is formatted as a date or time, but its number is not one", strconv.FormatFloat(serial, 'f', -1, 64))
	case b.from1904:
		epoch = epoch1904
	case serial < leapSerial:
		epoch--
	}
	ms := int64(math.Round(serial * secondsPerDay * 1000))
	return moment(time.UnixMilli(ms-epoch*secondsPerDay*1000).UTC(), s)
}

// moment returns a date, unless it has a time of day or its format shows one.
func moment(t time.Time, s *style) data.Value {
	if !s.clock && t.UnixMilli()%(secondsPerDay*1000) == 0 {
		return data.UnixValue(data.Date, t.Unix(), 0)
	}
	return data.UnixValue(data.DateTime, t.Unix(), t.Nanosecond())
}

// clock spells that many days as hours, minutes and seconds.
func clock(days float64) data.Value {
	ms, sign := int64(math.Round(days*secondsPerDay*1000)), ""
	if ms < 0 {
		ms, sign = -ms, "-"
	}
	return data.TextValue(fmt.Sprintf("%s%02d:%s", sign, ms/time.Hour.Milliseconds(), time.UnixMilli(ms).UTC().Format("04:05.999")))
}

var isoClock = regexp.MustCompile(`^(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+\.?\d*)S)?$|^()()T?(\d+):(\d\d)(?::(\d\d\.?\d*))?Z?$`)

// isoTime reads a date, a time of day or a duration as a strict workbook stores it.
func (b *book) isoTime(text string, s *style) data.Value {
	if m := isoClock.FindStringSubmatch(text); m != nil {
		var seconds float64
		for i, unit := range []float64{secondsPerDay, 60 * 60, 60, 1} {
			n, _ := strconv.ParseFloat(m[2+i]+m[7+i], 64) // a part that is left out is 0
			seconds += n * unit
		}
		if m[1] != "" {
			seconds = -seconds
		}
		return clock(seconds / secondsPerDay)
	}
	t, err := time.Parse(time.DateOnly, text)
	if err != nil {
		t, err = time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(text, "Z"))
	}
	if err != nil {
		return data.TextValue(text)
	}
	t = t.Round(time.Millisecond)
	// A time or a duration may be stored as so long after day 0.
	epoch := float64(epoch1900)
	if b.from1904 {
		epoch = epoch1904
	}
	if serial := float64(t.UnixMilli())/(secondsPerDay*1000) + epoch; serial >= 0 && s.isClock(serial) {
		return clock(serial)
	}
	return moment(t, s)
}

// escapes stand for the characters that XML cannot hold.
var escapes = regexp.MustCompile(`(?:_x[[:xdigit:]]{4}_)+`)

func unescape(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	return escapes.ReplaceAllFunc(text, func(run []byte) []byte {
		var units []uint16
		for ; len(run) > 0; run = run[len("_x0000_"):] {
			unit, _ := strconv.ParseUint(string(run[2:6]), 16, 16) // the pattern has checked it
			units = append(units, uint16(unit))
		}
		return []byte(string(utf16.Decode(units)))
	})
}
