package runner

import (
	"context"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/state"
)

// openOwnSource opens a transfer's source. Of files that are taken once it opens
// those not yet taken or, before the transfer is claimed, the last. It returns
// nil if there are none.
func (r *Run) openOwnSource(ctx context.Context, t *Transfer) (endpoint.Source, error) {
	from := t.Job.From
	if from.File == files.Stdio {
		return r.openStdin(ctx, t)
	}
	if !from.Once {
		return r.openSource(ctx, from, t.Progress.Warn)
	}
	f := r.file(from.File, from.FileOptions)
	list := func() ([]files.Part, error) { return files.List(ctx, f, true) }
	if t.stream != nil {
		// Transfers that read one folder, such as orders and their lines, take the same files.
		first := list
		list = func() ([]files.Part, error) { return r.listings.Get(f.Path, first) }
	}
	listed, err := list()
	if err != nil || len(listed) == 0 {
		return nil, fault.At(from.At("file"), err)
	}
	if t.stream == nil {
		return r.openFiles(ctx, from, listed[len(listed)-1:], t.Progress.Warn)
	}

	all := make([]state.File, len(listed))
	for i, part := range listed {
		all[i] = state.File{Name: part.Name, Version: part.Version}
	}
	untaken, err := engine.Untaken(ctx, t.stream, all, len(t.Job.Key) > 0, r.opts.Options)
	if err != nil || len(untaken) == 0 {
		return nil, err
	}
	var parts []files.Part
	for _, i := range untaken {
		parts, t.inputs.once = append(parts, listed[i]), append(t.inputs.once, all[i])
	}
	return r.openFiles(ctx, from, parts, t.Progress.Warn)
}
