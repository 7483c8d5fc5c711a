package formula

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// Kinds that only formulas know. No value has them.
const (
	// anyTime is a date, a timestamp or an instant.
	anyTime = data.Any + 1 + iota
	// numberOrBool is a number, for which text may also say yes or no.
	numberOrBool
)

// An op is the way that a node gets its values.
type op uint8

const (
	opConstant op = iota
	opColumn
	// opApply calls fn on the values of args.
	opApply
	// opChoose takes args as pairs of a condition and a value, then a last
	// value, and gives the first value whose condition holds.
	opChoose
	// opFind searches a group by args, and gives an index into frame.found.
	opFind
	// opMap gives what a value map has for its one argument.
	opMap
)

// A scalar computes one cell. It never sees a bad or an unset argument.
type scalar func(f *frame, args []data.Value) data.Value

// A node is a checked subexpression, shared by all the formulas that hold it.
type node struct {
	id   int
	op   op
	args []*node
	// kind is that of its values. It is Null if it gives none: only null, unset
	// or bad cells.
	kind data.Kind
	pos  fault.Pos // where it was first written

	value     data.Value // of an opConstant
	index     int        // the column of an opColumn, the group of an opFind, or the field that is picked from one
	mapping   *mapping   // of an opMap
	fn        scalar
	takesNull bool // without it, a null argument gives null and fn is not called
	// literally marks text that is compared as text, whatever it spells.
	literally bool

	needs

	deciding sync.Mutex
	decided  atomic.Pointer[converters] // how its text is read, once that was in doubt
}

// needs are what a node takes over from everything beneath it.
type needs struct {
	skips, volatile bool
	commaLikely     bool
	columns         []int
	connections     []string
}

func (n *needs) add(m needs) {
	n.skips = n.skips || m.skips
	n.volatile = n.volatile || m.volatile
	n.commaLikely = n.commaLikely || m.commaLikely
	n.columns = union(n.columns, m.columns)
	n.connections = union(n.connections, m.connections)
}

// looksUp reports whether a row can have to wait for a fetch.
func (n *needs) looksUp() bool { return len(n.connections) > 0 }

func (n *node) info() Info {
	kind := n.kind
	if kind == data.Null || kind > data.Any {
		kind = data.Any
	}
	return Info{Kind: kind, Skips: n.skips, Volatile: n.volatile, Columns: n.columns, Connections: n.connections}
}

// union returns a new sorted set.
func union[T cmp.Ordered](a, b []T) []T {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// family returns the kind that stands for all those comparable with k.
func family(k data.Kind) data.Kind {
	switch {
	case k.IsNumber(), k == numberOrBool:
		return data.Decimal
	case k.IsTime():
		return anyTime
	}
	return k
}

// kindName names a kind for people.
func kindName(k data.Kind) string {
	switch family(k) {
	case data.Decimal:
		return "a number"
	case anyTime:
		return "a date or time"
	case data.Bool:
		return "true or false"
	case data.UUID:
		return "a UUID"
	}
	return k.String()
}

// stops reports whether v ends the evaluation of its cell, whatever surrounds it.
func stops(v data.Value) bool { return v.Kind() == data.Bad || v.Kind() == data.Unset }
