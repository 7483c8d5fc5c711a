package job

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	variable = regexp.MustCompile(`\$?\$\{[A-Za-z_][A-Za-z0-9_]*(:-[^{}]*)?\}`)
	// inPassword matches the start of a URL up to a point within its password.
	inPassword = regexp.MustCompile(`(?i)^[a-z+]+://([^/:?]*:[^@]*|.*[?&]password=[^&]*)$`)
)

// expand replaces each ${NAME} and ${NAME:-default} in a value. $${NAME} stands for itself, less one "$".
func (d *decoder) expand(n *yaml.Node) (text string, ok bool) {
	var b strings.Builder
	done := 0
	ok = true
	for _, at := range variable.FindAllStringIndex(n.Value, -1) {
		before, match, after := n.Value[:at[0]], n.Value[at[0]:at[1]], n.Value[at[1]:]
		b.WriteString(before[done:])
		done = at[1]
		if strings.HasPrefix(match, "$$") {
			b.WriteString(match[1:])
			continue
		}
		name, fallback, hasFallback := strings.Cut(match[len("${"):len(match)-len("}")], ":-")
		value, set := d.env(name)
		switch {
		case hasFallback:
			value = cmp.Or(value, fallback)
		case !set && d.lenient:
			ok = false
		case !set:
			d.fail(n, "the environment variable %s is not set", name)
			ok = false
		}
		// After host: comes a port, which looks like a password until no "@" follows.
		if inPassword.MatchString(before) && (strings.Contains(after, "@") || strings.Contains(before, "?")) {
			value = strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		}
		b.WriteString(value)
	}
	return b.String() + n.Value[done:], ok
}

// Expand replaces each ${NAME} in a value from the command line, as in a job file.
func Expand(value string) (string, error) {
	d := decoder{env: os.LookupEnv}
	if text, ok := d.expand(&yaml.Node{Value: value}); ok {
		return text, nil
	}
	return "", d.problems[0]
}
