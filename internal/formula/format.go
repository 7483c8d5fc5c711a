package formula

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/data"
)

// A format is a way to write a time, such as dd.MM.yyyy.
type format []piece

// A piece of a format is either text or a part of the time.
type piece struct {
	text   string // as it was written, without quotes
	layout string // for a part of the time, in package time's notation
}

var layouts = map[string]string{
	"yyyy": "2006", "YYYY": "2006", "yy": "06", "YY": "06",
	"MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1",
	"dddd": "Monday", "ddd": "Mon", "dd": "02", "DD": "02", "d": "2", "D": "2",
	"HH": "15", "H": "15", "hh": "03", "h": "3", "tt": "PM",
	"mm": "04", "ss": "05",
	".fff": ".000", ".ffffff": ".000000", ".fffffffff": ".000000000",
	"zzz": "Z07:00",
}

func parseFormat(s string) (format, error) {
	var f format
	for s != "" {
		first, size := utf8.DecodeRuneInString(s)
		p := piece{text: s[:size]}
		switch {
		case first == '"':
			var closed bool
			p.text, _, closed = strings.Cut(s[size:], `"`)
			if !closed {
				return nil, errors.New("a quote in the format is never closed")
			}
			size += len(p.text) + len(`"`)
		case strings.HasPrefix(s, ".f"), first < utf8.RuneSelf && unicode.IsLetter(first) && first != 'T':
			if first == '.' {
				first = 'f'
			}
			size += span(s[size:], func(r rune) bool { return r == first })
			p = (piece{s[:size], layouts[s[:size]]})
			if p.layout == "" {
				return nil, fmt.Errorf("%q has no meaning in a format", p.text)
			}
		}
		f, s = append(f, p), s[size:]
	}
	if f.has("m") && !f.has("HhsM") && f.has("yYdD") {
		return nil, errors.New("mm in a format is the minute, and the month is MM")
	}
	return f, nil
}

// has reports whether a part of the time is written with one of the letters.
func (f format) has(letters string) bool {
	for _, p := range f {
		if p.layout != "" && strings.ContainsAny(p.text, letters) {
			return true
		}
	}
	return false
}

func (f format) append(b []byte, t time.Time) []byte {
	for _, p := range f {
		switch {
		case p.layout == "":
			b = append(b, p.text...)
		case p.text == "H" && t.Hour() < 10:
			b = append(b, '0'+byte(t.Hour())) // package time has no layout for it
		default:
			b = t.AppendFormat(b, p.layout)
		}
	}
	return b
}

// reading returns the layout that reads the format, and the kind that it gives.
func (f format) reading() (layout string, kind data.Kind, err error) {
	for _, p := range f {
		if p.layout == "" {
			layout += p.text
		}
		layout += p.layout
	}
	// A layout cannot quote its text, so make sure that none is taken for a part.
	probe := time.Date(1987, time.November, 28, 19, 48, 39, 0, time.UTC)
	switch {
	case probe.Format(layout) != string(f.append(nil, probe)):
		err = errors.New("a format for reading cannot hold digits, or text that looks like part of a date")
	case !f.has("yY"):
		err = errors.New("a format for reading needs a year")
	case f.has("h") && !f.has("t"):
		err = errors.New("hh in a format needs tt for AM or PM, and the 24-hour clock is HH")
	case f.has("z"):
		kind = data.Instant
	case f.has("Hhms"):
		kind = data.DateTime
	default:
		kind = data.Date
	}
	return layout, kind, err
}

func (c *checker) badFormat(written term, err error) term {
	return c.report(c.invalid(written.at, "%v", err).WithFix(`write it like 'yyyy-MM-dd HH:mm:ss', with any words in double quotes`))
}

func formatDate(c *checker, at int, args []term) term {
	form, err := parseFormat(args[1].value.Raw())
	if err != nil {
		return c.badFormat(args[1], err)
	}
	return c.apply(at, "FormatDate", &node{kind: data.Text, fn: func(f *frame, args []data.Value) data.Value {
		return f.text(form.append(f.scratch, f.local(args[0])))
	}}, args...)
}

// parseTime builds the reading of a value in a format.
func (c *checker) parseTime(value, written term) term {
	form, err := parseFormat(written.value.Raw())
	if err != nil {
		return c.badFormat(written, err)
	}
	layout, kind, err := form.reading()
	if err != nil {
		return c.badFormat(written, err)
	}
	reason := "not a date in the format " + written.value.Raw()
	n := &node{kind: kind, fn: func(f *frame, args []data.Value) data.Value {
		if args[0].Kind().IsTime() {
			return args[0] // a spreadsheet's column can hold both dates and text
		}
		s := strings.TrimSpace(f.spell(args[0]).Raw())
		if s == "" {
			return data.Value{}
		}
		t, err := time.ParseInLocation(layout, s, time.UTC)
		if err != nil {
			return data.BadValue(reason, s)
		}
		return inRange(data.TimeValue(kind, t))
	}}
	if value.kind == data.Any {
		n.kind = anyTime
	}
	return c.apply(value.at, "parse time", n, value, written)
}
