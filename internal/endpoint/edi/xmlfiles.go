package edi

import (
	"context"
	"io"
	"iter"
	"path"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/rowxml"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// Documents is a source with a row for each XML document of some files, for a map to make messages of.
type Documents struct {
	files   []*file
	place   endpoint.Place
	columns []Column
	// paths are those of the columns after the first two, which are the file's name and the document.
	paths []*xslt.Query
	top   *xslt.Query
}

// OpenDocuments compiles the columns' paths, which start at a document's root element.
// A column of the key that has no path is the first element or attribute of its name.
func (d *Desk) OpenDocuments(ctx context.Context, o SourceOptions) (_ *Documents, err error) {
	s := &Documents{place: o.Place, columns: append([]Column{{Name: nameColumn}, {Name: documentColumn}}, o.Columns...)}
	for _, name := range o.Transfer.Key {
		if textColumns(s.columns).Index(name) < 0 && o.Transfer.Fields == nil && name == rowxml.ElementName(name) {
			s.columns = append(s.columns, Column{Name: name, Path: "(@" + name + " | .//" + name + ")[1]", Pos: o.Transfer.At("key")})
		}
	}
	for _, c := range slices.Concat([]Column{{Path: "*"}}, s.columns[2:]) {
		q, err := xslt.CompileQuery(c.Path, func(string) bool { return false })
		if err != nil {
			return nil, fault.Invalidf(c.Pos, "column %s: %v", c.Name, err)
		}
		s.paths = append(s.paths, q)
	}
	s.top, s.paths = s.paths[0], s.paths[1:]
	for _, part := range o.Parts {
		f, err := d.input(ctx, part)
		if err != nil {
			return nil, err
		}
		s.files = append(s.files, f)
	}
	return s, nil
}

// Place implements [endpoint.Source].
func (s *Documents) Place() endpoint.Place { return s.place }

// Schema implements [endpoint.Source].
func (s *Documents) Schema() data.Schema { return textColumns(s.columns) }

// Features implements [endpoint.Source].
func (s *Documents) Features() endpoint.SourceFeatures { return endpoint.SourceFeatures{} }

// Close leaves the files to the desk.
func (s *Documents) Close() error { return nil }

// Read implements [endpoint.Source].
func (s *Documents) Read(_ context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		r := &documentReader{Documents: s, wanted: scan.Columns, evaluator: xslt.NewEvaluator(nil), out: batcher{batch: data.NewBatch(len(scan.Columns)), yield: yield}}
		var err error
		for i := 0; i < len(s.files) && err == nil; i++ {
			err = s.files[i].read(func(in io.Reader) error { return cutDocuments(in, s.files[i], r.take) })
		}
		r.out.finish(err)
	}
}

type documentReader struct {
	*Documents
	wanted    []int
	parser    xmltree.Parser
	evaluator xslt.Evaluator
	out       batcher
}

// take reports whether the scan goes on.
func (r *documentReader) take(s *stretch) bool {
	defer stretchMemory.Put(s)
	for _, doc := range s.documents {
		from := data.Origin{File: s.file.name, Line: int64(doc.line)}
		row, err := r.row(s.file, doc.xml)
		if err == nil {
			err = r.out.row(from, row)
		} else {
			err = r.out.reject(data.Reject{Origin: from, Cause: "the document cannot be read as XML", Detail: fault.As(err).Msg})
		}
		if err != nil {
			return false
		}
	}
	return true
}

func (r *documentReader) row(f *file, xml []byte) ([]data.Value, error) {
	doc, err := r.parser.Parse(xml)
	if err != nil {
		return nil, err
	}
	top, err := r.evaluator.Rows(r.top, doc.Root())
	// It is written anew, so that it is UTF-8 whatever the file was.
	all := rows{values: []data.Value{data.TextValue(path.Base(f.name)), data.Borrow(data.Text, xmltree.Format{OneLine: true}.Append(nil, doc))}}
	for i := 0; i < len(r.paths) && err == nil; i++ {
		err = all.addCell(r.evaluator, r.paths[i], top, 0)
	}
	if err != nil {
		return nil, err
	}
	row := make([]data.Value, len(r.wanted))
	for i, c := range r.wanted {
		row[i] = all.values[c]
	}
	return row, nil
}
