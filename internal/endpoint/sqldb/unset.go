package sqldb

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

func hasUnset(cells *data.Column) bool {
	for r := range cells.Len() {
		if cells.At(r).Kind() == data.Unset {
			return true
		}
	}
	return false
}

// flagsPerWord is how many flags a column of a write table holds. With a column
// for each, a wide table's flags would pass the database's limit on columns.
const flagsPerWord = 62

// unsetFlags have a bit for each cell of some columns, which is 1 if the cell is unset.
type unsetFlags struct {
	words   [][]int64 // each has one for every row
	columns int
}

// add flags another column, and returns its flag in a write table w whose words follow that many columns.
func (f *unsetFlags) add(cells *data.Column, after int) string {
	word, bit := f.columns/flagsPerWord, f.columns%flagsPerWord
	f.columns++
	if bit == 0 {
		f.words = append(f.words, make([]int64, cells.Len()))
	}
	for r := range cells.Len() {
		f.words[word][r] |= int64(unsetFlag(cells.At(r))) << bit
	}
	// SQL Server would read a mask this large as a decimal.
	return fmt.Sprintf("(w.%s & CAST(%d AS bigint))", dialect.Slot(after+word), int64(1)<<bit)
}

// after returns rows with the words as further columns, each like the one given.
func (f *unsetFlags) after(rows dialect.Rows, like dialect.Column) dialect.Rows {
	rows.Columns, rows.Cells = slices.Clone(rows.Columns), slices.Clone(rows.Cells)
	for _, words := range f.words {
		var cells data.Column
		cells.Grow(len(words), 0)
		for _, word := range words {
			cells.Append(data.IntValue(word))
		}
		rows.Columns, rows.Cells = append(rows.Columns, like), append(rows.Cells, cells)
	}
	return rows
}

func unsetFlag(v data.Value) byte {
	if v.Kind() == data.Unset {
		return 1
	}
	return 0
}

// shapes groups rows by the columns that they set, and gives each group those
// columns alone. Nearly every batch has one shape.
func shapes(rows dialect.Rows) []dialect.Rows {
	if len(rows.Pick) == 0 {
		return nil
	}
	all := upTo(len(rows.Cells))
	skipping := slices.DeleteFunc(slices.Clone(all), func(c int) bool { return !hasUnset(&rows.Cells[c]) })
	if len(skipping) == 0 {
		return []dialect.Rows{rows}
	}

	var groups []dialect.Rows
	byFlags := map[string]int{}
	flags := make([]byte, len(all))
	for _, r := range rows.Pick {
		for _, c := range skipping {
			flags[c] = unsetFlag(rows.Cells[c].At(r))
		}
		i, ok := byFlags[string(flags)]
		if !ok {
			i, byFlags[string(flags)] = len(groups), len(groups)
			set := slices.DeleteFunc(slices.Clone(all), func(c int) bool { return flags[c] == 1 })
			groups = append(groups, dialect.Rows{Columns: pick(rows.Columns, set), Cells: pick(rows.Cells, set)})
		}
		groups[i].Pick = append(groups[i].Pick, r)
	}
	return groups
}
