package xslt

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A function is one that an expression can call.
type function struct {
	kind        kind
	least, most int // arguments
	// onFocus makes the node in focus the argument, where there is none.
	onFocus bool
	// onNodes requires the first argument to be a node-set.
	onNodes bool
	call    func(r *Runner, f focus, args []expr) value
}

func (p *parser) call(name *xmltree.Name, args []expr) expr {
	fn := p.function(name)
	switch {
	case fn.call == nil && name.Space != "":
		p.impure++
		return p.compiler.extension(p.element, name, args)
	case fn.call == nil:
		p.fail("the function %s() is not supported", name.Qualified)
	case len(args) < fn.least || len(args) > fn.most:
		p.fail("%s() cannot take %d arguments", name.Qualified, len(args))
	case len(args) == 0 && fn.onFocus:
		args = []expr{new(path).expr()}
	case fn.onNodes:
		p.needNodes(args[0])
	}
	switch name.Local {
	case "string":
		if args[0].literal != nil {
			return constant(textValue(args[0].literal.string()))
		}
		arg := args[0].eval // generated maps wrap every argument in it
		return expr{kind: text, eval: func(r *Runner, f focus) value { return textValue(arg(r, f).string()) }}
	case "position", "last":
		p.positional++
	case "current":
		p.impure++
	case "key", "format-number", "document":
		p.checkLiteral(name.Local, args)
	}
	return expr{kind: fn.kind, eval: func(r *Runner, f focus) value { return fn.call(r, f, args) }}
}

// function returns the function of that name, or one with no call.
func (s scope) function(name *xmltree.Name) function {
	switch name.Space {
	case "":
	case msxslSpace, "http://exslt.org/common":
		if name.Local == "node-set" {
			return function{kind: nodeSet, least: 1, most: 1, call: toNodeSet}
		}
		fallthrough
	default:
		return function{}
	}
	for _, library := range []func(string) function{nodeFunction, stringFunction, scalarFunction, s.mapFunction} {
		if fn := library(name.Local); fn.call != nil {
			return fn
		}
	}
	return function{}
}

func nodeFunction(name string) function {
	naming := func(part func(*xmltree.Name) string) function {
		return function{kind: text, most: 1, onFocus: true, onNodes: true, call: func(r *Runner, f focus, args []expr) value {
			if nodes := r.set(args[0].eval(r, f)); len(nodes) > 0 {
				return textValue(part(nodes[0].Name()))
			}
			return textValue("")
		}}
	}
	switch name {
	case "last":
		return function{kind: number, call: func(_ *Runner, f focus, _ []expr) value { return numberValue(float64(f.size)) }}
	case "position":
		return function{kind: number, call: func(_ *Runner, f focus, _ []expr) value { return numberValue(float64(f.position)) }}
	case "current":
		return function{kind: nodeSet, call: func(r *Runner, _ focus, _ []expr) value { return nodesValue(r.only(r.current)) }}
	case "count":
		return function{kind: number, least: 1, most: 1, onNodes: true, call: func(r *Runner, f focus, args []expr) value {
			return numberValue(float64(len(r.set(args[0].eval(r, f)))))
		}}
	case "sum":
		return function{kind: number, least: 1, most: 1, onNodes: true, call: sum}
	case "id":
		return function{kind: nodeSet, least: 1, most: 1, call: byID}
	case "lang":
		return function{kind: boolean, least: 1, most: 1, call: inLanguage}
	case "name":
		return naming(func(n *xmltree.Name) string { return n.Qualified })
	case "local-name":
		return naming(func(n *xmltree.Name) string { return n.Local })
	case "namespace-uri":
		return naming(func(n *xmltree.Name) string { return n.Space })
	}
	return function{}
}

func stringFunction(name string) function {
	unary := func(k kind, apply func(string) value) function {
		return function{kind: k, most: 1, onFocus: true, call: func(r *Runner, f focus, args []expr) value {
			return apply(args[0].eval(r, f).string())
		}}
	}
	binary := func(k kind, apply func(a, b string) value) function {
		return function{kind: k, least: 2, most: 2, call: func(r *Runner, f focus, args []expr) value {
			return apply(args[0].eval(r, f).string(), args[1].eval(r, f).string())
		}}
	}
	switch name {
	case "string":
		return unary(text, textValue)
	case "string-length":
		return unary(number, func(s string) value { return numberValue(float64(utf8.RuneCountInString(s))) })
	case "normalize-space":
		return function{kind: text, most: 1, onFocus: true, call: func(r *Runner, f focus, args []expr) value {
			s := strings.TrimFunc(args[0].eval(r, f).string(), isSpace)
			if normal := normalizeSpace(s); normal != s {
				return r.made(normal)
			}
			return textValue(s)
		}}
	case "starts-with":
		return binary(boolean, func(a, b string) value { return boolValue(strings.HasPrefix(a, b)) })
	case "contains":
		return binary(boolean, func(a, b string) value { return boolValue(strings.Contains(a, b)) })
	case "substring-before":
		return binary(text, func(a, b string) value { return textValue(a[:max(strings.Index(a, b), 0)]) })
	case "substring-after":
		return binary(text, func(a, b string) value {
			_, after, _ := strings.Cut(a, b)
			return textValue(after)
		})
	case "concat":
		return function{kind: text, least: 2, most: math.MaxInt, call: concat}
	case "substring":
		return function{kind: text, least: 2, most: 3, call: substring}
	case "translate":
		return function{kind: text, least: 3, most: 3, call: translate}
	}
	return function{}
}

func scalarFunction(name string) function {
	unary := func(k kind, apply func(value) value) function {
		return function{kind: k, least: 1, most: 1, call: func(r *Runner, f focus, args []expr) value {
			return apply(args[0].eval(r, f))
		}}
	}
	numeric := func(apply func(float64) float64) function {
		return unary(number, func(v value) value { return numberValue(apply(v.number())) })
	}
	switch name {
	case "true", "false":
		return function{kind: boolean, call: func(*Runner, focus, []expr) value { return boolValue(name == "true") }}
	case "boolean":
		return unary(boolean, func(v value) value { return boolValue(v.bool()) })
	case "not":
		return unary(boolean, func(v value) value { return boolValue(!v.bool()) })
	case "number":
		fn := numeric(func(n float64) float64 { return n })
		fn.least, fn.onFocus = 0, true
		return fn
	case "floor":
		return numeric(math.Floor)
	case "ceiling":
		return numeric(math.Ceil)
	case "round":
		return numeric(round)
	}
	return function{}
}

func sum(r *Runner, f focus, args []expr) value {
	total := 0.0
	for _, n := range r.set(args[0].eval(r, f)) {
		total += parseNumber(n.Value())
	}
	return numberValue(total)
}

// eachString visits the text of each node of a node-set, or else the value as a string.
func (v value) eachString(visit func(string)) {
	if !v.hasNodes() {
		visit(v.string())
	}
	for _, n := range v.nodes() {
		visit(n.Value())
	}
}

// byID goes by xml:id, since no DTD that could declare other ids is read.
func byID(r *Runner, f focus, args []expr) value {
	if f.node.HasUnreadDTD() {
		r.fail("id() needs the document's DTD, which is not read; use xsl:key", "")
	}
	var ids []string
	args[0].eval(r, f).eachString(func(s string) { ids = append(ids, strings.FieldsFunc(s, isSpace)...) })
	start := len(r.nodes)
	descendant.walk(f.node.Root(), func(n node) bool {
		if id, ok := n.Attribute(xmltree.XMLSpace, "id"); ok && slices.Contains(ids, id) {
			r.nodes = append(r.nodes, n)
		}
		return true
	})
	return nodesValue(r.nodes[start:])
}

// inherited returns an attribute such as xml:lang, from the nearest element that has it.
func inherited(n node, local string) (value string, ok bool) {
	for ; n.Exists() && !ok; n = n.Parent() {
		value, ok = n.Attribute(xmltree.XMLSpace, local)
	}
	return value, ok
}

func inLanguage(r *Runner, f focus, args []expr) value {
	language, ok := inherited(f.node, "lang")
	return boolValue(ok && strings.HasPrefix(strings.ToLower(language)+"-", strings.ToLower(args[0].eval(r, f).string())+"-"))
}

func normalizeSpace(s string) string {
	s = strings.TrimFunc(s, isSpace)
	if strings.Contains(s, "  ") || strings.ContainsAny(s, "\t\r\n") {
		return strings.Join(strings.FieldsFunc(s, isSpace), " ")
	}
	return s
}

func concat(r *Runner, f focus, args []expr) value {
	b := make([]byte, 0, 128)
	for i := range args {
		s := args[i].eval(r, f).string()
		if len(b)+len(s) > MaxString {
			r.tooLarge("a string", MaxString)
		}
		b = append(b, s...)
	}
	return r.made(string(b))
}

func substring(r *Runner, f focus, args []expr) value {
	s, first, end := args[0].eval(r, f).string(), round(args[1].eval(r, f).number()), math.Inf(1)
	if len(args) == 3 {
		end = first + round(args[2].eval(r, f).number())
	}
	if !(first < end) { // either may be NaN
		return textValue("")
	}
	// offset returns where in s the character at a position starts.
	offset := func(position float64) int {
		if position <= float64(len(s)) {
			for i := range s {
				position--
				if position < 1 {
					return i
				}
			}
		}
		return len(s)
	}
	return textValue(s[offset(first):offset(end)])
}

func translate(r *Runner, f focus, args []expr) value {
	s, from, to := args[0].eval(r, f).string(), args[1].eval(r, f).string(), args[2].eval(r, f).string()
	bytewise := utf8.RuneCountInString(from)+utf8.RuneCountInString(to) == len(from)+len(to)
	return r.made(strings.Map(func(c rune) rune {
		i := strings.IndexRune(from, c)
		switch {
		case i < 0:
			return c
		case bytewise && i < len(to):
			return rune(to[i])
		}
		i = utf8.RuneCountInString(from[:i])
		for _, replacement := range to {
			i--
			if i < 0 {
				return replacement
			}
		}
		return -1
	}, s))
}
