package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

const (
	relations = `pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND c.relkind IN ('r', 'p', 'f', 'v', 'm') AND c.relpersistence <> 't'`
	// shortName gives the two parts of Table.Name.
	shortName = `CASE WHEN n.nspname = current_schema() AND n.nspname = 'public' THEN '' ELSE n.nspname END, c.relname`
)

// family selects the OIDs of a table, and of its partitions and heirs at any depth.
func family(oid string) string {
	return `WITH RECURSIVE members (oid) AS (SELECT ` + oid + ` UNION SELECT inhrelid FROM pg_inherits JOIN members ON inhparent = members.oid) TABLE members`
}

// keepsOldRow is true if a trigger of c may answer an update with the old row, which counts as written.
// Only its source can tell that from one that tidies a value. The bits are those of a
// row (1), before (2) and an update (16); a trigger for deletes (8) returns OLD in any case.
var keepsOldRow = `EXISTS (SELECT FROM pg_trigger g JOIN pg_proc p ON p.oid = g.tgfoid
	WHERE g.tgrelid IN (` + family("c.oid") + `) AND g.tgenabled <> 'D' AND g.tgtype & 27 = 19 AND p.prosrc ~* '\mreturn\s+old\s*;')`

func (c *conn) Tables(ctx context.Context) ([]string, error) {
	return dialect.JoinNames(dialect.Strings(ctx, c, 2,
		`SELECT `+shortName+` FROM `+relations+` WHERE n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2`))
}

// Describe prefers the name as it is spelled, and otherwise ignores letter case.
func (c *conn) Describe(ctx context.Context, name string) (*dialect.Table, error) {
	schema, local := dialect.SplitName(name)
	found, err := dialect.Strings(ctx, c, 12, `
		SELECT `+shortName+`, n.nspname, c.oid, c.relkind, obj_description(c.oid, 'pg_class'),
			(c.relhasrules OR EXISTS (SELECT FROM pg_trigger g WHERE NOT g.tgisinternal AND g.tgenabled <> 'D'
				AND g.tgrelid IN (`+family("c.oid")+`)))::int,
			(c.relhasrules OR c.relrowsecurity)::int, c.relispartition::int, row_security_active(c.oid)::int,
			(c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid))::int, (`+keepsOldRow+`)::int
		FROM `+relations+`
		WHERE lower(c.relname::text) = lower($2 COLLATE "C")
			AND CASE WHEN $1 = '' THEN n.nspname = ANY (current_schemas(true)) ELSE lower(n.nspname::text) = lower($1 COLLATE "C") END
		ORDER BY c.relname <> $2, n.nspname <> $1, array_position(current_schemas(true), n.nspname) LIMIT 1`, schema, local)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return c.missing(ctx, schema, local)
	}
	row := found[0]
	t, oid, kind := dialect.NewTable(row[2], row[1], row[0] == "", dialect.Quote), row[3], row[4]
	t.View, t.Stamp, t.Triggers, t.Indirect = kind == "v" || kind == "m", row[5], row[6] == "1", row[7] == "1"
	t.Partition, t.Guarded, t.Inherited = row[8] == "1", row[9] == "1", row[10] == "1"
	t.InsteadOfUpdate = row[11] == "1"
	// A row moves when anyone updates it, which only the count of an update would show.
	if (kind == "r" || kind == "p") && !t.Triggers {
		t.Address = describeOther("ctid", typeInfo{name: "tid"})
	}
	if t.Columns, err = c.describeColumns(ctx, oid); err != nil {
		return nil, err
	}
	t.Indexes, err = dialect.Indexes(ctx, c, `
		SELECT i.indexrelid, (i.indisunique AND i.indimmediate)::int, i.indisprimary::int, a.attname
		FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am m ON m.oid = x.relam
			CROSS JOIN generate_series(0, i.indnkeyatts - 1) k
			LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k] AND a.attcollation = i.indcollation[k]
		WHERE i.indrelid = $1::oid AND i.indisvalid AND i.indpred IS NULL AND m.amname IN ('btree', 'hash')
		ORDER BY NOT i.indisprimary, 1, k`, oid)
	if err != nil {
		return nil, err
	}
	t.Parents, err = dialect.JoinNames(dialect.Strings(ctx, c, 2,
		`SELECT DISTINCT `+shortName+` FROM `+relations+` JOIN pg_constraint f ON f.contype = 'f' AND f.confrelid = c.oid WHERE f.conrelid = $1::oid`, oid))
	if err != nil {
		return nil, err
	}
	t.Referrers, err = dialect.Referrers(ctx, c, referrersQuery, oid)
	return t, err
}

// keyColumns joins each column of a foreign key f with that of its parent.
const keyColumns = `
	CROSS JOIN unnest(f.conkey, f.confkey) WITH ORDINALITY k (own, other, place)
	JOIN pg_attribute own ON own.attrelid = f.conrelid AND own.attnum = k.own
	JOIN pg_attribute other ON other.attrelid = f.confrelid AND other.attnum = k.other`

// referrersQuery takes in the keys that refer to one of the table's partitions.
// It leaves out the copies of a key that the server makes for the partitions at either end.
var referrersQuery = `
	WITH family AS (` + family("$1::oid") + `)
	SELECT f.oid, ` + shortName + `, (f.confdeltype = 'c')::int, own.attname, other.attname
	FROM ` + relations + ` JOIN pg_constraint f ON f.contype = 'f' AND f.conrelid = c.oid ` + keyColumns + `
	WHERE f.confrelid IN (TABLE family) AND f.confdeltype IN ('c', 'n', 'd')
		AND NOT EXISTS (SELECT FROM pg_constraint original WHERE original.oid = f.conparentid AND original.confrelid IN (TABLE family))
	ORDER BY f.oid, k.place`

func (c *conn) ForeignKeys(ctx context.Context, t *dialect.Table) ([][]string, error) {
	return dialect.Strings(ctx, c, 5, `
		SELECT f.oid, own.attname, `+shortName+`, other.attname
		FROM `+relations+` JOIN pg_constraint f ON f.contype = 'f' AND f.confrelid = c.oid AND f.conparentid = 0 `+keyColumns+`
		WHERE f.conrelid = $1::regclass ORDER BY f.oid, k.place`, t.SQL)
}

// missing describes the table that would be created.
func (c *conn) missing(ctx context.Context, schema, local string) (*dialect.Table, error) {
	if local == "" || len(local) > maxNameBytes {
		return nil, fault.Invalidf(fault.Pos{}, "PostgreSQL cannot give a table the name %q", local).WithFix("use 1 to %d bytes", maxNameBytes)
	}
	schemas, err := dialect.Strings(ctx, c, 2, `
		SELECT nspname, (nspname = current_schema())::int FROM pg_namespace
		WHERE nspname !~ '^pg_|^information_schema$' ORDER BY nspname <> $1, 1`, schema)
	if err != nil {
		return nil, err
	}
	return dialect.MissingTable(schema, local, "public", schemas, dialect.Quote)
}

// resolveTypes follows the domains in a list of (place, type, modifier) down to
// their bases. It defines base, which the rest of the query reads.
func resolveTypes(list string) string {
	return `WITH RECURSIVE chain (place, oid, modifier, required, defaulted) AS (
			SELECT *, false, false FROM (` + list + `) list
			UNION ALL
			SELECT place, t.typbasetype, greatest(modifier, t.typtypmod), required OR t.typnotnull, defaulted OR t.typdefault IS NOT NULL
			FROM chain JOIN pg_type t ON t.oid = chain.oid AND t.typtype = 'd'
		), base AS (SELECT chain.*, t.typcategory IN ('A', 'R') AS nests FROM chain JOIN pg_type t ON t.oid = chain.oid AND t.typtype <> 'd')
		SELECT base.oid, base.modifier, format_type(base.oid, -1), format_type(base.oid, base.modifier), base.nests::int,
			(SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = base.oid)`
}

// typeColumns is how many columns resolveTypes selects.
const typeColumns = 6

// elementQuery follows arrays, ranges and domains down to a type that is none of
// them. Multiranges came with PostgreSQL 14, so their column is not named outright.
const elementQuery = `
	WITH RECURSIVE chain (depth, oid, modifier) AS (
		SELECT 0, $1::oid, $2::int
		UNION ALL
		SELECT depth + 1, CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE coalesce(r.rngsubtype, t.typelem) END, greatest(modifier, t.typtypmod)
		FROM chain JOIN pg_type t ON t.oid = chain.oid AND (t.typtype = 'd' OR t.typcategory IN ('A', 'R'))
			LEFT JOIN pg_range r ON t.oid IN (r.rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)
	)
	SELECT oid, modifier, format_type(oid, -1), format_type(oid, modifier) FROM chain ORDER BY depth DESC LIMIT 1`

func newTypeInfo(row []string) typeInfo {
	return typeInfo{oid: uint32(dialect.Number(row[0])), modifier: dialect.Number(row[1]), name: row[2], modified: row[3]}
}

// column describes a column by a row of resolveTypes.
func (c *conn) column(ctx context.Context, name string, row []string) (dialect.Column, error) {
	t := newTypeInfo(row)
	if nests := row[4] == "1"; nests {
		found, err := dialect.Strings(ctx, c, 4, elementQuery, row[0], row[1])
		if err != nil {
			return dialect.Column{}, err
		}
		t.element = new(newTypeInfo(found[0]))
	}
	_ = json.Unmarshal([]byte(row[5]), &t.labels) // there is nothing to read unless it is an enum
	column := describe(name, t)
	if encoding := c.pg.ParameterStatus("server_encoding"); charsets[encoding] != nil && column.Kind == data.Text {
		column.AddCheck(dialect.InCharset(encoding, charsets[encoding], 0))
	}
	return column, nil
}

func (c *conn) describeColumns(ctx context.Context, oid string) ([]dialect.Column, error) {
	rows, err := dialect.Strings(ctx, c, typeColumns+8,
		resolveTypes(`SELECT attnum, atttypid, atttypmod FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped`)+`,
			a.attname, (a.attnotnull OR base.required)::int, (a.atthasdef OR base.defaulted)::int, a.attidentity, a.attgenerated,
			(pg_get_serial_sequence(a.attrelid::regclass::text, a.attname) IS NOT NULL OR EXISTS (SELECT FROM pg_attrdef d
				WHERE d.adrelid = a.attrelid AND d.adnum = a.attnum AND pg_get_expr(d.adbin, d.adrelid) LIKE '%nextval(%'))::int,
			'COLLATE ' || l.collnamespace::regnamespace || '.' || quote_ident(l.collname), (NOT l.collisdeterministic)::int
		FROM base JOIN pg_attribute a ON a.attrelid = $1::oid AND a.attnum = base.place
			LEFT JOIN pg_collation l ON l.oid = a.attcollation AND l.collname <> 'default'
		ORDER BY a.attnum`, oid)
	columns := make([]dialect.Column, len(rows))
	for i, row := range rows {
		own := row[typeColumns:]
		column, err := c.column(ctx, own[0], row)
		if err != nil {
			return nil, err
		}
		identity, generated := own[3] != "", own[4] != ""
		column.NotNull = own[1] == "1"
		column.Needed = column.NotNull && own[2] == "0" && !identity
		column.CreateOnly, column.Identity = identity, own[5] == "1"
		column.Collation = own[6]
		if column.Cast == "" { // a cast may refuse a row, which a new table is not ready for
			column.Definition = row[3]
		}
		if own[7] == "1" {
			column.Loose, column.Insensitive = true, true
		}
		if generated {
			column.ReadOnly = "it is computed"
		}
		columns[i] = column
	}
	return columns, err
}

// Columns describes the query inside another, where only a read can stand.
func (c *conn) Columns(ctx context.Context, query string) ([]dialect.Column, error) {
	described, err := c.prepare(ctx, "SELECT * FROM (\n"+query+"\n) t")
	if fault.Is(err, fault.Invalid) || fault.Is(err, fault.BadRow) {
		return nil, dialect.Mistake("PostgreSQL cannot run the query as a SELECT", fault.As(err).Detail)
	} else if err != nil || len(described.Fields) == 0 {
		return nil, err
	}
	var list []string
	for i, f := range described.Fields {
		list = append(list, fmt.Sprintf("(%d, %d::oid, %d)", i, f.DataTypeOID, f.TypeModifier))
	}
	rows, err := dialect.Strings(ctx, c, typeColumns, resolveTypes("VALUES "+strings.Join(list, ", "))+" FROM base ORDER BY place")
	columns := make([]dialect.Column, len(rows))
	for i, row := range rows {
		columns[i], err = c.column(ctx, described.Fields[i].Name, row)
		if err != nil {
			return nil, err
		}
	}
	return columns, err
}

// prepare takes a transaction for the sake of its settings, since it too waits for locks.
func (c *conn) prepare(ctx context.Context, query string) (*pgconn.StatementDescription, error) {
	defer c.Rollback(ctx)
	if err := c.run(ctx, "BEGIN; "+c.pin); err != nil {
		return nil, err
	}
	described, err := c.pg.Prepare(ctx, "", query, nil)
	return described, c.classify(ctx, err)
}
