package fault

import (
	"regexp"
	"strings"
)

var (
	// A secret in a connection string runs to its closing mark. With none, it may hold spaces.
	secretSetting = regexp.MustCompile(`(?i)(password|passwd|\bpwd|accountkey|sharedaccesssignature|client_?secret|[?&]sig)(\s*=\s*)` +
		`('(\\.|''|[^'])*'|\{(\}\}|[^}])*\}|\\?"(""|[^"])*"|[^;\n]*)`)
	// A password in a URL runs to the last @, since a careless one is not escaped.
	secretInURL = regexp.MustCompile(`(//[^\s/:@]*:)(\S+)(@)`)
	// With no scheme before it, only the host and database after it tell one from an e-mail address.
	secretInDSN = regexp.MustCompile(`((?:^|[\s"'/])[\w.-]+:)([^\s/\\]\S*)(@(?:\w+\(|[\w.-]+[:/]\w))`)
)

// Redact returns text without the passwords of any location in it. It is for
// text that was not meant to hold one, such as a connection string given as a file's name.
func Redact(text string) string {
	if !strings.ContainsAny(text, "=@") {
		return text
	}
	text = secretSetting.ReplaceAllString(text, "$1$2[secret]")
	for _, pattern := range []*regexp.Regexp{secretInURL, secretInDSN} {
		text = pattern.ReplaceAllStringFunc(text, func(found string) string {
			parts := pattern.FindStringSubmatch(found)
			if isExample := strings.EqualFold(parts[2], "password"); isExample {
				return found
			}
			return parts[1] + "[secret]" + parts[3]
		})
	}
	return text
}

// HasSecret reports whether [Redact] would change text.
func HasSecret(text string) bool { return Redact(text) != text }
