package edi

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/fault"
)

// A writer turns messages into documents, on one goroutine.
type writer struct {
	*Reader
	stream xmltree.Stream
	tree   *xmltree.Document
	runner *xslt.Runner      // nil with no map
	mapped *xmltree.Document // the last result of the map, or nil
}

func (r *Reader) newWriter() *writer {
	w := &writer{Reader: r, tree: xmltree.New()}
	if r.mapping != nil {
		w.runner = r.mapping.NewRunner()
	}
	return w
}

// envelopeOf returns a message's envelopes as parameters, such as UNB2_1.
func envelopeOf(m *interchange.Message) xslt.Parameters {
	return func(name string) (string, bool) {
		p, ok := interchange.ParseProperty(name)
		if !ok {
			return "", false
		}
		return m.Property(p), true
	}
}

// append appends a message's document, as a whole file or as a line. If the map
// fails, it rejects the message in v.
func (w *writer) append(ctx context.Context, b []byte, m *interchange.Message, whole bool, v *verdict) []byte {
	if w.runner == nil {
		const usualGrowth = 8 // from EDIFACT to XML
		w.stream.Bytes = slices.Grow(b, usualGrowth*len(m.Source()))
		if whole {
			w.stream.Bytes = append(w.stream.Bytes, xmltree.Declaration...)
		}
		m.Build(&w.stream, w.options.DecimalPoint)
		return append(w.stream.Bytes, '\n')
	}
	m.Tree(w.tree, w.options.DecimalPoint)
	mapped, err := w.runner.Run(ctx, w.tree, envelopeOf(m))
	w.mapped = mapped
	for _, said := range w.runner.Messages {
		v.said = append(v.said, fmt.Sprintf("the map says of message %s: %s", m.Reference, said))
	}
	switch {
	case err != nil && !fault.Is(err, fault.BadRow):
		v.failed = err
		return b
	case err != nil:
		cause, detail := mapFailure(err)
		v.reject(m, cause, detail)
		return b
	case whole:
		return w.mapping.AppendFile(b, mapped)
	}
	return w.mapping.AppendLine(b, mapped)
}

// fileName returns the name of a message's file: the input's, the message's
// place in it, and a digest. So no content can choose a name, a rerun writes
// the same files, and tomorrow's input of the same name overwrites none.
func (w *writer) fileName(f *file, m *interchange.Message) string {
	digest := sha256.New()
	for _, name := range []string{"UNB_Segment", "ISA_Segment"} {
		header, _ := envelopeOf(m)(name)
		digest.Write([]byte(header))
	}
	digest.Write(m.Source())

	base, extension := filepath.Base(f.name), "xml"
	if w.mapping != nil {
		extension = strings.Replace(w.mapping.Method(w.mapped), "text", "txt", 1)
	}
	stem := strings.TrimLeft(strings.TrimSuffix(base, filepath.Ext(base)), ".")
	return fmt.Sprintf("%.48s-%06d-%x.%s", stem, m.Number, digest.Sum(nil)[:8], extension)
}
