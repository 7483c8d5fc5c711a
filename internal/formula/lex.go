package formula

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenNumber           // 12.50
	tokenText             // 'text'
	tokenColumn           // "Post Code"
	tokenName             // Trim, City, null, and
	tokenSymbol           // <=
)

type token struct {
	kind tokenKind
	text string // without quotes
	at   int    // offset in the formula, in bytes
}

func (t token) is(symbol string) bool { return t.kind == tokenSymbol && t.text == symbol }

// A syntaxError is the first thing in a formula that cannot be read.
type syntaxError struct {
	at       int
	msg, fix string
	// cutShort means that more text could have made the formula whole.
	cutShort bool
}

// Word processors and wikis curl quotes, and not always the right way round.
const (
	textQuotes   = "'‘’‚"
	columnQuotes = `"“”„`
)

// symbols lists each symbol ahead of any that it starts with.
var symbols = []string{"<=", ">=", "<>", "!=", "==", "=", "<", ">", "+", "-", "*", "/", "&", "(", ")", ",", ";"}

// lex splits a formula into tokens, of which the last is a tokenEnd.
func lex(src string) ([]token, *syntaxError) {
	var tokens []token
	// Rapidi marks a formula with ##, which may be pasted along with it.
	rest := strings.TrimPrefix(strings.TrimLeftFunc(src, unicode.IsSpace), "##")
	end := 0
	for {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		if rest == "" {
			return append(tokens, token{kind: tokenEnd, at: end}), nil
		}
		at := len(src) - len(rest)
		t, size, err := firstToken(rest)
		if err != nil {
			err.at = at
			return nil, err
		}
		t.at, end = at, at+size
		tokens, rest = append(tokens, t), rest[size:]
	}
}

// firstToken returns the token that s starts with, and its size in bytes.
func firstToken(s string) (token, int, *syntaxError) {
	r, _ := utf8.DecodeRuneInString(s)
	switch {
	case strings.ContainsRune(textQuotes, r):
		return quoted(s, tokenText, textQuotes)
	case strings.ContainsRune(columnQuotes, r):
		return quoted(s, tokenColumn, columnQuotes)
	case isDigit(r), r == '.' && len(s) > 1 && isDigit(rune(s[1])):
		size := span(s, isDigit)
		if strings.HasPrefix(s[size:], ".") {
			size += 1 + span(s[size+1:], isDigit)
		}
		return token{kind: tokenNumber, text: s[:size]}, size, nil
	case isNamePart(r):
		size := span(s, isNamePart)
		return token{kind: tokenName, text: s[:size]}, size, nil
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(s, symbol) {
			return token{kind: tokenSymbol, text: symbol}, len(symbol), nil
		}
	}
	err := &syntaxError{msg: fmt.Sprintf("a formula cannot hold %q outside quotes", r)}
	switch r {
	case '|':
		err.fix = "use & to join text, and or between conditions"
	case '!':
		err.fix = "use not"
	case '%':
		err.fix = "use Mod(number, divisor)"
	default:
		err.fix = `write text as 'text' and a column as "Name"`
	}
	return token{}, 0, err
}

// quoted reads up to the closing quote. A doubled quote stands for itself.
func quoted(s string, kind tokenKind, quotes string) (token, int, *syntaxError) {
	_, size := utf8.DecodeRuneInString(s)
	// Between straight quotes, a curly one is an apostrophe.
	if straight := quotes[:1]; s[:size] == straight && strings.Contains(s[size:], straight) {
		quotes = straight
	}
	var text strings.Builder
	for {
		i := strings.IndexAny(s[size:], quotes)
		if i < 0 {
			return token{}, 0, &syntaxError{msg: "this quote is never closed", cutShort: true}
		}
		text.WriteString(s[size : size+i])
		closing, width := utf8.DecodeRuneInString(s[size+i:])
		size += i + width
		if !strings.HasPrefix(s[size:], string(closing)) {
			return token{kind: kind, text: text.String()}, size, nil
		}
		text.WriteRune(closing)
		size += width
	}
}

// span returns the size in bytes of the run of such characters that starts s.
func span(s string, in func(rune) bool) int { return len(s) - len(strings.TrimLeftFunc(s, in)) }

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func isNamePart(r rune) bool {
	return r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
}
