package xml

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
)

const fixRows = "set rows to the path of the element that gives a row (--rows for copy)"

// A source is a node that gives a column its value.
type source struct {
	node *node
	// picks say which of the repeats on the way to it are meant.
	picks []pick
	// scope is the row's element, or the ancestor of it that the path climbs to.
	scope *node
}

type pick struct{ depth, nth int }

// A column has a source for each node that its path can mean.
type column struct {
	name    string
	sources []source
}

// is reports whether a step of a path names the node, with or without its prefix.
func (n *node) is(step string) bool { return n.name == step || n.local() == step }

func (n *node) local() string {
	if n.isAttribute() {
		return "@" + Local(n.name[1:])
	}
	return Local(n.name)
}

// findRows returns the element whose path ends as given, or nil if there is none.
func (t tree) findRows(f format.File) (*node, error) {
	absolute := strings.HasPrefix(f.Rows, "/") && !strings.HasPrefix(f.Rows, "//")
	steps := strings.Split(strings.Trim(f.Rows, "/"), "/")
	var found []*node
	var names []string
	for _, n := range t[1:] {
		at, left := n, len(steps)
		for left > 0 && at.parent != nil && at.is(steps[left-1]) {
			at, left = at.parent, left-1
		}
		if left == 0 && (!absolute || at.parent == nil) && !n.isAttribute() {
			found = append(found, n)
		}
		if len(n.children) > 0 {
			names = append(names, n.local())
		}
	}
	switch {
	case len(found) > 1:
		return nil, eitherOf(f, found[0], found[1])
	case len(found) == 1:
		return found[0], nil
	}
	// A document with no rows is told from a mistyped name by having nothing else that looks like one.
	if guess, err := t.guessRows(f); guess != nil || err != nil {
		return nil, fault.NoSuch(fault.Pos{File: f.Name}, "the document", "element", f.Rows, slices.Compact(slices.Sorted(slices.Values(names))))
	}
	return nil, nil
}

// guessRows returns the outermost element that repeats and has parts, or the
// one that stands where such would. It is nil if there are no rows.
func (t tree) guessRows(f format.File) (*node, error) {
	for n := t[0].children[0]; ; {
		// The elements within n are fields of plain text, or else have parts.
		var fields, repeating, single, holding []*node
		for _, c := range n.children {
			switch {
			case c.isAttribute(), c.isSchema():
			case len(c.children) == 0:
				fields = append(fields, c)
			case c.most > 1:
				repeating = append(repeating, c)
			default:
				single = append(single, c)
				if c.holdsRepeats() {
					holding = append(holding, c)
				}
			}
		}
		root, filled := n.depth == 1, slices.ContainsFunc(fields, func(c *node) bool { return c.hasText })
		switch repeats := slices.Concat(repeating, holding); {
		case filled && !root && repeats != nil:
			return nil, eitherOf(f, n, repeats[0])
		case len(repeating) > 1:
			return nil, eitherOf(f, repeating[0], repeating[1])
		case len(repeating) == 1:
			return repeating[0], nil
		case filled && !root:
			return n, nil
		case len(holding) == 1:
			n = holding[0]
		case len(single) == 1 && !filled:
			n = single[0]
		case single != nil:
			return nil, eitherOf(f, n, single[0])
		case filled && len(fields) == 1:
			return fields[0], nil
		case filled, !root && fields == nil:
			return n, nil
		default:
			return nil, nil
		}
	}
}

func eitherOf(f format.File, a, b *node) error {
	return f.Errorf(0, "the rows could be %s or %s", a.path(), b.path()).WithFix("%s", fixRows)
}

func (n *node) holdsRepeats() bool {
	return slices.ContainsFunc(n.children, func(c *node) bool { return !c.isSchema() && (c.most > 1 && len(c.children) > 0 || c.holdsRepeats()) })
}

// isSchema reports whether the element describes the rows, as the one in an export of a .NET DataSet does.
func (n *node) isSchema() bool {
	return strings.EqualFold(n.local(), "schema") && slices.ContainsFunc(n.children, func(c *node) bool {
		return slices.Contains([]string{"element", "complexType", "ElementType"}, c.local())
	})
}

// beside returns the paths of the outermost nodes that hold text and lie outside the row.
func beside(row *node) (paths []string) {
	for on := row; on.depth > 1; on = on.parent {
		for _, c := range on.parent.children {
			// The root's attributes describe the document, as its version does.
			if c != on && !c.isSchema() && c.holdsText() && (on.depth > 2 || !c.isAttribute()) {
				paths = append(paths, c.path())
			}
		}
	}
	return paths
}

func (n *node) holdsText() bool {
	return n.hasText || slices.ContainsFunc(n.children, (*node).holdsText)
}

// allColumns appends a column for each text within the source's node, named as
// address.city or phone[2]. It stops once there are too many.
func allColumns(columns []column, name string, from source) []column {
	n := from.node
	if n.hasText || len(n.children) == 0 {
		own := name
		if own == "" {
			own = n.local()
		}
		columns = append(columns, column{own, []source{from}})
	}
	if name != "" {
		name += "."
	}
	// The prefix and the @ are kept only where they tell two names apart.
	shorten := func(c *node) string { return Local(strings.TrimPrefix(c.name, "@")) }
	uses := map[string]int{}
	for _, c := range n.children {
		uses[shorten(c)]++
	}
	for _, c := range n.children {
		short := shorten(c)
		if uses[short] > 1 {
			short = c.name
		}
		for nth := 1; nth <= c.most && len(columns) <= format.MaxColumns; nth++ {
			next, numbered := source{c, from.picks, from.scope}, name+short
			if c.most > 1 {
				next.picks = append(slices.Clip(from.picks), pick{c.depth, nth})
			}
			if nth > 1 {
				numbered += "[" + strconv.Itoa(nth) + "]"
			}
			columns = allColumns(columns, numbered, next)
		}
	}
	return columns
}

var pathStep = regexp.MustCompile(`^(@?[^\s/@[\]()*]+)(?:\[([1-9]\d{0,8})\])?$`)

// follow returns what a path such as address/@type, phone[2] or ../number means within a row.
func follow(row *node, path string) ([]source, error) {
	sources := []source{{node: row, scope: row}}
	for step := range strings.SplitSeq(path, "/") {
		if step == "." || step == "text()" {
			continue
		}
		m := pathStep.FindStringSubmatch(step)
		if m == nil {
			return nil, fault.Invalidf(fault.Pos{}, "%q is not a path within a row of XML", path).
				WithFix("write it as name, address/city, @id, phone[2] or ../number")
		}
		var next []source
		for _, s := range sources {
			if step == ".." && s.node == s.scope && s.node.depth > 1 {
				next = append(next, source{node: s.node.parent, scope: s.node.parent})
			}
			for _, c := range s.node.children {
				if found := (source{c, slices.Clip(s.picks), s.scope}); c.is(m[1]) {
					if nth, err := strconv.Atoi(m[2]); err == nil {
						found.picks = append(found.picks, pick{c.depth, nth})
					}
					next = append(next, found)
				}
			}
		}
		sources = next
	}
	return sources, nil
}
