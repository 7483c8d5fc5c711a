package wire

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// pair returns a hub's session with a connector that has those handlers, and why the connector's ended.
func pair(t *testing.T, handlers ...Handler) (*Session, <-chan error) {
	near, far := net.Pipe()
	hub, ended := newSession(near, false, pingEvery), make(chan error, 1)
	t.Cleanup(func() { hub.End(nil) })
	go func() {
		ended <- newSession(far, true, pingEvery).Serve(t.Context(), handlers, func(_ Target, err error) *Failure { return &Failure{Msg: err.Error()} })
	}()
	return hub, ended
}

func TestAReaderThatFallsBehindHoldsUpOnlyItsOwnRows(t *testing.T) {
	noise := make([]byte, 1<<20)
	rand.Read(noise)
	megabyte := data.NewBatch(1)
	megabyte.Append(data.Origin{}, []data.Value{data.BytesValue(noise)})
	var sent atomic.Int64
	stopped := make(chan error, 1)
	hub, _ := pair(t,
		Rows.Handle(func(_ context.Context, _ Request[Search], reply func(None, *data.Batch) error) (err error) {
			for ; err == nil; sent.Add(1) {
				err = reply(None{}, megabyte)
			}
			stopped <- err
			return err
		}),
		Empty.Handle(func(context.Context, Request[string], func(bool, *data.Batch) error) error {
			return errors.New("answered")
		}))

	enough := errors.New("enough")
	err := Rows.Call(t.Context(), hub, Target{}, Search{}, nil, func(None, *data.Batch) error {
		const most = window>>20 + 1
		for last := int64(-1); sent.Load() != last && sent.Load() <= most; time.Sleep(200 * time.Millisecond) {
			last = sent.Load()
		}
		if sent.Load() > most {
			t.Errorf("%d MB were sent ahead of the reader", sent.Load())
		}
		if err := Empty.Call(t.Context(), hub, Target{}, "", nil, nil); err == nil || err.Error() != "answered" {
			t.Errorf("another call: %v", err)
		}
		return enough
	})
	<-stopped
	if err != enough || hub.Ended() {
		t.Errorf("hanging up gave %v, and the session has ended: %t", err, hub.Ended())
	}
}

func TestASilentLinkIsGivenUp(t *testing.T) {
	near, far := net.Pipe()
	go io.Copy(io.Discard, far)
	err := Empty.Call(t.Context(), newSession(near, false, 10*time.Millisecond), Target{}, "", nil, nil)
	if !errors.Is(err, errLost) || !fault.Is(err, fault.Transient) {
		t.Error(err)
	}
}

func TestAConnectorEndsTheSessionOnAMalformedRequest(t *testing.T) {
	for name, sent := range map[string][]byte{
		"oversized":         {0xff, 0, 0, 0},
		"garbage":           {0, 0, 0, 2, 1, 2},
		"unknown procedure": packed(plain(`{"Call":"shell"}`, nil)),
		"wrong body":        packed(plain(`{"Call":"propose","Body":{"Wanted":[{"Kind":200}]}}`, nil)),
	} {
		hub, ended := pair(t, Propose.Handle(func(context.Context, Request[Proposal], func(Schema, *data.Batch) error) error { return nil }))
		stream, err := hub.mux.OpenStream()
		if err != nil {
			t.Fatal(err)
		}
		_ = send(stream, sent) // it may be cut off
		if err := <-ended; !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAHubEndsTheSessionOnAMalformedReply(t *testing.T) {
	near, far := net.Pipe()
	hub, connector := newSession(near, false, pingEvery), newSession(far, true, pingEvery)
	go func() {
		if stream, err := connector.mux.AcceptStream(); err == nil {
			_ = send(stream, []byte{0xff, 0, 0, 0})
		}
	}()
	err := Write.Call(t.Context(), hub, Target{}, Writing{}, nil, nil)
	if !errors.Is(err, ErrMalformed) || !fault.Is(err, fault.Unknown) || !hub.Ended() {
		t.Errorf("%v, and the session has ended: %t", err, hub.Ended())
	}
}
