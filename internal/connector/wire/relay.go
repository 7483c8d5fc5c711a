package wire

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/hashicorp/yamux"

	"github.com/sluice/sluice/internal/data"
)

// Relay passes the calls that come in on s to a connector, until either session
// has ended. It then frees what they hold there, since their maker may have been killed.
func (s *Session) Relay(connector *Session) {
	go func() {
		select {
		case <-connector.mux.CloseChan():
			s.End(nil)
		case <-s.mux.CloseChan():
		}
	}()
	var calls sync.WaitGroup
	var visits sync.Map // of Targets, by Visit
	for {
		stream, err := s.mux.AcceptStream()
		if err != nil {
			break
		}
		calls.Go(func() {
			defer stream.Close()
			var request bytes.Buffer
			f, err := readFrame(io.TeeReader(stream, &request))
			if err == nil {
				visits.Store(f.Target.Visit, f.Target)
				pass(request.Bytes(), stream, connector)
			}
		})
	}
	s.End(nil)
	calls.Wait()

	ctx, cancel := context.WithTimeout(context.Background(), 3*pingEvery)
	defer cancel()
	for _, target := range visits.Range {
		// If this fails the connector's session has ended, which frees the same.
		_ = Leave.Call(ctx, connector, target.(Target), None{}, nil, func(None, *data.Batch) error { return nil })
	}
}

// pass sends a request to the connector, and its replies back. The caller notices any that are missing.
func pass(request []byte, caller *yamux.Stream, connector *Session) {
	stream, err := connector.mux.OpenStream()
	if err != nil {
		return
	}
	defer stream.Close()
	go func() {
		_, _ = caller.Read(make([]byte, 1)) // it sends nothing more, so this ends when it hangs up
		interrupt(stream)
		interrupt(caller)
	}()
	if send(stream, request) == nil {
		_, _ = io.Copy(caller, stream)
	}
}
