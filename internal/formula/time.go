package formula

import (
	"fmt"
	"time"
	_ "time/tzdata" // a zone must mean the same on a machine that has no zone files

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
)

const secondsPerDay = 24 * 60 * 60

var (
	readParams = []param{pValue, optional(fixed("format"))}
	zoneParams = []param{pTime, fixed("zone")}
)

var timeFunctions = []function{
	{
		name: "Now", build: clock(data.Instant),
		doc:      "The instant at which the run began. It is the same for every row.",
		examples: []example{{`Now()`, `2026-04-03T09:30:00Z`}},
	},
	{
		name: "Today", build: clock(data.Date),
		doc:      "The date on which the run began.",
		examples: []example{{`Today()`, `2026-04-03`}},
	},
	{
		name: "CurrentDate", build: clock(data.Date),
		doc:      "The same as `Today`.",
		examples: []example{{`CurrentDate()`, `2026-04-03`}},
	},
	{
		name: "ToDate", params: readParams, build: toDate,
		doc: "Reads a date, in any usual spelling or in the [format](formulas.md#date-formats), and drops any time of day. " +
			"Blank text is null, and other text that is no date rejects the row.",
		examples: []example{
			{`ToDate('25 Dec 2026 18:00')`, `2026-12-25`},
			{`ToDate('03/04/26', 'dd/MM/yy')`, `2026-04-03`},
		},
	},
	{
		name: "ToTimestamp", params: readParams, build: toTimestamp,
		doc: "Like `ToDate`, but keeps the time of day. A value with an offset becomes an instant.",
		examples: []example{
			{`ToTimestamp('202604031730', 'yyyyMMddHHmm')`, `2026-04-03T17:30:00`},
			{`ToTimestamp('2026-04-03 17:30+02:00')`, `2026-04-03T15:30:00Z`},
		},
	},
	{
		name: "Date", params: []param{pWhole.named("year"), pWhole.named("month"), pWhole.named("day")}, result: data.Date, eval: makeDate,
		doc:      "The date with those parts. If there is none, the row is rejected.",
		examples: []example{{`Date(2026, 4, 3)`, `2026-04-03`}, {`Date(2026, 2, 30)`, `rejected: there is no such date`}},
	},
	{
		name: "FormatDate", params: []param{pTime, fixed("format")}, build: formatDate,
		doc:      "Writes a date or time in the [format](formulas.md#date-formats).",
		examples: []example{{`FormatDate('2026-04-03 17:05', 'd MMM yyyy "at" h:mm tt')`, `'3 Apr 2026 at 5:05 PM'`}},
	},
	timePart("Year", "The year.", "2026", time.Time.Year),
	timePart("Month", "The month, from 1 to 12.", "4", func(t time.Time) int { return int(t.Month()) }),
	timePart("Day", "The day of the month.", "5", time.Time.Day),
	timePart("Weekday", "The day of the week, from 1 for Monday to 7 for Sunday.", "7", func(t time.Time) int { return int(t.Weekday()+6)%7 + 1 }),
	timePart("Hour", "The hour, from 0 to 23.", "17", time.Time.Hour),
	timePart("Minute", "The minute.", "30", time.Time.Minute),
	timePart("Second", "The second, without its fraction.", "45", time.Time.Second),
	calendarStep("AddDays", "Adds days, which may be negative, and keeps the time of day.", "2024-03-01", addDays),
	calendarStep("AddMonths", "Adds months. A day that the month lacks becomes its last.", "2024-03-29", addMonths),
	calendarStep("AddYears", "Adds years. The 29th of February may become the 28th.", "2025-02-28",
		func(t time.Time, n int) time.Time { return addMonths(t, 12*min(max(n, -lastYear), lastYear)) }),
	clockStep("AddHours", "hours", "01:00:00", 60*60),
	clockStep("AddMinutes", "minutes", "00:01:00", 60),
	clockStep("AddSeconds", "seconds", "00:00:01", 1),
	{
		name: "DaysBetween", params: []param{pTime.named("from"), pTime.named("to")}, result: data.Int,
		eval: func(f *frame, args []data.Value) data.Value {
			from, _ := f.date(args[0]).Unix()
			to, _ := f.date(args[1]).Unix()
			return data.IntValue((to - from) / secondsPerDay)
		},
		doc:      "The number of days from one date to another. Times of day are left out.",
		examples: []example{{`DaysBetween('2026-02-27 23:00', '2026-03-01')`, `2`}},
	},
	{
		name: "FromZone", params: zoneParams, build: zoned("FromZone", data.Instant, fromZone),
		doc: "The instant at which the zone's clocks showed the time. A time that they skipped or showed twice rejects the row. " +
			"An instant is left as it is.",
		examples: []example{{`FromZone('2026-07-01 12:00', 'Europe/Berlin')`, `2026-07-01T10:00:00Z`}},
	},
	{
		name: "ToZone", params: zoneParams, build: zoned("ToZone", data.DateTime, toZone),
		doc:      "What the zone's clocks showed at the instant. A time with no zone is taken to be in the transfer's `timezone`, and rejects the row if that is not set.",
		examples: []example{{`ToZone('2026-07-01T10:00:00Z', 'America/New_York')`, `2026-07-01T06:00:00`}},
	},
}

// The times that a formula can make, as seconds since 1970.
const (
	lastYear    = 9999
	firstSecond = -62135596800 // the start of year 1
	lastSecond  = 253402300799 // the end of lastYear
)

var outOfTime = data.BadValue(fmt.Sprintf("the date is outside the years 1 to %d", lastYear), "")

func inRange(v data.Value) data.Value {
	if sec, _ := v.Unix(); sec < firstSecond || sec > lastSecond {
		return outOfTime
	}
	return v
}

// local returns a time as the transfer's clocks show it.
func (f *frame) local(v data.Value) time.Time {
	if v.Kind() == data.Instant {
		return v.Time().In(f.prog.zone)
	}
	return v.Time()
}

// wall returns an instant as a time with no zone, and any other as it is.
func (f *frame) wall(v data.Value) data.Value {
	if v.Kind() == data.Instant {
		return data.TimeValue(data.DateTime, f.local(v))
	}
	return v
}

func (f *frame) date(v data.Value) data.Value {
	if v.Kind() == data.Date {
		return v
	}
	return data.TimeValue(data.Date, f.local(v))
}

// timestamp returns a date as its midnight, and any other time as it is.
func timestamp(v data.Value) data.Value {
	if v.Kind() == data.Date {
		return data.TimeValue(data.DateTime, v.Time())
	}
	return v
}

// timestampKind returns the kind that timestamp gives for one of kind k.
func timestampKind(k data.Kind) data.Kind {
	if k == data.Date {
		return data.DateTime
	}
	return k
}

func clock(kind data.Kind) builder {
	return func(c *checker, at int, _ []term) term {
		// Conversion never rounds, and not every column keeps fractions of a second.
		now := c.spec.Now.In(c.prog.zone).Truncate(time.Second)
		n := &node{needs: needs{volatile: true}}
		n.become(data.TimeValue(kind, now))
		return c.add(at, "clock "+kind.String(), n)
	}
}

// readTime returns the time that a value and an optional format give.
func (c *checker) readTime(args []term) term {
	if len(args) == 1 || family(args[0].kind) == anyTime {
		return c.as(args[0], anyTime)
	}
	return c.parseTime(args[0], args[1])
}

func toDate(c *checker, at int, args []term) term {
	value := args[0]
	if value.kind == data.Int && len(args) == 1 {
		value = c.as(value, data.Text) // 20260403
	}
	t := c.readTime(append([]term{value}, args[1:]...))
	return c.apply(at, "ToDate", &node{kind: data.Date, fn: func(f *frame, args []data.Value) data.Value {
		if args[0].Kind() == data.Instant && args[1].Kind() == data.Text {
			// Midnight is the day that it spells, whatever its offset.
			if day, err := f.try(value.node, args[1], data.Date); err == nil {
				return day
			}
		}
		return f.date(args[0])
	}}, t, value)
}

func toTimestamp(c *checker, at int, args []term) term {
	t := c.readTime(args)
	if t.node == nil {
		return t
	}
	return c.apply(at, "ToTimestamp", &node{kind: timestampKind(t.kind), fn: func(_ *frame, args []data.Value) data.Value {
		return timestamp(args[0])
	}}, t)
}

func makeDate(_ *frame, args []data.Value) data.Value {
	year, month, day := args[0].Int(), args[1].Int(), args[2].Int()
	t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	if y, m, d := t.Date(); int64(y) != year || int64(m) != month || int64(d) != day {
		return data.BadValue("there is no such date", fmt.Sprintf("%d-%02d-%02d", year, month, day))
	}
	return inRange(data.TimeValue(data.Date, t))
}

func timePart(name, doc, result string, part func(time.Time) int) function {
	return function{
		name: name, params: []param{pTime}, result: data.Int,
		eval: func(f *frame, args []data.Value) data.Value { return data.IntValue(int64(part(f.local(args[0])))) },
		doc:  doc, examples: []example{{name + `('2026-04-05 17:30:45')`, result}},
	}
}

func addDays(t time.Time, n int) time.Time {
	if t.Location() == time.UTC {
		return time.Unix(t.Unix()+int64(n)*secondsPerDay, int64(t.Nanosecond())).UTC()
	}
	return t.AddDate(0, 0, n)
}

func addMonths(t time.Time, n int) time.Time {
	year, month, day := t.Date()
	last := time.Date(year, month+time.Month(n)+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return t.AddDate(0, n, min(day, last)-day)
}

// calendarStep returns a function that moves a time and keeps its time of day.
func calendarStep(name, doc, result string, step func(time.Time, int) time.Time) function {
	eval := func(f *frame, args []data.Value) data.Value {
		n := args[1].Int()
		if magnitude(n) > 366*lastYear {
			return outOfTime
		}
		t := step(f.local(args[0]), int(n))
		return inRange(data.UnixValue(args[0].Kind(), t.Unix(), t.Nanosecond()))
	}
	return function{
		name: name, params: []param{pTime, pWhole},
		build: func(c *checker, at int, args []term) term {
			return c.apply(at, name, &node{kind: args[0].kind, fn: eval}, args...)
		},
		doc: doc, examples: []example{{name + `('2024-02-29', 1)`, result}},
	}
}

// clockStep returns a function that moves a time by units of so many seconds.
func clockStep(name, units, result string, seconds int64) function {
	eval := func(_ *frame, args []data.Value) data.Value {
		n := args[1].Int()
		if magnitude(n) > lastSecond-firstSecond {
			return outOfTime
		}
		sec, nanos := args[0].Unix()
		return inRange(data.UnixValue(timestampKind(args[0].Kind()), sec+n*seconds, nanos))
	}
	return function{
		name: name, params: []param{pTime, pWhole},
		build: func(c *checker, at int, args []term) term {
			return c.apply(at, name, &node{kind: timestampKind(args[0].kind), fn: eval}, args...)
		},
		doc: "Adds " + units + ". A date counts as its midnight.", examples: []example{{name + `('2026-04-03', 1)`, "2026-04-03T" + result}},
	}
}

// zoned builds a function of a time, the zone that the call names, and the
// transfer's own zone, which may be nil.
func zoned(name string, kind data.Kind, fn func(v data.Value, zone, own *time.Location) data.Value) builder {
	return func(c *checker, at int, args []term) term {
		id, own := args[1].value.Raw(), c.spec.Options.Zone
		zone, err := time.LoadLocation(id)
		if err != nil || id == "" || id == "Local" {
			return c.report(c.invalid(args[1].at, "there is no time zone %q", id).WithFix("use a name such as UTC or Europe/Berlin"))
		}
		return c.apply(at, name, &node{kind: kind, fn: func(_ *frame, args []data.Value) data.Value {
			return fn(args[0], zone, own)
		}}, args...)
	}
}

func fromZone(v data.Value, zone, _ *time.Location) data.Value {
	if v.Kind() == data.Instant {
		return v
	}
	wall, nanos := v.Unix()
	sec, err := convert.InstantOf(wall, zone)
	if err != nil {
		return rejected(err, v)
	}
	return data.UnixValue(data.Instant, sec, nanos)
}

func toZone(v data.Value, zone, own *time.Location) data.Value {
	if v.Kind() != data.Instant && own == nil {
		return data.BadValue("the time has no zone; say which with FromZone, or set timezone on the transfer", v.String())
	}
	v = fromZone(v, own, nil)
	if stops(v) {
		return v
	}
	return data.TimeValue(data.DateTime, v.Time().In(zone))
}
