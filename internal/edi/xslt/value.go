package xslt

import (
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// A kind is the type of a value.
type kind uint8

const (
	// anyKind is that of an expression whose type shows only when it runs.
	anyKind kind = iota
	nodeSet
	fragment // a result tree fragment: a set of one root, closed to paths
	boolean
	number
	text
)

func (k kind) String() string {
	return [...]string{"a value", "a node-set", "a result tree fragment", "a boolean", "a number", "a string"}[k]
}

// A value is the result of an expression.
//
// Text and nodes share their fields, since the compiler keeps a struct in
// registers only up to four words. Maps run markedly faster for it.
type value struct {
	kind   kind
	n      float64        // of a number or a boolean
	data   unsafe.Pointer // the bytes of text, or nodes in document order, each once
	length int
}

func nodesValue(nodes []node) value {
	return value{kind: nodeSet, data: unsafe.Pointer(unsafe.SliceData(nodes)), length: len(nodes)}
}

func textValue(s string) value {
	return value{kind: text, data: unsafe.Pointer(unsafe.StringData(s)), length: len(s)}
}

func numberValue(n float64) value { return value{kind: number, n: n} }

func boolValue(b bool) value {
	if b {
		return value{kind: boolean, n: 1}
	}
	return value{kind: boolean}
}

func (v value) hasNodes() bool { return v.kind <= fragment }

// nodes returns those of a node-set or a fragment, and otherwise none.
func (v value) nodes() []node {
	if !v.hasNodes() {
		return nil
	}
	return unsafe.Slice((*node)(v.data), v.length)
}

func (v value) bool() bool { return v.length > 0 || v.n != 0 && !math.IsNaN(v.n) }

func (v value) number() float64 {
	if v.kind == number || v.kind == boolean {
		return v.n
	}
	return parseNumber(v.string())
}

func (v value) string() string {
	switch {
	case v.kind == text:
		return unsafe.String((*byte)(v.data), v.length)
	case v.length > 0:
		return v.nodes()[0].Value()
	case v.kind == number:
		return formatNumber(v.n)
	case v.kind == boolean:
		return strconv.FormatBool(v.n != 0)
	}
	return ""
}

// set returns the nodes of a value that must be a node-set.
func (r *Runner) set(v value) []node {
	switch v.kind {
	case nodeSet:
	case fragment:
		r.fail("a result tree fragment is used as a node-set; pass it through msxsl:node-set or exsl:node-set", "")
	default:
		r.fail(v.kind.String()+" is used as a node-set", "")
	}
	return v.nodes()
}

const whitespace = " \t\r\n"

func isSpace(c rune) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// parseNumber takes only what XPath does: no plus sign, exponent or comma.
func parseNumber(s string) float64 {
	s = strings.TrimFunc(s, isSpace)
	for i := range len(s) {
		if c := s[i]; !isDigit(c) && c != '.' && (c != '-' || i > 0) {
			return math.NaN()
		}
	}
	if s == "" {
		return math.NaN() // common, and ParseFloat would allocate its error
	}
	n, err := strconv.ParseFloat(s, 64)
	if err != nil && n == 0 {
		return math.NaN()
	}
	if s == "-0" {
		return 0
	}
	return n
}

// formatNumber never writes an exponent. As in .NET, it writes the fewest digits that read back as the same number.
func formatNumber(n float64) string {
	switch {
	case math.IsInf(n, 1):
		return "Infinity"
	case math.IsInf(n, -1):
		return "-Infinity"
	case math.IsNaN(n):
		return "NaN"
	case n == math.Trunc(n) && math.Abs(n) < 1e15:
		return strconv.FormatInt(int64(n), 10)
	}
	return dotnet.FormatXPath(n)
}

// round rounds a half upwards, and keeps the sign of what it rounds to zero.
func round(n float64) float64 {
	rounded := math.Floor(n)
	if n-rounded >= 0.5 {
		rounded++
	}
	return math.Copysign(rounded, n)
}
