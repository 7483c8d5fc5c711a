package dotnet

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

var standardDates = map[string]string{
	"d": "MM/dd/yyyy", "D": "dddd, dd MMMM yyyy", "f": "dddd, dd MMMM yyyy HH:mm", "F": "dddd, dd MMMM yyyy HH:mm:ss",
	"g": "MM/dd/yyyy HH:mm", "G": "MM/dd/yyyy HH:mm:ss", "m": "MMMM dd", "M": "MMMM dd", "y": "yyyy MMMM", "Y": "yyyy MMMM",
	"o": "yyyy-MM-ddTHH:mm:ss.fffffffK", "O": "yyyy-MM-ddTHH:mm:ss.fffffffK", "s": "yyyy-MM-ddTHH:mm:ss",
	"r": "ddd, dd MMM yyyy HH:mm:ss 'GMT'", "R": "ddd, dd MMM yyyy HH:mm:ss 'GMT'", "t": "HH:mm", "T": "HH:mm:ss",
	"u": "yyyy-MM-dd HH:mm:ss'Z'", "U": "dddd, dd MMMM yyyy HH:mm:ss",
}

// A dateField is a letter of a format and how often it stands, or else literal text.
type dateField struct {
	letter byte
	width  int
	text   string
	quoted bool
}

// appendDateFields takes a standard or custom format apart.
func appendDateFields(fields []dateField, format string) ([]dateField, error) {
	if len(format) == 1 {
		format = standardDates[format]
	}
	if format == "" {
		return nil, ErrFormat
	}
	for format != "" {
		field, length := dateField{text: format[:1]}, 1
		switch c := format[0]; c {
		case 'y', 'M', 'd', 'H', 'h', 'm', 's', 'f', 'F', 't', 'z', 'g':
			length = run(format)
			field = dateField{letter: c, width: length}
			if (c == 'f' || c == 'F') && length > 7 {
				return nil, ErrFormat
			}
		case 'K':
			field = dateField{letter: c, width: 3}
		case '\'', '"':
			text, _, closed := strings.Cut(format[1:], format[:1])
			if !closed {
				return nil, ErrFormat
			}
			field.text, field.quoted, length = strings.ReplaceAll(text, `\`, ""), true, len(text)+2
		case '\\':
			if len(format) == 1 {
				return nil, ErrFormat
			}
			field.text, field.quoted, length = format[1:2], true, 2
		case '%':
			field.text = ""
		}
		fields, format = append(fields, field), format[length:]
	}
	return fields, nil
}

// Format is ToString.
func (d DateTime) Format(format string) (string, error) {
	fields, err := appendDateFields(make([]dateField, 0, 16), cmp.Or(format, "G"))
	if format == "U" {
		d = d.Universal()
	}
	b := make([]byte, 0, 40)
	for _, f := range fields {
		text := f.text
		if f.letter != 0 {
			text = d.field(f)
		}
		if f.letter == 'F' && text == "" && len(b) > 0 && b[len(b)-1] == '.' {
			b = b[:len(b)-1]
		}
		b = append(b, text...)
	}
	return string(b), err
}

func padded(n, width int) string {
	text := strconv.Itoa(n)
	return zeros(width-len(text)) + text
}

func (d DateTime) field(f dateField) string {
	t, width := d.Time(), min(f.width, 2)
	named := func(n int, name string) string {
		switch {
		case f.width <= 2:
			return padded(n, width)
		case f.width == 3:
			return name[:3]
		}
		return name
	}
	switch f.letter {
	case 'y':
		if f.width <= 2 {
			return padded(t.Year()%100, width)
		}
		return padded(t.Year(), f.width)
	case 'M':
		return named(int(t.Month()), t.Month().String())
	case 'd':
		return named(t.Day(), t.Weekday().String())
	case 'H':
		return padded(t.Hour(), width)
	case 'h':
		return padded((t.Hour()+11)%12+1, width)
	case 'm':
		return padded(t.Minute(), width)
	case 's':
		return padded(t.Second(), width)
	case 'f':
		return padded(int(d.Ticks()%Second), 7)[:f.width]
	case 'F':
		return strings.TrimRight(padded(int(d.Ticks()%Second), 7)[:f.width], "0")
	case 't':
		return t.Format("PM")[:width]
	case 'g':
		return "A.D."
	}
	return d.zone(f)
}

func (d DateTime) zone(f dateField) string {
	if f.letter == 'K' && d.Kind() != Local {
		return "Z"[:d.Kind()]
	}
	offset := d.instant().Format("-07:00")
	switch f.width {
	case 1:
		return offset[:1] + strings.TrimPrefix(offset[1:3], "0")
	case 2:
		return offset[:3]
	}
	return offset
}

// FormatSpan is TimeSpan.ToString with no format.
func FormatSpan(ticks int64) string {
	text := ""
	if ticks < 0 {
		text, ticks = "-", -ticks
	}
	if ticks >= Day {
		text += fmt.Sprintf("%d.", ticks/Day)
	}
	text += fmt.Sprintf("%02d:%02d:%02d", ticks/Hour%24, ticks/Minute%60, ticks/Second%60)
	if ticks%Second != 0 {
		text += fmt.Sprintf(".%07d", ticks%Second)
	}
	return text
}
