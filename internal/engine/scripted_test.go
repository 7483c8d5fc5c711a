package engine_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// A script decides a write's fate from its number, counted from 1, and the codes of its rows.
// With lands, the write is applied although it fails.
type script func(n int, codes []string) (lands bool, err error)

// A scripted is a store of one table in memory, whose rows have ids, and whose writes fail as a script says.
type scripted struct {
	mu     sync.Mutex
	script script
	route  endpoint.Route
	rows   map[uuid.UUID]map[string]data.Value
	// writes has each write so far, as its operation and the codes of its rows.
	writes []string
}

func newScripted() *scripted {
	lane := pace.New(pace.Config{Parallel: 1}).Lane(pace.Sizes{Start: 8, Max: 8, Pinned: 8})
	return &scripted{route: endpoint.Route{Bulk: lane, MaxBytes: 1 << 20}, rows: map[uuid.UUID]map[string]data.Value{}}
}

func (s *scripted) Source(context.Context, string, string) (endpoint.Source, error) {
	return nil, fault.Invalidf(fault.Pos{}, "the table is no source")
}

func (s *scripted) Destination(context.Context, string) (endpoint.Destination, error) {
	return scriptedTable{s}, nil
}

func (s *scripted) Features() endpoint.StoreFeatures { return endpoint.StoreFeatures{} }
func (s *scripted) Close() error                     { return nil }

// content returns each row's code and name, in order.
func (s *scripted) content() string {
	var rows []string
	for _, row := range s.rows {
		rows = append(rows, row["code"].Raw()+"="+row["name"].Raw())
	}
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

type scriptedTable struct{ *scripted }

func (scriptedTable) Describe() endpoint.Description {
	text := data.Type{Kind: data.Text}
	return endpoint.Description{
		Place: endpoint.Place{Store: "memory", Table: "things"}, ID: "id", Unique: [][]string{{"code"}},
		Modes:  []endpoint.Mode{endpoint.Upsert, endpoint.Append},
		Schema: data.Schema{{Name: "id", Type: data.Type{Kind: data.UUID}}, {Name: "code", Type: text}, {Name: "name", Type: text}},
	}
}

func (t scriptedTable) Features() endpoint.Features { return endpoint.Features{Finder: t} }

func (scriptedTable) Propose(wanted data.Schema, _ []int) (data.Schema, error) { return wanted, nil }

func (t scriptedTable) Open(_ context.Context, l endpoint.Load) (endpoint.Sink, error) {
	return scriptedSink{t.scripted, l.Schema.Names()}, nil
}

func (t scriptedTable) Empty(context.Context) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.rows) == 0, nil
}

func (t scriptedTable) Find(_ context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := endpoint.Matches{Rows: data.NewBatch(len(want))}
	for k := range keys.Len() {
		for _, row := range t.rows {
			if slices.EqualFunc(cellsOf(row, by), keys.Row(k, nil), data.Value.Equal) {
				found.Rows.Append(data.Origin{}, cellsOf(row, want))
				found.Keys = append(found.Keys, k)
			}
		}
	}
	return found, nil
}

func cellsOf(row map[string]data.Value, columns []string) (cells []data.Value) {
	for _, name := range columns {
		cells = append(cells, row[name])
	}
	return cells
}

type scriptedSink struct {
	*scripted
	columns []string
}

func (s scriptedSink) Route(endpoint.Op) endpoint.Route       { return s.route }
func (scriptedSink) Deferred() bool                           { return false }
func (scriptedSink) Deduper() endpoint.Deduper                { return nil }
func (scriptedSink) Commit(context.Context) ([]string, error) { return nil, nil }

// Write is atomic, as a bulk message is.
func (s scriptedSink) Write(_ context.Context, w endpoint.Write) (endpoint.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	after, codes, taken := maps.Clone(s.rows), []string(nil), false
	for i, id := range w.IDs {
		taken = taken || w.Op == endpoint.Create && s.rows[id] != nil
		after[id] = s.merged(id, w.Rows.Row(i, nil))
		codes = append(codes, after[id]["code"].Raw())
	}
	op := map[endpoint.Op]string{endpoint.Create: "create", endpoint.Update: "update"}[w.Op]
	s.writes = append(s.writes, fmt.Sprint(op, " ", strings.Join(codes, "")))
	if taken {
		return endpoint.Result{}, fault.Rowf("the id is taken")
	}
	var lands bool
	var err error
	if s.script != nil {
		lands, err = s.script(len(s.writes), codes)
	}
	if err == nil || lands {
		s.rows = after
	}
	return endpoint.Result{}, err
}

func (s scriptedSink) merged(id uuid.UUID, cells []data.Value) map[string]data.Value {
	row := map[string]data.Value{"id": data.UUIDValue(id)}
	maps.Copy(row, s.rows[id])
	for c, v := range cells {
		if v.Kind() != data.Unset {
			row[s.columns[c]] = v.Clone()
		}
	}
	return row
}
