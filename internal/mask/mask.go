// Package mask puts made-up values in the place of personal ones.
//
// A mask is made from a keyed hash of the value, so it is the same in every run
// and every table, and says nothing to anyone who lacks the secret. Different
// values get different masks, but for a chance that [Mask.Unique] bounds. Values
// that differ only in letter case get masks that do too, so a destination tells
// masks apart just as it would the values.
package mask

import (
	"crypto/hmac"
	"crypto/sha256"
	"math"
	"math/rand/v2"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// Variable names the environment variable that holds the secret.
const Variable = "SLUICE_MASK_KEY"

// Hidden is shown in the place of a value that may be personal and has no mask of its own.
const Hidden = "(masked)"

const (
	// addressEnd is a domain that RFC 2606 keeps from ever existing.
	addressEnd = "@example.invalid"
	// phoneStart is a country code that the ITU has given to nobody.
	phoneStart = "+999"
	consonants = "bcdfghjklmnprstvwxyz"
	vowels     = "aeiou"
)

// A Mask makes the values of one column. It is safe for concurrent use.
type Mask struct {
	secret []byte
	kind   string
	// length is how many characters of each value come from the hash, and bits is what they hold.
	length int
	bits   float64
}

// New returns a mask of one of the job's kinds, for a column that holds that many characters, or any number if it is 0.
func New(secret, kind string, room int) (*Mask, error) {
	m := &Mask{secret: []byte(secret), kind: kind}
	fixed, bitsEach := 0, math.Log2(float64(len(consonants)*len(vowels)))/2
	switch kind {
	case "email":
		m.length, fixed = 24, len(addressEnd)
	case "phone":
		m.length, fixed, bitsEach = 16, len(phoneStart), math.Log2(10)
	default:
		m.length, fixed = 20, len(" ")
	}
	if room > 0 {
		m.length = min(m.length, room-fixed)
	}
	if m.length < 2 {
		return nil, fault.Invalidf(fault.Pos{}, "a column of %d characters is too short to be masked as %s", room, kind)
	}
	m.bits = float64(m.length) * bitsEach
	return m, nil
}

// Unique reports whether a million keys have less than one chance in a thousand that any two get one mask.
func (m *Mask) Unique() bool { return m.bits >= 49 }

// Apply returns a value's mask. Null and blank text stay as they are, and a bad value loses its text.
func (m *Mask) Apply(v data.Value) data.Value {
	if v.Kind() == data.Bad {
		return data.BadValue(v.Reason(), Hidden)
	}
	text := data.Spelling(v.String())
	if v.Absent() || strings.TrimSpace(text) == "" {
		return v
	}
	random := m.stream(strings.ToLower(text))
	if m.kind == "phone" {
		digits := []byte(phoneStart)
		for range m.length {
			digits = append(digits, byte('0'+random.IntN(10)))
		}
		return data.TextValue(string(digits))
	}
	letters := make([]byte, m.length)
	for i := range letters {
		from := [2]string{consonants, vowels}[i%2]
		letters[i] = from[random.IntN(len(from))]
	}
	if m.kind == "email" {
		return data.TextValue(string(letters) + addressEnd)
	}
	half := m.length / 4 * 2
	return data.TextValue(m.recase(strings.TrimSpace(string(letters[:half])+" "+string(letters[half:])), text))
}

// stream returns numbers that only the secret and the text decide.
func (m *Mask) stream(text string) *rand.Rand {
	mac := hmac.New(sha256.New, m.secret)
	mac.Write([]byte(m.kind + "\x00" + text))
	return rand.New(rand.NewChaCha8([32]byte(mac.Sum(nil))))
}

// recase gives a mask the letter case of its value where that is a usual one, and otherwise a pattern of its own.
func (m *Mask) recase(mask, value string) string {
	switch lower := strings.ToLower(value); value {
	case capitalised(lower):
		return capitalised(mask)
	case lower:
		return mask
	case strings.ToUpper(value):
		return strings.ToUpper(mask)
	}
	random := m.stream("case\x00" + value)
	return strings.Map(func(r rune) rune {
		if random.IntN(2) == 0 {
			return unicode.ToUpper(r)
		}
		return r
	}, mask)
}

// capitalised starts each word with a capital.
func capitalised(text string) string {
	starts := true
	return strings.Map(func(r rune) rune {
		if starts {
			r = unicode.ToUpper(r)
		}
		starts = !unicode.IsLetter(r)
		return r
	}, text)
}

// Fingerprint changes with the secret, the kind and the length. It shows no more than any other mask does.
func (m *Mask) Fingerprint() string { return m.Apply(data.TextValue("\x00")).String() }
