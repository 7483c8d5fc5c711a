package xlsx

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/xml"
)

const maxMerges = 1 << 20

// An area is a block of cells. Its rows count from 1, and its columns from 0.
type area struct{ top, bottom, left, right int }

// areaOf reads a reference such as B2:C5.
func areaOf(reference []byte) (a area, ok bool) {
	rowOf := func(cell []byte) int {
		n, _ := strconv.Atoi(string(cell[bytes.LastIndexFunc(cell, func(r rune) bool { return r > '9' || r == '$' })+1:])) // or else 0
		return n
	}
	from, to, _ := bytes.Cut(reference, []byte(":"))
	a = area{top: rowOf(from), bottom: rowOf(to), left: columnOf(from), right: min(columnOf(to), format.MaxColumns-1)}
	return a, 0 < a.top && a.top <= a.bottom && 0 <= a.left && a.left <= a.right
}

func (w *walk) addMerge(reference []byte) error {
	if len(w.merges) == maxMerges {
		return w.tooMany("merged cells", maxMerges)
	}
	if a, ok := areaOf(reference); ok {
		w.merges = append(w.merges, a)
	}
	return nil
}

// A filler gives the value of a merged cell to all the cells that it covers.
type filler struct {
	// ahead are the merges that have not begun, from the top down.
	ahead []area
	open  []openMerge
}

type openMerge struct {
	area
	value data.Value
}

func sortAreas(areas []area) {
	slices.SortFunc(areas, func(a, b area) int { return cmp.Compare(a.top, b.top) })
}

// fill completes the next row, in the columns that are wanted. It returns the
// most of those that one of its own values was spread over.
func (f *filler) fill(r *row, wanted func(column int) bool) (spread int) {
	f.open = slices.DeleteFunc(f.open, func(m openMerge) bool { return m.bottom < r.number })
	for ; len(f.ahead) > 0 && f.ahead[0].top <= r.number; f.ahead = f.ahead[1:] {
		// Merges that overlap are damage. Passing over them bounds the work for a row.
		a := f.ahead[0]
		i, found := slices.BinarySearch(r.columns, a.left)
		if found && a.top == r.number && !slices.ContainsFunc(f.open, func(m openMerge) bool { return m.left <= a.right && a.left <= m.right }) {
			f.open = append(f.open, openMerge{a, r.values[i].Clone()})
		}
	}
	for _, m := range f.open {
		covered := 0
		for column := m.left; column <= m.right; column++ {
			if !wanted(column) {
				continue
			}
			covered++
			if r.insert(column, m.value) {
				r.size += len(m.value.Raw())
			}
		}
		if m.top == r.number {
			spread = max(spread, covered)
		}
	}
	return spread
}

// A declared table is a range that was made a table in Excel.
type declared struct {
	area
	name              string
	hasHeader, totals bool
}

// declaredTables returns those of a sheet.
func (b *book) declaredTables(in sheet) (tables []declared, err error) {
	if b.find(relationsPart(in.part)) == nil {
		return nil, nil
	}
	related, err := b.relations(in.part)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, r := range related {
		if r.kind != "table" || b.find(r.part) == nil || seen[partKey(r.part)] {
			continue
		}
		seen[partKey(r.part)] = true
		err := b.elements(r.part, func(s *xml.Scanner, element string) {
			if a, ok := areaOf(s.Attr("ref")); ok && element == "table" && s.Depth() == 1 {
				totals := string(s.Attr("totalsRowCount"))
				tables = append(tables, declared{
					area: a, name: string(s.Attr("displayName")), hasHeader: string(s.Attr("headerRowCount")) != "0", totals: totals != "" && totals != "0",
				})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(tables, func(a, b declared) int { return cmp.Compare(a.top, b.top) })
	return tables, nil
}
