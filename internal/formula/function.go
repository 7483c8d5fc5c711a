package formula

import (
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// A function is an entry in the table that the checker and the reference share.
type function struct {
	name   string
	params []param
	// cycle is how many of the last params repeat.
	cycle int
	// arity and shape give the number of arguments and their spelling, where
	// params cannot.
	arity func(n int) bool
	shape string
	// advice is the fix for an argument of the wrong kind.
	advice string

	// A function has either eval, with result and takesNull, or build.
	eval      scalar
	result    data.Kind
	takesNull bool
	build     builder

	doc      string
	examples []example
}

// A builder makes the node for a call, from arguments that fit their params.
type builder func(c *checker, at int, args []term) term

type param struct {
	name     string
	kind     data.Kind // what its argument is converted to
	optional bool
	fixed    bool // text that is known before any row is
}

// An example is a formula, and its result written as a literal.
type example struct{ formula, result string }

var (
	pValue  = param{name: "value", kind: data.Any}
	pText   = param{name: "text", kind: data.Text}
	pNumber = param{name: "number", kind: data.Decimal}
	pWhole  = param{name: "count", kind: data.Int}
	pTime   = param{name: "time", kind: anyTime}
	pTest   = param{name: "condition", kind: data.Bool}
)

func fixed(name string) param { return param{name: name, kind: data.Text, fixed: true} }

func (p param) named(name string) param {
	p.name = name
	return p
}

func optional(p param) param {
	p.optional = true
	return p
}

// chapters hold every function, in the order of the reference.
var chapters = []struct {
	title     string
	functions []function
}{
	{"Conditions and nulls", logicFunctions},
	{"Lookups", lookupFunctions},
	{"Text", textFunctions},
	{"Patterns and tests", patternFunctions},
	{"Numbers", numberFunctions},
	{"Dates and times", timeFunctions},
}

func functionNamed(name string) *function {
	for _, chapter := range chapters {
		for i, fn := range chapter.functions {
			if strings.EqualFold(fn.name, name) {
				return &chapter.functions[i]
			}
		}
	}
	return nil
}

// elsewhere says what to use for functions that people know from other tools.
var elsewhere = map[string]string{
	"convert":   "use Replace for parts of a text, or Case for whole values",
	"lslookup":  "keep the cross-reference in a table or a CSV file, and use DBLookup",
	"vlookup":   "use DBLookup",
	"iif":       "use If",
	"switch":    "use Case",
	"ifnull":    "use Coalesce",
	"nvl":       "use Coalesce",
	"length":    "use Len",
	"mid":       "use Copy, which counts from 0",
	"substr":    "use Copy, which counts from 0",
	"substring": "use Copy, which counts from 0",
}

func suggestFunction(name string) string {
	if advice, ok := elsewhere[strings.ToLower(name)]; ok {
		return advice
	}
	var names []string
	for _, chapter := range chapters {
		for _, fn := range chapter.functions {
			names = append(names, fn.name)
		}
	}
	return fault.Suggest(name, names)
}

// takes reports whether a call may have n arguments.
func (fn *function) takes(n int) bool {
	switch {
	case fn.arity != nil:
		return fn.arity(n)
	case n < len(fn.params):
		return fn.params[n].optional
	}
	return n == len(fn.params) || fn.cycle > 0
}

// param returns the parameter for argument i.
func (fn *function) param(i int) param {
	for i >= len(fn.params) {
		i -= fn.cycle
	}
	return fn.params[i]
}

// signature returns the function as the reference writes it: Round(number, [places]).
func (fn *function) signature() string {
	if fn.shape != "" {
		return fn.name + "(" + fn.shape + ")"
	}
	names := make([]string, len(fn.params))
	for i, p := range fn.params {
		names[i] = p.name
		if p.optional {
			names[i] = "[" + p.name + "]"
		}
	}
	if fn.cycle > 0 {
		names[len(names)-1] += "..."
	}
	return fn.name + "(" + strings.Join(names, ", ") + ")"
}

// converted builds a function whose parameter's conversion is all its work.
func converted(_ *checker, at int, args []term) term { return term{args[0].node, at} }
