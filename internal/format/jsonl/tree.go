package jsonl

import (
	"regexp"
	"strconv"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
)

// A node is a place within a row: the row itself, a member or an item.
type node struct {
	id int
	// key is the member's name, and name its path from the row.
	key, name string
	// spelled is the key with its quotes and its colon, unless it needs an escape.
	spelled string
	members map[string]*node
	items   map[int]*node
	// order has the members as they were first met. Rows mostly repeat it, and
	// following it saves a search. rank is this node's own index in its parent's.
	order []*node
	rank  int
	// whole means that a column names it, so that an object here is wanted as text.
	whole bool

	// What the rows hold here.
	seen bool
	kind data.Kind
}

// A tree is every place that is known. Its first node is the row.
type tree []*node

func (t *tree) add(n *node) *node {
	n.id = len(*t)
	*t = append(*t, n)
	return n
}

func (t *tree) member(parent *node, key string) *node {
	if n := parent.members[key]; n != nil {
		return n
	}
	n := t.add(&node{key: key, name: key, rank: len(parent.order)})
	if plainUntil([]byte(key), 0) == len(key) {
		n.spelled = `"` + key + `":`
	}
	if parent.id != 0 {
		n.name = parent.name + "." + key
	}
	if parent.members == nil {
		parent.members = map[string]*node{}
	}
	parent.members[key], parent.order = n, append(parent.order, n)
	return n
}

func (t *tree) item(parent *node, index int) *node {
	if parent.items == nil {
		parent.items = map[int]*node{}
	}
	if parent.items[index] == nil {
		parent.items[index] = t.add(&node{})
	}
	return parent.items[index]
}

func (t tree) tooWide() bool { return len(t) > 2*format.MaxColumns+1 }

// absorb adds to n what another tree knows of the same place.
func (t *tree) absorb(n, other *node) {
	n.whole, n.seen, n.kind = n.whole || other.whole, n.seen || other.seen, format.Widen(n.kind, other.kind)
	for _, m := range other.order {
		t.absorb(t.member(n, m.key), m)
	}
	for index, item := range other.items {
		t.absorb(t.item(n, index), item)
	}
}

func (t tree) clone() tree {
	c := tree{&node{}}
	c.absorb(c[0], t[0])
	return c
}

// at returns the node at the end of a path, and adds it if it is new.
func (t *tree) at(path []step) *node {
	n := (*t)[0]
	for _, s := range path {
		if s.index < 0 {
			n = t.member(n, s.key)
		} else {
			n = t.item(n, s.index)
		}
	}
	return n
}

// leaves appends the places under n that need a column, depth first.
func (n *node) leaves(columns []*node) []*node {
	for _, m := range n.order {
		within := m.leaves(nil)
		if m.seen && (m.kind != data.Null || within == nil) {
			columns = append(columns, m)
		}
		columns = append(columns, within...)
	}
	return columns
}

// A step of a path is an index or, if that is negative, a key.
type step struct {
	key   string
	index int
}

var (
	pathRoot = regexp.MustCompile(`^(\$$|\.$|\$[.[])`)
	pathStep = regexp.MustCompile(`^(?:\.?([^.[]+)|\.?\[(?:(\d{1,9})|"([^"]*)"|'([^']*)')\])`)
)

// parsePath reads a path such as address.city, lines[0].sku or ["a.b"].
func parsePath(text string) (path []step, err error) {
	rest := text
	if pathRoot.MatchString(rest) {
		rest = rest[1:]
	}
	for rest != "" {
		m := pathStep.FindStringSubmatch(rest)
		if m == nil {
			return nil, fault.Invalidf(fault.Pos{}, "%q is not a path in JSON", text).WithFix(`write it as address.city, lines[0].sku or ["a.b"]`)
		}
		s := step{key: m[1] + m[3] + m[4], index: -1}
		if m[2] != "" {
			s.index, _ = strconv.Atoi(m[2]) // it is a few digits
		}
		path, rest = append(path, s), rest[len(m[0]):]
	}
	return path, nil
}
