package convert

import (
	"strings"
	"time"

	"github.com/sluice/sluice/internal/fault"
)

// A DateOrder says which of 03/04/2026 is the day.
type DateOrder string

// The orders, as a job file names them.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

var (
	errNotDate   = fault.Rowf("not a date or time")
	errShortYear = &fault.Error{Class: fault.BadRow, Msg: "the year has only two digits", Fix: "export dates with all four"}
)

// readTime reads a date, with or without a time of day, as people spell it.
func readTime(s string, order DateOrder) (moment, error) {
	s = strings.TrimSpace(s)
	if m, ok := parseISO(s); ok {
		return m, nil
	}
	in := scanner{s}
	days, err := in.date(order)
	if err != nil {
		return moment{}, err
	}
	m, ok := in.clock(days)
	if !ok {
		return m, errNotDate
	}
	return m, nil
}

// parseISO reads 2026-04-03, optionally followed by a time of day and a zone.
func parseISO(s string) (moment, bool) {
	if seconds, zoned, ok := usualISO(s); ok {
		return moment{wall: seconds, zoned: zoned}, true
	}
	if len(s) < 10 || s[4] != '-' || s[7] != '-' {
		return moment{}, false
	}
	day, ok := civil(atoi(s[:4]), atoi(s[5:7]), atoi(s[8:10]))
	if !ok {
		return moment{}, false
	}
	in := scanner{s[10:]}
	return in.clock(day)
}

// atoi returns the value of a few digits, or -1.
func atoi(s string) (n int) {
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return -1
		}
		n = n*10 + int(s[i]-'0')
	}
	return n
}

// civil returns the start of a day in seconds since 1970, if there is such a day.
func civil(year, month, day int) (int64, bool) {
	if year < 1 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	if day > 28 && day > time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day() {
		return 0, false
	}
	// In years that start in March a leap day comes last, and five months have 153 days.
	const daysTo1970 = 719468
	y, m := uint32(year), uint32(month-3)
	if month < 3 {
		y, m = y-1, m+12
	}
	days := 365*y + y/4 - y/100 + y/400 + (153*m+2)/5 + uint32(day-1)
	return (int64(days) - daysTo1970) * secondsPerDay, true
}

// A scanner takes the parts of a date and time off the front of some text.
type scanner struct{ rest string }

func (s *scanner) span(in func(byte) bool) string {
	i := 0
	for i < len(s.rest) && in(s.rest[i]) {
		i++
	}
	taken := s.rest[:i]
	s.rest = s.rest[i:]
	return taken
}

func (s *scanner) digits() string  { return s.span(func(c byte) bool { return c-'0' <= 9 }) }
func (s *scanner) letters() string { return s.span(func(c byte) bool { return (c|0x20)-'a' < 26 }) }

// spaces takes spaces, among them the narrow one that newer systems put before AM.
func (s *scanner) spaces() { s.rest = strings.TrimLeft(s.rest, " \u00a0\u202f") }

func (s *scanner) take(c byte) bool {
	ok := s.rest != "" && s.rest[0] == c
	if ok {
		s.rest = s.rest[1:]
	}
	return ok
}

// date reads three numbers, or two and a month's name, in any usual order.
func (s *scanner) date(order DateOrder) (int64, error) {
	var numbers []string
	month, separators := 0, ""
	for part := range 3 {
		if part > 0 {
			separators += s.span(func(c byte) bool { return strings.IndexByte(" ,./-", c) >= 0 })
		}
		if n := s.digits(); part == 0 && len(n) == len("20260403") {
			numbers = []string{n[:4], n[4:6], n[6:]}
			break
		} else if n != "" && len(n) <= 4 {
			numbers = append(numbers, n)
		} else if n != "" || month != 0 {
			return 0, errNotDate
		} else if month = monthNamed(s.letters()); month == 0 {
			return 0, errNotDate
		}
	}

	first, last := numbers[0], numbers[len(numbers)-1]
	var day int64
	var ok bool
	switch {
	case len(first) == 4 && month != 0:
		day, ok = civil(atoi(first), month, atoi(last))
	case len(first) == 4:
		day, ok = civil(atoi(first), atoi(numbers[1]), atoi(last))
	case len(last) == 2:
		return 0, errShortYear
	case len(last) != 4:
	case month != 0:
		day, ok = civil(atoi(last), month, atoi(first))
	default:
		if order == "" && strings.HasPrefix(separators, ".") {
			order = DayFirst // no country writes 04.25.2026
		}
		return numericDate(atoi(first), atoi(numbers[1]), atoi(last), order)
	}
	if !ok {
		return 0, errNotDate
	}
	return day, nil
}

func numericDate(a, b, year int, order DateOrder) (int64, error) {
	dayFirst, dayFirstOK := civil(year, b, a)
	monthFirst, monthFirstOK := civil(year, a, b)
	switch {
	case order == "" && dayFirstOK && monthFirstOK && a != b:
		return 0, ErrUndecided
	case dayFirstOK && order != MonthFirst:
		return dayFirst, nil
	case monthFirstOK && order != DayFirst:
		return monthFirst, nil
	case dayFirstOK || monthFirstOK:
		return 0, fault.Rowf("not a date in the order %s", order)
	}
	return 0, errNotDate
}

func monthNamed(name string) int {
	for m := time.January; m <= time.December && len(name) >= 3; m++ {
		if full := m.String(); len(name) <= len(full) && strings.EqualFold(name, full[:len(name)]) {
			return int(m)
		}
	}
	return 0
}

// clock reads what may follow the date that starts at day, to the end of the text.
func (s *scanner) clock(day int64) (m moment, ok bool) {
	m.wall = day
	if s.rest == "" {
		return m, true
	}
	if comma := s.take(','); !s.take('T') && !s.take(' ') && !comma {
		return m, false
	}
	s.spaces() // SQL Server pads the hour, as in Jan  2 2026  9:00AM
	h, minutes, seconds := s.digits(), "", "00"
	if s.take(':') {
		minutes = s.digits()
	}
	if s.take(':') {
		seconds = s.digits()
		m.nanos, ok = s.fraction()
		if !ok {
			return m, false
		}
	}
	if len(h) < 1 || len(h) > 2 || len(minutes) != 2 || len(seconds) != 2 {
		return m, false
	}
	hour, minute, second := atoi(h), atoi(minutes), atoi(seconds)
	if s.rest != "" {
		hour, ok = s.suffix(hour, &m)
		if !ok {
			return m, false
		}
	}
	m.wall += int64(hour*3600 + minute*60 + second)
	return m, hour < 24 && minute < 60 && second < 60
}

// fraction reads any fraction of a second, as nanoseconds.
func (s *scanner) fraction() (int, bool) {
	if s.take('.') || s.take(',') {
		return nanosOf(s.digits())
	}
	if !s.take(':') {
		return 0, true
	}
	// After a colon SQL Server counts thousandths, so only three digits are beyond doubt.
	thousandths := s.digits()
	return atoi(thousandths) * int(time.Millisecond), len(thousandths) == 3
}

func nanosOf(fraction string) (int, bool) {
	const places = 9
	if len(fraction) > places {
		fraction = fraction[:places] + strings.TrimRight(fraction[places:], "0")
	}
	if fraction == "" || len(fraction) > places {
		return 0, false
	}
	n := atoi(fraction)
	for range places - len(fraction) {
		n *= 10
	}
	return n, true
}

// suffix reads AM or PM and a zone, and returns the hour on a 24-hour clock.
func (s *scanner) suffix(hour int, m *moment) (int, bool) {
	if s.rest == "Z" {
		m.zoned = true
		return hour, true
	}
	s.spaces()
	word := strings.ToUpper(s.letters())
	if word == "AM" || word == "PM" {
		if hour < 1 || hour > 12 {
			return 0, false
		}
		hour %= 12
		if word == "PM" {
			hour += 12
		}
		s.spaces()
		word = strings.ToUpper(s.letters())
	}
	m.zoned = word != ""
	if m.zoned && word != "Z" && word != "UTC" && word != "GMT" {
		return 0, false
	}
	if s.rest == "" {
		return hour, true
	}

	west := s.take('-')
	if !west && !s.take('+') {
		return 0, false
	}
	offset := s.digits()
	if len(offset) == 2 && s.take(':') {
		offset += s.digits()
	} else if len(offset) == 2 {
		offset += "00"
	}
	if len(offset) != 4 || s.rest != "" || atoi(offset[:2]) > 15 || atoi(offset[2:]) > 59 {
		return 0, false
	}
	m.zoned, m.offset = true, atoi(offset[:2])*3600+atoi(offset[2:])*60
	if west {
		m.offset = -m.offset
	}
	return hour, true
}
