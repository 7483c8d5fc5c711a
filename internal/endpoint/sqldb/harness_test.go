package sqldb_test

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/testserver"
)

func TestMain(m *testing.M) {
	defer testserver.Stop()
	m.Run()
}

const (
	sqlite    = "SQLite"
	postgres  = "PostgreSQL"
	sqlServer = "SQL Server"
	mySQL     = "MySQL"
)

var servers = map[string]func(testing.TB) *testserver.DB{
	sqlite: testserver.SQLite, postgres: testserver.Postgres, sqlServer: testserver.SQLServer, mySQL: testserver.MySQL,
}

var (
	writable   = []string{sqlite, postgres, sqlServer}
	everywhere = []string{sqlite, postgres, sqlServer, mySQL}
)

// A fixture is an empty database, opened both by the test and by the store under test.
type fixture struct {
	*testing.T
	*testserver.DB
	server string
	store  *sqldb.Store
	// timeout is that of the stores that are opened from now on.
	timeout time.Duration
}

func newFixture(t *testing.T, server string) *fixture {
	f := &fixture{T: t, DB: servers[server](t), server: server}
	f.store = f.open(f.URL)
	return f
}

// on runs a test on each of the servers.
func on(t *testing.T, names []string, test func(f *fixture)) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) { test(newFixture(t, name)) })
	}
}

func (f *fixture) open(location string) *sqldb.Store {
	f.Helper()
	store, err := sqldb.Open(f.Context(), location, f.timeout)
	f.must(err)
	f.Cleanup(func() { _ = store.Close() })
	return store
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what, got, want string) {
	f.Helper()
	if got != want {
		f.Errorf("%s\n got: %s\nwant: %s", what, got, want)
	}
}

// fails checks an error's class, and a part of its text.
func (f *fixture) fails(err error, class fault.Class, text string) {
	f.Helper()
	if !fault.Is(err, class) || !strings.Contains(err.Error(), text) {
		f.Errorf("got error %v, want one of class %d that says %q", err, class, text)
	}
}

// sql runs the statements that are meant for this server.
func (f *fixture) sql(statements map[string][]string) {
	f.Helper()
	f.DB.Run(statements[f.server]...)
}

// A job is a load, in the words of a job file. Lists are separated by spaces.
type job struct {
	table   string // t, if empty
	columns string // for a missing table, as name:type
	key     string
	newest  string
	mode    endpoint.Mode
	shard   data.Shard
	repair  bool
	exact   bool // the load's ExactKey
}

// A loader plays the engine for one load.
type loader struct {
	*fixture
	endpoint.Sink
	load endpoint.Load
}

func (f *fixture) destination(table string) endpoint.Destination {
	f.Helper()
	d, err := f.store.Destination(f.Context(), cmp.Or(table, "t"))
	f.must(err)
	return d
}

func (f *fixture) plan(j job) (endpoint.Destination, endpoint.Load) {
	f.Helper()
	d := f.destination(j.table)
	l := endpoint.Load{Mode: cmp.Or(j.mode, endpoint.Upsert), Shard: j.shard, Repair: j.repair, ExactKey: j.exact, Owner: uuid.UUID{1}}
	existing := d.Describe().Schema
	for _, column := range strings.Fields(j.columns) {
		name, typeName, _ := strings.Cut(column, ":")
		field := data.Field{Name: name}
		field.Type, _ = data.ParseType(cmp.Or(typeName, "text"))
		if existing != nil {
			field = existing[existing.Index(name)]
		}
		l.Schema = append(l.Schema, field)
	}
	for _, name := range strings.Fields(j.key) {
		l.Key = append(l.Key, l.Schema.Index(name))
	}
	l.Newest = l.Schema.Index(j.newest)
	if existing == nil {
		var err error
		l.Schema, err = d.Propose(l.Schema, l.Key)
		f.must(err)
	}
	return d, l
}

func (f *fixture) start(j job) *loader {
	f.Helper()
	return f.startPlanned(f.plan(j))
}

func (f *fixture) startPlanned(d endpoint.Destination, l endpoint.Load) *loader {
	f.Helper()
	sink, err := d.Open(f.Context(), l)
	f.must(err)
	f.Cleanup(func() { _ = sink.Close() })
	return &loader{f, sink, l}
}

// load runs a whole load of one write, and returns what became of its rows.
func (f *fixture) load(j job, rows ...string) string {
	f.Helper()
	l := f.start(j)
	outcome := l.send(endpoint.Merge, rows...)
	l.commit()
	return outcome
}

// batch converts rows whose cells are separated by |. A cell may be NULL or UNSET.
func (f *fixture) batch(schema data.Schema, rows ...string) *data.Batch {
	f.Helper()
	b := data.NewBatch(len(schema))
	for _, row := range rows {
		var values []data.Value
		for i, cell := range strings.Split(row, "|") {
			v, err := parse(schema[i], cell)
			f.must(err)
			values = append(values, v)
		}
		b.Append(data.Origin{}, values)
	}
	return b
}

func parse(field data.Field, cell string) (data.Value, error) {
	switch cell {
	case "NULL":
		return data.Value{}, nil
	case "UNSET":
		return data.UnsetValue(), nil
	}
	return convert.New(field, convert.Options{DecimalMark: '.'}).Convert(data.TextValue(cell))
}

func (l *loader) send(op endpoint.Op, rows ...string) string {
	l.Helper()
	schema := l.load.Schema
	if op == endpoint.Delete {
		schema = schema.Project(l.load.Key)
	}
	r, err := l.write(endpoint.Write{Op: op, Rows: l.batch(schema, rows...), Token: uuid.New()})
	l.must(err)
	return outcome(r)
}

// write sends rows in bulk, again as an Each write if one is refused, and one by one if that is.
func (l *loader) write(w endpoint.Write) (r endpoint.Result, err error) {
	route := l.Route(w.Op)
	attempt := func(int) (err error) {
		r, err = l.Write(l.Context(), w)
		return err
	}
	if route.Bulk != nil {
		err = route.Bulk.Do(l.Context(), w.Rows.Len(), attempt)
		if !fault.Is(err, fault.BadRow) {
			return r, err
		}
	}
	w.Each = true
	err = route.Each.Do(l.Context(), w.Rows.Len(), attempt)
	if !fault.Is(err, fault.BadRow) {
		return r, err
	}
	if w.Rows.Len() == 1 {
		return endpoint.Result{Failed: []endpoint.Failure{{Err: err}}}, nil
	}
	var all endpoint.Result
	for row := range w.Rows.Len() {
		one, err := l.write(endpoint.Write{Op: w.Op, Rows: w.Rows.Take([]int{row}), Token: uuid.New()})
		if err != nil {
			return all, err
		}
		all.Created, all.Updated, all.Unchanged = all.Created+one.Created, all.Updated+one.Updated, all.Unchanged+one.Unchanged
		for _, failure := range one.Failed {
			all.Failed = append(all.Failed, endpoint.Failure{Row: row, Err: failure.Err})
		}
	}
	return all, nil
}

func (l *loader) commit() string {
	l.Helper()
	notes, err := l.Commit(l.Context())
	l.must(err)
	l.must(l.Sink.Close())
	return strings.Join(notes, "\n")
}

// outcome spells a result, leaving out what is zero.
func outcome(r endpoint.Result) string {
	var failed []string
	for _, f := range r.Failed {
		cause, _, _ := strings.Cut(fault.As(f.Err).Msg, " (") // only some servers name the constraint
		failed = append(failed, fmt.Sprint(f.Row, ": ", cause))
	}
	parts := []string{
		fmt.Sprint("created ", r.Created), fmt.Sprint("updated ", r.Updated), fmt.Sprint("unchanged ", r.Unchanged),
		fmt.Sprint("superseded ", r.Superseded), fmt.Sprint("filtered ", r.Filtered), "failed [" + strings.Join(failed, "; ") + "]",
	}
	zero := func(part string) bool { return strings.HasSuffix(part, " 0") || strings.HasSuffix(part, "[]") }
	return strings.Join(slices.DeleteFunc(parts, zero), ", ")
}

func (f *fixture) source(table, query string) endpoint.Source {
	f.Helper()
	src, err := f.store.Source(f.Context(), table, query)
	f.must(err)
	return src
}

// scan returns rows of a source, with all its columns unless the scan names some.
func (f *fixture) scan(src endpoint.Source, scan endpoint.Scan) []string {
	f.Helper()
	if scan.Columns == nil {
		for i := range src.Schema() {
			scan.Columns = append(scan.Columns, i)
		}
	}
	var rows []string
	for b, err := range src.Read(f.Context(), scan) {
		f.must(err)
		rows = append(rows, spell(b)...)
	}
	return rows
}

// read returns the sorted rows of a table.
func (f *fixture) read(table string) string {
	f.Helper()
	return sorted(f.scan(f.source(table, ""), endpoint.Scan{}))
}

func sorted(rows []string) string { return strings.Join(slices.Sorted(slices.Values(rows)), " ") }

func spell(b *data.Batch) (rows []string) {
	for r := range b.Len() {
		var cells []string
		for _, v := range b.Row(r, nil) {
			switch v.Kind() {
			case data.Null:
				cells = append(cells, "NULL")
			case data.Bad:
				cells = append(cells, "BAD("+v.String()+")")
			case data.Decimal:
				cells = append(cells, data.TrimZeros(v.Raw()))
			default:
				cells = append(cells, v.String())
			}
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	return rows
}

// numbered returns n rows made from a format that takes the row's number.
func numbered(n int, format string) []string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf(format, i)
	}
	return rows
}

// asUser reopens a PostgreSQL database as a new user. Each statement has %s for the user's name.
func (f *fixture) asUser(statements ...string) {
	f.Helper()
	u, err := url.Parse(f.URL)
	f.must(err)
	name := "user_of_" + u.Path[1:]
	f.DB.Run("CREATE ROLE " + name + " LOGIN PASSWORD 'x'")
	for _, statement := range statements {
		f.DB.Run(fmt.Sprintf(statement, name))
	}
	u.User = url.UserPassword(name, "x")
	f.store = f.open(u.String())
}
