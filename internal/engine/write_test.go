package engine_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/progress"
)

var (
	things = endpointtest.Rows{{"code", "name"}, {"a", "1"}, {"b", "2"}, {"c", "3"}, {"d", "4"}}
	byCode = job.Transfer{Name: "things", Key: []string{"code"}}
)

const everything = "a=1 b=2 c=3 d=4"

func failure(class fault.Class) error { return &fault.Error{Class: class, Msg: "scripted"} }

// once fails the first write.
func once(class fault.Class, lands bool) script {
	return func(n int, _ []string) (bool, error) {
		if n > 1 {
			return false, nil
		}
		return lands, failure(class)
	}
}

// refusing fails each write that pick chooses.
func refusing(class fault.Class, pick func(codes []string) bool) script {
	return func(_ int, codes []string) (bool, error) {
		if pick(codes) {
			return false, failure(class)
		}
		return false, nil
	}
}

func hasC(codes []string) bool    { return slices.Contains(codes, "c") }
func overTwo(codes []string) bool { return len(codes) > 2 }

func TestEachClassOfErrorEndsInTheRightRows(t *testing.T) {
	for _, tc := range []struct {
		name    string
		script  script
		writes  string
		content string
	}{
		{"a throttled write is sent again", once(fault.Throttled, false), "create abcd, create abcd", everything},
		{"so is one that certainly failed", once(fault.Transient, false), "create abcd, create abcd", everything},
		{"and one that lost a race", once(fault.Contended, false), "create abcd, create abcd", everything},
		{"and one that must go another way", once(fault.Rerouted, false), "create abcd, create abcd", everything},
		{"an unanswered write that was lost", once(fault.Unknown, false), "create abcd, create abcd", everything},
		{"an unanswered write that landed adds nothing twice", once(fault.Unknown, true), "create abcd, create abcd", everything},
		{"a slow write that landed is found", once(fault.TimedOut, true), "create abcd", everything},
		{"a slow write is halved", refusing(fault.TimedOut, overTwo), "create abcd, create ab, create cd", everything},
		{"a large write is halved", refusing(fault.TooLarge, overTwo), "create abcd, create ab, create cd", everything},
		{"a bad row is found by halving", refusing(fault.BadRow, hasC), "create abcd, create ab, create cd, create c, create d", "a=1 b=2 d=4"},
		{"so is one in a write with no transaction", refusing(fault.Partial, hasC), "create abcd, create ab, create cd, create c, create d", "a=1 b=2 d=4"},
		{"a partial write that landed is found", once(fault.Partial, true), "create abcd", everything},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := newScripted()
				store.script = tc.script
				loader := endpointtest.NewLoader(t, store, "things")
				counts, err := loader.Run(t.Context(), things, byCode, engine.Options{})
				created := int64(strings.Count(tc.content, "="))
				if want := (progress.Counts{Read: 4, Created: created, Rejected: 4 - created}); err != nil || counts != want {
					t.Errorf("got %+v and %v, want %+v", counts, err, want)
				}
				if writes := strings.Join(store.writes, ", "); writes != tc.writes || store.content() != tc.content {
					t.Errorf("it sent %q and left %q, want %q and %q", writes, store.content(), tc.writes, tc.content)
				}
			})
		})
	}
}

func TestAnErrorThatStopsTheRunLosesAndDoublesNothing(t *testing.T) {
	appended := job.Transfer{Name: "things", Mode: endpoint.Append}
	for _, tc := range []struct {
		name     string
		transfer job.Transfer
		script   script
	}{
		{"a wrong job", byCode, once(fault.Invalid, false)},
		{"another owner", byCode, once(fault.Busy, false)},
		{"a failure before the write", byCode, once(fault.Fatal, false)},
		{"a failure after the write", byCode, once(fault.Fatal, true)},
		{"a failure after an append", appended, once(fault.Fatal, true)},
		{"a server that never answers", byCode, refusing(fault.Unknown, hasC)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := newScripted()
				store.script = tc.script
				loader := endpointtest.NewLoader(t, store, "things")
				if counts, err := loader.Run(t.Context(), things, tc.transfer, engine.Options{}); err == nil || counts.Created+counts.Rejected > 0 {
					t.Fatalf("the first run gave %+v and %v", counts, err)
				}
				store.script = nil
				counts, err := loader.Run(t.Context(), things, tc.transfer, engine.Options{})
				if err != nil || counts.Created+counts.Unchanged != 4 || store.content() != everything {
					t.Errorf("the second gave %+v and %v, and left %q", counts, err, store.content())
				}
			})
		})
	}
}

func TestARowThatLandsLateFromAnEarlierSourceIsBroughtUpToDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newScripted()
		store.script = once(fault.Fatal, true)
		loader := endpointtest.NewLoader(t, store, "things")
		if _, err := loader.Run(t.Context(), things, byCode, engine.Options{}); err == nil {
			t.Fatal("the first run did not fail")
		}

		// The lost create lands only after the next run has looked for its rows.
		late := store.rows
		store.rows, store.writes = newScripted().rows, nil
		store.script = func(n int, _ []string) (bool, error) {
			if n > 1 {
				return false, nil
			}
			store.rows = late
			return false, fault.Rowf("the id is taken")
		}
		edited := append(slices.Clone(things[:4]), []string{"d", "5"})
		_, err := loader.Run(t.Context(), edited, byCode, engine.Options{})
		if writes := strings.Join(store.writes, ", "); err != nil || writes != "create abcd, update d" || store.content() != "a=1 b=2 c=3 d=5" {
			t.Errorf("it sent %q and left %q, with %v", writes, store.content(), err)
		}
	})
}
