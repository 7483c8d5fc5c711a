package sqldb

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// keysPerQuery keeps a key list well under any server's limit on a parameter.
const keysPerQuery = 10_000

// A finder matches rows of a table t with those of w, whose first columns are keys.
type finder struct {
	db    dialect.Database
	table *dialect.Table
	on    string
	// indexed and unique say what the table's indexes do for the match.
	indexed, unique bool
}

func newFinder(ctx context.Context, c dialect.Conn, db dialect.Database, t *dialect.Table, key []dialect.Column) (*finder, error) {
	var terms []string
	var direct []dialect.Column
	for i, column := range key {
		stored := "t." + db.Quote(column.Name)
		// Respelling the stored keys costs the use of their index, so it is done only if one needs it.
		respell := false
		if column.Normalize != "" {
			var err error
			if respell, err = exists(ctx, c, db, t.SQL+" t WHERE "+stored+" <> "+column.Normalize.Of(stored)); err != nil {
				return nil, err
			}
		}
		if respell {
			stored = column.Normalize.Of(stored)
		} else {
			direct = append(direct, column)
		}
		terms = append(terms, stored+" = "+column.Staged(i))
	}
	f := &finder{db: db, table: t, on: strings.Join(terms, " AND ")}
	f.indexed, f.unique = t.Finds(direct)
	return f, nil
}

// join returns the matching rows.
func (f *finder) join(w string) string { return f.db.Join(f.table, w, f.on, f.indexed) }

// exists reports whether from has a row.
func exists(ctx context.Context, c dialect.Conn, db dialect.Database, from string) (bool, error) {
	rows, err := dialect.Words(ctx, c, db.First(1, "'x'", from))
	return len(rows) > 0, err
}

func (d *destination) Empty(ctx context.Context) (bool, error) {
	t, err := d.table(ctx)
	if err != nil || t.Missing {
		return err == nil, err
	}
	var occupied bool
	err = d.store.read(ctx, func(c dialect.Conn) (err error) {
		occupied, err = exists(ctx, c, d.store.db, t.SQL)
		return err
	})
	return err == nil && !occupied, err
}

func (d *destination) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	none := endpoint.Matches{Rows: data.NewBatch(len(want))}
	t, err := d.table(ctx)
	if err != nil || t.Missing {
		return none, err
	}
	columns, err := columnsOf(t, slices.Concat(by, want))
	if err != nil {
		return none, err
	}
	return d.look(ctx, t, columns[:len(by)], keys, columns[len(by):])
}

func (d *destination) look(ctx context.Context, t *dialect.Table, by []dialect.Column, keys *data.Batch, want []dialect.Column) (endpoint.Matches, error) {
	all := dialect.Rows{Columns: by, Cells: keys.Cols, Pick: upTo(keys.Len())}
	return d.store.gather(ctx, all, len(want), func(c dialect.Conn, some dialect.Rows) (dialect.Query, error) {
		return d.search(ctx, c, t, some, want)
	})
}

// gather runs a search for some of the keys at a time. Its rows are a key's number, then width columns.
func (s *Store) gather(ctx context.Context, keys dialect.Rows, width int, search func(dialect.Conn, dialect.Rows) (dialect.Query, error)) (endpoint.Matches, error) {
	found := endpoint.Matches{Rows: data.NewBatch(width)}
	for chunk := range slices.Chunk(keys.Pick, keysPerQuery) {
		before := found.Rows.Len()
		err := s.read(ctx, func(c dialect.Conn) error {
			if found.Rows.Len() > before { // left by an attempt that failed
				found = endpoint.Matches{Rows: found.Rows.Take(upTo(before)), Keys: found.Keys[:before]}
			}
			q, err := search(c, keys.Only(chunk))
			if err != nil {
				return err
			}
			return c.Query(ctx, q, func(row []data.Value) bool {
				found.Keys = append(found.Keys, int(row[0].Int()))
				found.Rows.Append(data.Origin{}, row[1:])
				return true
			})
		})
		if err != nil {
			return endpoint.Matches{}, readError(err)
		}
	}
	return found, nil
}

// search returns the query for the rows that match keys: the key's number, then the wanted columns.
func (d *destination) search(ctx context.Context, c dialect.Conn, t *dialect.Table, keys dialect.Rows, wanted []dialect.Column) (dialect.Query, error) {
	db := d.store.db
	q := dialect.Query{Columns: append([]dialect.Column{dialect.Plain(data.Int)}, wanted...)}
	list := ""
	if len(wanted) > 0 {
		list = ", " + selectList(db, wanted)
	}
	if len(keys.Columns) == 0 {
		// Every row matches, and two are enough to show that there are several.
		q.SQL = db.First(2, "0"+list, t.SQL+" t")
		return q, nil
	}
	f, err := d.finder(ctx, c, t, keys.Columns)
	if err != nil {
		return q, err
	}
	from, args, err := c.Keys(ctx, keys)
	q.SQL, q.Args = "SELECT w.n"+list+" FROM "+f.join(from), args
	return q, err
}

func (d *destination) finder(ctx context.Context, c dialect.Conn, t *dialect.Table, key []dialect.Column) (*finder, error) {
	name := dialect.Names(key, dialect.Quote)
	if f, ok := d.finders.Load(name); ok {
		return f.(*finder), nil
	}
	f, err := newFinder(ctx, c, d.store.db, t, key)
	if err == nil {
		d.finders.Store(name, f)
	}
	return f, err
}
