package script

import (
	"strings"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// A class is a type of C#. Two types are the same if their pointers are.
type class struct {
	// name is the keyword, or else the name with no namespace. For a generic
	// type or an array it is that of the family, such as List or [].
	name string
	args []*class
	base *class // of an exception
	// byValue is set for a type that has no null.
	byValue bool
	// rank orders the numbers, each of which converts to some above it. It is 0 for other types.
	rank int
	bits int
	// constants are those of an enum.
	constants map[string]int64
}

// classes has each type that is not generic, by each of its names.
var classes = map[string]*class{}

func define(t class, names ...string) *class {
	t.name = names[0]
	for _, name := range names {
		classes[name] = &t
	}
	return &t
}

func defineNumber(rank, bits int, names ...string) *class {
	return define(class{byValue: true, rank: rank, bits: bits}, names...)
}

func defineEnum(name string, constants map[string]int64) *class {
	return define(class{byValue: true, bits: 32, constants: constants}, name)
}

// counted returns constants that count from 0.
func counted(names string) map[string]int64 {
	constants := map[string]int64{}
	for i, name := range strings.Fields(names) {
		constants[name] = int64(i)
	}
	return constants
}

var (
	byteType    = defineNumber(1, 8, "byte", "Byte")
	shortType   = defineNumber(2, 16, "short", "Int16")
	charType    = defineNumber(2, 16, "char", "Char")
	intType     = defineNumber(3, 32, "int", "Int32")
	longType    = defineNumber(4, 64, "long", "Int64")
	floatType   = defineNumber(5, 32, "float", "Single")
	doubleType  = defineNumber(6, 64, "double", "Double")
	decimalType = defineNumber(7, 0, "decimal", "Decimal")

	voidType = define(class{byValue: true}, "void")
	boolType = define(class{byValue: true}, "bool", "Boolean")
	dateType = define(class{byValue: true}, "DateTime")
	spanType = define(class{byValue: true}, "TimeSpan")
	guidType = define(class{byValue: true}, "Guid")

	nullType      = &class{name: "null"}
	objectType    = define(class{}, "object", "Object")
	stringType    = define(class{}, "string", "String")
	builderType   = define(class{}, "StringBuilder")
	cultureType   = define(class{}, "CultureInfo", "IFormatProvider", "NumberFormatInfo", "DateTimeFormatInfo")
	encodingType  = define(class{}, "Encoding")
	regexType     = define(class{}, "Regex")
	groupType     = define(class{}, "Group", "Capture")
	matchType     = define(class{base: groupType}, "Match")
	groupsType    = define(class{}, "GroupCollection")
	exceptionType = define(class{}, "Exception")

	dayType  = defineEnum("DayOfWeek", counted("Sunday Monday Tuesday Wednesday Thursday Friday Saturday"))
	kindType = defineEnum("DateTimeKind", counted("Unspecified Utc Local"))
)

// families are the generic types, with how many arguments each takes.
var families = map[string]int{"List": 1, "HashSet": 1, "Dictionary": 2, "KeyValuePair": 2, "KeyCollection": 1}

// untyped are the collections that are not generic, each with the family that it behaves as.
var untyped = map[string]string{"ArrayList": "List", "Hashtable": "Dictionary", "MatchCollection": "[]"}

func init() {
	for name := range strings.FieldsSeq("Math Convert Array Environment") {
		define(class{}, name)
	}
	define(class{args: []*class{objectType}}, "ArrayList")
	define(class{args: []*class{objectType, objectType}}, "Hashtable")
	define(class{args: []*class{matchType}}, "MatchCollection")

	for _, line := range []string{
		": System Application", "System: Argument Arithmetic Format InvalidCast InvalidOperation IndexOutOfRange KeyNotFound NotImplemented NotSupported NullReference",
		"Argument: ArgumentNull ArgumentOutOfRange", "Arithmetic: DivideByZero Overflow",
	} {
		base, derived, _ := strings.Cut(line, ":")
		for name := range strings.FieldsSeq(derived) {
			define(class{base: classes[base+"Exception"]}, name+"Exception")
		}
	}

	defineEnum("MidpointRounding", counted("ToEven AwayFromZero"))
	defineEnum("StringSplitOptions", counted("None RemoveEmptyEntries"))
	defineEnum("StringComparison", counted("CurrentCulture CurrentCultureIgnoreCase InvariantCulture InvariantCultureIgnoreCase Ordinal OrdinalIgnoreCase"))
	defineEnum("RegexOptions", map[string]int64{
		"None": 0, "IgnoreCase": 1, "Multiline": 2, "ExplicitCapture": 4, "Compiled": 8, "Singleline": 16, "IgnorePatternWhitespace": 32, "CultureInvariant": 512,
	})
	defineEnum("DateTimeStyles", map[string]int64{
		"None": 0, "AllowLeadingWhite": 1, "AllowTrailingWhite": 2, "AllowInnerWhite": 4, "AllowWhiteSpaces": 7, "NoCurrentDateDefault": 8,
		"AdjustToUniversal": 16, "AssumeLocal": 32, "AssumeUniversal": 64, "RoundtripKind": 128,
	})
	defineEnum("NumberStyles", map[string]int64{
		"None": 0, "AllowLeadingWhite": 1, "AllowTrailingWhite": 2, "AllowLeadingSign": 4, "AllowTrailingSign": 8, "AllowParentheses": 16,
		"AllowDecimalPoint": 32, "AllowThousands": 64, "AllowExponent": 128, "AllowCurrencySymbol": 256, "AllowHexSpecifier": 512, "HexNumber": 515,
		"Integer": int64(dotnet.Integer), "Number": int64(dotnet.Number), "Float": int64(dotnet.Float), "Any": int64(dotnet.Any),
		"Currency": int64(dotnet.Any &^ dotnet.Exponent),
	})
}

func (t *class) String() string {
	if len(t.args) == 0 || untyped[t.name] != "" {
		return t.name
	}
	if t.name == "[]" {
		return t.args[0].String() + "[]"
	}
	var args []string
	for _, arg := range t.args {
		args = append(args, arg.String())
	}
	return t.name + "<" + strings.Join(args, ",") + ">"
}

func (t *class) isNumber() bool { return t.rank > 0 }
func (t *class) isWhole() bool  { return t.rank > 0 && t.rank <= longType.rank }
func (t *class) isFloat() bool  { return t == floatType || t == doubleType }
func (t *class) isEnum() bool   { return t.constants != nil }

// family returns the name of the collection that the type behaves as, or else its own.
func (t *class) family() string {
	family, ok := untyped[t.name]
	if ok {
		return family
	}
	return t.name
}

// is reports whether a value of the type is also one of another, as it stands.
func (t *class) is(other *class) bool {
	if t.name == "[]" && other.name == "[]" && !t.args[0].byValue {
		return t.args[0].is(other.args[0])
	}
	return t == other || other == objectType && t != voidType || t.base != nil && t.base.is(other)
}

// widens reports whether C# converts the type to another without being asked.
func (t *class) widens(to *class) bool {
	if t.isNumber() && to.isNumber() && t != to {
		return t.rank < to.rank && to != charType && (t.isWhole() || to == doubleType)
	}
	return t.is(to) || t == nullType && !to.byValue
}

// zero returns the value that a variable of the type starts with.
func (t *class) zero() Value {
	switch {
	case t == decimalType:
		return decimalValue(dotnet.DecimalOf(0))
	case t == guidType:
		return guidValue([16]byte{})
	case t.byValue:
		return Value{typ: t}
	}
	return Value{}
}

var namespaces = setOf("System System.Collections System.Collections.Generic System.Globalization System.Text System.Text.RegularExpressions")

// A typeTable makes generic types and arrays, each once.
type typeTable map[string]*class

func (table typeTable) instance(family string, args ...*class) *class {
	t := &class{name: family, args: args}
	key := t.String()
	if table[key] == nil {
		table[key] = t
	}
	return table[key]
}

// find returns the type that is written so, or nil. T and V stand for the given arguments.
func (table typeTable) find(written string, given []*class) *class {
	element, isArray := strings.CutSuffix(written, "[]")
	name, list, isGeneric := strings.Cut(strings.TrimSuffix(written, ">"), "<")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 && namespaces[name[:dot]] {
		name = name[dot+1:]
	}
	switch {
	case isArray:
		name, list = "[]", element
	case name == "T" && len(given) > 0:
		return given[0]
	case name == "V" && len(given) > 1:
		return given[1]
	case !isGeneric:
		return classes[name]
	}
	var args []*class
	for _, written := range splitArguments(list) {
		arg := table.find(written, given)
		if arg == nil || arg == voidType {
			return nil
		}
		args = append(args, arg)
	}
	if !isArray && families[name] != len(args) {
		return nil
	}
	return table.instance(name, args...)
}

// splitArguments splits at the commas that lie outside angle brackets.
func splitArguments(list string) (args []string) {
	start, open := 0, 0
	for i, c := range list {
		switch {
		case c == '<':
			open++
		case c == '>':
			open--
		case c == ',' && open == 0:
			args, start = append(args, list[start:i]), i+1
		}
	}
	return append(args, list[start:])
}
