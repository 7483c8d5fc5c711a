package edi

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"runtime"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/inorder"
)

// A drafter turns XML into valid messages, through a map if there is one, on one goroutine.
type drafter struct {
	parser  xmltree.Parser
	runner  *xslt.Runner // nil with no map
	encoder *interchange.Encoder
}

func newDrafters(catalog *interchange.Catalog, mapping *xslt.Map, style interchange.Style) *sync.Pool {
	return &sync.Pool{New: func() any {
		d := &drafter{encoder: interchange.NewEncoder(catalog, style)}
		if mapping != nil {
			d.runner = mapping.NewRunner()
		}
		return d
	}}
}

// A drafted document is a message, or else the faults that keep it from being one.
type drafted struct {
	interchange.Draft
	faults []interchange.Fault
	said   []string // by the map
}

// draft's error is for a cause that is not the document's own.
func (d *drafter) draft(ctx context.Context, xml []byte, parameters xslt.Parameters) (out drafted, err error) {
	doc, err := d.parser.Parse(xml)
	if err != nil {
		out.faults = []interchange.Fault{{Code: interchange.Unspecified, Cause: "the document cannot be read as XML", Detail: fault.As(err).Msg}}
		return out, nil
	}
	if d.runner != nil {
		doc, err = d.runner.Run(ctx, doc, parameters)
		out.said = d.runner.Messages
	}
	if fault.Is(err, fault.BadRow) {
		cause, detail := mapFailure(err)
		out.faults = []interchange.Fault{{Code: interchange.Unspecified, Cause: cause, Detail: detail}}
		return out, nil
	}
	if err == nil {
		out.faults, err = d.encoder.Encode(doc, &out.Draft)
	}
	return out, err
}

// mapFailure divides a map's error into what it shares with others like it, and the rest.
func mapFailure(err error) (cause, detail string) {
	failure := *fault.As(err)
	detail, failure.Detail = failure.Detail, ""
	return failure.Error(), detail
}

// Write writes the files' documents as one interchange, and reports each fault.
// If there is any it writes nothing, since an interchange that lacks a message would pass for whole.
func (r *Reader) Write(ctx context.Context, w io.Writer, style interchange.Style, reference func(interchange.Standard) uint64, report func(Problem)) (t Tally, err error) {
	var out *interchange.Writer
	unchecked := map[string]bool{}
	use := func(f *file, line int, d *drafted) error {
		t.Messages++
		for _, said := range d.said {
			r.warn("%s:%d: the map says: %s", f.name, line, said)
		}
		for _, x := range d.faults {
			x.Line = line
			report(f.problem(x, false))
		}
		if d.faults != nil {
			t.Rejected++
			return nil
		}
		if d.Unchecked && !unchecked[d.Kind.Type] {
			unchecked[d.Kind.Type] = true
			r.warn("there is no definition of %s, so its segments are not validated", d.Kind.Type)
		}
		if out == nil {
			out = interchange.NewWriter(style, reference(d.Kind.Standard), time.Now())
		}
		if _, err := out.Add(&d.Draft); err != nil {
			return fault.Invalidf(fault.Pos{File: f.name, Line: line}, "%v", err)
		}
		return nil
	}
	style.DecimalComma = r.mapping == nil
	err = r.draftAll(ctx, newDrafters(r.read.Catalog, r.mapping, style), use)
	switch {
	case err != nil || t.Rejected > 0:
		return t, err
	case out == nil:
		return t, fault.Invalidf(fault.Pos{}, "there is no document to write")
	}
	t.Interchanges = 1
	_, err = w.Write(out.Finish())
	return t, err
}

// draftAll drafts the documents in parallel, and uses them in order.
func (r *Reader) draftAll(ctx context.Context, drafters *sync.Pool, use func(f *file, line int, d *drafted) error) error {
	type done struct {
		*stretch
		drafts []drafted
	}
	work := func(ctx context.Context, s *stretch) (done, error) {
		d := drafters.Get().(*drafter)
		defer drafters.Put(d)
		result := done{s, make([]drafted, len(s.documents))}
		for i, doc := range s.documents {
			var err error
			result.drafts[i], err = d.draft(ctx, doc.xml, nil)
			if err != nil {
				return result, err
			}
		}
		return result, nil
	}
	return inorder.Work(ctx, 2*runtime.GOMAXPROCS(0), func(context.Context) iter.Seq2[*stretch, error] { return r.stretches }, work, func(d done) error {
		defer stretchMemory.Put(d.stretch)
		for i := range d.drafts {
			if err := use(d.file, d.documents[i].line, &d.drafts[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// A stretch is whole documents of one file, enough to make a hand-over between goroutines cheap.
type stretch struct {
	file      *file
	memory    []byte
	documents []placedXML
}

type placedXML struct {
	xml  []byte
	line int
}

var stretchMemory = sync.Pool{New: func() any { return new(stretch) }}

// maxDocument is far above the XML of any real message.
const maxDocument = 1 << 30

// stretches yields the documents of the files. A file has one on each line, as split writes them, or else is one.
func (r *Reader) stretches(yield func(*stretch, error) bool) {
	for _, f := range r.files {
		err := f.read(func(in io.Reader) error {
			return cutDocuments(in, f, func(s *stretch) bool { return yield(s, nil) })
		})
		if err != nil {
			if err != errStopped {
				yield(nil, err)
			}
			return
		}
	}
}

func cutDocuments(in io.Reader, f *file, yield func(*stretch) bool) error {
	const size = 256 << 10
	var rest []byte
	for line, ended := 1, false; !ended; {
		s := stretchMemory.Get().(*stretch)
		buffer := bytes.NewBuffer(append(s.memory[:0], rest...))
		wanted := int64(max(size, len(rest)))
		n, err := buffer.ReadFrom(io.LimitReader(in, wanted))
		if err == nil && buffer.Len() > maxDocument {
			err = fault.Invalidf(fault.Pos{File: f.name, Line: line}, "a document is over the limit of %d MiB", maxDocument>>20)
		}
		if err != nil {
			return err
		}
		ended = n < wanted
		*s = stretch{file: f, memory: buffer.Bytes(), documents: s.documents[:0]}
		left := s.memory
		for {
			blank := len(left) - len(bytes.TrimLeft(left, " \t\r\n"))
			line, left = line+bytes.Count(left[:blank], []byte("\n")), left[blank:]
			end := documentEnd(left)
			if ended {
				end = cmp.Or(end, len(left))
			}
			if end == 0 {
				break
			}
			s.documents = append(s.documents, placedXML{left[:end], line})
			line, left = line+bytes.Count(left[:end], []byte("\n")), left[end:]
		}
		rest = append(rest[:0], left...)
		if !yield(s) {
			return errStopped
		}
	}
	return nil
}

// documentEnd returns the end of the first line that closes the root element of the first document, or 0 if there is none.
func documentEnd(text []byte) int {
	closing := closingTag(text)
	for end := 0; closing != nil; {
		n := bytes.IndexByte(text[end:], '\n')
		if n < 0 {
			break
		}
		end += n + 1
		if bytes.HasSuffix(bytes.TrimRight(text[:end], " \t\r\n"), closing) {
			return end
		}
	}
	return 0
}

// closingTag returns what ends the root element: its end tag or, if it is empty, its only tag.
func closingTag(text []byte) []byte {
	for {
		_, tag, _ := bytes.Cut(text, []byte("<"))
		name, end := bytes.IndexAny(tag, " \t\r\n/>"), bytes.IndexByte(tag, '>')
		switch {
		case end <= 0:
			return nil
		case bytes.HasPrefix(tag, []byte("!--")):
			_, text, _ = bytes.Cut(tag, []byte("-->"))
		case tag[0] == '?' || tag[0] == '!':
			text = tag[end:]
		case tag[end-1] == '/':
			return tag[:end+1]
		default:
			return fmt.Appendf(nil, "</%s>", tag[:name])
		}
	}
}
