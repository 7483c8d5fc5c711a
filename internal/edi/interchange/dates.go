package interchange

import (
	"strings"
	"time"
)

// datePictures has the usual formats of data element 2379. In a picture, m is a minute and s a second.
var datePictures = map[string]string{
	"2": "DDMMYY", "3": "MMDDYY", "4": "DDMMCCYY", "101": "YYMMDD", "102": "CCYYMMDD",
	"201": "YYMMDDhhmm", "202": "YYMMDDhhmmss", "203": "CCYYMMDDhhmm", "204": "CCYYMMDDhhmmss",
	"401": "hhmm", "402": "hhmmss", "602": "CCYY", "609": "YYMM", "610": "CCYYMM", "616": "CCYYWW",
}

// periods has the formats that are two dates, and zoned those that a time zone follows.
var (
	periods = map[string]string{"713": "201", "717": "101", "718": "102", "719": "203"}
	zoned   = map[string]string{"205": "203", "301": "201", "302": "202", "303": "203", "304": "204"}
)

// fitsFormat reports whether a value of DTM is a date in its format. Any fits a format that is not known.
func fitsFormat(value, format []byte) bool {
	if picture, ok := datePictures[string(format)]; ok {
		return fits(value, picture)
	}
	if each, ok := periods[string(format)]; ok {
		picture := datePictures[each]
		n := min(len(picture), len(value))
		return fits(value[:n], picture) && fits(strings.TrimPrefix(string(value[n:]), "-"), picture)
	}
	picture, ok := datePictures[zoned[string(format)]]
	return !ok || fits(value[:min(len(picture), len(value))], picture)
}

// isDate reports whether a value is a day, with or without its century.
func isDate[T string | []byte](value T) bool { return fits(value, "CCYYMMDD") || fits(value, "YYMMDD") }

// isTime reports whether a value is a time of day, to which X12 may add seconds and hundredths.
func isTime[T string | []byte](value T) bool {
	const longest = len("hhmmssdd")
	return fits(value, "hhmm") || len(value) <= longest && fits(value[:min(len(value), len("hhmmss"))], "hhmmss")
}

// fits reports whether a value is a real date or time in a picture.
func fits[T string | []byte](value T, picture string) bool {
	if len(value) != len(picture) {
		return false
	}
	century, year, month, day := 20, 0, 1, 1
	for i := 0; i < len(picture); i += 2 {
		if !isDigit(value[i]) || !isDigit(value[i+1]) {
			return false
		}
		n, least, most := int(value[i]-'0')*10+int(value[i+1]-'0'), 0, 99
		switch picture[i] {
		case 'C':
			century = n
		case 'Y':
			year = n
		case 'M':
			month, least, most = n, 1, 12
		case 'D':
			day, least = n, 1
		case 'W':
			least, most = 1, 53
		case 'h':
			most = 24 // the end of a day
		case 'm', 's':
			most = 59
		}
		if n < least || n > most {
			return false
		}
	}
	return day <= 28 || day <= time.Date(100*century+year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day()
}
