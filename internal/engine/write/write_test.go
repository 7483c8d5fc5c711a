package write_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/fence"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/progress"
)

// A scriptedSink stores the codes of each write that its script lets through.
type scriptedSink struct {
	endpoint.Sink
	lane   *pace.Lane
	script func(attempt int, codes []string) error

	attempts int
	stored   []string
}

func (s *scriptedSink) Route(endpoint.Op) endpoint.Route {
	return endpoint.Route{Bulk: s.lane, MaxBytes: 1 << 20}
}

func (s *scriptedSink) Write(_ context.Context, w endpoint.Write) (endpoint.Result, error) {
	var codes []string
	for i := range w.Rows.Len() {
		codes = append(codes, w.Rows.Cols[0].At(i).String())
	}
	s.attempts++
	if err := s.script(s.attempts, codes); err != nil {
		return endpoint.Result{}, err
	}
	s.stored = append(s.stored, codes...)
	return endpoint.Result{Created: len(codes)}, nil
}

type owner struct{ err error }

func (owner) Owner() uuid.UUID                { return uuid.UUID{1} }
func (o owner) Confirm(context.Context) error { return o.err }

// send writes the rows a to h, and spells those that were stored and rejected.
func send(t *testing.T, o fence.Owner, script func(int, []string) error) (outcome string, err error) {
	rows := endpointtest.Rows{{"code"}}
	for _, code := range "abcdefgh" {
		rows = append(rows, []string{string(code)})
	}
	p := endpointtest.Stock.Plan(t, job.Transfer{}, rows)
	sink := &scriptedSink{lane: pace.New(pace.Config{Parallel: 1}).Lane(pace.Sizes{Pinned: 8}), script: script}
	counts, rejected := new(progress.Tracker), ""
	rejects := progress.NewRejects(func(_ context.Context, all []data.Reject, _ bool) error {
		for _, r := range all {
			rejected += r.Key
		}
		return nil
	}, counts)
	w := write.New(t.Context(), -1, write.Config{
		Plan: p, Load: p.Load, Sink: sink, Fence: o, Sending: t.Context(), Progress: counts, Rejects: rejects, Retry: func(data.Value) {}, Written: new(write.Written),
	})
	for b := range rows.Read(t.Context(), endpoint.Scan{Columns: p.Columns}) {
		err = w.MergeBatch(b)
	}
	err = cmp.Or(w.Finish(err), rejects.Flush(t.Context()))
	if c := counts.Counts(); c.Created != int64(len(sink.stored)) || c.Rejected != int64(len(rejected)) {
		t.Errorf("the counts are %+v", c)
	}
	return strings.Join(sink.stored, "") + "/" + rejected, err
}

func TestWhatEachClassOfErrorLeadsTo(t *testing.T) {
	first := func(attempt int, _ []string) bool { return attempt == 1 }
	large := func(_ int, codes []string) bool { return len(codes) > 2 }
	holdsC := func(_ int, codes []string) bool { return slices.Contains(codes, "c") }
	for _, tc := range []struct {
		name  string
		class fault.Class
		when  func(int, []string) bool
		want  string
	}{
		{"a throttled write is sent again", fault.Throttled, first, "abcdefgh/"},
		{"so is one that failed in passing", fault.Transient, first, "abcdefgh/"},
		{"and one with no answer", fault.Unknown, first, "abcdefgh/"},
		{"and one that must go another way", fault.Rerouted, first, "abcdefgh/"},
		{"a large write is split", fault.TooLarge, large, "abcdefgh/"},
		{"so is one that timed out", fault.TimedOut, large, "abcdefgh/"},
		{"a bad row is found by halving", fault.BadRow, holdsC, "abdefgh/c"},
		{"so is one that always loses its lock", fault.Contended, holdsC, "abdefgh/c"},
		{"a mistake in the job stops it", fault.Invalid, first, "/"},
		{"so does anything else", fault.Fatal, first, "/"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got, err := send(t, nil, func(attempt int, codes []string) error {
					if tc.when(attempt, codes) {
						return &fault.Error{Class: tc.class, Msg: "scripted"}
					}
					return nil
				})
				if got != tc.want || (err != nil) != (tc.want == "/") {
					t.Errorf("got %s, %v; want %s", got, err, tc.want)
				}
			})
		})
	}
}

func TestAnOwnerThatWasTakenOverSendsNothing(t *testing.T) {
	takenOver := errors.New("taken over")
	if got, err := send(t, owner{takenOver}, func(int, []string) error { return nil }); got != "/" || !errors.Is(err, takenOver) {
		t.Errorf("got %s, %v", got, err)
	}
}
