package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

type lsn = pglogrepl.LSN

// A stream is a replication connection, and the changes that it has received.
//
// The server decodes its log once for a stream. The SQL functions would decode it
// again for each cycle, from the start of the oldest open transaction.
type stream struct {
	socket   net.Conn
	frontend *pgproto3.Frontend
	// moved is signalled when position or err changes, and ended is closed once nothing more is received.
	moved, ended chan struct{}

	mu sync.Mutex
	// position is the place in the log before which every commit has been received.
	position lsn
	decoder  *decoder
	err      error
}

// openStream reads a slot from where it was last confirmed.
func openStream(ctx context.Context, config *pgconn.Config, reader string, d *decoder) (*stream, error) {
	config = config.Copy()
	for name, value := range map[string]string{
		"replication": "database", "DateStyle": "ISO", "IntervalStyle": "postgres", "extra_float_digits": "3", "bytea_output": "hex",
	} {
		config.RuntimeParams[name] = value
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, classify(ctx, err)
	}
	options := pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names '" + reader + "'"}}
	err = pglogrepl.StartReplication(ctx, pg, reader, 0, options)
	var hijacked *pgconn.HijackedConn
	if err == nil {
		hijacked, err = pg.Hijack() // so that one goroutine can write while another reads
	}
	if err != nil {
		_ = pg.Close(ctx) // err says what went wrong
		return nil, classifyStream(ctx, err)
	}
	s := &stream{socket: hijacked.Conn, frontend: hijacked.Frontend, moved: make(chan struct{}, 1), ended: make(chan struct{}), decoder: d}
	go s.receive()
	return s, nil
}

const (
	objectInUse     = "55006"
	undefinedObject = "42704"
	wrongState      = "55000"
)

var (
	// errUnusable is in the error of a slot that can never be read, as one that is older than its publication.
	errUnusable = errors.New("the replication slot cannot be read")
	errInUse    = errors.New("another process is reading the replication slot")
)

func classifyStream(ctx context.Context, err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case ok && e.Code == objectInUse: // the server is slow to notice that a reader was killed
		return &fault.Error{Class: fault.Transient, Err: errInUse, Fix: "stop any other run of this job, which has a state of its own"}
	case ok && (e.Code == undefinedObject || e.Code == wrongState):
		return fmt.Errorf("%w: %s", errUnusable, e.Message)
	}
	return classify(ctx, err)
}

func (s *stream) receive() {
	defer close(s.ended)
	for {
		message, err := s.frontend.Receive()
		s.mu.Lock()
		before := s.position
		if err == nil {
			err = s.handle(message)
		}
		s.err = err
		news := err != nil || s.position != before
		s.mu.Unlock()
		if news {
			select {
			case s.moved <- struct{}{}:
			default:
			}
		}
		if err != nil {
			s.socket.Close()
			return
		}
		// A busy server reports each flush of its log. Reading those together saves most of their cost.
		if news && s.frontend.ReadBufferLen() == 0 {
			time.Sleep(2 * time.Millisecond)
		}
	}
}

func (s *stream) handle(message pgproto3.BackendMessage) error {
	switch m := message.(type) {
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(m)
	case *pgproto3.CommandComplete, *pgproto3.CopyDone:
		return errors.New("the server has ended the stream of changes")
	case *pgproto3.CopyData:
		return s.handleData(m.Data)
	}
	return nil
}

func (s *stream) handleData(payload []byte) error {
	switch {
	case len(payload) == 0:
	case payload[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(payload[1:])
		s.position = max(s.position, keepalive.ServerWALEnd)
		if err != nil || !keepalive.ReplyRequested {
			return err
		}
		return s.send(s.status(0, false))
	case payload[0] == pglogrepl.XLogDataByteID:
		record, err := pglogrepl.ParseXLogData(payload[1:])
		if err != nil {
			return err
		}
		committed, err := s.decoder.decode(record.WALData)
		s.position = max(s.position, committed)
		return err
	}
	return nil
}

// status returns a report of how far the stream has been received, and unless
// that is 0, how far it is confirmed. A server that is shutting down waits until
// the confirmed place of the latest report is its own, or until the received one is if there is none.
func (s *stream) status(confirmed lsn, wantsReply bool) *pgproto3.CopyData {
	b := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, n := range []uint64{uint64(s.position), uint64(confirmed), 0, uint64(time.Now().UnixMicro() - epoch*1e6)} {
		b = be.AppendUint64(b, n)
	}
	if wantsReply {
		return &pgproto3.CopyData{Data: append(b, 1)}
	}
	return &pgproto3.CopyData{Data: append(b, 0)}
}

func (s *stream) send(messages ...pgproto3.FrontendMessage) (err error) {
	var b []byte
	for _, m := range messages {
		b, err = m.Encode(b)
		if err != nil {
			return err
		}
	}
	_ = s.socket.SetWriteDeadline(time.Now().Add(dialect.ConnectTimeout)) // the write fails if this does
	_, err = s.socket.Write(b)
	return err
}

// await returns once every commit before the target has been received. It gives up on a stream that stands still for the timeout.
func (s *stream) await(ctx context.Context, target lsn, timeout time.Duration) error {
	ask := time.NewTicker(20 * time.Millisecond)
	defer ask.Stop()
	var reached lsn
	for since, due := time.Now(), true; ; {
		s.mu.Lock()
		position, err := s.position, s.err
		if err == nil && position < target && due {
			err = s.send(s.status(0, true))
		}
		s.mu.Unlock()
		switch {
		case err != nil:
			return classifyStream(ctx, err)
		case position >= target:
			return nil
		case position > reached:
			reached, since = position, time.Now()
		case time.Since(since) > timeout:
			return dialect.Lost(errors.New("the stream of changes stands still"))
		}
		select {
		case <-s.moved:
			due = false
		case <-ask.C:
			due = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// take returns the changes that have been received since it was last called, and the place that they reach to.
func (s *stream) take() (received, lsn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.decoder.take(), s.position
}

// hasNews reports whether there is anything to take, or the stream has failed.
func (s *stream) hasNews() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err != nil || s.decoder.fresh.any()
}

// confirm lets the server drop its log before a place. If the word is lost, the server only keeps more.
func (s *stream) confirm(at lsn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.send(s.status(at, false), s.status(0, false))
}

// close waits a moment for the server to hang up, by when it has taken the last confirmation and freed the slot.
func (s *stream) close() {
	s.mu.Lock()
	_ = s.send(&pgproto3.Terminate{})
	s.mu.Unlock()
	select {
	case <-s.ended:
	case <-time.After(time.Second):
	}
	s.socket.Close()
}
