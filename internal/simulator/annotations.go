package simulator

import "strings"

const (
	formattedValue       = "OData.Community.Display.V1.FormattedValue"
	attributeName        = "OData.Community.Display.V1.AttributeName"
	lookupLogicalName    = namespace + "lookuplogicalname"
	associatedNavigation = namespace + "associatednavigationproperty"
)

// annotations is the odata.include-annotations preference: names separated by
// commas, which may end in * or be excluded by a leading minus.
type annotations string

func (r *request) annotations() annotations {
	value, _ := r.preference("odata.include-annotations")
	return annotations(value)
}

// include lets the longest pattern that matches decide.
func (a annotations) include(name string) (included bool) {
	longest := 0
	for item := range strings.SplitSeq(string(a), ",") {
		pattern, excluded := strings.CutPrefix(strings.TrimSpace(item), "-")
		prefix, wild := strings.CutSuffix(pattern, "*")
		if len(pattern) > longest && (pattern == name || wild && strings.HasPrefix(name, prefix)) {
			longest, included = len(pattern), !excluded
		}
	}
	return included
}

// A style writes values with the annotations that a request asked for.
type style struct {
	annotations
	labels, tables, navigations bool
}

func newStyle(r *request) style {
	a := r.annotations()
	return style{a, a.include(formattedValue), a.include(lookupLogicalName), a.include(associatedNavigation)}
}

// appendValue writes the value that r, a row of t, has in c, as the member name.
func (s style) appendValue(buf []byte, name string, t *table, c *column, r row) []byte {
	v := r.visible(c)
	switch {
	case v.null:
	case c.isLookup():
		buf = s.annotateLookup(buf, name, t, c, r)
	case s.labels && c.Choices != nil:
		buf = appendText(buf, name+"@"+formattedValue, v.label())
	}
	return v.appendJSON(appendName(buf, name))
}

func (s style) annotateLookup(buf []byte, name string, t *table, c *column, r row) []byte {
	if s.annotations == "" {
		return buf
	}
	target, found := c.target(r)
	if primary := target.byName[target.PrimaryName]; s.labels && found != "" && primary != nil && !found.get(primary).null {
		buf = appendText(buf, name+"@"+formattedValue, found.get(primary).text)
	}
	for _, rel := range t.outgoing {
		if s.navigations && rel.describes(c.Name, target.Name) {
			buf = appendText(buf, name+"@"+associatedNavigation, rel.Navigation)
		}
	}
	if s.tables {
		buf = appendText(buf, name+"@"+lookupLogicalName, target.Name)
	}
	return buf
}

func (c cell) label() string {
	text := c.text
	switch text {
	case "false":
		text = "0"
	case "true":
		text = "1"
	}
	values := strings.Split(text, ",")
	for i, value := range values {
		choice, _ := c.column.choice(value)
		values[i] = choice.Label
	}
	return strings.Join(values, "; ")
}
