package script

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
	"github.com/sluice/sluice/internal/fault"
)

// A Machine runs a program, and holds the values of its fields. It is not safe for concurrent use.
type Machine struct {
	program *Program
	fields  []Value
	ready   bool // the fields have been set up

	frame  []Value // the parameters and variables of the method at work
	stack  []Value // where frames are taken from
	result Value   // of the last return
	at     *fault.Pos

	steps, depth int
	// unmeasured are the steps that were taken since the fields were last measured.
	unmeasured int
	regexes    map[regexKey]*regex
}

// NewMachine returns a machine for the program.
func (p *Program) NewMachine() *Machine {
	return &Machine{program: p, fields: make([]Value, len(p.fields)), regexes: map[regexKey]*regex{}}
}

// Reset gives the fields their first values again.
func (m *Machine) Reset() { m.ready = false }

func (m *Machine) setUp() {
	copy(m.fields, m.program.fields)
	m.unmeasured, m.frame = 0, m.push(m.program.setupFrame)
	for _, s := range m.program.setup {
		s(m)
	}
	m.ready = true
}

// push returns room for a frame or for arguments. A frame never moves, since
// ref parameters point into it: a stack that is full is left to its frames.
func (m *Machine) push(size int) []Value {
	used := len(m.stack)
	if used+size > cap(m.stack) {
		m.spend(size * valueBytes)
		m.stack = make([]Value, used, 2*(used+size))
	}
	m.stack = m.stack[:used+size]
	return m.stack[used:]
}

func (m *Machine) pop(size int) { m.stack = m.stack[:len(m.stack)-size] }

// invoke runs a method in the frame that was pushed last, and pops that.
func (m *Machine) invoke(callee *method, frame []Value) Value {
	m.step(1)
	m.depth++
	if m.depth > MaxDepth {
		stop(fmt.Sprintf("the script's methods call each other more than %d deep", MaxDepth))
	}
	outer, at := m.frame, m.at
	m.frame = frame
	if callee.body(m) != returned && callee.result != voidType {
		stop(callee.name + " ends without a result")
	}
	m.frame, m.at = outer, at
	m.depth--
	m.pop(len(frame))
	return m.result
}

var errSteps = fmt.Errorf("one call of the script takes more than %d million steps", MaxSteps/1_000_000)

func (m *Machine) step(n int) {
	m.steps += n
	if m.steps > MaxSteps {
		panic(failure{errSteps})
	}
}

// spend counts bytes that are made or searched.
func (m *Machine) spend(bytes int) { m.step(bytes / bytesPerStep) }

// reserve counts a string that is about to be made.
func (m *Machine) reserve(bytes int) {
	if bytes > MaxString {
		stop(fmt.Sprintf("a string of the script is over the limit of %d MiB", MaxString>>20))
	}
	m.spend(bytes)
}

// made returns a string that has just been made, and is not much longer than what it was made from.
func (m *Machine) made(s string) Value {
	m.reserve(len(s))
	return TextValue(s)
}

// part returns a piece of a string, which does not keep a long one in memory.
func (m *Machine) part(piece, whole string) Value {
	const long = 256
	if len(whole) > long && len(piece) < len(whole) {
		return m.made(strings.Clone(piece))
	}
	return TextValue(piece)
}

const valueBytes = 24

// checkKept measures the fields, once enough steps have been taken for them to have grown much.
func (m *Machine) checkKept() {
	m.unmeasured += m.steps
	if m.unmeasured*bytesPerStep < MaxKept/4 {
		return
	}
	m.unmeasured = 0
	if weigh(m.fields) > MaxKept {
		stop(fmt.Sprintf("what the script keeps in its fields is over the limit of %d MiB", MaxKept>>20))
	}
}

// weigh returns about how much memory some values keep.
func weigh(values []Value) (bytes int) {
	seen := map[*collection]bool{}
	for pending := [][]Value{values}; len(pending) > 0; pending = pending[1:] {
		for _, v := range pending[0] {
			bytes += valueBytes
			switch t := v.typ; {
			case t == nil:
			case t == stringType, t == builderType:
				bytes += len(v.format(""))
			case t.is(groupType), t == groupsType:
				bytes += object[group](v).bytes
			case t == regexType:
				bytes += regexBytes(object[regex](v).String())
			case t.is(exceptionType):
				bytes += len(object[dotnet.Exception](v).Message)
			case t.args != nil && !seen[v.collection()]:
				seen[v.collection()] = true
				pending = append(pending, v.collection().items, v.collection().values)
			}
		}
	}
	return bytes
}

// A failure unwinds the closures of a script. If it is a [dotnet.Exception], the script may catch it.
type failure struct{ err error }

func throw(class, message string) { panic(failure{&dotnet.Exception{Class: class, Message: message}}) }

// stop ends the call in a way that the script cannot catch.
func stop(reason string) { panic(failure{errors.New(reason)}) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(failure{err})
	}
	return v
}

// caught returns the exception in an error, or nil if there is no error. Any other error goes on.
func caught(err error) *dotnet.Exception {
	thrown, ok := err.(*dotnet.Exception)
	if err != nil && !ok {
		panic(failure{err})
	}
	return thrown
}

func (m *Machine) rescue(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		e := &fault.Error{Class: fault.BadRow, Pos: *m.at, Msg: p.err.Error()}
		if thrown, ok := p.err.(*dotnet.Exception); ok {
			e.Msg, e.Detail = "the script threw "+thrown.Class, thrown.Message
		}
		*err = e
	default:
		panic(p)
	}
}

// try runs a statement, and returns any exception that it throws.
func (m *Machine) try(s statement) (f flow, thrown *dotnet.Exception) {
	frame, used, depth := m.frame, len(m.stack), m.depth
	defer func() {
		switch p := recover().(type) {
		case nil:
		case failure:
			thrown, m.frame, m.stack, m.depth = caught(p.err), frame, m.stack[:used], depth
			m.step(slowSteps)
		default:
			panic(p)
		}
	}()
	return s(m), nil
}
