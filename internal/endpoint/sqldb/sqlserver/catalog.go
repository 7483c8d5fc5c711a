package sqlserver

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// lockedRows keeps a statement under the 5,000 locks that would become one on the whole table.
const lockedRows = 4000

// rowgroupRows is the fewest that a columnstore compresses as they arrive. A smaller insert waits in a B-tree.
const rowgroupRows = 102_400

// masked is the Native of a column whose values the server hides from this user.
const masked = "masked"

// shortName gives the two parts of Table.Name for an object o.
const shortName = `CASE WHEN SCHEMA_NAME(o.schema_id) = SCHEMA_NAME() AND SCHEMA_NAME() = 'dbo' THEN N'' ELSE SCHEMA_NAME(o.schema_id) END, o.name`

const (
	tablesQuery  = `SELECT ` + shortName + ` FROM sys.objects o WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0 ORDER BY 1, 2`
	schemasQuery = `SELECT name, CASE WHEN name = SCHEMA_NAME() THEN 1 ELSE 0 END FROM sys.schemas WHERE name NOT LIKE 'db[_]%' ORDER BY 1`

	insteadOf = `(SELECT COUNT(*) FROM sys.triggers g JOIN sys.trigger_events e ON e.object_id = g.object_id
		WHERE g.parent_id = o.object_id AND g.is_disabled = 0 AND g.is_instead_of_trigger = 1 AND e.type_desc = `

	// An index of type 5 is a clustered columnstore.
	tableQuery = `
		SELECT ` + shortName + `, SCHEMA_NAME(o.schema_id), RTRIM(o.type), CASE WHEN o.type = 'V' THEN OBJECT_DEFINITION(o.object_id) END,
			(SELECT COUNT(*) FROM sys.triggers g WHERE g.parent_id = o.object_id AND g.is_disabled = 0),
			(SELECT CAST(is_read_committed_snapshot_on AS int) FROM sys.databases WHERE name = DB_NAME()),
			(SELECT COUNT(*) FROM sys.indexes i WHERE i.object_id = o.object_id AND i.ignore_dup_key = 1 AND i.is_disabled = 0),
			` + insteadOf + `'INSERT'), ` + insteadOf + `'UPDATE'),
			(SELECT COUNT(*) FROM sys.indexes i WHERE i.object_id = o.object_id AND i.type = 5)
		FROM sys.objects o WHERE o.object_id = OBJECT_ID(@p1) AND o.type IN ('U', 'V')`

	// An alias type is described by its base, and sys.types hides it from a user who has only the table.
	// The spatial types have no base, and share a number. Before 2022, UNMASK is for a whole database.
	columnsQuery = `
		SELECT c.name, CASE WHEN y.is_user_defined = 0 OR y.is_assembly_type = 1 THEN y.name ELSE TYPE_NAME(c.system_type_id) END,
			c.max_length, c.precision, c.scale, c.collation_name, CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int),
			CAST(c.is_nullable AS int), c.default_object_id, CAST(c.is_identity AS int),
			CASE WHEN c.is_computed = 1 OR c.generated_always_type <> 0 THEN 'it is computed' WHEN c.encryption_type IS NOT NULL THEN 'it is encrypted' END,
			CASE WHEN c.is_masked = 0 THEN 0 WHEN HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK') = 1 THEN 0
				WHEN HAS_PERMS_BY_NAME(@p1, 'OBJECT', 'UNMASK', c.name, 'COLUMN') = 1 THEN 0 ELSE 1 END
		FROM sys.columns c LEFT JOIN sys.types y ON y.user_type_id = c.user_type_id
		WHERE c.object_id = OBJECT_ID(@p1) ORDER BY c.column_id`

	// An index that ignores duplicates drops them without a word, so it proves nothing new.
	indexesQuery = `
		SELECT i.index_id, CASE WHEN i.is_unique = 1 AND i.ignore_dup_key = 0 THEN 1 ELSE 0 END, CAST(i.is_primary_key AS int), c.name
		FROM sys.indexes i JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id AND k.key_ordinal > 0
			JOIN sys.columns c ON c.object_id = k.object_id AND c.column_id = k.column_id
		WHERE i.object_id = OBJECT_ID(@p1) AND i.has_filter = 0 AND i.is_disabled = 0 AND i.is_hypothetical = 0
		ORDER BY i.is_primary_key DESC, i.index_id, k.key_ordinal`

	parentsQuery = `
		SELECT DISTINCT ` + shortName + ` FROM sys.objects o JOIN sys.foreign_keys f ON f.is_disabled = 0 AND f.referenced_object_id = o.object_id
		WHERE f.parent_object_id = OBJECT_ID(@p1)`

	// keyColumns joins each column k of a foreign key with that of its parent.
	keyColumns = `
		JOIN sys.columns own ON own.object_id = k.parent_object_id AND own.column_id = k.parent_column_id
		JOIN sys.columns other ON other.object_id = k.referenced_object_id AND other.column_id = k.referenced_column_id`

	referrersQuery = `
		SELECT f.object_id, ` + shortName + `, CASE WHEN f.delete_referential_action = 1 THEN 1 ELSE 0 END, own.name, other.name
		FROM sys.foreign_keys f JOIN sys.objects o ON o.object_id = f.parent_object_id
		JOIN sys.foreign_key_columns k ON k.constraint_object_id = f.object_id ` + keyColumns + `
		WHERE f.referenced_object_id = OBJECT_ID(@p1) AND f.is_disabled = 0 AND f.delete_referential_action <> 0
		ORDER BY f.object_id, k.constraint_column_id`
)

func (c *conn) Tables(ctx context.Context) ([]string, error) {
	return dialect.JoinNames(dialect.Strings(ctx, c, 2, tablesQuery))
}

func (c *conn) Describe(ctx context.Context, name string) (*dialect.Table, error) {
	t, err := c.describe(ctx, name)
	if err == nil && c.unwritable != nil {
		t.Unwritable = new(*c.unwritable)
	}
	return t, err
}

func (c *conn) describe(ctx context.Context, name string) (*dialect.Table, error) {
	schema, local := dialect.SplitName(name)
	quoted := quote(local)
	if schema != "" {
		quoted = quote(schema) + "." + quoted
	}
	found, err := dialect.Strings(ctx, c, 11, tableQuery, quoted)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		schemas, err := dialect.Strings(ctx, c, 2, schemasQuery)
		if err != nil {
			return nil, err
		}
		return dialect.MissingTable(schema, local, "dbo", schemas, quote)
	}
	row := found[0]
	t := dialect.NewTable(row[2], row[1], row[0] == "", quote)
	t.View, t.Stamp, t.Triggers, t.Indirect = row[3] == "V", row[4], row[5] != "0", row[7] != "0"
	if readersUseSnapshots := row[6] == "1"; !readersUseSnapshots {
		t.MaxRows = lockedRows
	}
	t.InsteadOfInsert, t.InsteadOfUpdate = row[8] != "0", row[9] != "0"
	if isColumnstore := row[10] != "0"; isColumnstore {
		t.BestRows = rowgroupRows
	}
	if t.Columns, err = c.describeColumns(ctx, t); err != nil {
		return nil, err
	}
	if t.Indexes, err = dialect.Indexes(ctx, c, indexesQuery, t.SQL); err != nil {
		return nil, err
	}
	if t.Parents, err = dialect.JoinNames(dialect.Strings(ctx, c, 2, parentsQuery, t.SQL)); err != nil {
		return nil, err
	}
	t.Referrers, err = dialect.Referrers(ctx, c, referrersQuery, t.SQL)
	return t, err
}

func (c *conn) describeColumns(ctx context.Context, t *dialect.Table) ([]dialect.Column, error) {
	rows, err := dialect.Strings(ctx, c, 12, columnsQuery, t.SQL)
	columns := make([]dialect.Column, len(rows))
	for i, row := range rows {
		column := describeSized(row[0], row[1], row[2:5], row[5], dialect.Number(row[6]))
		column.NotNull, column.Identity, column.ReadOnly = row[7] == "0", row[9] == "1", cmp.Or(row[10], column.ReadOnly)
		column.CreateOnly = column.Identity
		column.Needed = column.NotNull && dialect.Number(row[8]) == 0 && !column.Identity && column.ReadOnly == ""
		if row[11] == "1" {
			column.Native, column.Definition = masked, ""
			column.Hidden = func() bool { return true }
		}
		columns[i] = column
	}
	return columns, err
}

// describeSized takes sizes as the catalog gives them: the length in bytes or -1, the precision and the scale.
func describeSized(name, typeName string, sizes []string, collation string, codePage int) dialect.Column {
	t := typeInfo{
		name: strings.ToLower(typeName), collation: collation, codePage: codePage,
		length: max(dialect.Number(sizes[0]), 0), precision: dialect.Number(sizes[1]), scale: dialect.Number(sizes[2]),
	}
	if t.name == "sysname" {
		t.name = "nvarchar"
	}
	if t.name == "nchar" || t.name == "nvarchar" {
		t.length /= 2
	}
	return describe(name, t)
}

// The places of some columns in the result of sp_describe_first_result_set.
const resultName, resultType, resultLength, resultScale = 2, 5, 6, 8

func (c *conn) Columns(ctx context.Context, query string) ([]dialect.Column, error) {
	rows, err := c.report(ctx, "EXEC sp_describe_first_result_set @p1", data.TextValue(query))
	if denied(ctx, err) {
		return nil, dialect.Mistake("SQL Server cannot run the query", fault.As(err).Detail)
	}
	columns := make([]dialect.Column, len(rows))
	for i, row := range rows {
		columns[i] = describeResult(row)
	}
	return columns, err
}

func describeResult(row []driver.Value) dialect.Column {
	name, _ := row[resultName].(string) // null for an expression
	typeName, named := row[resultType].(string)
	if !named { // a CLR type, which arrives in its binary form
		return describe(name, typeInfo{name: "varbinary"})
	}
	typeName, _, _ = strings.Cut(typeName, "(")
	var sizes []string
	for _, size := range row[resultLength : resultScale+1] {
		sizes = append(sizes, fmt.Sprint(size))
	}
	// Not every query can stand inside another, so one is wrapped only for a type that needs it.
	column := describeSized(name, typeName, sizes, "", 0)
	if column.ReadOnly == "" {
		column.Select = ""
	}
	return column
}

const foreignKeysQuery = `
	SELECT k.constraint_object_id, own.name, ` + shortName + `, other.name
	FROM sys.foreign_key_columns k JOIN sys.objects o ON o.object_id = k.referenced_object_id ` + keyColumns + `
	WHERE k.parent_object_id = OBJECT_ID(@p1) ORDER BY k.constraint_object_id, k.constraint_column_id`

func (c *conn) ForeignKeys(ctx context.Context, t *dialect.Table) ([][]string, error) {
	return dialect.Strings(ctx, c, 5, foreignKeysQuery, t.SQL)
}
