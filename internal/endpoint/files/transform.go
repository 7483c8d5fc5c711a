package files

import (
	"context"
	"io"
	"iter"
	"runtime"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/inorder"
)

// A Transform makes another document of the content of a file, and may have something to say about it.
// A BadRow error rejects that file alone. It is safe for concurrent use.
type Transform func(ctx context.Context, content io.Reader) (made []byte, notes []string, err error)

// A Result is what a Transform made of a part.
type Result struct {
	// Index is the part's among all.
	Index int
	Made  []byte
	Notes []string
	Err   error
}

// ApplyTo transforms the parts side by side, and hands the results to use in order. stdin serves the path [Stdio].
func (t Transform) ApplyTo(ctx context.Context, parts []Part, stdin io.Reader, use func(Result) error) error {
	// Small files go many to a goroutine, since starting one costs much of what mapping one does.
	const longestRun = 32
	workers := runtime.GOMAXPROCS(0)
	runs := func(context.Context) iter.Seq2[[]int, error] {
		return func(yield func([]int, error) bool) {
			for run := range slices.Chunk(data.Span(0, len(parts)), min(1+len(parts)/longestRun/workers, longestRun)) {
				if !yield(run, nil) {
					return
				}
			}
		}
	}
	work := func(ctx context.Context, run []int) (results []Result, err error) {
		for _, i := range run {
			r := Result{Index: i}
			r.Made, r.Notes, r.Err = t.apply(ctx, parts[i], stdin)
			results = append(results, r)
		}
		return results, context.Cause(ctx)
	}
	return inorder.Work(ctx, 2*workers, runs, work, func(results []Result) error {
		for _, r := range results {
			if err := use(r); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t Transform) apply(ctx context.Context, p Part, stdin io.Reader) (made []byte, notes []string, err error) {
	if p.store == nil {
		return t(ctx, stdin)
	}
	object, err := p.store.Open(p.entry)
	if err != nil {
		return nil, nil, unreadable(p.Name, err)
	}
	defer object.Close()
	made, notes, err = t(ctx, p.file(ctx, object, p.gzip).Bytes())
	changed := object.Check()
	if changed != nil {
		return nil, notes, changed
	}
	return made, notes, err
}

// transform puts in the place of each part what f's Transform makes of it, and learns the columns of that.
func (s *source) transform(ctx context.Context, f File, stdin io.Reader) error {
	var parts []Part
	for _, p := range s.parts {
		parts = append(parts, p.Part)
	}
	return f.Transform.ApplyTo(ctx, parts, stdin, func(r Result) error {
		p, err := s.parts[r.Index], r.Err
		for _, said := range r.Notes {
			f.note(p.Name + ": the map says: " + said)
		}
		if err == nil {
			p.unzip = p.gzip
			p.held, err = s.made.Put(r.Made)
		}
		if err == nil {
			err = p.describe(ctx)
		}
		if fault.Is(err, fault.BadRow) {
			p.reject(fault.As(err))
			return nil
		}
		return err
	})
}

// reject makes the part one that has no columns, and gives only a reject.
func (p *openPart) reject(cause *fault.Error) {
	p.rejected, p.table = cause, &format.Table{Sparse: true, Empty: true}
}

func (p *openPart) rejectBatch(columns int) *data.Batch {
	cause := *p.rejected
	cause.Detail = ""
	b := data.NewBatch(columns)
	b.Rejects = []data.Reject{{Origin: data.Origin{File: p.Name, Line: 1}, Cause: cause.Error(), Detail: p.rejected.Detail}}
	return b
}

// checkRejected fails if files were rejected, and no other is left to name the
// columns. With none there would be no transfer to report the rejects.
func (s *source) checkRejected() error {
	for _, p := range s.parts {
		if p.rejected != nil && len(s.schema) == 0 {
			e := fault.Invalidf(fault.Pos{File: p.Name}, "%v", p.rejected)
			e.Err = driver.ErrAllRejected
			return e.WithFix("with columns in the source, such a file is a reject and the run goes on")
		}
	}
	return nil
}
