package stall

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAQuietSessionIsClosedUnlessItsServerIsGettingSomewhere(t *testing.T) {
	const timeout, answerAfter = time.Minute, time.Hour
	says := func(r Report) Probe { return func(context.Context) (Report, error) { return r, nil } }
	for name, tc := range map[string]struct {
		probe Probe
		cause string
	}{
		"not signed in": {nil, "db is silent"},
		"no answer":     {func(context.Context) (Report, error) { return Report{}, errors.New("refused") }, "db is silent"},
		"locked":        {says(Report{Locked, "ann"}), "a lock in db is held by ann"},
		"working":       {says(Report{State: Working}), ""},
		"will not say":  {says(Report{State: Unknown}), ""},
		"in a queue that moves": {func(context.Context) (Report, error) {
			return Report{Locked, time.Now().Truncate(timeout / 2).String()}, nil
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, began := &Server{Name: "db", Timeout: timeout}, time.Now()
				watch := server.Watch(t.Context())
				watch.SignedIn(tc.probe)
				ours, theirs := net.Pipe()
				s := newSocket(watch)
				s.Conn = ours
				defer s.Close()
				context.AfterFunc(s.life, func() { ours.Close() })
				defer time.AfterFunc(answerAfter, func() { theirs.Write([]byte{1}) }).Stop()

				_, err := s.Read(make([]byte, 1))
				if tc.cause == "" {
					if err != nil || server.StalledSince(began) != nil {
						t.Errorf("it was closed: %v", err)
					}
					return
				}
				if err == nil || !strings.Contains(err.Error(), tc.cause) || watch.Err() != err || server.StalledSince(began) != err {
					t.Errorf("got %v, want %q", err, tc.cause)
				}
				if waited := time.Since(began); waited < timeout || waited > timeout*5/4 {
					t.Errorf("it gave up after %v", waited)
				}
			})
		})
	}
}

func TestAnIdleSessionIsNeverAskedAbout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watch := (&Server{Name: "db", Timeout: time.Minute}).Watch(t.Context())
		watch.SignedIn(func(context.Context) (Report, error) {
			t.Error("the server was asked")
			return Report{}, nil
		})
		s := newSocket(watch)
		defer s.stop(nil)
		time.Sleep(time.Hour)
		if err := watch.Err(); err != nil {
			t.Error(err)
		}
	})
}
