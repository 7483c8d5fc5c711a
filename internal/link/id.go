// Package link knows a row by the id that it has in its source.
//
// Where Sluice may choose a row's UUID, it derives that from the link, and keeps
// nothing. Where the destination assigns ids, a [Table] keeps the pairs.
package link

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A System is where some ids come from, as a job names it.
type System string

// Canonical returns an id as it is compared: exactly, but that Salesforce's two spellings of an id are one.
// A number is its digits, and blank text is no id.
func (s System) Canonical(id data.Value) data.Value {
	if id.Kind() == data.Bad || id.Absent() {
		return id
	}
	text := id.String()
	switch {
	case strings.TrimSpace(text) == "":
		return data.Value{}
	case id.Kind() == data.Decimal:
		text = data.TrimZeros(text)
	case strings.HasPrefix(s.folded(), "salesforce"):
		text = LongSalesforceID(text)
	}
	return data.TextValue(text)
}

func (s System) folded() string { return strings.ToLower(strings.TrimSpace(string(s))) }

var space = uuid.MustParse("5d1c6f0e-7c0b-4b53-9f55-6c696e6b7331")

// Deriver returns what gives the UUID of a table's row from its id in the system.
func (s System) Deriver(table string) func(id data.Value) data.Value {
	seed := uuid.NewSHA1(space, []byte(s.folded()+"\x00"+strings.ToLower(table)))
	return func(id data.Value) data.Value {
		id = s.Canonical(id)
		if id.Kind() != data.Text {
			return id
		}
		derived := uuid.NewSHA1(seed, []byte(id.Raw()))
		// SQL Server orders ids by their last six bytes first. Two are the table's, so its rows lie together.
		copy(derived[10:12], seed[10:12])
		return data.UUIDValue(derived)
	}
}

// Column names the column that a [Table] has for the system's ids.
func (s System) Column() string { return "(" + s.folded() + " id)" }

// IsColumn reports whether a name is such a column's.
func IsColumn(name string) bool {
	return strings.HasPrefix(name, "(") && strings.HasSuffix(name, " id)")
}

const suffixLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ012345"

var salesforceID = regexp.MustCompile(`^[0-9A-Za-z]{15}([0-5A-Za-z]{3})?$`)

// IsSalesforceID reports whether text has the shape of one, of 15 or 18 characters.
func IsSalesforceID(text string) bool {
	return (len(text) == 15 || len(text) == 18) && salesforceID.MatchString(text)
}

// LongSalesforceID returns the 18 characters of a Salesforce id, whose last three say which
// of the others are capitals. Any other text comes back as it is.
func LongSalesforceID(id string) string {
	switch {
	case len(id) == 18 && (id == strings.ToUpper(id) || id == strings.ToLower(id)) && IsSalesforceID(id):
		return recased(id)
	case len(id) == 15 && IsSalesforceID(id):
		return withSuffix(id)
	}
	return id
}

func withSuffix(short string) string {
	var capitals [3]int
	for i := range len(short) {
		if 'A' <= short[i] && short[i] <= 'Z' {
			capitals[i/5] |= 1 << (i % 5)
		}
	}
	return short + string([]byte{suffixLetters[capitals[0]], suffixLetters[capitals[1]], suffixLetters[capitals[2]]})
}

// recased gives back its capitals to an id that a spreadsheet or a database has put in one case.
func recased(long string) string {
	short, suffix := []byte(strings.ToLower(long[:15])), strings.ToUpper(long[15:])
	for i, c := range short {
		if strings.IndexByte(suffixLetters, suffix[i/5])>>(i%5)&1 == 1 {
			short[i] = byte(unicode.ToUpper(rune(c)))
		}
	}
	restored := withSuffix(string(short))
	if !strings.HasSuffix(restored, suffix) {
		return long
	}
	return restored
}

// DerivedColumn returns the column of a table whose UUIDs Sluice may choose, or "" if it has none.
func DerivedColumn(table endpoint.Description) string {
	if table.ID != "" {
		return table.ID
	}
	i := table.Schema.Index(table.Identity)
	if table.Assigns || i < 0 || table.Schema[i].Kind != data.UUID || table.Schema[i].ReadOnly != "" {
		return ""
	}
	return table.Identity
}

// ErrNoIDs is the error for a table whose rows cannot be linked.
func ErrNoIDs(at fault.Pos, table endpoint.Description) error {
	return fault.Invalidf(at, "link needs a table that exists, with a primary key that is a UUID or a generated number, and %s is none", table.Place.Table).
		WithFix("create it so, or load the source's id into a column and make that the key")
}
