package files

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
)

// optionalMark ends the path of a column that no row need have.
const optionalMark = "?"

// unite makes the source's columns from those of its parts.
func (s *source) unite(named []Column) error {
	for _, c := range named {
		s.schema = append(s.schema, data.Field{Name: c.Name})
	}
	for _, p := range s.parts {
		if err := s.checkAlike(p); err != nil {
			return err
		}
		s.include(p)
		s.addPartitions(p)
		if len(s.schema) > format.MaxColumns {
			return format.File{Name: p.Name}.TooWide(0)
		}
	}
	for i := range s.schema {
		if s.schema[i].Kind == data.Null {
			s.schema[i].Kind = data.Text
		}
	}

	// A mistyped path would be null in every row, and clear the destination.
	first := slices.IndexFunc(s.parts, func(p *openPart) bool { return !p.table.Empty })
	for i, c := range named {
		if first >= 0 && !strings.HasSuffix(c.Path, optionalMark) && s.holder(i) == nil {
			return fault.Invalidf(fault.Pos{File: s.parts[first].Name}, "no row has anything at %q, the path of column %s", c.Path, c.Name).
				WithFix("check the path, or end it with %s if it may be absent from every row", optionalMark)
		}
	}
	return nil
}

// checkAlike refuses a file that shares no column with those before it. Most likely its first record has been taken for a header.
func (s *source) checkAlike(p *openPart) error {
	shared := slices.ContainsFunc(p.table.Schema, func(f data.Field) bool { return s.schema.Index(f.Name) >= 0 })
	if shared || p.table.Sparse || len(p.table.Schema) == 0 || len(s.schema) == 0 {
		return nil
	}
	return fault.Invalidf(fault.Pos{File: p.Name}, "the file has none of the columns of %s, so one of them may lack its header", s.parts[0].Name).
		WithFix("give each file a header, or load them separately")
}

// include matches a part's columns with those so far, and adds the rest.
func (s *source) include(p *openPart) {
	own, known := p.table.Schema, s.schema
	p.columns = make(map[int]int, len(own))
	for i, f := range own {
		// Each must pick the other, or two of the part's columns could become one.
		if c := known.Index(f.Name); c >= 0 && own.Index(known[c].Name) == i {
			p.columns[c], s.schema[c] = i, merge(s.schema[c], f)
		} else {
			p.columns[len(s.schema)], s.schema = i, append(s.schema, f)
		}
	}
}

// merge returns a column that holds the values of both.
func merge(a, b data.Field) data.Field {
	switch {
	case a.Kind == data.Null:
		a.Type = b.Type
	case b.Kind == data.Null:
	case a.Kind == data.Decimal && b.Kind == data.Decimal && a.Precision > 0 && b.Precision > 0:
		scale := max(a.Scale, b.Scale)
		a.Precision, a.Scale = max(a.Precision-a.Scale, b.Precision-b.Scale)+scale, scale
	case a.Type.String() != b.Type.String() || a.Single != b.Single:
		a.Type = data.Type{Kind: format.Widen(a.Kind, b.Kind)}
	}
	a.CommaLikely = a.CommaLikely || b.CommaLikely
	return a
}

// holder returns the first part that has the column, or nil.
func (s *source) holder(column int) *openPart {
	for _, p := range s.parts {
		if p.has(column) {
			return p
		}
	}
	return nil
}

// checkPresent refuses to read a column that a file's header lacks.
func (s *source) checkPresent(columns []int) error {
	for _, p := range s.parts {
		for _, c := range columns {
			if !p.has(c) && !p.table.Sparse && !s.unset[c] {
				return fault.Invalidf(fault.Pos{File: p.Name}, "the file has no column %q, which %s has", s.schema[c].Name, s.holder(c).Name).
					WithFix("load the files separately, or use only the columns that they share")
			}
		}
	}
	return nil
}

// align turns a batch of a part's own columns into one of the source's.
func (s *source) align(p *openPart, b *data.Batch, own, columns []int) *data.Batch {
	out := &data.Batch{Cols: make([]data.Column, len(columns)), Origins: b.Origins, Rejects: b.Rejects}
	for i, c := range columns {
		at, ok := p.columns[c]
		if !ok {
			v, inFolder := p.constants[c]
			if !inFolder && s.unset[c] {
				v = data.UnsetValue()
			}
			for range b.Len() {
				out.Cols[i].Append(v)
			}
			continue
		}
		cells, kind := b.Cols[slices.Index(own, at)], s.schema[c].Kind
		if kind == p.table.Schema[at].Kind || kind == data.Any {
			out.Cols[i] = cells
			continue
		}
		for row := range b.Len() {
			out.Cols[i].Append(format.Widened(cells.At(row), kind))
		}
	}
	return out
}
