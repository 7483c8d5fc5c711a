package dotnet

import (
	"cmp"
	"regexp"
	"strings"
)

// A picture is one section of a custom format, such as #,##0.00.
type picture struct {
	parts                   []part
	before, after           int // the places for digits on each side of the point
	leastBefore, leastAfter int
	grouped, scientific     bool
	shift                   int // the power of ten that percent signs and trailing commas make
}

// A part is a place for a digit (#), the point, an exponent (E), or else literal text.
type part struct {
	symbol byte
	text   string
}

var pictureToken = regexp.MustCompile(`(?s)'[^']*'?|"[^"]*"?|\\.?|[Ee][+-]?0+|.`)

// parsePictures returns the sections for positive numbers, negative ones and zero, as far as there are any.
func parsePictures(format string) []picture {
	var sections []picture
	tokens := pictureToken.FindAllString(format, -1)
	start := 0
	for i, token := range append(tokens, ";") {
		if token == ";" {
			sections = append(sections, parsePicture(tokens[start:i]))
			start = i + 1
		}
	}
	return sections
}

func parsePicture(tokens []string) (p picture) {
	pointed, commas := false, 0
	for _, token := range tokens {
		next := part{text: token}
		switch c := token[0]; {
		case (c == '0' || c == '#') && pointed:
			next = part{symbol: '#'}
			p.after++
			if c == '0' {
				p.leastAfter = p.after
			}
		case c == '0' || c == '#':
			next = part{symbol: '#'}
			p.before++
			if c == '0' || p.leastBefore > 0 {
				p.leastBefore++
			}
			p.grouped, commas = p.grouped || commas > 0, 0
		case c == '.' && !pointed:
			next, pointed = part{symbol: '.'}, true
		case c == ',' && p.before > 0 && !pointed:
			next = part{}
			commas++
		case c == '.' || c == ',':
			next = part{}
		case c == '%':
			p.shift += 2
		case token == "‰":
			p.shift += 3
		case c == '\'' || c == '"':
			next.text = strings.TrimSuffix(token[1:], token[:1])
		case c == '\\':
			next.text = token[1:]
		case (c == 'E' || c == 'e') && len(token) > 1 && !p.scientific:
			next.symbol, p.scientific = 'E', true
		}
		p.parts = append(p.parts, next)
	}
	p.shift -= 3 * commas
	return p
}

// custom writes a number by a custom format.
func custom(d Digits, format string) string {
	sections := parsePictures(format)
	has := func(i int) bool { return i < len(sections) && len(sections[i].parts) > 0 }
	p := sections[0]
	if d.Negative && has(1) {
		p, d.Negative = sections[1], false
	}
	d = d.Shift(p.shift)
	power := 0
	if p.scientific && d.Text != "" {
		d = d.Round(p.before + p.after - d.Point)
		power = d.Point - p.before
	}
	d = d.Shift(-power).Round(p.after)
	if d.Text == "" {
		p = sections[0]
		if has(2) {
			p = sections[2]
		}
	}
	return p.write(d, power)
}

func (p picture) write(d Digits, power int) string {
	whole, fraction := d.Split(p.leastBefore, p.leastAfter)
	b := []byte(d.sign())
	writeWhole := func(leave int) {
		for ; len(whole) > leave; whole = whole[1:] {
			b = append(b, whole[0])
			if p.grouped && len(whole) > 1 && len(whole)%3 == 1 {
				b = append(b, ',')
			}
		}
	}
	places := p.before
	for _, part := range p.parts {
		switch {
		case part.symbol == '#' && places > 0:
			places--
			writeWhole(places)
		case part.symbol == '#' && fraction != "":
			b, fraction = append(b, fraction[0]), fraction[1:]
		case part.symbol == '.':
			writeWhole(0)
			b = append(b, "."[:cmp.Compare(len(fraction), 0)]...)
		case part.symbol == 'E':
			b = append(b, exponent(part.text[0], power, strings.Count(part.text, "0"), part.text[1] == '+')...)
		default:
			b = append(b, part.text...)
		}
	}
	return string(b)
}
