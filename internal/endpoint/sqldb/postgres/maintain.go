package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

const (
	// A new B-tree is 90% full, and one that grew by random keys about 70%.
	sparsePercent = 65
	// smallPages is the size under which an index is not worth rebuilding.
	smallPages = 100
	// analyzedColumns is how many columns are analysed besides the indexed ones. Each
	// costs a sort of 30,000 values, which for a wide table takes longer than the load.
	analyzedColumns = 20
)

// indexFill estimates how full each B-tree is from the table's statistics: an
// entry is its columns and 8 bytes, rounded up to 8, and a pointer of 4. The
// exact figure would take an extension, and a read of the whole index.
const indexFill = `
	SELECT x.oid::regclass, x.relpages, pg_size_pretty(pg_relation_size(x.oid)),
		least(100, round(100 * x.reltuples * (ceil((8 + sum(s.avg_width)) / 8.0) * 8 + 4) / pg_relation_size(x.oid)))
	FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am m ON m.oid = x.relam AND m.amname = 'btree'
		JOIN pg_class c ON c.oid = i.indrelid JOIN pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (i.indkey)
		JOIN pg_stats s ON s.schemaname = n.nspname AND s.tablename = c.relname AND s.attname = a.attname AND NOT s.inherited
	WHERE (c.oid = $1::regclass OR c.oid IN (SELECT relid FROM pg_partition_tree($1::regclass)))
		AND i.indisvalid AND i.indexprs IS NULL AND x.relkind = 'i'
	GROUP BY x.oid, x.relpages, x.reltuples ORDER BY 1`

func (c *conn) Maintain(ctx context.Context, t *dialect.Table, repair bool) ([]string, error) {
	// For a user who does not own the table, ANALYZE only warns.
	owned, err := dialect.Words(ctx, c, `SELECT 1 FROM pg_class WHERE oid = $1::regclass AND pg_has_role(relowner, 'USAGE')`, t.SQL)
	if err != nil {
		return nil, err
	}
	notes := []string{"left the statistics of " + t.Name + " to autovacuum, since this user does not own it"}
	if len(owned) > 0 {
		if err := c.run(ctx, analyze(t)); err != nil {
			return nil, err
		}
		notes[0] = "refreshed the statistics of " + t.Name
	}
	indexes, err := dialect.Strings(ctx, c, 4, indexFill, t.SQL)
	if err != nil {
		return notes, err
	}
	for _, index := range indexes {
		name, pages, size, percent := index[0], dialect.Number(index[1]), index[2], dialect.Number(index[3])
		note := fmt.Sprintf("index %s takes %s and is about %d%% full", name, size, percent)
		note, err := dialect.Mend(note, "rebuilt it online", percent < sparsePercent && pages >= smallPages, repair,
			func() error { return c.run(ctx, "REINDEX INDEX CONCURRENTLY "+name) })
		notes = append(notes, note)
		if err != nil {
			return notes, err
		}
	}
	return notes, nil
}

// analyze returns the statement that refreshes a table's statistics. One that
// names columns leaves autovacuum's count of changes alone, so that does the others.
func analyze(t *dialect.Table) string {
	var columns []dialect.Column
	for i, c := range t.Columns {
		if i < analyzedColumns || slices.ContainsFunc(t.Indexes, func(x dialect.Index) bool { return slices.Contains(x.Columns, c.Name) }) {
			columns = append(columns, c)
		}
	}
	if len(columns) == len(t.Columns) {
		return "ANALYZE " + t.SQL
	}
	return "ANALYZE " + t.SQL + " (" + dialect.Names(columns, syntax.Quote) + ")"
}

// estimate counts pages, which are never out of date. One that has not been analysed is taken for 50 rows.
const estimate = `
	SELECT sum(pg_relation_size(oid) / current_setting('block_size')::int
		* CASE WHEN relpages > 0 AND reltuples > 0 THEN reltuples / relpages ELSE 50 END)::int8
	FROM pg_class WHERE oid = $1::regclass OR oid IN (SELECT relid FROM pg_partition_tree($1::regclass))`
