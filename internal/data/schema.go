package data

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Type says what a column can hold. Each zero field imposes nothing.
type Type struct {
	Kind Kind

	// Length is the most characters of a Text, or bytes of a Bytes.
	Length int
	// Sized means that the job chose the Length, so a new column has exactly that.
	Sized bool
	// UTF16 counts Length in UTF-16 units.
	UTF16 bool
	// Precision and Scale are the most digits of a Decimal or Float, in all and
	// after the point. With no Precision, Scale means nothing.
	Precision, Scale int
	// Single marks a Float of 32 bits.
	Single bool
	// Min and Max bound a number or a time. They are of any kind that ranks with it.
	Min, Max Value
	// Tick is the finest step of a time.
	Tick time.Duration

	// Choices are the values of an Int or Bool that is a choice. On a Text they
	// make a multi-select choice: their numbers, rising, joined by commas.
	Choices []Choice

	// EmptyIsNull and DropsFraction are what the destination does to every
	// value: store empty text as null, and cut times to whole seconds.
	EmptyIsNull, DropsFraction bool
	// NoonDates means that the destination spells a date as noon UTC. In an Instant, a time with no zone at midnight is such a date.
	NoonDates bool
	// KeepsZeros leaves the zeros at the end of a Decimal that has a Precision.
	KeepsZeros bool

	// FoldsCase, FoldsAccents and PadsSpace say how the destination compares text
	// keys: without regard to letter case, to accents, and to spaces at the end.
	FoldsCase, FoldsAccents, PadsSpace bool

	// Check applies what only the endpoint knows, to a value that fits all the
	// rest. It returns the value as it will be stored, or a BadRow error.
	Check func(Value) (Value, error) `json:"-"`
	// Stores, if set, returns the form that the destination gives a value after it is
	// sent, such as a code in capitals or a zero for null. With StoresIsGuess it may not.
	Stores        func(Value) Value `json:"-"`
	StoresIsGuess bool
}

// Holds reports whether a destination's value is one that was sent, as it is or in the form that it is stored in.
func (t *Type) Holds(sent, held Value) bool {
	return sent.Equal(held) || t.Stores != nil && t.Stores(sent).Equal(held)
}

// A Choice is one option of a choice column.
type Choice struct {
	Number int64
	Labels []string // one for each language
}

// IntType returns the type of a signed integer of that many bits, under 64.
func IntType(bits int) Type {
	return Type{Kind: Int, Min: IntValue(-1 << (bits - 1)), Max: IntValue(1<<(bits-1) - 1)}
}

// Fits32 reports whether t is an Int whose range fits 32 bits.
func (t Type) Fits32() bool {
	return t.Kind == Int && t.Min.Kind() == Int && t.Max.Kind() == Int &&
		t.Min.Int() >= math.MinInt32 && t.Max.Int() <= math.MaxInt32
}

// TypeNames are the names that [ParseType] takes.
var TypeNames = []string{
	"text", "text(n)", "int", "bigint", "decimal(p,s)", "float", "bool", "date",
	"timestamp", "timestamptz", "uuid", "bytes",
}

var (
	decimalName = regexp.MustCompile(`^decimal\((\d{1,3})(?:,(\d{1,3}))?\)$`)
	textName    = regexp.MustCompile(`^text\(([1-9]\d{0,6})\)$`)
)

// ParseType returns the type that a job file calls name.
func ParseType(name string) (t Type, ok bool) {
	name = strings.ToLower(strings.ReplaceAll(name, " ", ""))
	switch name {
	case "int":
		return IntType(32), true
	case "bigint":
		return Type{Kind: Int}, true
	}
	for _, k := range []Kind{Text, Float, Bool, Date, DateTime, Instant, UUID, Bytes} {
		if name == k.String() {
			return Type{Kind: k}, true
		}
	}
	if m := textName.FindStringSubmatch(name); m != nil {
		length, _ := strconv.Atoi(m[1])
		return Type{Kind: Text, Length: length, Sized: true}, true
	}
	m := decimalName.FindStringSubmatch(name)
	if m == nil {
		return Type{}, false
	}
	t.Kind = Decimal
	t.Precision, _ = strconv.Atoi(m[1])
	t.Scale, _ = strconv.Atoi(m[2]) // 0 if left out
	return t, t.Precision > 0 && t.Scale <= t.Precision
}

// String returns the type much as a job file would name it.
func (t Type) String() string {
	switch {
	case t.Choices != nil && t.Kind != Bool:
		return "choice"
	case t.Fits32():
		return "int"
	case t.Kind == Int:
		return "bigint"
	case t.Kind == Decimal && t.Precision > 0:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Length > 0:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Length)
	}
	return t.Kind.String()
}

// A Field is a named column.
type Field struct {
	Name string
	Type

	// NotNull refuses null.
	NotNull bool
	// Needed means that no row can be created without this column.
	Needed bool
	// CreateOnly is written when a row is created and left alone afterwards.
	CreateOnly bool
	// UpdateOnly can be written only once the row exists.
	UpdateOnly bool
	// Targets are the tables that a reference column may point to.
	Targets []string
	// Unit names the column without which this one means nothing, as an amount's currency does.
	Unit string
	// Locates means that a write needs this column, as well as the id, to find a row.
	Locates bool
	// ReadOnly, if set, is why the column cannot be written: "it is computed".
	// In a source it marks a column that is not lost by being left out.
	ReadOnly string
	// Hidden, if set, reports whether a source's column is one that its user may not read.
	Hidden func() bool `json:"-"`
	// Reduced means that the destination keeps less than it is sent, such as a
	// thumbnail, so what it holds cannot be compared with the source.
	Reduced bool
	// Join, in a column that is to be created, says what a view will join it to.
	Join *Join `json:",omitzero"`
	// CommaLikely marks text from a place where 1.234 may well mean 1234.
	CommaLikely bool
}

// A Join is to the column of the same name in a parent table, whose type and collation suit it best.
type Join struct {
	// Parent is empty once that table has been found missing. The column is then made as its key would be.
	Parent string
	// Columns counts those that the view joins on.
	Columns int
}

// A Schema is the columns of a batch, in order.
type Schema []Field

// Names returns the names of the columns.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}

// Index returns the column with exactly that name or, failing that, the only
// one whose name differs just in letter case or outer spaces. Otherwise it is -1.
func (s Schema) Index(name string) int {
	loose, count := -1, 0
	for i, f := range s {
		if f.Name == name {
			return i
		}
		if strings.EqualFold(strings.TrimSpace(f.Name), strings.TrimSpace(name)) {
			loose = i
			count++
		}
	}
	if count > 1 {
		return -1
	}
	return loose
}

// Project returns the given columns, in that order.
func (s Schema) Project(columns []int) Schema {
	out := make(Schema, len(columns))
	for i, c := range columns {
		out[i] = s[c]
	}
	return out
}
