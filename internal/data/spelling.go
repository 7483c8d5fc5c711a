package data

import "strings"

// Spelling returns what must be the same in two text keys for them to be one
// record: all but the spaces at the end and, in an e-mail address, letter case.
func Spelling(key string) string {
	key = strings.TrimRight(key, " ")
	if isEmail(key) {
		return strings.ToLower(key)
	}
	return key
}

// SameSpelling reports whether two values that a destination holds equal are one record's key.
func SameSpelling(a, b Value) bool {
	return a.kind != Text || b.kind != Text || a.s == b.s || Spelling(a.s) == Spelling(b.s)
}

func isEmail(s string) bool {
	name, domain, _ := strings.Cut(s, "@")
	return name != "" && domain != "" && !strings.Contains(domain, "@") && !strings.Contains(s, " ")
}
