package dotnet

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// DateStyles are DateTimeStyles.
type DateStyles int64

// The styles, with .NET's values.
const (
	DateLeadingWhite DateStyles = 1 << iota
	DateTrailingWhite
	DateInnerWhite
	NoCurrentDate
	AdjustToUniversal
	AssumeLocal
	AssumeUniversal
	RoundtripKind
)

// dateParts are what a text has said of a date. A part that it has not is absent.
type dateParts struct {
	year, month, day, weekday int
	hour, minute, second      int
	fraction                  int64  // in ticks
	half                      int    // 0 for AM, and 12 for PM
	zone                      string // Z, or such as +01:00
}

const absent = -1

func newDateParts() dateParts {
	return dateParts{year: absent, month: absent, day: absent, weekday: absent, half: absent}
}

// fullYear places a year of two digits between 1930 and 2029.
func fullYear(year int) int { return 1930 + (year+70)%100 }

func fractionTicks(digits string) int64 {
	f, _ := strconv.ParseFloat("0."+digits, 64)
	return int64(f*Second + 0.5)
}

var zonePattern = regexp.MustCompile(`^(?:[Zz]|GMT|([+-])(\d\d?)(?::?(\d\d))?)`)

// dateTime fills in what is absent, and applies the zone.
func (p dateParts) dateTime(styles DateStyles) (DateTime, error) {
	if p.year == absent {
		now := time.Now()
		if styles&NoCurrentDate != 0 && p.month == absent && p.day == absent {
			now = time.Time{}
		}
		p.year = now.Year()
		if p.month == absent && p.day == absent {
			p.month, p.day = int(now.Month()), now.Day()
		}
	}
	if p.half == 0 && p.hour > 12 {
		return 0, errNoDate
	}
	if p.half != absent && p.hour <= 12 {
		p.hour = p.hour%12 + p.half
	}
	orFirst := func(n int) int { return max(n, -n) }
	d, err := Date(p.year, orFirst(p.month), orFirst(p.day), p.hour, p.minute, p.second)
	if err != nil || p.weekday != absent && p.weekday != int(d.Time().Weekday()) {
		return 0, errNoDate
	}
	return p.zoned(d+DateTime(p.fraction), styles)
}

func (p dateParts) zoned(d DateTime, styles DateStyles) (DateTime, error) {
	universal := styles&AdjustToUniversal != 0
	switch {
	case p.zone != "":
	case styles&AssumeLocal != 0 && universal:
		return d.Universal(), nil
	case styles&AssumeLocal != 0:
		return d.As(Local), nil
	case styles&AssumeUniversal == 0:
		return d, nil
	}
	zone := zonePattern.FindStringSubmatch(cmp.Or(p.zone, "Z"))
	hours, _ := strconv.ParseInt(zone[1]+zone[2], 10, 64)
	minutes, _ := strconv.ParseInt(zone[1]+zone[3], 10, 64)
	offset := hours*Hour + minutes*Minute
	d, err := d.As(UTC).Add(-offset)
	if err != nil || max(offset, -offset) > 14*Hour || max(minutes, -minutes) > 59 {
		return 0, errNoDate
	}
	if universal || styles&RoundtripKind != 0 && zone[1] == "" {
		return d, nil
	}
	return d.Local(), nil
}

// An exactScanner reads a date by a format.
type exactScanner struct {
	dateParts
	rest   string
	failed bool
}

// ParseExact is DateTime.ParseExact.
func ParseExact(text, format string, styles DateStyles) (DateTime, error) {
	fields, err := appendDateFields(make([]dateField, 0, 16), format)
	if err != nil {
		return 0, err
	}
	s := exactScanner{dateParts: newDateParts(), rest: text}
	if styles&DateLeadingWhite != 0 {
		s.rest = strings.TrimLeft(s.rest, white)
	}
	if styles&DateTrailingWhite != 0 {
		s.rest = strings.TrimRight(s.rest, white)
	}
	for i, f := range fields {
		if styles&DateInnerWhite != 0 {
			s.rest, f.text = strings.TrimLeft(s.rest, white), strings.TrimLeft(f.text, white)
		}
		optionalPoint := f.text == "." && i+1 < len(fields) && fields[i+1].letter == 'F'
		if !optionalPoint || strings.HasPrefix(s.rest, ".") {
			s.read(f)
		}
	}
	if s.failed || s.rest != "" {
		return 0, errNoDate
	}
	return s.dateTime(styles)
}

func (s *exactScanner) digits(least, most int) string {
	n := min(leadingDigits(s.rest), most)
	digits := s.rest[:n]
	s.rest, s.failed = s.rest[n:], s.failed || n < least
	return digits
}

func (s *exactScanner) number(width int) int {
	n, _ := strconv.Atoi(s.digits(width, max(width, 2)))
	return n
}

// name reads one of some names, cut to a length unless that is 0, and returns its index.
func (s *exactScanner) name(names []string, length int) int {
	for i, name := range names {
		name = name[:cmp.Or(length, len(name))]
		if len(s.rest) >= len(name) && strings.EqualFold(s.rest[:len(name)], name) {
			s.rest = s.rest[len(name):]
			return i
		}
	}
	s.failed = true
	return 0
}

var (
	monthNames = strings.Fields("January February March April May June July August September October November December")
	dayNames   = strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
)

// set gives a part its value, which a format that names it twice must give both times.
func (s *exactScanner) set(part *int, n int) {
	s.failed = s.failed || *part > 0 && *part != n
	*part = n
}

func (s *exactScanner) read(f dateField) {
	width, nameLength := min(f.width, 2), 0
	if f.width == 3 {
		nameLength = 3
	}
	switch c := f.letter; {
	case c == 'y' && f.width <= 2:
		s.set(&s.year, fullYear(s.number(width)))
	case c == 'y':
		s.set(&s.year, s.number(f.width))
	case c == 'M' && f.width > 2:
		s.set(&s.month, s.name(monthNames, nameLength)+1)
	case c == 'M':
		s.set(&s.month, s.number(width))
	case c == 'd' && f.width > 2:
		s.weekday = s.name(dayNames, nameLength)
	case c == 'd':
		s.set(&s.day, s.number(width))
	case c == 'H':
		s.set(&s.hour, s.number(width))
	case c == 'h':
		s.set(&s.hour, s.number(width))
		s.half, s.failed = max(s.half, 0), s.failed || s.hour > 12
	case c == 'm':
		s.set(&s.minute, s.number(width))
	case c == 's':
		s.set(&s.second, s.number(width))
	case c == 'f':
		s.fraction = fractionTicks(s.digits(f.width, f.width))
	case c == 'F':
		s.fraction = fractionTicks(s.digits(0, f.width))
	case c == 't':
		s.half = 12 * s.name([]string{"AM", "PM"}, width)
	case c == 'g':
		s.name([]string{"A.D."}, 0)
	case c == 'z' || c == 'K':
		s.zone = zonePattern.FindString(s.rest)
		s.rest, s.failed = s.rest[len(s.zone):], s.failed || c == 'z' && s.zone == ""
	default:
		if f.text == "Z" && !f.quoted {
			s.zone = "Z"
		}
		rest, found := strings.CutPrefix(s.rest, f.text)
		s.rest, s.failed = rest, s.failed || !found
	}
}
