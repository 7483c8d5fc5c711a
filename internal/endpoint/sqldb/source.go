package sqldb

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// A source is a table or a query.
type source struct {
	store   *Store
	table   *dialect.Table // nil for a query
	name    string         // the table's, as the job spells it
	query   string
	columns []dialect.Column
	nulls   nulls
}

// Source describes a table or, if table is empty, a query.
func (s *Store) Source(ctx context.Context, table, query string) (endpoint.Source, error) {
	src := &source{store: s, name: table, query: strings.TrimRight(query, "; \t\r\n")}
	if table != "" {
		t, err := s.describe(ctx, table)
		if err != nil {
			return nil, err
		}
		if t.Missing {
			return nil, s.noSuchTable(ctx, table)
		}
		src.table, src.columns = t, t.Columns
		src.query = "SELECT " + dialect.Names(t.Columns, s.db.Quote) + " FROM " + t.SQL
	}
	if table == "" || s.db.Dynamic {
		err := s.read(ctx, func(c dialect.Conn) (err error) {
			src.columns, err = c.Columns(ctx, src.query)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(src.columns) == 0 {
		return nil, fault.Invalidf(fault.Pos{}, "the query returns no columns").WithFix("write one SELECT statement")
	}
	names := src.Schema().Names()
	for i, name := range names {
		if name == "" || slices.Index(names, name) < i {
			return nil, fault.Invalidf(fault.Pos{}, "column %d of the query, %q, has no name of its own", i+1, name).WithFix("give it one with AS")
		}
	}
	return src, nil
}

func (s *source) Place() endpoint.Place {
	if s.table == nil {
		return endpoint.Place{Store: s.store.db.Place}
	}
	return endpoint.Place{Store: s.store.db.Place, Table: s.table.Name}
}

func (s *source) Features() endpoint.SourceFeatures {
	return endpoint.SourceFeatures{Feed: s.feed(), NullReader: s}
}

// Schema gives the columns' types, without what concerns only a write.
func (s *source) Schema() data.Schema {
	schema := make(data.Schema, len(s.columns))
	for i, c := range s.columns {
		schema[i] = data.Field{Name: c.Name, Type: c.Type, Hidden: c.Hidden}
		schema[i].Check = nil
	}
	return schema
}

func (s *source) Close() error { return nil }

// from returns the rows as t.
func (s *source) from() string {
	if s.table != nil {
		return s.table.SQL + " t"
	}
	return "(\n" + s.query + "\n) t" // the query may end in a comment
}

// Read tries again until the first row has come. After that, a new query might give the rows in another order.
func (s *source) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		if err := s.checkUnmasked(scan.Columns); err != nil {
			yield(nil, err)
			return
		}
		var late error
		err := s.store.retry(pace.WithMeter(ctx, nil), func() error {
			lines, err := s.scan(ctx, scan, func(b *data.Batch) bool { return yield(b, nil) })
			if lines == 0 {
				return err
			}
			late = err
			return nil
		})
		if err := cmp.Or(err, late); err != nil {
			yield(nil, readError(err))
		}
	}
}

func (s *source) checkUnmasked(columns []int) error {
	for _, i := range columns {
		if c := s.columns[i]; isMasked(c) {
			return fault.Invalidf(fault.Pos{}, "column %s is masked, so the database would give masks in place of its values", c.Name).
				WithFix("grant the user UNMASK, or leave it out of fields; to copy the masks, read it with a query")
		}
	}
	return nil
}

// scan makes one attempt, and returns how many rows the database gave.
func (s *source) scan(ctx context.Context, scan endpoint.Scan, yield func(*data.Batch) bool) (lines int64, err error) {
	c, err := s.store.acquire(ctx, false)
	if err != nil {
		return 0, err
	}
	defer s.store.release(c)

	q, at := s.selection(scan, s.from())
	var behind func(data.Value) bool
	if !s.filters(scan) {
		behind = convert.Behind(scan.Since, scan.Also)
	}
	b, wanted := data.NewBatch(len(scan.Columns)), true
	take := func(row []data.Value) bool {
		lines++
		if behind != nil && behind(row[at[scan.SinceColumn]]) {
			return true
		}
		b.Origins = append(b.Origins, data.Origin{Line: lines})
		for i, column := range scan.Columns {
			v := row[at[column]]
			if v.Kind() == data.Float && s.columns[column].Single {
				v = widen(v)
			}
			if s.nulls != nil && s.nulls.has(v) {
				v = data.Value{}
			}
			b.Cols[i].Append(v)
		}
		if b.Full() {
			full := b
			b = b.Next()
			wanted = yield(full)
		}
		return wanted
	}
	if scan.KeyColumns == nil {
		err = c.Query(ctx, q, take)
	}
	for keys := range slices.Chunk(scan.Keys, keysPerQuery) {
		if err == nil && wanted {
			err = s.queryKeys(ctx, c, scan, keys, take)
		}
	}
	if !wanted {
		return lines, nil
	}
	if err == nil && b.Len() > 0 {
		yield(b)
	}
	return lines, err
}

// queryKeys is the query of a scan, for the rows with some of its keys.
func (s *source) queryKeys(ctx context.Context, c dialect.Conn, scan endpoint.Scan, keys [][]data.Value, take func([]data.Value) bool) error {
	columns, b := pick(s.columns, scan.KeyColumns), data.NewBatch(len(scan.KeyColumns))
	for _, key := range keys {
		b.Append(data.Origin{}, key)
	}
	f, err := newFinder(ctx, c, s.store.db, s.table, columns)
	if err != nil {
		return err
	}
	listed, args, err := c.Keys(ctx, dialect.Rows{Columns: columns, Cells: b.Cols, Pick: data.Span(0, len(keys))})
	if err != nil {
		return err
	}
	q, _ := s.selection(scan, f.join(listed))
	q.Args = args
	return c.Query(ctx, q, take)
}

// widen returns a float of 32 bits as the number that it stands for: 0.1, not 0.10000000149.
func widen(v data.Value) data.Value {
	f, _ := strconv.ParseFloat(strconv.FormatFloat(v.Float(), 'g', -1, 32), 64) // it reads whatever it wrote
	return data.FloatValue(f)
}

// readError keeps an error in a query's arithmetic from passing for that of a loaded row.
func readError(err error) error {
	if fault.Is(err, fault.BadRow) {
		return &fault.Error{Msg: "the database could not read the rows", Detail: fault.As(err).Detail}
	}
	return err
}

// selection returns the query for a scan of from, and where in its rows each of the source's columns is.
func (s *source) selection(scan endpoint.Scan, from string) (q dialect.Query, at []int) {
	db := s.store.db
	var where []string
	if s.filters(scan) {
		c := s.columns[scan.SinceColumn]
		name := "t." + db.Quote(c.Name)
		newer := fmt.Sprintf("%[1]s >= %[2]s OR %[1]s IS NULL", name, db.Param(c, 1))
		for i := range scan.Also {
			newer += " OR " + name + " = " + db.Param(c, i+2)
		}
		where, q.Args = append(where, "("+newer+")"), append([]data.Value{scan.Since}, scan.Also...)
	}
	if !scan.Shard.Whole() && s.table != nil && s.nulls[data.Int] == nil { // a key that is taken for null changes its shard
		where = append(where, fmt.Sprintf("(COALESCE(t.%s, 0) %% %[2]d + %[2]d) %% %[2]d %% %d = %d",
			db.Quote(s.columns[scan.ShardBy].Name), data.Buckets, scan.Shard.Count, scan.Shard.Index))
	}
	// Not every query can stand inside another, or keeps its order there.
	needsCast := func(c dialect.Column) bool { return c.Select != "" }
	if s.table == nil && where == nil && !slices.ContainsFunc(s.columns, needsCast) {
		return dialect.Query{SQL: s.query, Columns: s.columns}, upTo(len(s.columns))
	}

	at = make([]int, len(s.columns))
	for i, c := range s.columns {
		if slices.Contains(scan.Columns, i) || i == scan.SinceColumn && !scan.Since.Absent() {
			at[i] = len(q.Columns)
			q.Columns = append(q.Columns, c)
		}
	}
	if q.Columns == nil {
		q.Columns = s.columns[:1]
	}
	q.SQL = "SELECT " + selectList(db, q.Columns) + " FROM " + from
	if where != nil {
		q.SQL += " WHERE " + strings.Join(where, " AND ")
	}
	return q, at
}

// filters reports whether the database can apply the scan's lower bound.
func (s *source) filters(scan endpoint.Scan) bool {
	return !scan.Since.Absent() && ordered(s.columns[scan.SinceColumn])
}

// ordered reports whether the database sorts the column as [convert.Rank] does.
func ordered(c dialect.Column) bool {
	return c.Normalize == "" && !c.Single && (c.Kind.IsNumber() || c.Kind.IsTime() || c.Kind == data.Bytes)
}

// selectList returns the expressions that read columns of t.
func selectList(db dialect.Database, columns []dialect.Column) string {
	return dialect.List(columns, func(_ int, c dialect.Column) string {
		return c.Select.Of("t." + db.Quote(c.Name))
	})
}
