package postgres

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// Arrays, ranges and intervals travel as text. The server would round what is
// inside them without a word, and read a date by its own settings. So each
// element is held to the rules of a column of its type.

// describeElements adds to a column of arrays or ranges what the type of its elements calls for.
func describeElements(c *dialect.Column, t typeInfo) {
	element := describe(c.Name, *t.element)
	switch name := t.element.name; {
	case name == "money": // whose text is that of lc_monetary
		c.Select, c.Cast = "CAST(%s AS numeric[])", dialect.Wrap("CAST(CAST(%s AS numeric[]) AS "+t.name+")")
	case name == "interval" || name == timeWithZone:
		refuseRounding(c, t)
		return
	case element.Kind == data.Instant:
		c.Native = withInstants
	case element.Kind == data.Float, element.Kind == data.Decimal && element.Precision > 0, element.Kind.IsTime(), name == timeOfDay:
	default:
		return
	}
	converter := convert.New(element.Field, convert.Options{DecimalMark: '.'})
	c.AddCheck(func(v data.Value) (data.Value, error) {
		text, err := eachElement(v.Raw(), func(s string) (string, error) { return checkElement(converter, s) })
		if err != nil {
			return v, err
		}
		return data.TextValue(text), nil
	})
}

var (
	// bounds may come before an array whose indexes do not start at 1.
	bounds = regexp.MustCompile(`^(\s*\[[-+\d:\s]+\])+\s*=`)
	// No number or time holds a character that builds an array or a range.
	elementText = regexp.MustCompile(`[^{}\[\](),"\\\s]([^{}\[\](),"\\]*[^{}\[\](),"\\\s])?`)
	isoDay      = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)
	// farDay is how the server spells a day that no other column of Sluice's could hold.
	farDay = regexp.MustCompile(`^\d{5,}-\d\d-\d\d|^\d{4}-\d\d-\d\d.* BC$`)
)

// eachElement replaces the numbers or times in the text of an array, a range or a nest of them.
func eachElement(text string, replace func(string) (string, error)) (_ string, err error) {
	prefix := bounds.FindString(text)
	return prefix + elementText.ReplaceAllStringFunc(text[len(prefix):], func(element string) string {
		if err == nil {
			element, err = replace(element)
		}
		return element
	}), err
}

// specials are the elements that are neither a number nor a time.
var specials = []string{"null", "empty", "nan", "infinity", "-infinity", "+infinity", "inf", "-inf"}

var (
	errElementOrder = fault.Rowf("a date in an array or a range can be read in two ways").WithFix("write it as 2026-04-03")
	errElementZone  = fault.Rowf("a time in an array or a range has no zone").WithFix("write it as 2026-04-03 10:00:00+02")
)

// checkElement returns an element in a spelling that means the same to every session.
func checkElement(converter *convert.Converter, text string) (string, error) {
	if slices.Contains(specials, strings.ToLower(text)) || farDay.MatchString(text) {
		return text, nil
	}
	v, err := converter.Convert(data.TextValue(text))
	switch {
	case err == nil && v.Kind().IsTime() && !isoDay.MatchString(text):
		return v.String(), nil
	case err == nil:
		return text, nil
	case err == convert.ErrUndecided:
		return text, errElementOrder
	case err == convert.ErrNoZone:
		return text, errElementZone
	}
	return text, &fault.Error{Class: fault.BadRow, Msg: "in an array or a range: " + fault.As(err).Msg, Detail: text}
}

// withInstants is the Native of text that holds instants, which the server spells in the session's zone.
const withInstants = "text with instants"

// inUTC respells such text. Setting the session's zone would do that too, but
// would also change what the user's queries, defaults and triggers take for today.
func inUTC(text string) string {
	const clock = "2006-01-02 15:04:05.999999"
	respelled, _ := eachElement(text, func(element string) (string, error) {
		for _, zone := range []string{"-07", "-07:00", "-07:00:00"} {
			if t, err := time.Parse(clock+zone, element); err == nil && t.UTC().Year() > 0 {
				return t.UTC().Format(clock) + "+00", nil
			}
		}
		return element, nil
	})
	return respelled
}

// refuseRounding is for intervals and times with a zone, which only the server can read.
func refuseRounding(c *dialect.Column, t typeInfo) {
	c.AddCheck(checkFractions)
	if t.modifier == noModifier {
		return
	}
	// The cast fails for a value that the modifier would change, as interval(0) does 1.6 seconds.
	// An expression has no way to fail but by a cast, whose error quotes its text.
	c.Cast = dialect.Wrap("(SELECT CASE WHEN v <> CAST(v AS " + t.modified + ") THEN CAST('the column would round ' || v::text AS " + t.name + ") ELSE v END" +
		" FROM (SELECT CAST(%s AS " + t.name + ") AS v) sent)")
}

var (
	fraction = regexp.MustCompile(`(?i)(\.\d+)\s*(y|ms|milli|us|micro)?`)
	// steps has, for each unit that is not cut into microseconds as seconds are, how many steps it is stored as.
	steps      = map[string]int64{"": 1e6, "y": 12, "ms": 1e3, "milli": 1e3, "us": 1, "micro": 1}
	errRounded = fault.Rowf("the value is finer than the column, which keeps microseconds and whole months")
)

// checkFractions refuses an interval or a time that no column of its type could keep.
func checkFractions(v data.Value) (data.Value, error) {
	for _, m := range fraction.FindAllStringSubmatch(v.Raw(), -1) {
		part, ok := new(big.Rat).SetString("0" + m[1])
		if !ok || !part.Mul(part, big.NewRat(steps[strings.ToLower(m[2])], 1)).IsInt() {
			return v, errRounded
		}
	}
	return v, nil
}
