package interchange

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// A Style is how a recipient wants its interchanges written.
type Style struct {
	Sender, Recipient Party
	// Charset is one of EDIFACT's names. By default it is UNOC, and for X12 UNOY, which is UTF-8.
	Charset string
	// Version is EDIFACT's syntax version, by default 3, or X12's GS08, by default what the root element says.
	Version string
	// Group is X12's GS01, for a set that is not a usual one.
	Group string
	Test  bool
	// Acknowledged asks the recipient for a CONTRL.
	Acknowledged bool
	// DecimalComma takes a comma in a number for its decimal mark, as split leaves it.
	DecimalComma bool
}

var x12Version = regexp.MustCompile(`^\d{6}[A-Za-z0-9]{0,6}$`)

// Check reports what the standard's envelopes could not carry.
func (s Style) Check(standard Standard) error {
	if s.repertoire(standard) == nil {
		return fmt.Errorf("cannot write the character set %q; use one of UNOA to UNOL, UNOQ, UNOW or UNOY", s.Charset)
	}
	longestID, longestQualifier := 35, 4
	switch {
	case standard == X12 && s.Version != "" && !x12Version.MatchString(s.Version):
		return fmt.Errorf("the version of X12 is such as 004010 or 004010VICS, and not %q", s.Version)
	case standard == X12:
		longestID, longestQualifier = 15, 2
	case s.syntaxVersion() < 1 || s.syntaxVersion() > 4:
		return fmt.Errorf("the syntax version of EDIFACT is 1, 2, 3 or 4, and not %q", s.Version)
	}
	unfit := func(r rune) bool {
		return r > '~' || !s.repertoire(standard).has(r) || standard == X12 && (usualX12.separates(byte(r)) || r == x12Repeat)
	}
	for _, p := range []Party{s.Sender, s.Recipient} {
		switch {
		case p.ID == "":
			return errors.New("an interchange needs a sender and a recipient")
		case len(p.ID) > longestID || len(p.Qualifier) > longestQualifier:
			return fmt.Errorf("%v is too long: in %v an id has at most %d characters, and a qualifier %d", p, standard, longestID, longestQualifier)
		case strings.ContainsFunc(p.ID+p.Qualifier+s.Group, unfit):
			return fmt.Errorf("%q holds a character that the envelope cannot carry", p)
		}
	}
	return nil
}

func (s Style) syntaxVersion() int {
	version, _ := strconv.Atoi(cmp.Or(s.Version, "3")) // Check refuses 0
	return version
}

const x12Repeat = '^'

func (s Style) separators(k *Kind) separators {
	if k.Standard == EDIFACT {
		return usualEDIFACT(s.syntaxVersion())
	}
	usual := usualX12
	if cmp.Or(s.Version, k.Version) >= "00402" {
		usual.repeat = x12Repeat
	}
	return usual
}

// Spelling returns how the messages of that kind are spelt.
func (s Style) Spelling(k *Kind) Spelling {
	if table := s.repertoire(k.Standard).table; table != nil {
		return spellingOf(s.separators(k), table)
	}
	return spellingOf(s.separators(k), nil)
}

// A repertoire is a character set that can be written.
type repertoire struct {
	name string
	// only has the characters of a set that is part of ASCII, and table those of one with a byte each. UTF-8 has neither.
	only  string
	table *charmap.Charmap
}

const levelA = `ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 .,-()/='+:?!"%&*;<>`

// repertoire returns nil for a character set that cannot be written.
func (s Style) repertoire(standard Standard) *repertoire {
	r := &repertoire{name: strings.ToUpper(cmp.Or(s.Charset, [...]string{EDIFACT: "UNOC", X12: "UNOY"}[standard]))}
	switch r.name {
	case "UNOA":
		r.only = levelA
	case "UNOB":
		r.only = levelA + "abcdefghijklmnopqrstuvwxyz"
	case "UNOC":
		r.table = charmap.ISO8859_1 // a strict reader would take the letters that Windows adds for control codes
	case "UNOW", "UNOY":
	default:
		r.table, _ = declaredCharset(Header{one(r.name)}).(*charmap.Charmap)
		if r.table == nil {
			return nil
		}
	}
	return r
}

func (r *repertoire) has(c rune) bool {
	switch {
	case unicode.IsControl(c) || c == utf8.RuneError:
		return false
	case r.only != "":
		return strings.ContainsRune(r.only, c)
	case r.table != nil:
		_, ok := r.table.EncodeRune(c)
		return ok
	}
	return true
}

// append appends UTF-8 text, all of whose characters the repertoire has.
func (r *repertoire) append(b, text []byte) []byte {
	for r.table != nil {
		i := 0
		for i < len(text) && text[i] < utf8.RuneSelf {
			i++
		}
		if i == len(text) {
			break
		}
		c, size := utf8.DecodeRune(text[i:])
		encoded, _ := r.table.EncodeRune(c)
		b, text = append(append(b, text[:i]...), encoded), text[i+size:]
	}
	return append(b, text...)
}
