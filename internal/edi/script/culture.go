package script

import (
	"regexp"
	"slices"
	"strings"
)

// A named culture is served by translating to and from the invariant one,
// where that is exact. Any other use of one ends the call.

// The kinds of culture, which a CultureInfo has as its number.
const (
	invariant = iota
	american
	british
	continental // a comma is the decimal mark, and a point groups thousands
)

var cultures = map[string]int64{
	"": invariant, "en-us": american, "en-gb": british,
	"da-dk": continental, "de-de": continental, "es-es": continental, "it-it": continental, "nl-nl": continental, "pt-br": continental,
}

func cultureNamed(name Value) (culture Value, known bool) {
	kind, known := cultures[strings.ToLower(name.Text())]
	return Value{typ: cultureType, n: kind}, known
}

func (l library) addCultures() {
	for name := range strings.FieldsSeq("InvariantCulture CurrentCulture InvariantInfo CurrentInfo") {
		l.addConstant("CultureInfo."+name, Value{typ: cultureType, n: invariant})
	}
	for name := range strings.FieldsSeq("new GetCultureInfo CreateSpecificCulture") {
		l.add("static This CultureInfo."+name+"(string)", func(c invocation) Value {
			culture, known := cultureNamed(c.args[0].required())
			if !known {
				stop("the script names a culture that is not supported")
			}
			return culture
		})
	}
	l.add("This CultureInfo.NumberFormat", itself)
	l.add("This CultureInfo.DateTimeFormat", itself)
}

// checkCulture reports at once a culture that is named in vain.
func checkCulture(n *node, args []expr) {
	if len(args) == 0 || args[0].literal == nil {
		return
	}
	_, known := cultureNamed(*args[0].literal)
	if !known {
		refuse(n.at, "the culture %s is not supported", args[0].literal.Text())
	}
}

var (
	swapMarks = strings.NewReplacer(".", ",", ",", ".").Replace
	// plainNumber matches the formats that write only digits, signs and marks.
	plainNumber = regexp.MustCompile(`^(?:[DEFGNRdefgnr]\d*|[0#.,]*)$`)
	// localDate matches what differs between cultures in a custom format: names, and the mark between day and month.
	localDate = regexp.MustCompile(`MMM|ddd|[/tg]`)
)

// localized returns a member that takes a culture, such as ToString(), able to take a named one.
func localized(owner *class, name string, run native) native {
	isNamed := func(v Value) bool { return v.typ == cultureType && v.n != invariant }
	return func(c invocation) Value {
		i := slices.IndexFunc(c.args, isNamed)
		if i < 0 {
			return run(c)
		}
		culture := c.args[i].n
		sameDates := func(format Value) bool {
			return format.typ == stringType && len(format.Text()) > 1 && (culture != continental || !localDate.MatchString(format.Text()))
		}
		switch {
		case name == "ToUpper()" || name == "ToLower()":
		case owner == dateType && (name == "ToString()" || strings.HasSuffix(name, "ParseExact()")) && sameDates(c.args[1]):
		case culture == american && (owner == dateType && strings.HasSuffix(name, "Parse()") || name == "ToDateTime()"):
		case owner.isNumber() && strings.HasSuffix(name, "Parse()"), owner.name == "Convert" && c.typ.isNumber():
			if culture == continental && c.args[0].typ == stringType {
				c.args[0] = TextValue(swapMarks(c.text(0)))
			}
		case owner.isNumber() && name == "ToString()" && plainNumber.MatchString(c.args[1].Text()):
			if culture == continental {
				return TextValue(swapMarks(run(c).Text()))
			}
		default:
			stop("this use of " + owner.name + "." + name + " is supported only in the invariant culture")
		}
		return run(c)
	}
}
