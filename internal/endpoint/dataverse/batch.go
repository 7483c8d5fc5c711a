package dataverse

import (
	"cmp"
	"context"
	"net/http"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// writeBatch sends each row's calls inside one $batch; several are one transaction,
// and a row with none is done. author may be empty. judge gives each row's error, from its reply.
func (c *Client) writeBatch(ctx context.Context, w endpoint.Write, author string, calls func(row int) []webapi.Call, judge func(row int, got webapi.Reply) error) (endpoint.Result, error) {
	var rows []int
	var groups [][]webapi.Call
	total := 0
	for i := range w.Rows.Len() {
		if group := calls(i); group != nil {
			rows, groups, total = append(rows, i), append(groups, group), total+len(group)
		}
	}
	if rows == nil {
		return endpoint.Result{}, nil
	}
	batch := webapi.Batch{Groups: groups, Header: c.writeHeader(author), Base: apiPath}
	got, err := c.api.Send(ctx, w.User, batch.Multipart("application/json; type=entry"))
	if err != nil {
		return endpoint.Result{}, err
	}
	parts, isBatch, err := got.Parts()
	if !isBatch {
		return endpoint.Result{}, batchFailure(got, total, author != "")
	}
	// A $batch that stops may list the failed part alone, without saying which it was.
	misaligned := len(parts) > len(rows) || len(parts) < min(len(rows), 2) && (got.Status != http.StatusOK || len(parts) == 0)
	if err != nil || misaligned {
		return endpoint.Result{}, &fault.Error{
			Class: fault.Unknown, Msg: "the answer to a $batch does not account for its requests", Wait: got.RetryAfter(), Err: err,
		}
	}

	var result endpoint.Result
	for k, row := range rows {
		err := errUnanswered
		if k < len(parts) {
			err = judge(row, parts[k].Reply)
		}
		if err == nil {
			continue
		}
		if e := fault.As(err); e.Class == fault.Throttled {
			e.Wait = cmp.Or(e.Wait, got.RetryAfter())
		}
		result.Failed = append(result.Failed, endpoint.Failure{Row: row, Err: err})
	}
	return result, nil
}

var errUnanswered error = &fault.Error{Class: fault.Unknown, Msg: "a $batch stopped before its end"}

// batchFailure is the error of a $batch that was not taken apart. No row is to
// blame for that, unless the rows name an author.
func batchFailure(got webapi.Reply, calls int, authored bool) error {
	err := failure(got)
	if err == nil {
		return errUnanswered
	}
	switch e := fault.As(err); {
	case got.Status == http.StatusBadRequest && calls > maxParts:
		e.Class = fault.TooLarge
	case e.Class == fault.BadRow && !authored:
		e.Class = fault.Fatal
	}
	return err
}
