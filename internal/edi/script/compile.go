package script

import (
	"slices"

	"github.com/sluice/sluice/internal/fault"
)

// A signature is what a method takes and gives.
type signature struct {
	result *class
	params []parameter
	// variadic is set if the last parameter is an array whose items may be given one by one.
	variadic bool
}

type parameter struct {
	typ   *class
	byRef bool
	// otherwise is its value when it is left out, if it may be.
	otherwise *expr
}

// A method is one that the script defines.
type method struct {
	signature
	name      string
	at        *fault.Pos
	body      statement
	frameSize int

	namesField bool
	callees    []*method
}

// usesFields reports whether the method, or any that it leads to, names a field.
func (m *method) usesFields(seen map[*method]bool) bool {
	if seen[m] {
		return false
	}
	seen[m] = true
	return m.namesField || slices.ContainsFunc(m.callees, func(callee *method) bool { return callee.usesFields(seen) })
}

// A variable is a field, a parameter or a local variable.
type variable struct {
	name  string
	typ   *class // nil if it is of a type that has been refused
	slot  int
	byRef bool
}

// A compiler turns the members of a script into a Program. After a problem it
// goes on with the next statement, to find the rest.
type compiler struct {
	*Program
	problems   []*fault.Error
	types      typeTable
	fieldNames map[string]*variable
	statics    int              // how much of setup is for static fields, which come first
	literals   map[string]Value // equal literals are one object, as in .NET

	// What is known within the method at hand.
	method           *method
	locals           []*variable
	loops, breakable int
	handled          *variable // the exception of the enclosing catch
}

func newCompiler() *compiler {
	return &compiler{
		Program: &Program{methods: map[string][]*method{}},
		types:   typeTable{}, fieldNames: map[string]*variable{}, literals: map[string]Value{}, method: &method{},
	}
}

// reported is the panic of a part that fails because of a problem that is already listed.
type reported struct{}

// attempt compiles one part, and notes its problem if it has one.
func (c *compiler) attempt(part func()) {
	defer func() {
		switch p := recover().(type) {
		case nil, reported:
		case *fault.Error:
			c.problems = append(c.problems, p)
		default:
			panic(p)
		}
	}()
	part()
}

func (c *compiler) resolve(at *fault.Pos, written string) *class {
	t := c.types.find(written, nil)
	if t == nil {
		refuse(at, "the type %s is not supported", written)
	}
	return t
}

// declare makes a member known, and returns what is left to compile once all are.
func (c *compiler) declare(n *node) (finish func()) {
	if n.form == methodForm {
		return c.declareMethod(n)
	}
	var fields []*variable
	for _, d := range n.parts {
		v := &variable{name: d.text, slot: len(c.fields)}
		c.fieldNames[d.text] = v
		v.typ = c.resolve(d.at, d.typ)
		c.fields, fields = append(c.fields, v.typ.zero()), append(fields, v)
	}
	return func() {
		c.method, c.locals = &method{}, nil
		for i, d := range n.parts {
			if d.parts[0] != nil {
				c.initialize(fields[i], d, n.text == "static")
			}
		}
		c.setupFrame = max(c.setupFrame, c.method.frameSize)
	}
}

func (c *compiler) initialize(field *variable, d *node, static bool) {
	value := c.initial(d.parts[0], field.typ)
	set := func(m *Machine) flow {
		m.at = d.at
		m.fields[field.slot] = value.eval(m)
		return onward
	}
	place := len(c.setup)
	if static {
		place = c.statics
		c.statics++
	}
	c.setup = slices.Insert(c.setup, place, statement(set))
}

func (c *compiler) declareMethod(n *node) (finish func()) {
	m := &method{name: n.text, at: n.at}
	// A type that is refused becomes object, so that calls to the method raise no more problems.
	resolve := func(n *node) *class {
		t := objectType
		c.attempt(func() { t = c.resolve(n.at, n.typ) })
		return t
	}
	problems := len(c.problems)
	m.result = resolve(n)
	for _, p := range n.parts[1:] {
		mode := p.parts[0].text
		param := parameter{typ: resolve(p), byRef: mode == "ref" || mode == "out"}
		if p.parts[1] != nil {
			c.method, c.locals = m, nil
			otherwise := c.convert(p, c.expr(p.parts[1]), param.typ)
			if m.frameSize > 0 {
				refuse(p.at, "the default of %s is not a literal", p.text)
			}
			param.otherwise = &otherwise
		}
		m.params, m.variadic = append(m.params, param), mode == "params" && param.typ.name == "[]"
	}
	c.methods[m.name] = append(c.methods[m.name], m)
	if len(c.problems) > problems {
		return func() {}
	}
	return func() {
		c.method, c.locals = m, nil
		for i, p := range m.params {
			c.local(n.parts[i+1].text, p.typ).byRef = p.byRef
		}
		m.body = c.statement(n.parts[0])
	}
}

// local brings a variable into scope. One with no name holds a value for the compiler.
func (c *compiler) local(name string, t *class) *variable {
	v := &variable{name: name, typ: t, slot: c.method.frameSize}
	c.locals = append(c.locals, v)
	c.method.frameSize++
	return v
}

func (c *compiler) endScope(locals int) { c.locals = c.locals[:locals] }

// lookUp returns the variable that a name means here, or nil.
func (c *compiler) lookUp(name string) (v *variable, isField bool) {
	for _, v := range slices.Backward(c.locals) {
		if v.name == name {
			return v, false
		}
	}
	return c.fieldNames[name], true
}
