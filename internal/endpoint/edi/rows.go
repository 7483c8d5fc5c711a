package edi

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/edi/xslt"
)

// rows are those of one message.
type rows struct {
	line, count int
	values      []data.Value // row by row
	text        []byte       // the values' memory
}

// A rowMaker turns one file's messages into rows, on one goroutine.
type rowMaker struct {
	*Source
	ctx     context.Context
	file    *file
	columns []int

	tree      *xmltree.Document
	evaluator xslt.Evaluator
	writer    *writer

	message *interchange.Message
	verdict *verdict
	// document is made only if a column asks for it.
	document []byte
	written  bool
}

func (s *Source) rowMaker(ctx context.Context, f *file, columns []int) func() func(*interchange.Message, *result[rows]) {
	return func() func(*interchange.Message, *result[rows]) {
		w := &rowMaker{Source: s, ctx: ctx, file: f, columns: columns, tree: xmltree.New(), writer: s.newWriter()}
		w.evaluator = xslt.NewEvaluator(w.variable)
		return w.make
	}
}

func (w *rowMaker) variable(name string) (string, bool) {
	switch name {
	case fileColumn:
		return strings.ToValidUTF8(w.file.name, "?"), true
	case nameColumn:
		return strings.ToValidUTF8(w.writer.fileName(w.file, w.message), "_"), true
	case documentColumn:
		if !w.written {
			w.document, w.written = w.writer.append(w.ctx, w.document[:0], w.message, true, w.verdict), true
		}
		return data.Borrow(data.Text, w.document).Raw(), true
	}
	return envelopeOf(w.message)(name)
}

func (w *rowMaker) make(m *interchange.Message, out *result[rows]) {
	out.verdict, out.made = judge(m), rows{line: m.Line, values: out.made.values[:0], text: out.made.text[:0]}
	if out.rejected {
		return
	}
	w.message, w.verdict, w.written = m, &out.verdict, false
	w.writer.mapped = nil
	m.Tree(w.tree, true)
	nodes, err := w.evaluator.Rows(w.table.rows, w.tree.Root())
	for i := 0; i < len(nodes) && err == nil; i++ {
		for c := 0; c < len(w.columns) && err == nil; c++ {
			err = w.cell(&out.made, w.table.paths[w.columns[c]], nodes, i)
		}
	}
	out.made.count = len(nodes)
	if err != nil {
		out.reject(m, err.Error(), "")
	} else if len(nodes) == 0 && m.Definition.Flat {
		out.reject(m, "there is no definition of "+m.Definition.Name()+" to show its groups; give its BizTalk XSD as the schema", "")
	}
}

func (w *rowMaker) cell(to *rows, path *xslt.Query, nodes []xmltree.Node, i int) error {
	s, count, err := w.evaluator.Text(path, nodes, i)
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
