// Package dotnet reads, writes and orders numbers, dates and text as the .NET
// Framework does in the invariant culture.
//
// An error is either the [Exception] that .NET would throw, or says that the
// input is of a form whose meaning this package does not know.
package dotnet

// An Exception is a failure that a script may catch.
type Exception struct {
	// Class is such as FormatException.
	Class, Message string
}

func (e *Exception) Error() string { return e.Class + ": " + e.Message }

// The exceptions that have nothing particular to say.
var (
	ErrFormat       = &Exception{"FormatException", "Input string was not in a correct format."}
	ErrDivideByZero = &Exception{"DivideByZeroException", "Attempted to divide by zero."}
	ErrRange        = &Exception{"ArgumentOutOfRangeException", "Specified argument was out of the range of valid values."}

	errSpecifier = &Exception{"FormatException", "Format specifier was invalid."}
	errNoDate    = &Exception{"FormatException", "String was not recognized as a valid DateTime."}
)

// Overflow returns the exception for a number that does not fit a type, such as Int32.
func Overflow(class string) *Exception {
	article := "a "
	if class[0] == 'I' {
		article = "an "
	}
	return &Exception{"OverflowException", "Value was either too large or too small for " + article + class + "."}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// run returns how many times s repeats its first byte.
func run(s string) int {
	n := 1
	for n < len(s) && s[n] == s[0] {
		n++
	}
	return n
}

// leadingDigits returns how many digits s starts with.
func leadingDigits(s string) int {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}
