package xslt

import (
	"context"

	"github.com/sluice/sluice/internal/edi/script"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

type node = xmltree.Node

// Parameters gives the value of a map's top-level parameter, or a query's variable.
type Parameters func(name string) (value string, ok bool)

// A Runner applies one map to one document at a time, and keeps its memory
// from each to the next. It is not safe for concurrent use.
type Runner struct {
	// Messages are what xsl:message said during the last run.
	Messages []string

	m          *Map
	ctx        context.Context
	parameters Parameters
	source     node
	result     *xmltree.Document
	out        *xmltree.Document // the result, or a variable's content

	scratch
	frame     []value    // the local variables
	stack     []value    // where frames are taken from
	arguments []argument // those of the calls under way
	globals   []global
	current   node       // what current() gives
	rule      *rule      // the template rule at work
	at        *fault.Pos // the instruction at work

	machines        []*script.Machine // for each script
	scriptArguments []script.Value
	rows            map[string]Row // that the database functoids have found
	coverage        coverage

	calls, nesting, ticks int
	// light is set while a run is using little memory, and heavy once it has taken its turn to use much.
	light, heavy bool

	// What has been worked out for the document at hand.
	indexes   map[indexKey]map[string][]node
	selected  map[stepKey][]node
	counted   map[*numbering]counted
	documents map[uint64]int // numbered for generate-id

	names map[[3]string]*xmltree.Name
	// unmatched, if not nil, turns evaluation into a probe: see [Query.Probe].
	unmatched *[]Unmatched
}

// A scratch is memory for node-sets and fragments. It is a stack: what an
// instruction takes is released when the body that holds the instruction ends.
type scratch struct {
	nodes []node
	trees []*xmltree.Document
	used  int // of the trees
	// held counts the bytes of the fragments and long strings that have been made.
	held int
}

type mark struct{ nodes, trees, held int }

func (s *scratch) mark() mark { return mark{len(s.nodes), s.used, s.held} }

func (s *scratch) release(m mark) { s.nodes, s.used, s.held = s.nodes[:m.nodes], m.trees, m.held }

func (s *scratch) tree() *xmltree.Document {
	if s.used == len(s.trees) {
		s.trees = append(s.trees, new(xmltree.Document))
	}
	t := s.trees[s.used]
	s.used++
	t.Reset()
	return t
}

// only returns the node-set of one node.
func (s *scratch) only(n node) []node {
	s.nodes = append(s.nodes, n)
	return s.nodes[len(s.nodes)-1:]
}

// NewRunner returns a runner for the map.
func (m *Map) NewRunner() *Runner {
	var machines []*script.Machine
	for _, block := range m.scripts {
		machines = append(machines, block.program.NewMachine())
	}
	return &Runner{
		machines: machines, rows: map[string]Row{},
		m: m, result: xmltree.New(), globals: make([]global, len(m.globals)),
		indexes: map[indexKey]map[string][]node{}, selected: map[stepKey][]node{},
		counted: map[*numbering]counted{}, documents: map[uint64]int{}, names: map[[3]string]*xmltree.Name{},
	}
}

// Run applies the map to a document. The result is valid until the next run.
// parameters may be nil. A failure of the map is a BadRow error with its line.
func (r *Runner) Run(ctx context.Context, source *xmltree.Document, parameters Parameters) (_ *xmltree.Document, err error) {
	r.light = true
	defer func() { r.endTurn(err != nil) }()
	defer catch(&err)
	r.begin(ctx, source.Root(), parameters)
	r.result.Grow(r.source.Size())
	r.source = r.m.stripSpace(r.source, r.tree)
	r.coverage = coverage{top: firstElement(r.source)}
	for i, v := range r.m.globals {
		if v.eager {
			r.global(i)
		}
	}
	r.apply(r.m.initial, focus{r.source, 1, 1}, nil)
	r.checkFit()
	return r.result, nil
}

func (r *Runner) begin(ctx context.Context, source node, parameters Parameters) {
	r.ctx, r.parameters, r.source, r.out = ctx, parameters, source, r.result
	r.result.Reset()
	r.release(mark{})
	r.Messages, r.stack, r.arguments = nil, r.stack[:0], r.arguments[:0]
	r.calls, r.nesting, r.rule, r.at = 0, 0, nil, nil
	for i := range r.globals {
		r.globals[i].state = unset
	}
	for _, machine := range r.machines {
		machine.Reset()
	}
	r.scriptArguments = r.scriptArguments[:0]
	clear(r.rows)
	clear(r.indexes)
	clear(r.selected)
	clear(r.counted)
	clear(r.documents)
}

// A failure unwinds the closures of an expression or a template, which would
// otherwise each have to pass an error on.
type failure struct{ err error }

func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		*err = p.err
	default:
		panic(p)
	}
}

// fail ends the run. detail is what is particular to the document.
func (r *Runner) fail(cause, detail string) {
	err := &fault.Error{Class: fault.BadRow, Msg: cause, Detail: detail}
	if r.at != nil {
		err.Pos = *r.at
	}
	panic(failure{err})
}

// An instruction is a compiled part of a template.
type instruction struct {
	run func(*Runner, focus)
	at  *fault.Pos
}

// A body is a sequence of instructions.
type body []instruction

// run carries out a body, and keeps the map within its limits.
func (r *Runner) run(b body, f focus) {
	// These keep Go's own stack, and the node-sets that recursion holds, in bounds.
	const mostNesting, mostNodes = 10 * MaxRecursion, MaxResult / 16
	r.nesting++
	if r.nesting > mostNesting || len(r.nodes) > mostNodes {
		r.fail("the map recurses too deeply for the memory that it uses", "")
	}
	r.ticks++
	if r.ticks%1024 == 0 && r.ctx.Err() != nil {
		panic(failure{r.ctx.Err()})
	}
	m := r.mark()
	for _, in := range b {
		r.at, r.current = in.at, f.node
		in.run(r, f)
		r.checkSize()
	}
	r.release(m)
	r.nesting--
}

// fragment returns the root of the tree that a body builds.
func (r *Runner) fragment(b body, f focus) node {
	out, at, tree := r.out, r.at, r.tree()
	held := r.held
	if out != r.result {
		r.hold(out.Bytes()) // a fragment that is not yet complete
	}
	r.out = tree
	r.run(b, f)
	r.out, r.at, r.current, r.held = out, at, f.node, held
	r.hold(tree.Bytes())
	return tree.Root()
}
