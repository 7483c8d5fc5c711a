package endpoint

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
)

// A ColumnRule is how a destination needs one column to be written. The zero rule asks for nothing.
type ColumnRule struct {
	// Waits, if set, reports whether a value must wait until the rows around this one are
	// loaded, as one that locks its row must. The columns that have it wait together, and are sent together.
	Waits func(data.Value) bool
	// Uniform means that the rows of one create must all have the same value here.
	Uniform bool
	// List is set if the column holds any number of references. To write one such
	// column clears the row's others, so they are sent together.
	List List
}

// A List spells several references as one cell. Each is a reference to a row, or text that stands for none.
type List interface {
	// Join returns the same cell for any order of the references.
	Join(references []data.Value) data.Value
	// Tables returns those that a cell refers to.
	Tables(cell data.Value) []string
}

// ColumnRules has the rules of a destination's columns, by name.
type ColumnRules map[string]ColumnRule

// Of returns the rule of each of the columns.
func (r ColumnRules) Of(columns data.Schema) []ColumnRule {
	rules := make([]ColumnRule, len(columns))
	for i := 0; len(r) > 0 && i < len(columns); i++ {
		rules[i] = r[columns[i].Name]
	}
	return rules
}

// AnyWaits reports whether one of the columns may have to be written in a second pass.
func (r ColumnRules) AnyWaits(columns data.Schema) bool {
	return slices.ContainsFunc(columns, func(f data.Field) bool { return r[f.Name].Waits != nil })
}
