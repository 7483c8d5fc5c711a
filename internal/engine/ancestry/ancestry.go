// Package ancestry finds the rows of a source whose parents lead back to them. It keeps the references on disk.
package ancestry

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/spill"
)

// The memory that the edges may take as they come, and while rings are sought.
const edgesMemory, searchMemory = 1 << 20, 24 << 20

// An Edge is one row's reference to another row of the same transfer.
type Edge struct {
	// Number is the row's, and Field the one that holds the reference.
	Number, Field int
	Origin        data.Origin
	Child, Parent data.Key
}

// A storedEdge is an Edge with an index in the place of its file.
type storedEdge struct {
	number, line  int64
	field, file   int32
	child, parent data.Key
}

// A Graph is the edges of a source.
type Graph struct {
	file  *spill.File
	space *spill.Space
	edges *spill.Array[storedEdge]
	files []string
}

// New returns an empty Graph, which lasts as long as f.
func New(f *spill.File) *Graph {
	space := f.NewSpace()
	return &Graph{file: f, space: space, edges: spill.NewArray[storedEdge](space, edgesMemory)}
}

// Add adds an edge.
func (g *Graph) Add(e Edge) error {
	if n := len(g.files); n == 0 || g.files[n-1] != e.Origin.File {
		g.files = append(g.files, e.Origin.File)
	}
	g.edges.Append(storedEdge{int64(e.Number), e.Origin.Line, int32(e.Field), int32(len(g.files) - 1), e.Child, e.Parent})
	return g.space.Err()
}

// A node is a row, as one of its fields leads on from it.
type node struct {
	field int32
	key   data.Key
}

type step struct {
	parent data.Key
	// edge is an index in the Graph. walk is the number of the node from which this one was first reached, or 0.
	edge, walk int32
}

type steps struct{ *spill.Map[node, step] }

// parentOf returns the number of a node's parent, or 0 if that has none itself.
func (s steps) parentOf(n int) int { return s.Find(node{s.Key(n).field, s.Value(n).parent}) }

// Rings returns an error for each row that is its own ancestor, by its number. Only the rows that count are followed.
func (g *Graph) Rings(counts func(number int) bool, columns data.Schema) (map[int]error, error) {
	space := g.file.NewSpace()
	defer space.Close()
	s := steps{spill.NewMap[node, step](space, searchMemory)}
	for i := range g.edges.Len() {
		if e := g.edges.Get(i); counts(int(e.number)) {
			s.SetValue(s.Add(node{e.field, e.child}), step{parent: e.parent, edge: int32(i)})
		}
	}
	rings := map[int]error{}
	for start := 1; start <= s.Len() && space.Err() == nil; start++ {
		// A walk ends at a node that has been reached before, so no chain is walked twice.
		at := start
		for ; at != 0 && s.Value(at).walk == 0 && space.Err() == nil; at = s.parentOf(at) {
			reached := s.Value(at)
			reached.walk = int32(start)
			s.SetValue(at, reached)
		}
		if at == 0 || int(s.Value(at).walk) != start {
			continue
		}
		ring := []storedEdge{g.edges.Get(int(s.Value(at).edge))}
		for n := s.parentOf(at); n != at && space.Err() == nil; n = s.parentOf(n) {
			ring = append(ring, g.edges.Get(int(s.Value(n).edge)))
		}
		err := &fault.Error{
			Class: fault.BadRow, Column: columns[ring[0].field].Name, Msg: "the row is its own ancestor", Detail: g.spell(ring),
			Fix: "if such a ring is meant, set cycles: true on the reference",
		}
		for _, e := range ring {
			rings[int(e.number)] = err
		}
	}
	return rings, cmp.Or(g.space.Err(), space.Err())
}

func (g *Graph) spell(ring []storedEdge) string {
	const shown = 10
	var places []string
	for _, e := range ring[:min(len(ring), shown)] {
		places = append(places, data.Origin{File: g.files[e.file], Line: e.line}.String())
	}
	if len(ring) > shown {
		places = append(places, fmt.Sprintf("%d more", len(ring)-shown))
	}
	return strings.Join(append(places, places[0]), " -> ")
}
