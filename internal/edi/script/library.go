package script

import (
	"slices"
	"strings"
	"sync"
)

// An invocation is a call of a member of the library.
type invocation struct {
	*Machine
	// args start with the object, unless the member is static. One that was left out is null.
	args []Value
	// typ is that of the result.
	typ *class
}

// text returns an argument that is a string, and must not be null.
func (c invocation) text(i int) string {
	s := c.args[i].required().Text()
	c.spend(len(s))
	return s
}

func (c invocation) int(i int) int { return c.args[i].int() }

// or returns a number, or another if the argument was left out.
func (c invocation) or(i, otherwise int) int {
	if c.args[i].isNull() {
		return otherwise
	}
	return c.int(i)
}

type native = func(invocation) Value

// A definition is a member of the library as it is written down.
type definition struct {
	result string
	params []string
	run    native
	fixed  *Value // the value of a constant
}

// A library has definitions by keys such as "static int.Parse()".
type library map[string][]definition

// standard is all that a script can reach.
var standard = sync.OnceValue(func() library {
	l := library{}
	l.addObjects()
	l.addCultures()
	l.addBytes()
	l.addText()
	l.addSearches()
	l.addBuilders()
	l.addNumbers()
	l.addMath()
	l.addDates()
	l.addLists()
	l.addTables()
	l.addRegexes()
	return l
})

// add defines a member by its declaration in C#, without the names of its
// parameters. One that ends in ? makes an overload with it and one without, and
// "This" is the type that has the member.
func (l library) add(declaration string, run native) { l.define(declaration, definition{run: run}) }

// addConstant defines a static member whose value never changes.
func (l library) addConstant(name string, v Value) {
	l.define("static "+v.typ.name+" "+name, definition{fixed: &v})
}

func (l library) define(declaration string, d definition) {
	rest, static := strings.CutPrefix(declaration, "static ")
	d.result, rest, _ = strings.Cut(rest, " ")
	key, list, isMethod := strings.Cut(strings.TrimSuffix(rest, ")"), "(")
	if list != "" {
		d.params = strings.Split(list, ", ")
	}
	if isMethod && !strings.HasSuffix(key, "[]") {
		key += "()"
	}
	if static {
		key = "static " + key
	}
	l[key] = append(l[key], d)
}

// A member is one overload of a definition, for one type.
type member struct {
	signature
	run   native
	fixed *Value
	// places has the parameter of the definition that each of its own is.
	places []int
	// width is how many parameters the definition has.
	width int
}

// spaced returns arguments in the places of the definition, with null for those that the overload lacks.
func (m member) spaced(args []evaluator) []evaluator {
	all := slices.Repeat([]evaluator{constant(Value{}).eval}, m.width)
	for i, place := range m.places {
		all[place] = args[i]
	}
	return all
}

// members returns the overloads of a member of a type, or of the nearest base that has any.
func (c *compiler) members(t *class, name string, static bool) (found []member) {
	owners := []string{t.name, t.family()}
	for base := t.base; base != nil; base = base.base {
		owners = append(owners, base.name)
	}
	prefix := "static "
	if !static {
		prefix = ""
		if t != voidType && (name != "ToString()" || t.hasText()) {
			owners = append(owners, "object")
		}
	}
	for _, owner := range owners {
		for _, d := range standard()[prefix+owner+"."+name] {
			found = append(found, c.overloads(d, t)...)
		}
		if found != nil {
			break
		}
	}
	return found
}

// overloads returns a member for each choice among a definition's optional parameters.
func (c *compiler) overloads(d definition, owner *class) []member {
	find := func(written string) *class {
		if written == "This" {
			return owner
		}
		return c.types.find(written, owner.args)
	}
	all := []member{{signature: signature{result: find(d.result)}, run: d.run, fixed: d.fixed, width: len(d.params)}}
	for place, written := range d.params {
		written, optional := strings.CutSuffix(written, "?")
		written, byRef := strings.CutPrefix(written, "out ")
		written, variadic := strings.CutPrefix(written, "params ")
		var without []member
		if optional {
			without = slices.Clone(all)
		}
		for i := range all {
			m := &all[i]
			m.params = append(slices.Clip(m.params), parameter{typ: find(written), byRef: byRef})
			m.places, m.variadic = append(slices.Clip(m.places), place), variadic
		}
		all = append(all, without...)
	}
	// Of two optional parameters of one type, a lone argument is for the first.
	var distinct []member
	for _, m := range all {
		i := slices.IndexFunc(distinct, func(other member) bool { return slices.Equal(m.params, other.params) })
		switch {
		case i < 0:
			distinct = append(distinct, m)
		case slices.Compare(m.places, distinct[i].places) < 0:
			distinct[i] = m
		}
	}
	return distinct
}
