package serve

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/explain"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
)

// readWithin is how long a request may spend on reading a source.
const readWithin = 10 * time.Minute

// patiently returns a context that outlasts the request's own deadline, and ends if its client goes before that.
func patiently(r *http.Request) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), readWithin)
	stop := context.AfterFunc(r.Context(), func() {
		if r.Context().Err() == context.Canceled {
			cancel()
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

// explainRow asks for a transfer and a key, and says why that row is as it is.
func (c console) explainRow(w http.ResponseWriter, r *http.Request) error {
	j, err := c.server.requested(r)
	if err != nil {
		return err
	}
	current, transfer, key := j.job(), r.FormValue("transfer"), r.FormValue("key")
	body := map[string]any{"Job": j.name, "Transfers": current.TransferNames(), "Transfer": transfer, "Key": key}
	q := explain.Question{Key: []string{key}}
	if t := current.Transfer(transfer); t != nil && t.Key == nil && t.To.Relationship == "" {
		if line, err := strconv.ParseInt(key, 10, 64); err == nil && t.From.Table == "" {
			q = explain.Question{Line: line}
		}
	}
	if key != "" {
		ctx, done := patiently(r)
		defer done()
		row, err := runner.Explain(ctx, current, j.options(), transfer, q)
		if err != nil {
			body["Problem"] = fault.Redact(fault.Brief(err))
		} else {
			body["Row"] = row
		}
	}
	return c.render(w, "explain", page{Title: "A row of " + j.name, Body: body})
}

// withSourceLines groups rejects by transfer, and finds their source rows. A source that cannot be read now costs only those.
func (j *served) withSourceLines(ctx context.Context, found []transferReject) (all []report.Rejects) {
	for _, r := range found {
		if len(all) == 0 || all[len(all)-1].Transfer != r.Transfer {
			all = append(all, report.Rejects{Transfer: r.Transfer})
		}
		last := &all[len(all)-1]
		last.Rows = append(last.Rows, r.Reject)
	}
	for i, t := range all {
		var err error
		all[i].Lines, err = runner.SourceLines(ctx, j.job(), j.options(), t.Transfer, t.Rows)
		if err != nil {
			j.log.Warn("rejects are exported without their source rows", "transfer", t.Transfer, "error", fault.Brief(err))
		}
	}
	return all
}
