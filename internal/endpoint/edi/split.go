package edi

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"github.com/sluice/sluice/internal/edi/interchange"
)

// A document is a message as XML, or as its map's text.
type document struct {
	name    string
	content []byte
}

// Split writes a document for each message, one a line, and reports each fault.
func (r *Reader) Split(ctx context.Context, w io.Writer, report func(Problem)) (Tally, error) {
	out := bufio.NewWriterSize(w, 256<<10)
	t, err := r.split(ctx, false, report, func(d document) error {
		_, err := out.Write(d.content)
		return err
	})
	return t, cmp.Or(err, out.Flush())
}

// SplitInto is like Split, but writes each document to a file of its own in a folder.
func (r *Reader) SplitInto(ctx context.Context, folder Folder, report func(Problem)) (Tally, error) {
	const mostDrafts = 4096
	out := folder.newBatch()
	defer out.Discard()
	t, err := r.split(ctx, true, report, func(d document) error {
		err := out.Add(ctx, d.name, d.content)
		if err == nil && out.Len() == mostDrafts {
			err = out.Flush(ctx)
		}
		return err
	})
	return t, cmp.Or(err, out.Flush(ctx))
}

func (r *Reader) split(ctx context.Context, asFiles bool, report func(Problem), deliver func(document) error) (t Tally, err error) {
	summaries, err := r.survey(ctx)
	if err != nil {
		return t, err
	}
	for i, f := range r.files {
		if refused := t.add(f, summaries[i], report); refused {
			continue
		}
		newWorker := func() func(*interchange.Message, *result[document]) {
			w := r.newWriter()
			return func(m *interchange.Message, out *result[document]) {
				out.verdict = judge(m)
				if out.rejected {
					return
				}
				out.made.content = w.append(ctx, out.made.content[:0], m, asFiles, &out.verdict)
				if asFiles {
					out.made.name = w.fileName(f, m)
				}
			}
		}
		_, err := each(ctx, r, f, newWorker, func(x *result[document]) error {
			t.count(f, x.verdict, report)
			if x.rejected {
				return nil
			}
			return deliver(x.made)
		})
		if err != nil {
			return t, err
		}
	}
	return t, nil
}
