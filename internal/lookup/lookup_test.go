package lookup

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
)

var (
	text = data.TextValue
	id   = data.IntValue
)

// A file is a source of the columns id and name.
type file struct {
	kind  data.Kind // of id
	rows  *data.Batch
	reads int
}

func newFile(kind data.Kind, cells ...data.Value) *file {
	f := &file{kind: kind, rows: data.NewBatch(2)}
	for row := range slices.Chunk(cells, 2) {
		f.rows.Append(data.Origin{File: "map.csv", Line: int64(f.rows.Len() + 2)}, row)
	}
	return f
}

func people() *file {
	return newFile(data.Int, id(1), text("Ann"), id(2), text("Bob"), id(3), text("Cy"), id(3), text("Di"), data.Value{}, text("Nobody"))
}

func (f *file) Place() endpoint.Place { return endpoint.Place{Store: "map.csv"} }

func (f *file) Features() endpoint.SourceFeatures {
	return endpoint.SourceFeatures{}
}
func (f *file) Close() error { return nil }

func (f *file) Schema() data.Schema {
	return data.Schema{{Name: "id", Type: data.Type{Kind: f.kind}}, {Name: "name", Type: data.Type{Kind: data.Text}}}
}

func (f *file) Read(context.Context, endpoint.Scan) iter.Seq2[*data.Batch, error] {
	f.reads++
	return func(yield func(*data.Batch, error) bool) { yield(f.rows, nil) }
}

// A spy notes the keys of each query.
type spy struct {
	endpoint.Finder
	err  error
	gate chan struct{} // if set, a query waits for it to close

	mu      sync.Mutex
	queries []string
}

func (s *spy) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	var spelled []string
	for i := range keys.Len() {
		spelled = append(spelled, fmt.Sprint(keys.Row(i, nil)))
	}
	slices.Sort(spelled)
	s.mu.Lock()
	s.queries = append(s.queries, strings.Join(spelled, ""))
	s.mu.Unlock()
	if s.gate != nil {
		<-s.gate
	}
	if s.err != nil {
		return endpoint.Matches{}, s.err
	}
	return s.Finder.Find(ctx, by, keys, want)
}

// byID configures one group, which finds a name by its id.
func byID(f *file, written bool) (Config, *spy) {
	s, table := &spy{Finder: OverSource(f)}, formula.Table{Connection: "map"}
	return Config{
		Groups: []formula.Group{{Table: table, Keys: f.Schema()[:1], Fields: []string{"name"}}},
		Tables: map[formula.Table]Table{table: {Finder: s, Written: written}},
	}, s
}

// fetch returns the name for each key, or else the error.
func fetch(t *testing.T, f *Fetcher, keys ...data.Value) string {
	matches, err := f.Fetch(t.Context(), 0, slices.Collect(slices.Chunk(keys, 1)))
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, m := range matches {
		switch {
		case m.Several:
			names = append(names, "several")
		case m.Row == nil:
			names = append(names, "none")
		default:
			names = append(names, m.Row[0].String())
		}
	}
	return strings.Join(names, " ")
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s\n got: %v\nwant: %s", what, got, want)
	}
}

func TestEachKeyIsFetchedOnce(t *testing.T) {
	c, s := byID(people(), false)
	f := New(c)
	expect(t, "first batch", fetch(t, f, id(1), text("01"), id(3), id(9), text("x"), data.Value{}), "Ann Ann several none none none")
	expect(t, "second batch", fetch(t, f, id(1), id(2), id(3), id(9)), "Ann Bob several none")
	expect(t, "third batch", fetch(t, f, id(2), data.Value{}), "Bob none")
	expect(t, "queries", s.queries, "[[1][3][9] [2]]")
	stats := f.Stats()[0]
	expect(t, "calls, hits, misses, queries", []int64{stats.Calls, stats.Hits, stats.Misses, stats.Queries}, "[12 5 5 2]")
}

func TestAMissOnAWrittenTableIsAskedAgain(t *testing.T) {
	c, s := byID(people(), true)
	f := New(c)
	for range 2 {
		expect(t, "names", fetch(t, f, id(1), id(9)), "Ann none")
	}
	expect(t, "queries", s.queries, "[[1][9] [9]]")
}

func TestAnErrorKeepsItsClassAndIsNotCached(t *testing.T) {
	c, s := byID(people(), false)
	f := New(c)
	s.err = &fault.Error{Class: fault.Transient, Msg: "connection lost"}
	if _, err := f.Fetch(t.Context(), 0, [][]data.Value{{id(1)}}); !errors.Is(err, s.err) || !fault.Is(err, fault.Transient) {
		t.Errorf("got %v, want the query's error", err)
	}
	s.err = nil
	expect(t, "afterwards", fetch(t, f, id(1)), "Ann")
}

func TestConcurrentBatchesShareAFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, s := byID(people(), false)
		s.gate = make(chan struct{})
		f := New(c)
		var batches sync.WaitGroup
		batches.Go(func() { expect(t, "first batch", fetch(t, f, id(1)), "Ann") })
		synctest.Wait()
		batches.Go(func() { expect(t, "second batch", fetch(t, f, id(1), id(2)), "Ann Bob") })
		synctest.Wait()
		close(s.gate)
		batches.Wait()
		expect(t, "queries", s.queries, "[[1] [2]]")
	})
}

func TestTheCacheIsBounded(t *testing.T) {
	c, _ := byID(people(), false)
	c.CacheBytes = 1 << 10
	f := New(c)
	var keys []data.Value
	for n := range 1000 {
		keys = append(keys, id(int64(-n)))
	}
	expect(t, "names", fetch(t, f, append(keys, id(2))...), strings.Repeat("none ", len(keys))+"Bob")
	for _, key := range append(keys, id(2)) {
		if size := (len(f.groups[0].cache.young) + len(f.groups[0].cache.old)) * entryOverhead; size > c.CacheBytes {
			t.Fatalf("the cache holds %d bytes", size)
		}
		fetch(t, f, key, id(2))
	}
	if queries := f.Stats()[0].Queries; queries > int64(len(keys))+1 {
		t.Errorf("%d queries: a key in constant use was dropped", queries)
	}
}

func TestWithFormulas(t *testing.T) {
	files := map[formula.Table]*file{
		{Connection: "people"}: people(),
		{Connection: "setup"}:  newFile(data.Int, id(2), text("EUR")),
	}
	p, err := formula.Compile(formula.Spec{
		Source: data.Schema{{Name: "key", Type: data.Type{Kind: data.Text}}},
		Fields: []formula.Formula{
			{Text: `DBLookup('people', '', 'id', key, 'name')`},
			{Text: `DBLookup('people', '', 'id', DBLookup('setup', '', 'id'), 'name')`},
			{Text: `DBLookup('people', '', 'name')`},
		},
		Describe: func(t formula.Table) (data.Schema, error) { return files[t].Schema(), nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	c := Config{Groups: p.Groups(), Tables: map[formula.Table]Table{}}
	for table, f := range files {
		c.Tables[table] = Table{Finder: OverSource(f)}
	}
	b := data.NewBatch(1)
	b.Append(data.Origin{}, []data.Value{text("1.000")})
	res, err := p.Eval(t.Context(), b, formula.Env{Columns: []int{0}, Fetcher: New(c)})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "a key with two readings", res.Fields[0].At(0), "Ann")
	expect(t, "no key", res.Fields[1].At(0), "Bob")
	expect(t, "no key and several rows", res.Fields[2].At(0).Reason(), "the lookup has no key, and people has several rows")
	expect(t, "reads of the file", files[formula.Table{Connection: "people"}].reads, "1")
}
