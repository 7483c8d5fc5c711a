package script

import (
	"time"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

var units = map[string]int64{"Days": dotnet.Day, "Hours": dotnet.Hour, "Minutes": dotnet.Minute, "Seconds": dotnet.Second, "Milliseconds": dotnet.Millisecond}

// addDates defines DateTime and TimeSpan.
func (l library) addDates() {
	now := func() dotnet.DateTime { return dotnet.Clock(time.Now(), dotnet.Local) }
	midnight := func(d dotnet.DateTime) dotnet.DateTime { return d - dotnet.DateTime(d.Ticks()%dotnet.Day) }
	l.add("static DateTime DateTime.Now", func(invocation) Value { return dateValue(now()) })
	l.add("static DateTime DateTime.Today", func(invocation) Value { return dateValue(midnight(now())) })
	l.add("static DateTime DateTime.UtcNow", func(invocation) Value { return dateValue(dotnet.Clock(time.Now().UTC(), dotnet.UTC)) })
	l.add("static DateTime DateTime.new()", func(invocation) Value { return dateValue(0) })
	l.add("static DateTime DateTime.new(int, int, int)", func(c invocation) Value {
		return dateValue(must(dotnet.Date(c.int(0), c.int(1), c.int(2), 0, 0, 0)))
	})
	l.add("static DateTime DateTime.new(int, int, int, int, int, int, int?, DateTimeKind?)", func(c invocation) Value {
		checkRange(c.int(6) >= 0 && c.int(6) < 1000)
		d := must(dotnet.Date(c.int(0), c.int(1), c.int(2), c.int(3), c.int(4), c.int(5)))
		return addSpan(dateValue(d.As(c.dateKind(7))), c.args[6].n*dotnet.Millisecond)
	})
	l.add("static DateTime DateTime.SpecifyKind(DateTime, DateTimeKind)", func(c invocation) Value { return dateValue(c.args[0].date().As(c.dateKind(1))) })
	l.add("static int DateTime.Compare(DateTime, DateTime)", func(c invocation) Value { return intValue(c.compare(c.args[0], c.args[1])) })
	l.add("static bool DateTime.IsLeapYear(int)", func(c invocation) Value { return BoolValue(daysInMonth(c.int(0), 2) == 29) })
	l.add("static int DateTime.DaysInMonth(int, int)", func(c invocation) Value { return intValue(daysInMonth(c.int(0), c.int(1))) })
	l.addParsers(dateType, "ParseExact", "string, string, IFormatProvider, DateTimeStyles?", parseExact)
	l.addParsers(dateType, "ParseExact", "string, string[], IFormatProvider, DateTimeStyles", parseExact)

	for name, part := range map[string]func(time.Time) int{
		"Year": time.Time.Year, "Day": time.Time.Day, "DayOfYear": time.Time.YearDay, "Hour": time.Time.Hour, "Minute": time.Time.Minute,
		"Second": time.Time.Second, "Month": func(t time.Time) int { return int(t.Month()) }, "Millisecond": func(t time.Time) int { return t.Nanosecond() / 1e6 },
	} {
		l.add("int DateTime."+name, func(c invocation) Value { return intValue(part(c.args[0].date().Time())) })
	}
	for name, change := range map[string]func(dotnet.DateTime) dotnet.DateTime{
		"Date": midnight, "ToUniversalTime()": dotnet.DateTime.Universal, "ToLocalTime()": dotnet.DateTime.Local,
	} {
		l.add("DateTime DateTime."+name, func(c invocation) Value { return dateValue(change(c.args[0].date())) })
	}
	for name, format := range map[string]string{"ShortDate": "d", "LongDate": "D", "ShortTime": "t", "LongTime": "T"} {
		l.add("string DateTime.To"+name+"String()", func(c invocation) Value { return TextValue(c.args[0].format(format)) })
	}
	l.add("DayOfWeek DateTime.DayOfWeek", func(c invocation) Value { return Value{typ: dayType, n: int64(c.args[0].date().Time().Weekday())} })
	l.add("DateTimeKind DateTime.Kind", func(c invocation) Value { return Value{typ: kindType, n: int64(c.args[0].date().Kind())} })
	l.add("long DateTime.Ticks", func(c invocation) Value { return Value{typ: longType, n: c.args[0].date().Ticks()} })
	l.add("TimeSpan DateTime.TimeOfDay", func(c invocation) Value { return spanValue(c.args[0].date().Ticks() % dotnet.Day) })
	l.add("DateTime DateTime.AddMonths(int)", func(c invocation) Value { return dateValue(must(c.args[0].date().AddMonths(c.int(1)))) })
	l.add("DateTime DateTime.AddYears(int)", func(c invocation) Value { return dateValue(must(c.args[0].date().AddMonths(12 * c.int(1)))) })
	l.add("DateTime DateTime.AddTicks(long)", func(c invocation) Value { return addSpan(c.args[0], c.args[1].n) })
	l.add("TimeSpan DateTime.Subtract(DateTime)", func(c invocation) Value { return subtractDates(c.Machine, c.args[0], c.args[1]) })
	l.addSpans()
}

func (l library) addSpans() {
	for _, owner := range []string{"DateTime", "TimeSpan"} {
		l.add("This "+owner+".Add(TimeSpan)", func(c invocation) Value { return addSpan(c.args[0], c.args[1].n) })
		l.add("This "+owner+".Subtract(TimeSpan)", func(c invocation) Value { return addSpan(c.args[0], -c.args[1].n) })
	}
	cycles := map[string]int64{"Days": 1 << 31, "Hours": 24, "Minutes": 60, "Seconds": 60, "Milliseconds": 1000}
	for name, unit := range units {
		ticks := func(count Value) int64 { return must(dotnet.Span(count.Number(), unit)) }
		l.add("DateTime DateTime.Add"+name+"(double)", func(c invocation) Value { return addSpan(c.args[0], ticks(c.args[1])) })
		l.add("static TimeSpan TimeSpan.From"+name+"(double)", func(c invocation) Value { return spanValue(ticks(c.args[0])) })
		l.add("int TimeSpan."+name, func(c invocation) Value { return intValue(int(c.args[0].n / unit % cycles[name])) })
		l.add("double TimeSpan.Total"+name, func(c invocation) Value { return NumberValue(float64(c.args[0].n) * (1 / float64(unit))) })
	}
	l.addConstant("TimeSpan.Zero", spanValue(0))
	l.add("long TimeSpan.Ticks", func(c invocation) Value { return Value{typ: longType, n: c.args[0].n} })
	l.add("static TimeSpan TimeSpan.new(int?, int, int, int)", func(c invocation) Value {
		seconds := ((c.int(0)*24+c.int(1))*60+c.int(2))*60 + c.int(3)
		return spanValue(must(dotnet.Span(float64(seconds), dotnet.Second)))
	})
}

func (c invocation) dateKind(i int) dotnet.Kind {
	checkRange(c.int(i) >= 0 && c.int(i) <= int(dotnet.Local))
	return dotnet.Kind(c.int(i))
}

func daysInMonth(year, month int) int {
	must(dotnet.Date(year, month, 1, 0, 0, 0))
	return dotnet.DaysInMonth(year, month)
}

// addSpan adds ticks to a date or a span.
func addSpan(v Value, ticks int64) Value {
	if v.typ == dateType {
		return dateValue(must(v.date().Add(ticks)))
	}
	if (v.n+ticks > v.n) != (ticks > 0) {
		throw("OverflowException", "TimeSpan overflowed because the duration is too long.")
	}
	return spanValue(v.n + ticks)
}

func subtractDates(_ *Machine, x, y Value) Value {
	return spanValue(x.date().Ticks() - y.date().Ticks())
}

// parseExact tries one format, or each of an array.
func parseExact(c invocation) (Value, error) {
	formats := c.args[1:2]
	if c.args[1].required().typ != stringType {
		formats = c.args[1].collection().items
	}
	d, err := dotnet.DateTime(0), error(dotnet.ErrFormat)
	for i := 0; i < len(formats) && err != nil; i++ {
		c.step(len(formats[i].Text()))
		d, err = dotnet.ParseExact(c.text(0), formats[i].Text(), dotnet.DateStyles(c.int(3)))
	}
	return dateValue(d), err
}
