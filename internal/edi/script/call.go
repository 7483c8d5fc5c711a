package script

import (
	"slices"
	"strings"
)

// dotted returns a name such as System.Math, or "" if n is more than names with dots between them.
func (c *compiler) dotted(n *node) string {
	if n.form == nameForm {
		v, _ := c.lookUp(n.text)
		if v == nil {
			return n.text
		}
	}
	if n.form != memberForm {
		return ""
	}
	owner := c.dotted(n.parts[0])
	if owner == "" || c.types.find(owner, nil) != nil {
		return ""
	}
	return owner + "." + n.text
}

// owner compiles what stands before the dot of n. For a type, it has no eval.
func (c *compiler) owner(n *node) expr {
	name := c.dotted(n.parts[0])
	if name == "" {
		return c.expr(n.parts[0])
	}
	t := c.types.find(name, nil)
	if t == nil {
		refuse(n.at, "%s.%s is not supported", name, n.text)
	}
	return expr{typ: t}
}

func (n *node) isOfThis() bool {
	return n.form == memberForm && n.parts[0].form == wordForm && n.parts[0].text == "this"
}

func (c *compiler) member(n *node) expr {
	if n.isOfThis() {
		return c.named(n, c.fieldNames[n.text], true)
	}
	owner := c.owner(n)
	value, isConstant := owner.typ.constants[n.text]
	if isConstant && owner.eval == nil {
		return constant(Value{typ: owner.typ, n: value})
	}
	return c.callMember(n, owner, n.text)
}

func (c *compiler) exprs(nodes []*node) (all []expr) {
	for _, n := range nodes {
		all = append(all, c.expr(n))
	}
	return all
}

func (c *compiler) call(n *node) expr {
	callee := n.parts[0]
	if callee.form == memberForm && !callee.isOfThis() {
		owner := c.owner(callee)
		return c.callMember(callee, owner, callee.text+"()", c.exprs(n.parts[1:])...)
	}
	methods := c.methods[callee.text]
	if methods == nil {
		refuse(n.at, "the script has no method %s", callee.text)
	}
	var signatures []signature
	for _, m := range methods {
		signatures = append(signatures, m.signature)
	}
	chosen, args := c.choose(n, callee.text, signatures, c.exprs(n.parts[1:]))
	target := methods[chosen]
	c.method.callees = append(c.method.callees, target)
	return expr{typ: target.result, eval: func(m *Machine) Value {
		frame := m.push(target.frameSize)
		for i, arg := range args {
			frame[i] = arg(m)
		}
		return m.invoke(target, frame)
	}}
}

// callMember compiles the use of a member of the library. The name of a method ends in ().
func (c *compiler) callMember(n *node, owner expr, name string, given ...expr) expr {
	static := owner.eval == nil
	if static && owner.typ.name == "Array" && len(given) > 0 && given[0].typ.name == "[]" {
		return c.callMember(n, given[0], "Array."+name, given[1:]...) // generic in the type of its array
	}
	members := c.members(owner.typ, name, static)
	title := owner.typ.String() + "." + strings.TrimSuffix(name, "()")
	if members == nil {
		refuse(n.at, "%s is not supported", title)
	}
	var signatures []signature
	for _, m := range members {
		signatures = append(signatures, m.signature)
	}
	chosen, args := c.choose(n, title, signatures, given)
	member := members[chosen]
	if static && owner.typ == regexType {
		c.checkPattern(n, member, given)
	}
	if static && owner.typ == cultureType {
		checkCulture(n, given)
	}
	if member.fixed != nil {
		return constant(*member.fixed)
	}
	args = member.spaced(args)
	if !static {
		args = slices.Insert(args, 0, func(m *Machine) Value { return owner.eval(m).present() })
	}
	run, result := member.run, member.result
	mayBeNamed := func(e expr) bool { return e.typ == cultureType && e.literal == nil }
	if slices.ContainsFunc(given, mayBeNamed) {
		run = localized(owner.typ, name, run)
	}
	return expr{typ: result, eval: func(m *Machine) Value {
		values := m.push(len(args))
		for i, arg := range args {
			values[i] = arg(m)
		}
		v := run(invocation{m, values, result})
		m.pop(len(args))
		return v
	}}
}

// A candidate is one way in which arguments fit a signature.
type candidate struct {
	index int
	// types are those that the arguments are converted to.
	types []*class
	// spread is set if the last arguments are the items of an array.
	spread bool
	// loose counts against it in a tie.
	loose bool
}

func fit(s signature, args []expr, spread bool) (k candidate, ok bool) {
	params := s.params
	if spread {
		last := len(params) - 1
		item := parameter{typ: params[last].typ.args[0]}
		params = slices.Concat(params[:last], slices.Repeat([]parameter{item}, max(len(args)-last, 0)))
	}
	if len(args) > len(params) || slices.ContainsFunc(params[len(args):], func(p parameter) bool { return p.otherwise == nil }) {
		return k, false
	}
	for i, arg := range args {
		p := params[i]
		if arg.byRef != p.byRef || !arg.fits(p.typ) || p.byRef && arg.typ != p.typ {
			return k, false
		}
		k.types = append(k.types, p.typ)
	}
	k.spread, k.loose = spread, spread || len(args) < len(params)
	return k, true
}

// beats reports whether C# prefers one candidate to another.
func (k candidate) beats(other candidate, args []expr) bool {
	better := false
	for i, t := range k.types {
		switch u := other.types[i]; {
		case t == u:
		case t == args[i].typ || u != args[i].typ && t.widens(u):
			better = true
		case u == args[i].typ || u.widens(t):
			return false
		}
	}
	return better || slices.Equal(k.types, other.types) && !k.loose && other.loose
}

// choose picks the overload that C# does, and compiles a value for each of its parameters.
func (c *compiler) choose(n *node, title string, signatures []signature, args []expr) (index int, values []evaluator) {
	var candidates []candidate
	for i, s := range signatures {
		k, ok := fit(s, args, false)
		if !ok && s.variadic {
			k, ok = fit(s, args, true)
		}
		if ok {
			k.index = i
			candidates = append(candidates, k)
		}
	}
	for _, k := range candidates {
		rival := func(other candidate) bool { return other.index != k.index && !k.beats(other, args) }
		if !slices.ContainsFunc(candidates, rival) {
			return k.index, c.arguments(n, signatures[k.index], k, args)
		}
	}
	var types []string
	for _, arg := range args {
		types = append(types, arg.typ.String())
	}
	refuse(n.at, "%s(%s) is not supported", title, strings.Join(types, ", "))
	return 0, nil
}

func (c *compiler) arguments(n *node, s signature, k candidate, args []expr) (values []evaluator) {
	for i, arg := range args {
		values = append(values, c.convert(n, arg, k.types[i]).eval)
	}
	single := len(s.params)
	if k.spread {
		single--
	}
	for len(values) < single {
		values = append(values, s.params[len(values)].otherwise.eval)
	}
	if k.spread {
		return append(values[:single:single], arrayOf(s.params[single].typ, values[single:]).eval)
	}
	return values
}
