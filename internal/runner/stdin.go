package runner

import (
	"context"

	"github.com/sluice/sluice/internal/endpoint"
)

// kept is a source that stays open when its transfer is planned again.
type kept struct{ endpoint.Source }

func (kept) Close() error { return nil }

// openStdin opens standard input, which can be done only once.
func (o *opener) openStdin(ctx context.Context, t *Transfer) (_ endpoint.Source, err error) {
	if t.stdin == nil {
		t.stdin, err = o.openSource(ctx, t.Job.From, t.Progress.Warn)
		if err != nil {
			t.stdin = nil
			return nil, err
		}
	}
	return kept{t.stdin}, nil
}
