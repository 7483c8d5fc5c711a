package script

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/sluice/sluice/internal/fault"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	nameToken
	symbolToken // keywords too
	numberToken
	stringToken // its text is the value
	charToken
)

type token struct {
	kind tokenKind
	text string
	at   *fault.Pos
}

var (
	ignoredPattern = regexp.MustCompile(`^(?:[\s\p{Zs}\x{feff}]+|//.*|/\*(?s:.*?)\*/|#\s*(?:region|endregion|pragma)\b.*)`)
	tokenPattern   = regexp.MustCompile(`^(?:@"(?:[^"]|"")*"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)+'|@?[\pL_][\pL\pN_]*|` +
		`0[xX][[:xdigit:]]+[lLuU]*|(?:\d*\.)?\d+(?:[eE][+-]?\d+)?[a-zA-Z]*|` +
		`<<=?|\+\+|--|&&|\|\||\?\?|=>|[-+*/%&|^=!<>]=?|[?:;,.(){}\[\]~])`)
	escapePattern = regexp.MustCompile(`(?:\\u[[:xdigit:]]{4})+|\\x[[:xdigit:]]{1,4}|\\.`)

	// keywords are those that cannot be a name. The names of types, such as int, are not among them.
	keywords = setOf(`abstract as base break case catch checked class const continue default delegate do else enum event
		false finally fixed for foreach goto if in interface internal is lock namespace new null operator out override params
		private protected public readonly ref return sizeof stackalloc static struct switch this throw true try typeof
		unchecked unsafe using virtual while`)
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// refuse ends the compiling of the part at hand.
func refuse(at *fault.Pos, format string, args ...any) { panic(fault.Invalidf(*at, format, args...)) }

// lex returns the tokens of a source, of which the last is an endToken.
func lex(s Source) (tokens []token) {
	at := &s.At
	for rest := s.Text; rest != ""; {
		text := ignoredPattern.FindString(rest)
		if text == "" {
			text = tokenPattern.FindString(rest)
			if text == "" {
				refuse(at, "the script has an unexpected %.1q", rest)
			}
			tokens = append(tokens, classify(text, at))
		}
		rest = rest[len(text):]
		if strings.Contains(text, "\n") {
			at = &fault.Pos{File: at.File, Line: at.Line + strings.Count(text, "\n")}
		}
	}
	return append(tokens, token{at: at})
}

func classify(text string, at *fault.Pos) token {
	switch first := []rune(text)[0]; {
	case strings.HasPrefix(text, `@"`):
		return token{stringToken, strings.ReplaceAll(text[2:len(text)-1], `""`, `"`), at}
	case first == '"':
		return token{stringToken, unescape(text[1:len(text)-1], at), at}
	case first == '\'':
		return token{charToken, unescape(text[1:len(text)-1], at), at}
	case unicode.IsDigit(first) || first == '.' && len(text) > 1:
		return token{numberToken, strings.ToLower(text), at}
	case !keywords[text] && (unicode.IsLetter(first) || first == '_' || first == '@'):
		return token{nameToken, strings.TrimPrefix(text, "@"), at}
	}
	return token{symbolToken, text, at}
}

func unescape(text string, at *fault.Pos) string {
	return escapePattern.ReplaceAllStringFunc(text, func(escape string) string {
		simple := strings.IndexByte(`'"\0abfnrtv`, escape[1])
		if simple >= 0 {
			return "'\"\\\x00\a\b\f\n\r\t\v"[simple:][:1]
		}
		var units []uint16
		for digits := range strings.SplitSeq(escape[2:], `\u`) {
			unit, err := strconv.ParseUint(digits, 16, 16)
			if err != nil {
				refuse(at, "the escape %s is not supported", escape)
			}
			units = append(units, uint16(unit))
		}
		decoded, whole := decode(units)
		if !whole {
			refuse(at, "the escape %s is half a character, which is not supported", escape)
		}
		return decoded
	})
}

// decode turns UTF-16 into a string, unless it holds half a character.
func decode(units []uint16) (s string, whole bool) {
	runes := utf16.Decode(units)
	again := utf16.Encode(runes)
	for i := range units {
		if again[i] != units[i] {
			return "", false
		}
	}
	return string(runes), true
}
