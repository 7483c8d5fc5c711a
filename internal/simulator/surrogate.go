package simulator

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The service holds text as UTF-16, in which half of a pair can stand alone, as
// it does when an emoji is cut. Here such a half is held as the three bytes that
// UTF-8 would give it if it allowed one.

// escapes matches a whole pair before it tries one half, and consumes any other escape.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\u(d[89a-f][0-9a-f]{2})|\\.`)

// unquoteHalves reads a JSON string that holds such halves.
func unquoteHalves(quoted string) string {
	var text []byte
	rest := quoted[1 : len(quoted)-1]
	add := func(piece string) { text, _ = jsontext.AppendUnquote(text, `"`+piece+`"`) } // the decoder has read it
	start := 0
	for _, m := range escapes.FindAllStringSubmatchIndex(rest, -1) {
		if m[2] < 0 {
			continue
		}
		add(rest[start:m[0]])
		half, _ := strconv.ParseUint(rest[m[2]:m[3]], 16, 16)
		text, start = append(text, 0xed, 0x80|byte(half>>6)&0x3f, 0x80|byte(half)&0x3f), m[1]
	}
	add(rest[start:])
	return string(text)
}

// appendHalves writes text that holds such halves as a JSON string.
func appendHalves(buf []byte, text string) []byte {
	var pieces []string
	add := func(piece string) {
		quoted, _ := jsontext.AppendQuote(nil, piece) // fails only to say that it replaced invalid UTF-8
		pieces = append(pieces, string(quoted[1:len(quoted)-1]))
	}
	start := 0
	for i := 0; i+2 < len(text); i++ {
		if text[i] == 0xed && text[i+1] >= 0xa0 && i >= start {
			add(text[start:i])
			pieces, start = append(pieces, fmt.Sprintf(`\u%x`, 0xd000|int(text[i+1]&0x3f)<<6|int(text[i+2]&0x3f))), i+3
		}
	}
	add(text[start:])
	return append(buf, `"`+strings.Join(pieces, "")+`"`...)
}
