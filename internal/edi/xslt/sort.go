package xslt

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// A sortKey is a compiled xsl:sort.
type sortKey struct {
	selected                         expr
	dataType, order, lang, caseOrder func(*Runner, focus) string
}

// selection compiles the select attribute of e, with its xsl:sort elements.
// It also returns the paths that the attribute consists of, if it does.
func (c *compiler) selection(e node, source string, sorts []node) (func(*Runner, focus) []node, []*path) {
	selected, _ := c.parse(e, source)
	if selected.kind != nodeSet && selected.kind != anyKind {
		c.fail(e, "%s selects %v, and not nodes", e.Name().Qualified, selected.kind)
	}
	var keys []sortKey
	for _, s := range sorts {
		c.checkAttributes(s)
		var by expr
		c.within(selected.paths, func() { by, _ = c.parse(s, optional(s, "select", ".")) })
		keys = append(keys, sortKey{
			selected: by,
			dataType: c.oneOf(s, "data-type", "text", "number"), order: c.oneOf(s, "order", "ascending", "descending"),
			lang: c.setting(s, "lang", "en"), caseOrder: c.oneOf(s, "case-order", "", "lower-first", "upper-first"),
		})
	}
	return func(r *Runner, f focus) []node {
		nodes := r.set(selected.eval(r, f))
		if keys == nil || len(nodes) < 2 {
			return nodes
		}
		return r.sorted(nodes, keys, f)
	}, selected.paths
}

// oneOf compiles a value template that must give one of some values, of which the first is the default.
func (c *compiler) oneOf(e node, attribute string, values ...string) func(*Runner, focus) string {
	if !strings.Contains(optional(e, attribute, ""), "{") {
		value := c.choice(e, attribute, values...)
		return func(*Runner, focus) string { return value }
	}
	setting := c.setting(e, attribute, "")
	return func(r *Runner, f focus) string {
		value := setting(r, f)
		if !slices.Contains(values, value) {
			r.fail("xsl:sort has an unsupported "+attribute, strconv.Quote(value))
		}
		return value
	}
}

// A sortValue is what one key gives for one node: a number or else text.
type sortValue struct {
	n float64
	s string
}

// sorted returns the nodes in the order of the keys. Ties keep their order.
func (r *Runner) sorted(nodes []node, keys []sortKey, f focus) []node {
	values := make([]sortValue, len(nodes)*len(keys))
	directions := make([]int, len(keys))
	for k, key := range keys {
		lang := key.lang(r, f)
		if lang == "" {
			r.fail("xsl:sort has an empty lang", "")
		}
		numeric, collated := key.dataType(r, f) == "number", collation(lang, key.caseOrder(r, f))
		directions[k] = 1
		if key.order(r, f) == "descending" {
			directions[k] = -1
		}
		for i, n := range nodes {
			before := len(r.nodes)
			r.current = n
			if v := key.selected.eval(r, focus{n, i + 1, len(nodes)}); numeric {
				values[i*len(keys)+k].n = v.number()
			} else {
				values[i*len(keys)+k].s = collated(v.string())
			}
			r.nodes = r.nodes[:before] // but keep any tree, whose text may be the value
		}
		r.current = f.node
	}
	order := make([]int, len(nodes))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		for k, direction := range directions {
			a, b := values[i*len(keys)+k], values[j*len(keys)+k]
			if c := cmp.Or(cmp.Compare(a.n, b.n), strings.Compare(a.s, b.s)); c != 0 { // NaN comes first
				return c * direction
			}
		}
		return i - j
	})
	start := len(r.nodes)
	for _, i := range order {
		r.nodes = append(r.nodes, nodes[i])
	}
	return r.nodes[start:]
}

// collation returns what turns text into bytes that sort as a language does.
// English sorts as .NET's invariant culture does.
func collation(lang, caseOrder string) func(string) string {
	key := func(s string) string { return dotnet.SortKey(s, false) }
	if lang != "en" && !strings.HasPrefix(lang, "en-") {
		collator := collate.New(language.Make(lang))
		var buf collate.Buffer
		key = func(s string) string {
			buf.Reset()
			return string(collator.KeyFromString(&buf, s))
		}
	}
	return func(s string) string {
		if caseOrder == "upper-first" {
			s = strings.Map(swapCase, s) // the collator puts lower case first
		}
		return key(s)
	}
}

func swapCase(c rune) rune {
	if unicode.IsUpper(c) {
		return unicode.ToLower(c)
	}
	return unicode.ToUpper(c)
}
