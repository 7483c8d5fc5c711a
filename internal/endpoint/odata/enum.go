package odata

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/odata/csdl"
	"github.com/sluice/sluice/internal/fault"
)

// An enum's cells are its members as people read them: G/L Account, and not G_x002F_L_x0020_Account.
type enum struct {
	*csdl.Enum
	labels []string // by member
}

var escapedRune = regexp.MustCompile(`_x([0-9A-Fa-f]{4})_`)

func newEnum(declared *csdl.Enum, escaped bool) *enum {
	e := &enum{Enum: declared}
	for _, m := range declared.Members {
		label := m.Name
		if escaped {
			label = escapedRune.ReplaceAllStringFunc(label, unescape)
		}
		e.labels = append(e.labels, label)
	}
	return e
}

func unescape(escape string) string {
	r, _ := strconv.ParseUint(strings.Trim(escape, "_x"), 16, 16) // the pattern has checked it
	return string(rune(r))
}

// blank returns the member that stands for no choice: one that is a space, or else the default.
func (e *enum) blank() (_ data.Value, readsAsNull bool) {
	if i := slices.IndexFunc(e.labels, func(label string) bool { return strings.TrimSpace(label) == "" }); i >= 0 {
		return data.TextValue(e.labels[i]), true
	}
	if i := e.find("0"); i >= 0 {
		return data.TextValue(e.labels[i]), false
	}
	return data.Value{}, false
}

// yesNo lets a column of true and false fill an enum of No and Yes.
var yesNo = map[string]string{"true": "Yes", "false": "No"}

// find returns the member that a text names by its label, its name or its number, or -1.
func (e *enum) find(text string) int {
	if i := slices.Index(e.labels, text); i >= 0 {
		return i
	}
	text = strings.TrimSpace(text)
	for _, spelling := range []string{text, cmp.Or(yesNo[strings.ToLower(text)], text)} {
		for i, m := range e.Members {
			if strings.EqualFold(spelling, strings.TrimSpace(e.labels[i])) || strings.EqualFold(spelling, m.Name) {
				return i
			}
		}
	}
	return slices.IndexFunc(e.Members, func(m csdl.Member) bool { return text == strconv.FormatInt(m.Value, 10) })
}

// respell replaces each member in a cell. ok is false if one is unknown.
func (e *enum) respell(cell string, spell func(member int) string) (_ string, ok bool) {
	parts := []string{cell}
	if e.Flags {
		parts = strings.Split(cell, ",")
	}
	members := make([]int, len(parts))
	for i, part := range parts {
		members[i] = e.find(part)
		if members[i] < 0 {
			return cell, false
		}
	}
	slices.Sort(members)
	parts = parts[:0]
	for _, member := range slices.Compact(members) {
		parts = append(parts, spell(member))
	}
	return strings.Join(parts, ","), true
}

func (e *enum) label(member int) string { return e.labels[member] }

// read returns the cell for what the service gave. A member that is newer than the metadata stays as it is.
func (e *enum) read(v data.Value) data.Value {
	cell, _ := e.respell(v.Raw(), e.label)
	return data.TextValue(cell)
}

// members returns a cell as the service spells it.
func (e *enum) members(cell string) string {
	names, _ := e.respell(cell, func(member int) string { return e.Members[member].Name })
	return names
}

// check implements [data.Type.Check].
func (e *enum) check(v data.Value) (data.Value, error) {
	const shown = 12
	cell, ok := e.respell(v.Raw(), e.label)
	switch {
	case strings.TrimSpace(cell) == "":
		return data.Value{}, nil
	case ok:
		return data.TextValue(cell), nil
	}
	choices := slices.DeleteFunc(slices.Clone(e.labels), func(label string) bool { return strings.TrimSpace(label) == "" })
	if len(choices) > shown {
		choices = append(choices[:shown], "…")
	}
	return v, fault.Rowf("not a choice of the column, which has %s", strings.Join(choices, ", "))
}
