package report

import (
	"fmt"
	"slices"
)

// A Graph is a job's transfers, each to the right of those that it refers to.
type Graph struct {
	Width, Height int
	Nodes         []Node
	// Edges are SVG paths, from a transfer to one that it refers to.
	Edges []string
}

// A Node is one transfer, with its top left corner.
type Node struct {
	Name, Label string
	Result      Finding
	X, Y        int
}

// The sizes of a graph, in pixels.
const (
	nodeWidth, nodeHeight = 170, 46
	columnStep, rowStep   = nodeWidth + 70, nodeHeight + 22
	margin                = 4
	longestLabel          = 20
)

// newGraph returns nil for a job with one transfer.
func newGraph(transfers []Transfer) *Graph {
	if len(transfers) < 2 {
		return nil
	}
	g, columns := new(Graph), columnsOf(transfers)
	taken := map[[2]int]bool{} // by column and row
	nodes := map[string]Node{}
	ordered := slices.SortedStableFunc(slices.Values(transfers), func(a, b Transfer) int { return columns[a.Name] - columns[b.Name] })
	for _, t := range ordered {
		// A transfer that refers past a column gets a row that is free all the way, for its arrow to run along.
		from, to := columns[t.Name], columns[t.Name]
		for _, parent := range t.Refers {
			from = min(from, columns[parent]+1)
		}
		row := takeRow(taken, from, to)
		n := Node{Name: t.Name, Label: shortened(t.Name), Result: t.Result(), X: margin + to*columnStep, Y: margin + row*rowStep}
		nodes[t.Name], g.Nodes = n, append(g.Nodes, n)
		g.Width, g.Height = max(g.Width, n.X+nodeWidth+margin), max(g.Height, n.Y+nodeHeight+margin)
	}
	for _, t := range transfers {
		for _, parent := range t.Refers {
			g.Edges = append(g.Edges, edge(nodes[t.Name], nodes[parent]))
		}
	}
	return g
}

// takeRow takes the first row that is free in all those columns.
func takeRow(taken map[[2]int]bool, from, to int) (row int) {
	for column := from; column <= to; column++ {
		if taken[[2]int{column, row}] {
			row, column = row+1, from-1
		}
	}
	for column := from; column <= to; column++ {
		taken[[2]int{column, row}] = true
	}
	return row
}

// columnsOf numbers the columns from 0. Of transfers that refer to each other, the first in the job is on the left.
func columnsOf(transfers []Transfer) map[string]int {
	refers, place := map[string][]string{}, map[string]int{}
	for i, t := range transfers {
		refers[t.Name], place[t.Name] = t.Refers, i
	}
	var reaches func(from, to string, seen map[string]bool) bool
	reaches = func(from, to string, seen map[string]bool) bool {
		seen[from] = true
		return from == to || slices.ContainsFunc(refers[from], func(next string) bool { return !seen[next] && reaches(next, to, seen) })
	}
	columns := map[string]int{}
	for range transfers { // no chain is longer
		for _, t := range transfers {
			for _, parent := range t.Refers {
				if place[parent] < place[t.Name] || !reaches(parent, t.Name, map[string]bool{}) {
					columns[t.Name] = max(columns[t.Name], columns[parent]+1)
				}
			}
		}
	}
	return columns
}

func edge(from, to Node) string {
	const bend = (columnStep - nodeWidth) / 2
	if from.X < to.X { // it closes a ring, and keeps below the arrow that comes the other way
		x, y := from.X+nodeWidth, from.Y+nodeHeight-8
		return fmt.Sprintf("M%d %d C%d %[2]d %[3]d %d %d %[4]d", x, y, x+bend, to.Y+nodeHeight-8, to.X)
	}
	x, y := to.X+nodeWidth, from.Y+nodeHeight/2
	return fmt.Sprintf("M%d %d H%d C%d %[2]d %[4]d %d %d %[5]d H%[7]d", from.X, y, x+2*bend, x+bend, to.Y+nodeHeight/2, x+10, x)
}

func shortened(name string) string {
	if runes := []rune(name); len(runes) > longestLabel {
		return string(runes[:longestLabel-1]) + "…"
	}
	return name
}
