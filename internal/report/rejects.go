package report

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/explain"
)

// Rejects are some of one transfer's.
type Rejects struct {
	Transfer string
	Rows     []data.Reject
	// Lines is nil, or has for each its source row or nil.
	Lines [][]explain.Cell
}

// RejectTable returns the columns of an export of rejects, and its rows. The sources' own columns follow the [RejectColumns].
func RejectTable(all []Rejects) (columns []string, rows iter.Seq[[]string]) {
	columns = slices.Clone(RejectColumns)
	places := map[string]int{}
	for _, t := range all {
		for _, line := range t.Lines {
			for _, cell := range line {
				if _, placed := places[cell.Name]; !placed {
					places[cell.Name] = len(columns)
					columns = append(columns, freeName(cell.Name, columns))
				}
			}
		}
	}
	return columns, func(yield func([]string) bool) {
		for _, t := range all {
			for i, r := range t.Rows {
				cells := append(RejectCells(t.Transfer, r), make([]string, len(places))...)
				for k := 0; t.Lines != nil && k < len(t.Lines[i]); k++ {
					if cell := t.Lines[i][k]; cell.Value != nil {
						cells[places[cell.Name]] = *cell.Value
					}
				}
				if !yield(cells) {
					return
				}
			}
		}
	}
}

// freeName returns a source column's name, marked as the source's if it is taken.
func freeName(name string, taken []string) string {
	for slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, name) }) {
		name = "source " + name
	}
	return name
}

// AddAll adds the rows, and closes the export.
func (e *Export) AddAll(rows iter.Seq[[]string]) error {
	for cells := range rows {
		if err := e.Add(cells...); err != nil {
			return errors.Join(err, e.Close())
		}
	}
	return e.Close()
}
