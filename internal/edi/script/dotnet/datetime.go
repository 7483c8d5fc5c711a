package dotnet

import (
	"math"
	"time"
)

// A DateTime is System.DateTime: what a clock shows, as ticks since the year 1,
// with its Kind in the top two bits.
type DateTime uint64

// A Kind says whose clock a DateTime is read from.
type Kind uint64

// The kinds, with .NET's values.
const (
	Unspecified Kind = iota
	UTC
	Local
)

// Lengths of time, in ticks of 100 nanoseconds.
const (
	Millisecond = 10_000
	Second      = 1000 * Millisecond
	Minute      = 60 * Second
	Hour        = 60 * Minute
	Day         = 24 * Hour

	// MaxDateTime is the end of the year 9999.
	MaxDateTime = 3_652_059*Day - 1
	unixEpoch   = 719_162 * Day
	kindShift   = 62
)

var errNoSuchDate = &Exception{"ArgumentOutOfRangeException", "Year, Month, and Day parameters describe an un-representable DateTime."}

// Clock returns what the clock of t's own zone shows.
func Clock(t time.Time, kind Kind) DateTime {
	_, offset := t.Zone()
	return DateTime((t.Unix()+int64(offset))*Second + int64(t.Nanosecond()/100) + unixEpoch).As(kind)
}

// Date returns a date and time, each part of which must be within its range.
func Date(year, month, day, hour, minute, second int) (DateTime, error) {
	t := time.Date(year, time.Month(month), day, hour, minute, second, 0, time.UTC)
	shown := [...]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second()}
	if shown != [...]int{year, month, day, hour, minute, second} || year < 1 || year > 9999 {
		return 0, errNoSuchDate
	}
	return Clock(t, Unspecified), nil
}

// DaysInMonth returns the length of a month.
func DaysInMonth(year, month int) int {
	return time.Date(year, time.Month(month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}

// Ticks returns the time without its kind.
func (d DateTime) Ticks() int64 { return int64(d & (1<<kindShift - 1)) }

// Kind returns whose clock it is.
func (d DateTime) Kind() Kind { return Kind(d >> kindShift) }

// As returns the same reading with another kind.
func (d DateTime) As(kind Kind) DateTime { return DateTime(d.Ticks()) | DateTime(kind)<<kindShift }

// Time returns the reading as a time in UTC, whatever its kind.
func (d DateTime) Time() time.Time {
	return time.Unix(d.Ticks()/Second-unixEpoch/Second, d.Ticks()%Second*100).UTC()
}

// instant returns the moment at which the clock shows d. An unspecified clock is the local one.
func (d DateTime) instant() time.Time {
	t := d.Time()
	if d.Kind() == UTC {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.Local)
}

// Universal is ToUniversalTime.
func (d DateTime) Universal() DateTime { return Clock(d.instant().UTC(), UTC) }

// Local is ToLocalTime.
func (d DateTime) Local() DateTime {
	if d.Kind() == Local {
		return d
	}
	return Clock(d.Time().Local(), Local)
}

// Add adds ticks.
func (d DateTime) Add(ticks int64) (DateTime, error) {
	if ticks > MaxDateTime-d.Ticks() || ticks < -d.Ticks() {
		return 0, ErrRange
	}
	return DateTime(d.Ticks() + ticks).As(d.Kind()), nil
}

// AddMonths adds months. A day that the new month lacks becomes its last.
func (d DateTime) AddMonths(months int) (DateTime, error) {
	t := d.Time()
	months += 12*t.Year() + int(t.Month()) - 1
	year, month := months/12, months%12+1
	date, err := Date(year, month, min(t.Day(), DaysInMonth(year, month)), 0, 0, 0)
	return (date + DateTime(d.Ticks()%Day)).As(d.Kind()), err
}

// Span returns so many of a unit as ticks, to the nearest millisecond.
func Span(count float64, unit int64) (int64, error) {
	milliseconds := math.Round(count * float64(unit/Millisecond))
	if !(math.Abs(milliseconds) < math.MaxInt64/Millisecond) {
		return 0, ErrRange
	}
	return int64(milliseconds) * Millisecond, nil
}
