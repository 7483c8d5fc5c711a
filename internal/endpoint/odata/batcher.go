package odata

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// A format is a way to send many writes.
type format int32

const (
	multipartBatch format = iota + 1
	jsonBatch
	// singly is for a service that has no $batch.
	singly
)

// afterFailure is the pause once a whole $batch has failed, in case a gateway answered while the service was finishing.
const afterFailure = 3 * time.Second

// A batcher sends groups of calls in the format that the service takes, which the first write shows.
type batcher struct {
	api     *webapi.Client
	dialect *dialect
	proven  atomic.Int32 // a format, or 0
}

func (b *batcher) knowsFormat() bool { return b.proven.Load() != 0 }

// maxCalls returns how many one request can hold.
func (b *batcher) maxCalls() int {
	if format(b.proven.Load()) == singly {
		return 1
	}
	return b.dialect.maxCalls
}

// send makes one request, and returns a part for each group. One with no Replies got no answer.
// An error holds for all the groups. Until the format is known, there must be only one.
func (b *batcher) send(ctx context.Context, user int, groups [][]webapi.Call) (parts []webapi.Part, err error) {
	if proven := format(b.proven.Load()); proven != 0 {
		return b.sendAs(ctx, user, proven, groups)
	}
	for _, f := range b.dialect.formats {
		parts, err = b.sendAs(ctx, user, f, groups)
		// A service may refuse a whole $batch for one bad row, so only a success shows that it has none.
		if err == nil && (f != singly || parts[0].OK()) {
			b.proven.Store(int32(f))
		}
		if !fault.Is(err, fault.BadRow) {
			break
		}
	}
	return parts, err
}

func (b *batcher) sendAs(ctx context.Context, user int, f format, groups [][]webapi.Call) ([]webapi.Part, error) {
	if f == singly {
		return b.sendAlone(ctx, user, groups[0])
	}
	batch := b.batch(groups)
	var request webapi.Request
	if f == jsonBatch {
		request = batch.JSON()
	} else {
		request = batch.Multipart("application/json")
	}
	got, err := b.api.Send(ctx, user, request)
	if err != nil {
		return nil, err
	}
	parts, isBatch, err := got.Parts()
	if !isBatch {
		parts, isBatch = got.JSONParts()
	}
	if !isBatch && !got.OK() {
		e := classify(got)
		if e.Over && (len(groups) > 1 || e.Wait > 0) {
			e.Wait = max(e.Wait, afterFailure)
		}
		return nil, e
	}
	byGroup, ok := batch.Match(parts)
	// A $batch that fails as a whole may list the part at fault alone, without saying which it was.
	unplaced := !got.OK() && len(parts) == 1 && parts[0].ContentID == 0 && len(groups) > 1
	if err != nil || !ok || unplaced || len(parts) == 0 {
		// A reply that is cut short may have come before the work had ended.
		return nil, &fault.Error{Class: fault.Unknown, Over: err == nil && isBatch, Msg: "the answer to a $batch does not account for its requests", Err: err}
	}
	for i := range byGroup {
		if byGroup[i].Status == http.StatusTooManyRequests && byGroup[i].RetryAfter() == 0 {
			byGroup[i].Header.Set("Retry-After", got.Header.Get("Retry-After"))
		}
	}
	return byGroup, nil
}

func (b *batcher) batch(groups [][]webapi.Call) webapi.Batch {
	batch := webapi.Batch{Groups: groups}
	if b.dialect.absoluteCalls {
		root := *b.api.Root
		root.RawQuery = ""
		batch.Base = root.String()
	}
	if b.isolated(groups) {
		batch.Header = http.Header{"Isolation": {"snapshot"}}
	}
	return batch
}

// isolated reports whether the groups go as one transaction, in which a failure undoes calls that have been answered.
func (b *batcher) isolated(groups [][]webapi.Call) bool {
	return b.dialect.isolates && slices.ContainsFunc(groups, func(g []webapi.Call) bool { return len(g) > 1 })
}

func (b *batcher) sendAlone(ctx context.Context, user int, group []webapi.Call) ([]webapi.Part, error) {
	if len(group) > 1 {
		return nil, fault.Rowf("the service refused a $batch, without which the row cannot be created together with its children")
	}
	c := group[0]
	got, err := b.api.Send(ctx, user, webapi.Request{Method: c.Method, Path: c.Path, Header: c.Header(), Body: c.Body})
	if err != nil {
		return nil, err
	}
	return []webapi.Part{{Reply: got, Replies: 1}}, nil
}
