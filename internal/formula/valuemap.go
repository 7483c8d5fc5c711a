package formula

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/lookup/valuemap"
)

// mapsConnection stands among a node's connections for the job's value maps, which no connector has.
const mapsConnection = "(maps)"

var mapFunction = function{
	name: "Map", build: (*checker).valueMap,
	params: []param{fixed("map"), pValue, optional(fixed("separator"))},
	doc: "What one of the job's [value maps](maps.md) gives for the value. A value that it lacks rejects the row, unless the map says otherwise. " +
		"With a separator, each item of a list is mapped.",
	examples: []example{{`Map('rating', 'Hot')`, `'1'`}, {`Map('rating', 'Hot; Warm', ';')`, `'1;2'`}},
}

// A mapping is one use of a value map.
type mapping struct {
	*valuemap.Map
	separator string
}

func (c *checker) valueMap(at int, args []term) term {
	name, use := args[0].value.Raw(), new(mapping)
	if len(args) > 2 {
		use.separator = args[2].value.Raw()
	}
	if c.spec.OpenMap != nil {
		m, err := c.spec.OpenMap(name)
		if err != nil {
			return c.report(fault.At(c.pos(args[0].at), err))
		}
		use.Map = m
		if !slices.Contains(c.prog.maps, m) {
			c.prog.maps = append(c.prog.maps, m)
		}
	}
	n := &node{op: opMap, kind: data.Text, mapping: use, needs: needs{connections: []string{mapsConnection}}}
	return c.add(at, fmt.Sprintf("map %q %q", name, use.separator), n, args[1])
}

// Maps returns the value maps that the formulas use.
func (p *Program) Maps() []*valuemap.Map { return p.maps }

// mapList maps a row's value or, with a separator, each item in it.
func (f *frame) mapList(n *node, row int, v data.Value) data.Value {
	separator := n.mapping.separator
	if separator == "" || v.Kind() != data.Text || strings.TrimSpace(v.Raw()) == "" {
		return f.mapValue(n, row, v)
	}
	var bad data.Value
	list := f.scratch
	for item := range strings.SplitSeq(v.Raw(), separator) {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		mapped := f.mapValue(n, row, data.TextValue(item))
		switch {
		case mapped.Kind() == data.Bad && bad.Absent():
			bad = mapped // the other items may be misses too
		case mapped.Kind() == data.Text && len(list) > 0:
			list = append(append(list, separator...), mapped.Raw()...)
		case mapped.Kind() == data.Text:
			list = append(list, mapped.Raw()...)
		}
	}
	if !bad.Absent() || len(list) == 0 {
		return bad
	}
	return f.text(list)
}

func (f *frame) mapValue(n *node, row int, v data.Value) data.Value {
	mapped, missed := n.mapping.Apply(v)
	if f.env.Watch != nil && !stops(v) && (missed || f.env.WatchHits) {
		f.env.Watch(Answer{Row: row, Map: n.mapping.Name(), Key: []data.Value{v}, Missed: missed, Values: []data.Value{mapped}, Columns: n.columns})
	}
	return mapped
}
