package format

import (
	"bytes"
	"slices"
	"strings"
)

// Subtotal is what a row is left out as, if it adds up the records above it.
const Subtotal = "a subtotal"

// A likelihood is how much speaks for a row being a subtotal.
type likelihood int

const (
	// aRecord has nothing against it.
	aRecord likelihood = iota
	// unproven is labelled and shaped as a subtotal, but does not add up.
	unproven
	// possible adds up, as a record might by chance.
	possible
	// twoFaced adds up well, but is as complete as any record. So are the totals that an invoice lists among its lines.
	twoFaced
	// likely adds up so well that two such rows are no chance.
	likely
	certain
)

// subtotalWords mark a label that no firm or product has.
var subtotalWords = strings.Fields(`subtotal subtotals subtotaal subtotale sub sous zwischensumme delsum delsumma välisumma mezisoučet 小計 小计 소계`)

// MentionsTotal is a quick test for the commonest labels of a total, anywhere in a text.
func MentionsTotal(text []byte) bool {
	return bytes.Contains(text, []byte("otal")) || bytes.Contains(text, []byte("OTAL")) || bytes.Contains(text, []byte("umme"))
}

// ShowsSubtotals reports whether some of a file's rows give cause to look for subtotals in all of them.
// start gives its first rows, and end has its last, where the last group's subtotal would be.
func (l *Layout) ShowsSubtotals(start Pass, end []Sampled) bool {
	g := l.newGrouping()
	_ = start(g.visit) // it may end in the middle of a row, and the reading meets any other error again
	return slices.ContainsFunc(g.suspects(), func(s suspect) bool { return s.likelihood >= twoFaced }) ||
		slices.ContainsFunc(end, l.mayEndGroup)
}

// mayEndGroup reports whether a row has a label that is more than a word in a record's name.
func (l *Layout) mayEndGroup(r Sampled) bool {
	label := subtotalLabel(r)
	return label != nil && (len(label) == 1 || hasLabel(r) || r.Filled() < Sampled{Cells: l.Names}.Filled())
}

// FirstRows is a [Pass] over the records that the layout was made from.
func (l *Layout) FirstRows(visit func(Sampled)) error {
	for _, r := range l.records {
		visit(r)
	}
	return nil
}

// FindSubtotals notes the rows that add up a group of records, and refuses a file in which that is in doubt.
func (f File) FindSubtotals(l *Layout, pass Pass) error {
	if f.FooterRows != nil && *f.FooterRows == 0 {
		return nil
	}
	g := l.newGrouping()
	if err := pass(g.visit); err != nil {
		return err
	}
	found, counts := g.suspects(), map[likelihood]int{}
	for i := range found {
		s := &found[i]
		if s.likelihood >= twoFaced && !l.Holds(s.line) {
			s.likelihood = certain // the job says that it is no record
		}
		counts[s.likelihood]++
	}
	grouped := counts[certain] > 0 || counts[likely] > 1
	for _, s := range found {
		switch {
		case !l.Holds(s.line):
		case grouped && s.likelihood >= possible:
			l.subtotals = append(l.subtotals, s.line)
		case grouped, s.likelihood >= twoFaced:
			return f.Errorf(s.line, "this row could be a subtotal of the rows above it, or a record").
				WithFix("remove it, or set footer_rows: 0 to take every row for a record (--footer-rows for copy) and leave out the totals with where")
		}
	}
	return nil
}

// HasSubtotals reports whether [File.FindSubtotals] found any.
func (l *Layout) HasSubtotals() bool { return l.subtotals != nil }

// IsSubtotal reports whether the row on that line is one of them.
func (l *Layout) IsSubtotal(line int) bool {
	_, found := slices.BinarySearch(l.subtotals, line)
	return found
}

// A grouping adds up the records between the rows that may be subtotals.
type grouping struct {
	// records counts the cells that they fill.
	records tally
	// groups has the sums of each column, for each group. The last is still open.
	groups [][]sums
	// first is the table's first column, where a number is an id and no amount.
	first int
	found []suspect
}

type suspect struct {
	line  int
	label string
	likelihood
}

// suspects returns the rows that may be subtotals, once all have been visited.
// A label that is often on a record is a name, such as Total Care, whose other rows add up by chance.
func (g *grouping) suspects() []suspect {
	weights := map[string]int{}
	for _, s := range g.found {
		switch {
		case s.likelihood == aRecord:
			weights[s.label] -= 3
		case s.likelihood >= twoFaced:
			weights[s.label]++
		}
	}
	return slices.DeleteFunc(g.found, func(s suspect) bool { return weights[s.label] < 0 })
}

// maxGroups is how many groups a subtotal of subtotals may span.
const maxGroups = 256

func (l *Layout) newGrouping() *grouping {
	g := &grouping{records: tally{columns: make([]sums, len(l.Names))}, first: Sampled{Cells: l.Names}.firstFilled()}
	g.startGroup()
	return g
}

func (g *grouping) startGroup() {
	g.groups = append(g.groups[max(len(g.groups)-maxGroups, 0):], make([]sums, len(g.records.columns)))
}

func (g *grouping) visit(r Sampled) {
	if len(r.Cells) != len(g.records.columns) {
		return // it is rejected as it is
	}
	label := subtotalLabel(r)
	verdict := g.judge(r, label)
	if verdict <= unproven {
		g.add(r)
	}
	if verdict != aRecord || label != nil {
		g.found = append(g.found, suspect{r.Line, strings.Join(label, " "), verdict})
		g.startGroup()
	}
}

func (g *grouping) add(r Sampled) {
	g.records.rows++
	group := g.groups[len(g.groups)-1]
	for c, cell := range r.Cells {
		group[c].add(cell, false)
		if cell != "" {
			g.records.columns[c].filled++
		}
	}
}

// judge asks for more than a label, since Total is also a firm, and for more than a sum, since 3 follows 1 and 2.
func (g *grouping) judge(r Sampled, label []string) likelihood {
	lacksFirst := r.Cells[g.first] == "" && g.records.columns[g.first].filled == g.records.rows
	if g.records.rows == 0 || label == nil && !(lacksFirst && isAmounts(r)) {
		return aRecord
	}
	amounts, matches, addends := g.addUp(r)
	lacking, hasID := g.records.lacking(r), isNumber(r.Cells[g.first])
	// The subtotal of a group with no amounts is 0.
	addsUp := matches == amounts && (matches > 0 || label != nil && slices.ContainsFunc(r.Cells[g.first+1:], isNumber))
	explicit := slices.ContainsFunc(label, func(w string) bool { return slices.Contains(subtotalWords, w) })
	// It has all that a record has, and more than a bare label at its start.
	complete := lacking == 0 && (!hasLabel(r) || len(label) > 1 && !explicit)
	countsOn := amounts == 1 && addends == 2 && slices.Contains(r.Cells, "3")
	switch {
	case label == nil && addsUp && addends > 1 && addends+lacking > 3:
		return likely
	case label == nil && addsUp:
		return possible
	case label == nil:
		return aRecord
	case !hasLabel(r) && len(label) > 1 && !explicit && r.Cells[g.first] != "":
		return aRecord // the word is part of a name
	case complete && addsUp && addends > 1 && !hasID && !countsOn:
		return twoFaced
	case complete && addsUp:
		return possible
	case complete:
		return aRecord
	case explicit && (matches > 0 || lacking > 0 && !hasID), matches > 0 && addends > 1 && lacking > 0 && !hasID:
		return certain
	case addsUp && addends > 1 && !countsOn && (!hasID || lacking > 0):
		return likely
	case addsUp:
		return possible
	case lacking > 0 && !hasID:
		return unproven
	}
	return aRecord
}

// addUp counts a row's amounts, and the most of them that are the sums of the last groups, with the addends of those.
func (g *grouping) addUp(r Sampled) (amounts, matches, addends int) {
	var columns []int
	var figures []figure
	for c, cell := range r.Cells {
		if c != g.first && isAddend(cell) {
			columns, figures = append(columns, c), append(figures, figureOf(cell))
		}
	}
	span := make([]sums, len(columns))
	for i := len(g.groups) - 1; i >= 0 && matches < len(columns); i-- {
		matched, most := 0, 0
		for k, c := range columns {
			span[k].join(g.groups[i][c])
			if span[k].matches(figures[k]) {
				matched, most = matched+1, max(most, span[k].addends)
			}
		}
		if matched > matches {
			matches, addends = matched, most
		}
	}
	return len(columns), matches, addends
}

// subtotalLabel returns the words of a label in one of a row's first cells. It may follow the name of its group.
func subtotalLabel(r Sampled) []string {
	const cells = 3
	first := r.firstFilled()
	for _, cell := range r.Cells[first:min(first+cells, len(r.Cells))] {
		if words := totalLabel(cell); words != nil {
			return words
		}
	}
	return nil
}
