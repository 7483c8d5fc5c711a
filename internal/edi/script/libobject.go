package script

import (
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// addObjects defines object, exceptions and Guid.
func (l library) addObjects() {
	l.add("string object.ToString(IFormatProvider?)", func(c invocation) Value { return TextValue(c.args[0].format("")) })
	l.add("bool object.Equals(object)", equalArguments)
	l.add("static bool object.Equals(object, object)", equalArguments)

	l.add("static This Exception.new(string?, Exception?)", func(c invocation) Value {
		message := c.args[0].Text()
		if c.args[0].isNull() {
			message = "Exception of type 'System." + c.typ.name + "' was thrown."
		}
		return objectValue(c.typ, &dotnet.Exception{Class: c.typ.name, Message: message})
	})
	l.add("string Exception.Message", func(c invocation) Value {
		thrown := object[dotnet.Exception](c.args[0])
		if thrown.Class == "ArgumentNullException" || thrown.Class == "ArgumentOutOfRangeException" {
			stop("the Message of an " + thrown.Class + ", which in .NET names a parameter, is not supported")
		}
		return TextValue(thrown.Message)
	})

	l.addConstant("Environment.NewLine", TextValue(newLine))

	l.addConstant("Guid.Empty", guidType.zero())
	l.add("static Guid Guid.NewGuid()", func(invocation) Value { return guidValue(uuid.New()) })
	l.add("static Guid Guid.new(string)", func(c invocation) Value { return must(parseGuid(c.text(0))) })
}

// newLine is that of Windows, where BizTalk runs.
const newLine = "\r\n"

func itself(c invocation) Value { return c.args[0] }

func equalArguments(c invocation) Value {
	id := c.args[0].identity()
	c.spend(len(id.text))
	return BoolValue(id == c.args[1].identity())
}

func parseGuid(text string) (Value, error) {
	text = strings.TrimSpace(text)
	if len(text) == len(uuid.Nil.String())+2 && (text[0] == '{' && text[37] == '}' || text[0] == '(' && text[37] == ')') {
		text = text[1:37]
	}
	id, err := uuid.Parse(text)
	if err != nil || len(text) > len(uuid.Nil.String()) {
		return Value{}, &dotnet.Exception{Class: "FormatException", Message: "Guid should contain 32 digits with 4 dashes (xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx)."}
	}
	return guidValue(id), nil
}

func formatGuid(id uuid.UUID, format string) string {
	switch strings.ToUpper(format) {
	case "", "D":
	case "N":
		return strings.ReplaceAll(id.String(), "-", "")
	case "B":
		return "{" + id.String() + "}"
	case "P":
		return "(" + id.String() + ")"
	default:
		stop("the format " + format + " of a Guid is not supported")
	}
	return id.String()
}
