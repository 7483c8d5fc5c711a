package script

import (
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// kind returns what a type is to XPath, if it can cross to it.
func (t *class) kind() (k Kind, ok bool) {
	switch {
	case t == stringType, t == dateType:
		return Text, true
	case t == boolType:
		return Boolean, true
	case t == voidType:
		return Nothing, true
	case t.isNumber() && t != charType:
		return Number, true
	}
	return Any, t == objectType
}

// Kind returns the kind of a function's result.
func (v Value) Kind() Kind {
	if v.typ == nil {
		return Nothing
	}
	k, _ := v.typ.kind()
	return k
}

var schemaDate = regexp.MustCompile(`^\d{4}-\d\d(-\d\d(T\d\d:\d\d:\d\d(\.\d+)?)?)?(Z|[+-]\d\d:\d\d)?$`)

// fromMap converts an argument to its parameter's type.
func (m *Machine) fromMap(v Value, to *class) Value {
	switch {
	case v.typ == to || to == objectType:
		return v
	case to != dateType:
		return m.changeType(v, to)
	case !schemaDate.MatchString(strings.TrimSpace(v.Text())):
		throw("FormatException", "The text is not a date as XML Schema writes one.")
	}
	return dateValue(must(dotnet.Parse(v.Text(), dotnet.RoundtripKind)))
}

// toMap converts a result to text, a double or a boolean, or else to nothing.
func (m *Machine) toMap(v Value, declared Kind) Value {
	switch kind := v.Kind(); {
	case declared == Nothing:
		return Value{}
	case v.typ == nil:
		stop(`the method returns null, which a map cannot take; return "" for no value`)
	case v.typ == dateType:
		return TextValue(must(v.date().Format("yyyy-MM-ddTHH:mm:ss.FFFFFFFK")))
	case kind == Number:
		return convertNumber(v, doubleType)
	case kind == Any:
		stop("a map cannot take a result of the type " + v.typ.name)
	}
	return v
}
