package dotnet

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var errDateForm = errors.New("reading a date of this form is not supported; use ParseExact")

var (
	clockPattern = regexp.MustCompile(`(?i)(?:^|[\sT,])(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:[.,](\d+))?)?\s*([AP]M)?|\s*([AP]M))\s*(Z|GMT|[+-]\d\d?(?::?\d\d)?)?\s*`)
	zonedDate    = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(Z|[+-]\d\d:\d\d)$`)
	markedTime   = regexp.MustCompile(`[Tt]\d+:`)
	isoStart     = regexp.MustCompile(`^\d{4}-\d\d?-\d\d?[Tt]\d\d:`)
	dateToken    = regexp.MustCompile(`\d+|\pL+`)
	// plainDate matches words and numbers with one separator between each two.
	plainDate = regexp.MustCompile(`^(?:[\d\pL]+(?:\s*[-/.,]?\s*[\d\pL]+)*)?$`)
	// neverDate matches a lone number, and characters that no date has.
	neverDate = regexp.MustCompile(`^[+-]?\d*$|[^\d\pL\s\-/.,:+#]`)
)

// Parse is DateTime.Parse, for dates in figures or with English names, with or without a time.
func Parse(text string, styles DateStyles) (DateTime, error) {
	text = strings.TrimSpace(text)
	if neverDate.MatchString(text) {
		return 0, errNoDate
	}
	p := newDateParts()
	date := p.cutClock(text)
	var numbers []string
	for _, token := range dateToken.FindAllString(date, -1) {
		isNamed := func(name string) bool { return strings.EqualFold(token, name) || strings.EqualFold(token, name[:3]) }
		month, weekday := slices.IndexFunc(monthNames, isNamed), slices.IndexFunc(dayNames, isNamed)
		switch {
		case isDigit(token[0]) && len(token) <= 8:
			numbers = append(numbers, token)
		case month >= 0 && p.month == absent:
			p.month = month + 1
		case weekday >= 0:
			p.weekday = weekday
		case slices.Contains([]string{"Z", "GMT", "AM", "PM"}, strings.ToUpper(token)):
			return 0, errDateForm
		default:
			return 0, errNoDate
		}
	}
	if len(numbers) > 1 && !plainDate.MatchString(date) || markedTime.MatchString(text) && !isoStart.MatchString(text) {
		return 0, errDateForm
	}
	err := p.place(numbers, date != text)
	if err != nil {
		return 0, err
	}
	return p.dateTime(styles)
}

// cutClock reads the time and the zone, and returns the rest of the text.
func (p *dateParts) cutClock(text string) string {
	zoned := zonedDate.FindStringSubmatch(text)
	if zoned != nil {
		p.zone = zoned[2]
		return zoned[1]
	}
	clock := clockPattern.FindStringSubmatch(text)
	if clock == nil {
		return text
	}
	p.hour, _ = strconv.Atoi(clock[1])
	p.minute, _ = strconv.Atoi(clock[2])
	p.second, _ = strconv.Atoi(clock[3])
	p.fraction, p.zone = fractionTicks(clock[4]), strings.ToUpper(clock[7])
	p.half = max(12*slices.Index([]string{"AM", "PM"}, strings.ToUpper(clock[5]+clock[6])), absent)
	return strings.Trim(strings.Replace(text, clock[0], " ", 1), " ,")
}

// dateOrders gives the order of the parts for each shape of date. In a shape,
// M says that the month is named, Y is a number of three digits or more, and N a shorter one.
var dateOrders = map[string]string{
	"YNN": "ymd", "NNY": "mdy", "NNN": "mdy", "YN": "ym", "NY": "my", "NN": "md",
	"MNY": "dy", "MYN": "yd", "MNN": "dy", "MY": "y",
}

// place gives the numbers of a date their meanings.
func (p *dateParts) place(numbers []string, hasClock bool) error {
	shape := ""
	if p.month != absent {
		shape = "M"
	}
	for _, n := range numbers {
		if len(n) > 2 {
			shape += "Y"
		} else {
			shape += "N"
		}
	}
	order, known := dateOrders[shape]
	switch {
	case shape == "" && hasClock:
		return nil
	case len(shape) < 2 || len(shape) > 3 && !strings.Contains(shape, "M") || strings.Count(shape, "Y") > 1:
		return errNoDate
	case !known, hasClock && len(shape) < 3:
		return errDateForm
	}
	parts := map[byte]*int{'y': &p.year, 'm': &p.month, 'd': &p.day}
	for i, digits := range numbers {
		n, _ := strconv.Atoi(digits)
		if order[i] == 'y' && len(digits) <= 2 {
			n = fullYear(n)
		}
		*parts[order[i]] = n
	}
	if shape == "MNN" && (p.day == 0 || p.day > DaysInMonth(p.year, p.month)) {
		return errDateForm // .NET goes on to try it as a year
	}
	return nil
}
