package data

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"
	"golang.org/x/text/unicode/norm"
)

// A Key identifies a row by a hash of its key columns. The low 16 bits of Lo
// are its bucket, which decides its shard.
type Key struct{ Hi, Lo uint64 }

// Buckets is the number of buckets that an integer key can fall in. It is
// prime, so that ids which rise in steps still spread over the shards.
const Buckets = 65521

const bucketBits = 16

// HashKey returns the key of some bytes.
func HashKey(b []byte, seed uint64) Key {
	h := xxh3.Hash128Seed(b, seed)
	return Key{h.Hi, h.Lo}
}

// Nth returns the key of the nth repeat of a row, in the same bucket.
func (k Key) Nth(n uint32) Key { return Key{k.Hi, k.Lo + uint64(n)<<bucketBits} }

// A Keyer makes keys that are equal when the destination would hold them equal.
// It is not safe for concurrent use.
type Keyer struct {
	fields  Schema
	columns []int
	seed    uint64
	buf     []byte
}

// NewKeyer returns a Keyer for those columns of rows of the schema.
func NewKeyer(s Schema, columns []int) *Keyer {
	fields := s.Project(columns)
	seed := xxh3.HashString(strings.ToLower(strings.Join(fields.Names(), "\x00")))
	return &Keyer{fields: fields, columns: columns, seed: seed}
}

// Key returns the key of a row.
func (k *Keyer) Key(row []Value) Key {
	k.buf = k.buf[:0]
	for i, c := range k.columns {
		k.buf = appendComparable(k.buf, row[c], &k.fields[i].Type)
	}
	key := HashKey(k.buf, k.seed)
	if first := row[k.columns[0]]; len(k.columns) == 1 && first.kind == Int {
		// A database can compute this bucket, and so send a shard only its own rows.
		key.Lo = key.Lo>>bucketBits<<bucketBits | uint64((first.n%Buckets+Buckets)%Buckets)
	}
	return key
}

func appendComparable(b []byte, v Value, t *Type) []byte {
	switch v.kind {
	case Decimal:
		v.s = TrimZeros(v.s)
	case UUID:
		v.s = v.s[:len(uuid.Nil)]
	case Float:
		if v.Float() == 0 {
			v.n = 0 // minus zero too
		}
	case Text:
		if t.PadsSpace {
			v.s = strings.TrimRight(v.s, " ")
		}
		if t.FoldsAccents {
			v.s = withoutAccents(v.s)
		}
		if t.FoldsCase {
			return append(appendFolded(append(b, byte(Text)), v.s), 0xff) // no UTF-8 holds 0xff
		}
	}
	return AppendValue(b, v)
}

func appendFolded(b []byte, s string) []byte {
	for _, r := range s {
		// The dotted capital I is a letter of its own, which ToLower would make i.
		if r != 'İ' {
			r = unicode.ToLower(r)
		}
		b = utf8.AppendRune(b, r)
	}
	return b
}

// withoutAccents returns Jose for José. Text that has no accent comes back as it
// is, in any script, so that its key is the same whether or not accents count.
func withoutAccents(s string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return r
		}
		if isAccent(r) {
			return -1
		}
		parts := norm.NFD.PropertiesString(string(r)).Decomposition()
		letter, size := utf8.DecodeRune(parts)
		mark, _ := utf8.DecodeRune(parts[size:])
		if isAccent(mark) {
			return letter
		}
		return r
	}, s)
}

// isAccent leaves out the marks that spell vowels, as those of Hindi and Thai do.
func isAccent(r rune) bool { return r >= '\u0300' && r <= '\u036f' }

// A Shard is one of Count disjoint sets of keys. The zero Shard is all of them.
type Shard struct{ Index, Count int }

// Has reports whether the key belongs to the shard.
func (s Shard) Has(k Key) bool { return s.Whole() || int(uint16(k.Lo))%s.Count == s.Index }

// Whole reports whether the shard holds every key.
func (s Shard) Whole() bool { return s.Count <= 1 }

// Of returns the number of shards, which is at least 1.
func (s Shard) Of() int { return max(s.Count, 1) }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Of()) }
