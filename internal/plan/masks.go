package plan

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/mask"
)

// Masks are the columns that an environment fills with made-up values.
type Masks struct {
	Job    *job.Job
	Secret string
}

func (m Masks) all() []job.Mask {
	if m.Job == nil {
		return nil
	}
	return m.Job.Environment.Masks
}

// kindOf returns what a column is masked as, or "".
func (m Masks) kindOf(table, column string) string {
	for _, declared := range m.all() {
		if declared.Covers(table, column) {
			return declared.Kind
		}
	}
	return ""
}

// maskedTable returns the name under which masks know the transfer's destination.
func (p *planner) maskedTable() string { return p.Job.MaskedTable() }

// maskFor returns the mask of a table's column, or nil. One for a key must keep keys apart.
func (p *planner) maskFor(table string, column data.Field, isKey bool) *mask.Mask {
	kind := p.Masks.kindOf(table, column.Name)
	if kind == "" {
		return nil
	}
	at := p.Masks.Job.Environment.At("mask")
	m, err := mask.New(p.Masks.Secret, kind, column.Length)
	switch {
	case column.Kind != data.Text && column.Kind != data.Any || column.Choices != nil:
		p.fail(at, "%s.%s is of type %s, and only text can be masked", table, column.Name, column.Type)
	case err != nil:
		p.fail(at, "%s.%s: %v", table, column.Name, err)
	case isKey && !m.Unique():
		p.fail(at, "%s.%s identifies a row, and its %d characters are too few for masks that stay unique", table, column.Name, column.Length).
			WithFix("use link or another key")
	}
	return m
}

// lookupIsMasked reports whether a formula's table holds masked values in a column: whether the job loads it.
func (p *planner) lookupIsMasked(table formula.Table, column string) bool {
	if p.Masks.kindOf(table.Name, column) == "" {
		return false
	}
	connection := table.Connection
	switch connection {
	case formula.SourceConnection:
		connection = p.Job.From.Connection
	case formula.DestinationConnection:
		connection = p.Job.To.Connection
	}
	return connection != "" && slices.ContainsFunc(p.Masks.Job.Transfers, func(t job.Transfer) bool {
		return strings.EqualFold(t.To.Connection, connection) && job.SameTable(t.To.Table, table.Name)
	})
}

// describeLookup returns a lookup table's columns, of which the masked ones mask the keys that they are searched for.
func (p *planner) describeLookup(table formula.Table) (data.Schema, error) {
	columns, err := p.Describe(table)
	columns = slices.Clone(columns)
	for i, column := range columns {
		if !p.lookupIsMasked(table, column.Name) {
			continue
		}
		if m := p.maskFor(table.Name, column, false); m != nil {
			columns[i].Length, columns[i].Check = 0, func(v data.Value) (data.Value, error) { return m.Apply(v), nil }
		}
	}
	return columns, err
}

// applyMasks gives the fields their masks, and finds what else would show the values behind them.
// The fields' columns are still those of the source's schema.
func (p *planner) applyMasks() {
	p.Masking = p.Masks.all() != nil
	for _, declared := range p.Masks.all() {
		table, column := declared.Column()
		if job.SameTable(table, p.maskedTable()) && p.Job.Fields == nil && p.table.Schema.Index(column) < 0 && p.Load.Schema.Index(column) < 0 {
			p.problems = append(p.problems, fault.NoSuch(declared.Pos, table, "column", column, p.Load.Schema.Names()))
		}
	}
	for i := range p.Fields {
		f, column := &p.Fields[i], p.Load.Schema[i]
		f.Mask = p.maskFor(p.maskedTable(), column, slices.Contains(p.Load.Key, i))
		if f.Mask != nil && f.Reference != nil {
			p.fail(f.Written.Pos, "%s is a reference, so it cannot be masked", column.Name).WithFix("mask the column that it takes")
		}
		if f.Mask != nil || f.Reference != nil && slices.ContainsFunc(f.Reference.Options, Option.masked) {
			p.Personal = append(p.Personal, p.sourceColumns(f)...)
		}
	}
	if p.looksUpMasked {
		p.Personal = append(p.Personal, p.Formulas.Columns()...)
	}
	for i := range p.Fields {
		f := &p.Fields[i]
		f.Personal = p.IsPersonal(p.sourceColumns(f))
		if f.Personal && f.Link != nil {
			p.fail(p.Job.At("link"), "the link's id is also loaded into a masked column, and would be kept in the clear").WithFix("make that column the key")
		}
	}
}

// sourceColumns returns those that a field reads, before chooseColumns.
func (p *planner) sourceColumns(f *Field) (columns []int) {
	for _, in := range f.inputs() {
		if in.Column >= 0 {
			columns = append(columns, in.Column)
		} else {
			columns = append(columns, p.Formulas.Field(in.Formula).Columns...)
		}
	}
	return columns
}

// IsPersonal reports whether a masked value is made from any of those columns of the source.
func (t *Transfer) IsPersonal(columns []int) bool {
	return slices.ContainsFunc(columns, func(c int) bool { return slices.Contains(t.Personal, c) })
}

// Discreet returns the reject of a line that could not be split into columns, without that line if it may hold masked values.
func (t *Transfer) Discreet(r data.Reject) data.Reject {
	if t.Masking {
		r.Value = mask.Hidden
	}
	return r
}
