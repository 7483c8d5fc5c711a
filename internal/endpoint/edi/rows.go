package edi

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/edi/xslt"
)

// rows are those of one message.
type rows struct {
	place, count int
	values       []data.Value // row by row
	text         []byte       // the values' memory
	// head has the values that hold for the whole message, and is unset in the other columns.
	head []data.Value
}

// A rowMaker turns one file's messages into rows, on one goroutine.
type rowMaker struct {
	*pass
	ctx      context.Context
	columns  []int
	withHead bool

	tree      *xmltree.Document
	evaluator xslt.Evaluator
	writer    *writer

	current *interchange.Message
	verdict *verdict
	// document is made only if a column asks for it.
	document []byte
	written  bool
}

func (p *pass) rowMaker(ctx context.Context, columns []int, withHead bool) func() func(*interchange.Message, *result[rows]) {
	return func() func(*interchange.Message, *result[rows]) {
		w := &rowMaker{pass: p, ctx: ctx, columns: columns, withHead: withHead, tree: xmltree.New(), writer: p.newWriter()}
		w.evaluator = xslt.NewEvaluator(w.variable)
		return w.make
	}
}

func (w *rowMaker) variable(name string) (string, bool) {
	if value := aboutMessage[name]; value != nil {
		return value(w.current), true
	}
	switch name {
	case fileColumn:
		return strings.ToValidUTF8(w.name, "?"), true
	case nameColumn:
		return strings.ToValidUTF8(w.writer.fileName(w.file, w.current), "_"), true
	case documentColumn:
		if !w.written {
			w.document, w.written = w.writer.append(w.ctx, w.document[:0], w.current, true, w.verdict), true
		}
		return data.Borrow(data.Text, w.document).Raw(), true
	}
	return envelopeOf(w.current)(name)
}

func (w *rowMaker) make(m *interchange.Message, out *result[rows]) {
	out.verdict, out.made = judge(m), rows{place: m.Number - 1, values: out.made.values[:0], text: out.made.text[:0]}
	if !out.rejected {
		w.checkDefined(m, &out.verdict)
	}
	if out.rejected {
		return
	}
	w.current, w.verdict, w.written = m, &out.verdict, false
	w.writer.mapped = nil
	m.Tree(w.tree, true)
	nodes, err := w.evaluator.Rows(w.table.rows, w.tree.Root())
	for i := 0; i < len(nodes) && err == nil; i++ {
		for c := 0; c < len(w.columns) && err == nil; c++ {
			err = out.made.addCell(w.evaluator, w.table.paths[w.columns[c]], nodes, i)
		}
	}
	out.made.count = len(nodes)
	if err == nil && w.withHead {
		err = w.makeHead(&out.made, slices.Clone(nodes))
	}
	if err != nil {
		out.reject(m, err.Error(), "")
	} else if len(nodes) == 0 && m.Definition.Flat {
		out.reject(m, "there is no definition of "+m.Definition.Name()+" to show its groups; give its BizTalk XSD, or its X12 loops, as the schema", "")
	}
}

// checkDefined rejects an EDIFACT message that cannot be validated, if its sender would be told that it was.
func (w *rowMaker) checkDefined(m *interchange.Message, v *verdict) {
	partner := w.cases[w.messages[m.Number-1].in].partner
	switch {
	case !m.Definition.Flat || m.Kind.Standard != interchange.EDIFACT || partner == nil || partner.Acks.File == "":
	case w.options.Lenient:
		w.unchecked.Store(true)
	default:
		f := interchange.NoDefinition(m.Definition)
		f.Line, f.Message = m.Line, m.Reference
		v.rejected, v.faults = true, []interchange.Fault{f}
	}
}

// makeHead finds the columns that do not depend on the line: those that two lines with nothing in them share with the real ones.
func (w *rowMaker) makeHead(made *rows, lines []xmltree.Node) error {
	way := w.table.way
	if len(lines) > 0 {
		way = wayTo(lines[0])
	}
	root, blank := w.tree.Root().FirstChild(), xmltree.New()
	blank.Start(root.Name())
	for child := range root.Children() {
		blank.Copy(child)
	}
	const blanks = 2
	for range blanks {
		for _, name := range way {
			blank.Start(name)
		}
		for range way {
			blank.End()
		}
	}
	blank.End()
	nodes, err := w.evaluator.Rows(w.table.rows, blank.Root())
	made.head = slices.Repeat([]data.Value{data.UnsetValue()}, len(w.columns))
	for c := 0; c < len(w.columns) && err == nil && len(nodes) >= len(lines)+blanks; c++ {
		var found rows
		for i := len(nodes) - blanks; i < len(nodes) && err == nil; i++ {
			err = found.addCell(w.evaluator, w.table.paths[w.columns[c]], nodes, i)
		}
		for i := range made.count {
			found.values = append(found.values, made.values[i*len(w.columns)+c])
		}
		first := found.values[0]
		differs := func(v data.Value) bool { return v.Kind() != first.Kind() || v.Raw() != first.Raw() }
		if !slices.ContainsFunc(found.values, differs) && (first.Kind() == data.Text || made.count > 0) {
			made.head[c] = first
		}
	}
	return err
}

// wayTo returns the names of the elements from below the root element down to a node.
func wayTo(n xmltree.Node) (names []*xmltree.Name) {
	for ; n.Exists() && n.Parent().Exists() && n.Parent().Kind() == xmltree.Element; n = n.Parent() {
		names = slices.Insert(names, 0, n.Name())
	}
	return names
}

func (to *rows) addCell(evaluator xslt.Evaluator, path *xslt.Query, nodes []xmltree.Node, i int) error {
	s, count, err := evaluator.Text(path, nodes, i)
	var v data.Value
	switch {
	case count > 1:
		v = data.BadValue("the path matches several values; choose one with a condition, or with (path)[1]", s)
	case s != "":
		to.text = append(to.text, s...)
		v = data.Borrow(data.Text, to.text[len(to.text)-len(s):])
	}
	to.values = append(to.values, v)
	return err
}
