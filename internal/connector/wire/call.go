package wire

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// A Procedure is something that a hub can ask of a connector, with a request of
// type Q and replies of type R. A batch of rows may go with each.
type Procedure[Q, R any] struct {
	name string
	// lost is the class of a call that got no answer.
	lost fault.Class
}

// None is a request or a reply that says nothing.
type None struct{}

func newFrame(h header, body any, rows *data.Batch) (encoded []byte, err error) {
	if h.Body, err = json.Marshal(body); err != nil {
		return nil, err
	}
	return frame{h, rows}.encode()
}

// open returns a frame's body, and its rows or else an empty batch.
func open[T any](f frame) (body T, rows *data.Batch, err error) {
	if json.Unmarshal(f.Body, &body) != nil {
		return body, nil, Malformedf("it does not hold a %T", body)
	}
	if f.rows == nil {
		return body, new(data.Batch), nil
	}
	return body, f.rows, nil
}

// Call makes one attempt, and passes each reply to use. An error from use ends
// the call and, if it is [ErrMalformed], the session.
func (p Procedure[Q, R]) Call(ctx context.Context, s *Session, to Target, request Q, rows *data.Batch, use func(R, *data.Batch) error) error {
	encoded, err := newFrame(header{Call: p.name, Target: to}, request, rows)
	if err != nil {
		return err
	}
	lost := func(err error) error {
		if ctx.Err() != nil {
			return &fault.Error{Class: p.lost, Err: context.Cause(ctx)}
		}
		return &fault.Error{Class: p.lost, Msg: "the connector did not answer", Err: s.broke(err)}
	}
	stream, err := s.mux.OpenStream()
	if err != nil {
		return lost(err)
	}
	defer stream.Close() // which tells the connector to stop
	defer context.AfterFunc(ctx, func() { interrupt(stream) })()
	if err := send(stream, encoded); err != nil {
		return lost(err)
	}
	var stalled func() // nil unless the connector has said that it waits
	for {
		f, err := readFrame(stream)
		if stalled != nil && f.Notice == "" {
			stalled()
			stalled = nil
		}
		if err != nil {
			return lost(err)
		}
		if f.End {
			return f.Failure.Err()
		}
		if f.Notice != "" {
			pace.Notice(ctx, f.Notice)
			if stalled == nil {
				stalled = pace.Stalling(ctx, "no answer through the connector, which is "+f.Notice, pace.Silence-pace.LongWait)
			}
			continue
		}
		reply, rows, err := open[R](f)
		if err == nil {
			err = use(reply, rows)
		}
		if errors.Is(err, ErrMalformed) {
			return lost(err)
		} else if err != nil {
			return err
		}
	}
}

// interrupt ends a read or a write that is waiting on the stream.
func interrupt(stream *yamux.Stream) {
	_ = stream.SetDeadline(time.Now()) // it cannot fail
}

// A Handler answers the calls of one procedure.
type Handler struct {
	name   string
	answer func(ctx context.Context, request frame, out *replies) error
}

// replies is the stream of a call, on which a notice may be sent while a reply is.
type replies struct {
	mu     sync.Mutex
	stream *yamux.Stream
}

func (r *replies) send(encoded []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return send(r.stream, encoded)
}

// A Request is a call, as the connector gets it.
type Request[Q any] struct {
	Target
	Body Q
	Rows *data.Batch
	// Notice tells the hub's user what the call is waiting for.
	Notice func(string)
}

// Handle returns the Handler that answers with f. An [ErrMalformed] from f ends the session.
func (p Procedure[Q, R]) Handle(f func(ctx context.Context, request Request[Q], reply func(R, *data.Batch) error) error) Handler {
	return Handler{p.name, func(ctx context.Context, request frame, out *replies) error {
		body, rows, err := open[Q](request)
		if err != nil {
			return err
		}
		notice := func(text string) {
			if encoded, err := (frame{header: header{Notice: text}}).encode(); err == nil {
				_ = out.send(encoded) // the call's own answer meets the same fault
			}
		}
		return f(ctx, Request[Q]{request.Target, body, rows, notice}, func(reply R, rows *data.Batch) error {
			encoded, err := newFrame(header{}, reply, rows)
			if err == nil && out.send(encoded) != nil {
				return context.Canceled // the hub has hung up, or is gone
			}
			return err
		})
	}}
}

// Serve answers calls until the session ends, and returns why it did. By then
// every call has returned. explain decides what the hub is told of an error.
func (s *Session) Serve(ctx context.Context, handlers []Handler, explain func(Target, error) *Failure) error {
	defer context.AfterFunc(ctx, func() { s.End(context.Cause(ctx)) })()
	var calls sync.WaitGroup
	defer calls.Wait()
	for {
		stream, err := s.mux.AcceptStream()
		if err != nil {
			return s.End(nil)
		}
		calls.Go(func() {
			defer stream.Close()
			if err := answer(ctx, stream, handlers, explain); errors.Is(err, ErrMalformed) {
				s.End(err)
			}
		})
	}
}

func answer(ctx context.Context, stream *yamux.Stream, handlers []Handler, explain func(Target, error) *Failure) error {
	request, err := readFrame(stream)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(handlers, func(h Handler) bool { return h.name == request.Call })
	if i < 0 {
		return Malformedf("it calls an unknown procedure")
	}
	// The hub sends nothing more, so the read ends when it hangs up or the link is lost.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = stream.Read(make([]byte, 1))
		cancel()
		interrupt(stream)
	}()

	end, out := header{End: true}, &replies{stream: stream}
	// What a cancelled call says of itself may be wrong, so the hub is left in doubt.
	if err := handlers[i].answer(ctx, request, out); errors.Is(err, ErrMalformed) || ctx.Err() != nil {
		return err
	} else if err != nil {
		end.Failure = explain(request.Target, err)
	}
	encoded, err := frame{header: end}.encode()
	if err != nil {
		return err
	}
	return out.send(encoded)
}
