package plan

import (
	"slices"

	"github.com/sluice/sluice/internal/endpoint"
)

// Reviser returns the source's, if the transfer is one that lets a document's lines be replaced.
func (t *Transfer) Reviser() endpoint.Reviser {
	if len(t.Load.Key) == 0 || t.Load.Mode == endpoint.InsertOnly {
		return nil
	}
	return t.Source.Features().Reviser
}

// TellKey tells a source of documents which of its columns the key is made from.
func (t *Transfer) TellKey() {
	reviser := t.Reviser()
	if reviser == nil {
		return
	}
	var columns []int
	for _, k := range t.Load.Key {
		columns = append(columns, t.columnsOf(k)...)
	}
	reviser.KeyedBy(slices.Compact(slices.Sorted(slices.Values(columns))), t.Load.Newest < 0)
}

// columnsOf returns the source columns that a field is made from.
func (t *Transfer) columnsOf(field int) (columns []int) {
	for _, in := range t.Fields[field].inputs() {
		if in.Column >= 0 {
			columns = append(columns, t.Columns[in.Column])
		} else {
			columns = append(columns, t.Formulas.Field(in.Formula).Columns...)
		}
	}
	return columns
}

// FieldsFrom returns fields that between them hold just those source columns: those of the key
// that are made from no others, and then plain copies. It returns nil if a column is in none.
func (t *Transfer) FieldsFrom(columns []int) (fields []int) {
	var held []int
	for _, k := range t.Load.Key {
		own := t.columnsOf(k)
		if !slices.ContainsFunc(own, func(c int) bool { return !slices.Contains(columns, c) }) {
			fields, held = append(fields, k), append(held, own...)
		}
	}
	for _, column := range columns {
		copies := slices.IndexFunc(t.Fields, func(f Field) bool {
			return f.Reference == nil && !f.ReadsFile && f.Column >= 0 && t.Columns[f.Column] == column
		})
		switch {
		case slices.Contains(held, column):
		case copies < 0:
			return nil
		default:
			fields = append(fields, copies)
		}
	}
	return fields
}
