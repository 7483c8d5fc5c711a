package files

import (
	"bytes"
	"context"
	"io"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
)

// A Transform makes another document of the content of a file. A BadRow error
// rejects that file alone.
type Transform func(ctx context.Context, name string, content io.Reader) ([]byte, error)

// Apply returns what a transform makes of the part. stdin serves the path [Stdio].
func (p Part) Apply(ctx context.Context, t Transform, stdin io.Reader) ([]byte, error) {
	if p.store == nil {
		return t(ctx, p.Name, stdin)
	}
	object, err := p.store.Open(p.entry)
	if err != nil {
		return nil, unreadable(p.Name, err)
	}
	defer object.Close()
	made, err := t(ctx, p.Name, p.file(ctx, object, p.gzip).Bytes())
	changed := object.Check()
	if changed != nil {
		return nil, changed
	}
	return made, err
}

func (p *openPart) openTransformed(ctx context.Context, stdin io.Reader) (storage.Object, error) {
	made, err := p.Apply(ctx, p.transform, stdin)
	if err != nil {
		return nil, err
	}
	return storage.Keep(bytes.NewReader(made))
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
