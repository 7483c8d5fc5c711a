package job

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// opposites refuses two transfers that copy a field back and forth. Each would take the other's write for an edit.
func (c *Checker) opposites() {
	all := c.job.Transfers
	for i := range all {
		for k := range all[:i] {
			there, back := &all[k], &all[i]
			if !c.job.areOpposite(there, back) {
				continue
			}
			if looped, anyLoops := loopedFields(there, back); anyLoops {
				c.Fail(back.Pos, "%s and %s write the same fields in opposite directions, so each could overwrite a newer edit", there.Name, back.Name).
					WithFix("replace them with a sync, which keeps both sides' edits:\n%s", draftSync(there, looped))
			}
		}
	}
}

func (j *Job) areOpposite(a, b *Transfer) bool {
	for _, t := range []*Transfer{a, b} {
		if t.Sync != nil || len(t.Key) == 0 || t.From.Table == "" || t.To.Table == "" || j.Connection(t.From.Connection) == nil || j.Connection(t.To.Connection) == nil {
			return false
		}
	}
	same := func(x, y End) bool { return strings.EqualFold(j.Address(x), j.Address(y)) }
	return same(a.From.End, b.To.End) && same(a.To.End, b.From.End) && !same(a.From.End, a.To.End)
}

// A fieldPair is a column of a transfer's source, and one of its destination.
type fieldPair struct{ from, to string }

// loopedFields returns the columns outside the keys that there copies, and back copies in return.
// If neither lists its fields, all of them loop and none can be named.
func loopedFields(there, back *Transfer) (looped []fieldPair, anyLoops bool) {
	var candidates []fieldPair
	for _, to := range there.Fields {
		for _, from := range back.Fields {
			candidates = append(candidates, fieldPair{from.Name, to.Name})
		}
	}
	if there.Fields == nil || back.Fields == nil {
		for _, f := range slices.Concat(there.Fields, back.Fields) {
			candidates = append(candidates, fieldPair{f.Name, f.Name})
		}
	}
	for _, p := range candidates {
		if there.copies(p.from, p.to) && back.copies(p.to, p.from) {
			looped = append(looped, p)
		}
	}
	return looped, looped != nil || there.Fields == nil && back.Fields == nil
}

// copies reports whether a transfer writes a column outside its key from one of its source, by itself or in a formula.
func (t *Transfer) copies(from, to string) bool {
	is := func(name string) func(string) bool {
		return func(other string) bool { return strings.EqualFold(name, other) }
	}
	if slices.ContainsFunc(t.Key, is(to)) {
		return false
	}
	value := t.valueOf(to)
	if !value.Formula {
		return is(from)(value.Text)
	}
	return regexp.MustCompile(`(?i)(^|[^\pL\pN_'])` + regexp.QuoteMeta(from) + `($|[^\pL\pN_'(])`).MatchString(value.Text)
}

// valueOf returns what a transfer fills a column with, which is empty if it does not.
func (t *Transfer) valueOf(column string) Expression {
	if t.Fields == nil {
		return Expression{Text: column}
	}
	for _, f := range t.Fields {
		if strings.EqualFold(f.Name, column) {
			return f.Value
		}
	}
	return Expression{}
}

// draftSync returns the sync that does the work of a transfer and its opposite.
func draftSync(t *Transfer, looped []fieldPair) string {
	a, b := t.From.Connection, t.To.Connection
	var key []string
	for _, column := range t.Key {
		key = append(key, t.valueOf(column).Text)
	}
	list := func(names []string) string {
		if len(names) == 1 {
			return names[0]
		}
		return "[" + strings.Join(names, ", ") + "]"
	}
	lines := []string{
		"syncs:", "  " + t.From.Table + ":",
		fmt.Sprintf("    between: {%s: %s, %s: %s}", a, t.From.Table, b, t.To.Table),
		fmt.Sprintf("    pair: {%s: %s, %s: %s}", a, list(key), b, list(t.Key)),
		"    fields:",
	}
	if looped == nil {
		looped = []fieldPair{{"COLUMN", "COLUMN"}}
	}
	for _, p := range looped {
		lines = append(lines, fmt.Sprintf("      - {%s: %s, %s: %s}", a, p.from, b, p.to))
	}
	for _, f := range t.Fields {
		both := slices.Contains(t.Key, f.Name) || slices.ContainsFunc(looped, func(p fieldPair) bool { return p.to == f.Name })
		if !both && !f.Value.Formula && f.Value.Text != "" {
			lines = append(lines, fmt.Sprintf("      - {%s: %s, %s: %s, owner: %[1]s}", a, f.Value.Text, b, f.Name))
		}
	}
	return strings.Join(lines, "\n")
}
