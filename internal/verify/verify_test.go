package verify_test

import (
	"context"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/verify"
)

// held is a destination's rows, as text.
type held [][]string

func (h held) Rows(context.Context, []string) iter.Seq2[*data.Batch, error] {
	b := data.NewBatch(len(endpointtest.Stock.Columns))
	for _, row := range h {
		b.Append(data.Origin{}, []data.Value{data.TextValue(row[0]), data.TextValue(row[1]), data.DecimalValue(row[2])})
	}
	return func(yield func(*data.Batch, error) bool) { yield(b, nil) }
}

func compare(t *testing.T, transfer job.Transfer, source endpointtest.Rows, destination held) (v verify.Verdict, found []string) {
	store, err := state.Scratch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	stream, err := store.Claim(t.Context(), state.Claim{Name: state.Name{Transfer: "t"}})
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Release()
	run := engine.Transfer{Plan: endpointtest.Stock.Plan(t, transfer, source), State: stream, Progress: new(progress.Tracker)}
	v, err = verify.Run(t.Context(), run, verify.Check{
		Reader: destination, IsExtra: func(data.Key) bool { return true },
		Found: func(d verify.Difference) error {
			found = append(found, strings.TrimSpace(d.Kind+" "+d.Key+" "+d.Column))
			return nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(found)
	return v, found
}

var (
	source = endpointtest.Rows{
		{"code", "quantity", "price"},
		{"same", "1", "99999999999999999999.10"},
		{"twice", "1", "5"},
		{"twice", "2", "0.2"},
		{"edited", "3", "1"},
		{"lost", "4", "7"},
		{"bad", "many", "1"},
	}
	destination = held{{"same", "1", "99999999999999999999.1"}, {"twice", "2", "0.20"}, {"edited", "9", "1"}, {"stray", "1", "3"}, {"bad", "1", "1"}}
)

func TestEveryRowOfEitherEndIsAccountedFor(t *testing.T) {
	v, found := compare(t, job.Transfer{}, source, destination)
	got := [...]int64{v.Read, v.Matching, v.Superseded, v.Different, v.Missing, v.Rejected, v.Extra}
	if want := [...]int64{6, 2, 1, 1, 1, 1, 1}; got != want {
		t.Errorf("got %+v", v)
	}
	if want := []string{"different edited quantity", "extra stray", "missing lost"}; !slices.Equal(found, want) {
		t.Errorf("found %q, want %q", found, want)
	}
	want := verify.Total{Column: "price", Source: "100000000000000000007.3", Destination: "100000000000000000003.3", Money: true}
	if !slices.Equal(v.Totals, []verify.Total{want}) {
		t.Errorf("the totals are %+v", v.Totals)
	}
}

func TestARowThatInsertLeavesAloneIsKept(t *testing.T) {
	if v, _ := compare(t, job.Transfer{Mode: endpoint.InsertOnly}, source, destination); v.Kept != 1 || v.Different != 0 {
		t.Errorf("got %+v", v)
	}
}
