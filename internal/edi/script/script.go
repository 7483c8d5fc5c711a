// Package script interprets the C# that BizTalk maps carry in msxsl:script.
//
// A script is checked and compiled once into closures. Whatever it uses that
// this package lacks is reported then, with its line. Its library has no file,
// socket or process in it, and its steps and memory are bounded.
package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fault"
)

// The limits on a script at work. A script cannot catch a breach of one.
const (
	// MaxSteps is for one call from a map. A step is a call, a turn of a loop,
	// or bytesPerStep bytes that are made or searched.
	MaxSteps = 10_000_000
	// MaxDepth is how deeply methods may call each other.
	MaxDepth = 1000
	// MaxString is in bytes.
	MaxString = 16 << 20
	// MaxKept is the bytes that fields may hold from one call to the next.
	MaxKept = 64 << 20

	bytesPerStep = 16
	// slowSteps is the cost of what takes far longer than a call, such as an exception or a format.
	slowSteps = 30
)

// A Source is one block of C#: fields and methods, with no class around them.
type Source struct {
	Text string
	// At is where its first line stands.
	At fault.Pos
}

// A Program is a compiled script. Any number of machines may share it.
type Program struct {
	methods map[string][]*method
	// fields are the values that the fields have before setup gives them their own.
	fields []Value
	setup  []statement
	// setupFrame is the room that setup needs for its arguments.
	setupFrame int
	// unread is set if a source could not be parsed, so that its methods are not known.
	unread bool
}

// Compile compiles blocks that share their names. It reports every problem at
// once. The program is never nil, but one with problems must not be run.
func Compile(sources []Source) (*Program, []*fault.Error) {
	c := newCompiler()
	var bodies []func()
	for _, s := range sources {
		var members []*node
		problems := len(c.problems)
		c.attempt(func() { members = parse(s) })
		c.unread = c.unread || len(c.problems) > problems
		for _, member := range members {
			c.attempt(func() { bodies = append(bodies, c.declare(member)) })
		}
	}
	for _, body := range bodies {
		c.attempt(body)
	}
	return c.Program, c.problems
}

// A Kind is one of the types of XPath that a script can take or give.
type Kind uint8

// The kinds. Any is C#'s object, and Nothing its void.
const (
	Any Kind = iota
	Text
	Number
	Boolean
	Nothing
)

// A Function is a method as a map calls it.
type Function struct {
	// Parameters are the kinds that the arguments must be converted to.
	Parameters []Kind
	Result     Kind

	method *method
	// keeps is set if it may store an argument in a field.
	keeps bool
}

// ErrUnread is the error for a method that may stand in a source that could not be parsed.
var ErrUnread = errors.New("the script could not be read")

// Function returns the method that a map's call names. As in .NET, only the
// number of arguments chooses between overloads.
func (p *Program) Function(name string, arguments int) (*Function, error) {
	all := p.methods[name]
	if all == nil && p.unread {
		return nil, ErrUnread
	}
	if all == nil {
		return nil, errors.New("the script has no such method")
	}
	fitting := slices.DeleteFunc(slices.Clone(all), func(m *method) bool { return len(m.params) != arguments })
	if len(fitting) == 0 {
		return nil, fmt.Errorf("it cannot take %d arguments", arguments)
	}
	if len(fitting) > 1 {
		return nil, fmt.Errorf("several of its overloads take %d arguments", arguments)
	}
	m := fitting[0]
	f := &Function{method: m, keeps: m.usesFields(map[*method]bool{})}
	var ok bool
	f.Result, ok = m.result.kind()
	for _, param := range m.params {
		kind, passable := param.typ.kind()
		f.Parameters, ok = append(f.Parameters, kind), ok && passable && !param.byRef
	}
	if !ok {
		return nil, errors.New("a map can pass and take only strings, numbers, booleans and dates")
	}
	return f, nil
}

// Defines reports whether the script has a method of that name.
func (p *Program) Defines(name string) bool { return p.methods[name] != nil }

// Call runs a function. An error is a BadRow, at the line of the script that
// failed. The result may share memory with the arguments.
func (m *Machine) Call(f *Function, args []Value) (result Value, err error) {
	defer m.rescue(&err)
	m.steps, m.depth, m.stack, m.at = 0, 0, m.stack[:0], f.method.at
	if !m.ready {
		m.setUp()
	}
	frame := m.push(f.method.frameSize)
	for i, arg := range args {
		if f.keeps && arg.typ == stringType {
			arg = m.made(strings.Clone(arg.Text())) // the map may reuse its memory
		}
		frame[i] = m.fromMap(arg, f.method.params[i].typ)
	}
	result = m.toMap(m.invoke(f.method, frame), f.Result)
	if f.keeps {
		m.checkKept()
	}
	return result, nil
}
