package interchange

import (
	"fmt"
	"strings"
)

// A Code is a syntax error code, as a CONTRL message reports it.
type Code int

// The codes in use, from the list for data element 0085.
const (
	BadVersion       Code = 2
	WrongRecipient   Code = 7
	InvalidValue     Code = 12
	Missing          Code = 13
	Unsupported      Code = 14
	OutOfPlace       Code = 15
	TooManyParts     Code = 16
	Unspecified      Code = 18
	BadSeparator     Code = 20
	InvalidCharacter Code = 21
	TestUnwanted     Code = 25
	Duplicate        Code = 26
	WrongReference   Code = 28
	WrongCount       Code = 29
	GroupsMixed      Code = 30
	Empty            Code = 32
	OutsideMessage   Code = 33
	TooManyRepeats   Code = 35
	TooManyGroups    Code = 36
	WrongClass       Code = 37
	TooLong          Code = 39
	TooShort         Code = 40
)

// The kinds of InvalidValue that X12 tells apart.
const (
	BadCode Code = 100 + iota
	BadDate
	BadTime
)

// A Fault is one thing that is wrong with an envelope or a message.
type Fault struct {
	Standard Standard
	Code     Code
	// Line is where the message, or the envelope's segment, starts in the file.
	Line int
	// Message is the reference in UNH.
	Message string
	// Segment counts from UNH as 1, and is 0 in an envelope. A missing segment
	// is reported at the one that it should have followed.
	Segment int
	Tag     string
	// Element and Component count from 1, and are 0 if the fault is wider.
	Element, Component int
	// Cause holds nothing particular to this message; Detail does.
	Cause, Detail string
}

// Number returns the code that an acknowledgement gives for the fault.
func (f Fault) Number() int {
	switch {
	case f.Standard == X12:
		return f.x12Number()
	case f.Code >= BadCode:
		return int(InvalidValue)
	}
	return int(f.Code)
}

// Reason returns the cause with its detail.
func (f Fault) Reason() string {
	if f.Detail == "" {
		return f.Cause
	}
	return f.Cause + ": " + f.Detail
}

// Place returns where in its message the fault is, and its code.
func (f Fault) Place() string {
	var b strings.Builder
	if f.Segment > 0 {
		fmt.Fprintf(&b, "message %s, segment %d, ", f.Message, f.Segment)
	}
	if f.Element > 0 {
		fmt.Fprintf(&b, "element %d", f.Element)
		if f.Component > 0 {
			fmt.Fprintf(&b, ".%d", f.Component)
		}
		b.WriteString(", ")
	}
	fmt.Fprintf(&b, "code %d", f.Number())
	return b.String()
}

func (f Fault) String() string { return f.Reason() + " (" + f.Place() + ")" }

// clip shortens text from the input for use in a fault.
func clip(s string) string {
	const most = 40
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}
