package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/mirror"
)

// A parentEdge is one row's reference to another row of the same transfer.
type parentEdge struct {
	number int // the row's, in the row file
	origin data.Origin
	child  data.Key
	mapper.Parent
}

// ownAncestors returns, by their numbers, the winning rows whose parents lead back to them.
func ownAncestors(parentEdges []parentEdge, decided *mirror.Result, columns data.Schema) map[int]error {
	edges := map[mapper.Parent]*parentEdge{} // from a row, by one field
	for i := range parentEdges {
		if d := &parentEdges[i]; decided.Fate(d.number) == mirror.Send || decided.Fate(d.number) == mirror.Unchanged {
			edges[mapper.Parent{Field: d.Field, Key: d.child}] = d
		}
	}
	rings := map[int]error{}
	for i := range parentEdges {
		// Each edge is removed as it is walked, so no chain is walked twice.
		var path []*parentEdge
		at := mapper.Parent{Field: parentEdges[i].Field, Key: parentEdges[i].child}
		for d := edges[at]; d != nil; d = edges[at] {
			delete(edges, at)
			path, at = append(path, d), d.Parent
		}
		start := slices.IndexFunc(path, func(d *parentEdge) bool { return d.child == at.Key })
		if start < 0 {
			continue
		}
		err := &fault.Error{
			Class: fault.BadRow, Column: columns[at.Field].Name, Msg: "the row is its own ancestor", Detail: spellRing(path[start:]),
			Fix: "if such a ring is meant, set cycles: true on the reference",
		}
		for _, d := range path[start:] {
			rings[d.number] = err
		}
	}
	return rings
}

func spellRing(ring []*parentEdge) string {
	const shown = 10
	var steps []string
	for _, d := range ring[:min(len(ring), shown)] {
		steps = append(steps, d.origin.String())
	}
	if len(ring) > shown {
		steps = append(steps, fmt.Sprintf("%d more", len(ring)-shown))
	}
	return strings.Join(append(steps, ring[0].origin.String()), " -> ")
}
