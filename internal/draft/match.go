package draft

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

func isPunctuation(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// fold returns a name without its letter case, spaces and punctuation.
func fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), isPunctuation), "")
}

// unprefixed returns a custom column's or table's name without its publisher's prefix.
func unprefixed(name string) string {
	if prefix, rest, ok := strings.Cut(name, "_"); ok && prefix != "address1" && prefix != "address2" {
		return rest
	}
	return name
}

func singular(name string) string {
	if stem, ok := strings.CutSuffix(name, "ies"); ok {
		return stem + "y"
	}
	return strings.TrimSuffix(name, "s")
}

// exact is the greatest likeness.
const exact = 6

// likeness says how surely a name means something, from 0 for not at all.
func likeness(name string, of endpoint.Named, custom bool) int {
	labelled := slices.ContainsFunc(of.Labels, func(label string) bool { return fold(label) == fold(name) })
	switch {
	case name == of.Name:
		return exact
	case fold(name) == "":
		return 0
	case fold(name) == fold(of.Name):
		return 5
	case labelled:
		return 4
	case custom && fold(name) == fold(unprefixed(of.Name)):
		return 3
	case custom && slices.ContainsFunc(of.Labels, func(label string) bool { return fold(label) == "address1"+fold(name) }):
		return 2
	}
	return 0
}

// best returns the one candidate with the highest score above 0, or -1. It also returns those that tie.
func best(candidates int, score func(int) int) (winner int, tied []int) {
	top := 0
	for i := range candidates {
		if s := score(i); s > top {
			top, tied = s, []int{i}
		} else if s == top && s > 0 {
			tied = append(tied, i)
		}
	}
	if len(tied) == 1 {
		return tied[0], nil
	}
	return -1, tied
}

// matchTable returns the table that a source of that name belongs in, or "".
func matchTable(name string, tables []endpoint.Named) string {
	i, _ := best(len(tables), func(i int) int {
		// A database's table has one label, its name. Only in Dataverse do accounts go into account.
		if custom := !strings.HasSuffix(tables[i].Name, tables[i].Labels[0]) || len(tables[i].Labels) > 1; custom {
			return max(likeness(name, tables[i], true), likeness(singular(fold(name)), tables[i], true)-1)
		}
		return likeness(name, tables[i], false)
	})
	if i < 0 {
		return ""
	}
	return tables[i].Name
}

// matchColumns gives each source column the destination column that it surely means, if any.
func (t *transfer) matchColumns() {
	for i, f := range t.source.Schema() {
		if f.ReadOnly == "" { // or else it only describes another
			t.columns = append(t.columns, &column{Field: f, index: i})
		}
	}
	if t.to.Schema == nil {
		return
	}
	labels := map[string][]string{}
	for _, c := range t.toOutline.Columns {
		labels[c.Name] = c.Labels
	}
	id := t.exportedID()
	score := func(c *column, f data.Field) int {
		switch {
		case f.ReadOnly != "" || t.to.Rules[f.Name].List != nil:
			return 0
		case f.Name == t.to.ID && c == id:
			return exact
		}
		return likeness(c.Name, endpoint.Named{Name: f.Name, Labels: labels[f.Name]}, t.to.ID != "")
	}
	for _, c := range t.columns {
		to, tied := best(len(t.to.Schema), func(i int) int { return score(c, t.to.Schema[i]) })
		c.why = "no column has that name or label"
		if tied != nil {
			c.why = "it could be " + strings.Join(t.to.Schema.Project(tied).Names(), " or ")
		}
		if same := t.to.Schema.Index(c.Name); to < 0 && same >= 0 {
			c.why = cmp.Or(t.to.Schema[same].ReadOnly, c.why)
		}
		if to < 0 && c != id && exportMark.MatchString(c.Name) {
			c.why = "only the import of Dynamics 365 uses it"
		}
		if to < 0 {
			continue
		}
		f := &t.to.Schema[to]
		rival, _ := best(len(t.columns), func(i int) int { return score(t.columns[i], *f) })
		switch {
		case rival < 0 || t.columns[rival] != c:
			c.why = "another column also means " + f.Name
		case f.Targets == nil && !convert.Possible(c.Kind, f.Type):
			c.why = fmt.Sprintf("%s is of type %s", f.Name, f.Type)
		default:
			c.to = f
		}
	}
}
