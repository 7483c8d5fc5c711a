package plan

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// Only returns a plan that maps just those fields, and reads no more than they
// need. With filtered, it applies where too. It cannot be used to write.
func (t *Transfer) Only(fields []int, filtered bool) *Transfer {
	only := *t
	only.Share, only.CheckRow, only.Watermark, only.FileMark, only.Log = nil, nil, -1, -1, nil
	only.Fields, only.Load.Schema, only.Load.Key, only.Load.Newest = nil, t.Load.Schema.Project(fields), nil, -1
	computes := filtered && t.Job.Where.Text != ""
	for _, i := range fields {
		f := t.Fields[i]
		if f.Reference != nil {
			f.Reference = new(*f.Reference)
			f.Reference.Inputs = slices.Clone(f.Reference.Inputs)
		}
		computes = computes || slices.ContainsFunc(f.inputs(), func(in *Input) bool { return in.Column < 0 })
		only.Fields = append(only.Fields, f)
	}
	if slices.Equal(fields, t.Load.Key) {
		for i := range fields {
			only.Load.Key = append(only.Load.Key, i)
		}
	}
	if computes {
		return &only
	}
	only.Formulas = nil
	if t.Load.Mode == endpoint.Append {
		return &only // its rows are known by all their columns
	}
	only.Columns = nil
	for i := range only.Fields {
		for _, in := range only.Fields[i].inputs() {
			only.Columns = append(only.Columns, t.Columns[in.Column])
			in.Column = len(only.Columns) - 1
		}
	}
	return &only
}

// WithAllColumns returns the plan reading every column of the source that holds data of its own, and computing all its formulas here.
func (t *Transfer) WithAllColumns() *Transfer {
	all := *t
	all.Share, all.Columns = nil, slices.Clone(t.Columns)
	for column, f := range t.Source.Schema() {
		unreadable := f.Hidden != nil && f.Hidden()
		if !slices.Contains(all.Columns, column) && f.ReadOnly == "" && !unreadable {
			all.Columns = append(all.Columns, column)
		}
	}
	return &all
}

// KeyOnly returns a plan that reads the same columns, and maps just the key.
func (t *Transfer) KeyOnly() *Transfer {
	whole := *t
	whole.Load.Mode = endpoint.Append // for which Only keeps the columns
	return whole.Only(t.Load.Key, false)
}

// Reads returns the names of the source's columns that a field is made from.
func (t *Transfer) Reads(field int) []string {
	var columns []int
	for _, in := range t.Fields[field].inputs() {
		if in.Column >= 0 {
			columns = append(columns, t.Columns[in.Column])
		} else {
			columns = append(columns, t.Formulas.Field(in.Formula).Columns...)
		}
	}
	return t.Source.Schema().Project(slices.Compact(slices.Sorted(slices.Values(columns)))).Names()
}

// Plain returns the fields that the source row alone decides, and that stay as they are written.
func (t *Transfer) Plain() (fields []int) {
	rules := t.Destination.Describe().Rules
	for i, f := range t.Fields {
		to := t.Load.Schema[i]
		derived := f.Reference != nil || f.ReadsFile || f.Info.Volatile || f.Info.Skips || f.Info.Connections != nil
		if !derived && rules[to.Name].Waits == nil && !to.CreateOnly && !to.UpdateOnly && !to.Reduced {
			fields = append(fields, i)
		}
	}
	return fields
}

// Interpreted returns the fields that read a time or a number from text, and so
// may need a setting that the job lacks. It leaves out those that wait for a lookup.
func (t *Transfer) Interpreted() (fields []int) {
	looksUp := t.Formulas != nil && len(t.Formulas.Groups()) > 0
	if looksUp && t.Job.Where.Text != "" {
		return nil
	}
	for i, f := range t.Fields {
		if f.Reference != nil || f.ReadsFile || f.Column < 0 && looksUp {
			continue
		}
		from, to := f.Info.Kind, t.Load.Schema[i].Type
		if f.Column >= 0 {
			from = t.Source.Schema()[t.Columns[f.Column]].Kind
		}
		if f.Declared != nil {
			to = *f.Declared
		}
		if (from == data.Text || from == data.Any) && (to.Kind.IsTime() || to.Kind.IsNumber() && to.Choices == nil) {
			fields = append(fields, i)
		}
	}
	return fields
}

// Watched returns the lookups whose tables can change what an unchanged source row becomes.
func (t *Transfer) Watched() (groups []int) {
	if t.Job.StaleLookups {
		return nil
	}
	for i := 0; t.Formulas != nil && i < len(t.Formulas.Groups()); i++ {
		groups = append(groups, i)
	}
	for _, f := range t.Fields {
		// A reference that must find its row keeps it, and one that finds none is a reject, which is read again.
		if ref := f.Reference; ref != nil && (ref.Missing != "" || ref.AmbiguousIsNull || len(ref.Options) > 1 && !ref.ByID || ref.Copies) {
			for _, o := range ref.Options {
				groups = append(groups, o.Group)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(groups)))
}
