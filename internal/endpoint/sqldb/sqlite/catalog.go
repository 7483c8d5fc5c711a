package sqlite

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// Missing describes a table that does not exist. A file has one schema, so a
// dot after anything but main is part of the name.
func Missing(name string) *dialect.Table {
	schema, local := dialect.SplitName(name)
	if schema != "" && !strings.EqualFold(schema, "main") {
		local = schema + "." + local
	}
	return &dialect.Table{Name: dialect.JoinName("", local), Local: local, SQL: dialect.Quote(local), Missing: true}
}

func (c *conn) Tables(ctx context.Context) ([]string, error) {
	return dialect.JoinNames(dialect.Strings(ctx, c, 2,
		`SELECT '', name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`))
}

var (
	conflictClause = regexp.MustCompile(`(?i)\bON\s+CONFLICT\b`)
	autoincrement  = regexp.MustCompile(`(?i)\bAUTOINCREMENT\b`)
)

func (c *conn) Describe(ctx context.Context, name string) (*dialect.Table, error) {
	t := Missing(name)
	found, err := dialect.Strings(ctx, c, 6, `
		SELECT s.name, s.type, s.sql, l.wr,
			EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = s.name COLLATE NOCASE), l.type
		FROM sqlite_schema s JOIN pragma_table_list l ON l.name = s.name AND l.schema = 'main'
		WHERE s.type IN ('table', 'view') AND s.name = ?1 COLLATE NOCASE`, t.Local)
	if err != nil || len(found) == 0 {
		return t, err
	}
	row := found[0]
	t = Missing(dialect.Quote(row[0]))
	t.Missing, t.View, t.Stamp = false, row[1] == "view", row[2]
	t.Indirect, t.Triggers = conflictClause.MatchString(row[2]), row[4] == "1"
	if err := c.describeColumns(ctx, t, !t.View && row[3] == "0"); err != nil {
		return nil, err
	}
	t.Parents, err = dialect.JoinNames(dialect.Strings(ctx, c, 2, `
		SELECT DISTINCT '', coalesce(s.name, f."table") FROM pragma_foreign_key_list(?1) f
		LEFT JOIN sqlite_schema s ON s.type = 'table' AND s.name = f."table" COLLATE NOCASE`, t.Local))
	if err != nil {
		return nil, err
	}
	t.Skips = row[5] == "table" && !t.Triggers && len(t.Parents) == 0
	t.Referrers, err = dialect.Referrers(ctx, c, `
		SELECT f.id, '', s.name, f.on_delete = 'CASCADE', f."from", p.name FROM sqlite_schema s, pragma_foreign_key_list(s.name) f
		JOIN pragma_table_info(?1) p ON `+referred+`
		WHERE s.type = 'table' AND f."table" = ?1 COLLATE NOCASE AND f.on_delete NOT IN ('NO ACTION', 'RESTRICT')
		ORDER BY s.name, f.id, f.seq`, t.Local)
	return t, err
}

func (c *conn) describeColumns(ctx context.Context, t *dialect.Table, hasRowid bool) error {
	rows, err := dialect.Strings(ctx, c, 6, `
		SELECT name, type, "notnull", dflt_value IS NOT NULL, hidden,
			pk = 1 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
		FROM pragma_table_xinfo(?1) WHERE hidden <> 1`, t.Local)
	if err != nil {
		return err
	}
	collations := map[string]string{}
	for _, row := range rows {
		column := describe(row[0], row[1])
		column.Definition, column.NotNull = row[1], row[2] == "1"
		column.Needed = column.NotNull && row[3] == "0"
		if row[4] != "0" {
			column.ReadOnly, column.Needed = "it is computed", false
		}
		if isRowid := hasRowid && row[5] == "1"; isRowid {
			column.NotNull, column.Needed, column.CreateOnly = false, false, true
			t.Indexes = []dialect.Index{{Columns: []string{column.Name}, Unique: true, Primary: true}}
			t.ReusesIDs = !autoincrement.MatchString(t.Stamp)
		}
		collations[column.Name] = "BINARY"
		// A view's columns have no such metadata.
		if _, collation, _, _, _, err := c.db.TableColumnMetadata("main", t.Local, column.Name); err == nil && !strings.EqualFold(collation, "BINARY") {
			// NOCASE folds ASCII alone, which is less than FoldsCase would claim.
			column.Collation, column.Loose, column.Insensitive = "COLLATE "+dialect.Quote(collation), true, true
			column.PadsSpace = strings.EqualFold(collation, "RTRIM")
			collations[column.Name] = collation
		}
		t.Columns = append(t.Columns, column)
	}
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if hasRowid && t.Address.Name == "" && dialect.Fields(t.Columns).Index(name) < 0 {
			t.Address = describe(name, "INTEGER")
		}
	}
	return c.describeIndexes(ctx, t, collations)
}

// describeIndexes lists the primary key first.
func (c *conn) describeIndexes(ctx context.Context, t *dialect.Table, collations map[string]string) error {
	indexes, err := dialect.Indexes(ctx, c, `
		SELECT l.name, l."unique", l.origin = 'pk', x.coll || ' ' || x.name FROM pragma_index_list(?1) l, pragma_index_xinfo(l.name) x
		WHERE NOT l.partial AND x.key ORDER BY l.origin <> 'pk', l.name, x.seqno`, t.Local)
	for _, index := range indexes {
		for i, entry := range index.Columns {
			collation, name, _ := strings.Cut(entry, " ")
			index.Columns[i] = name
			if !strings.EqualFold(collation, collations[name]) && t.Address.Name != "" {
				index.Columns[i] = "" // it cannot serve a comparison under the column's own collation
			}
		}
	}
	t.Indexes = append(t.Indexes, indexes...)
	return err
}

func (c *conn) Columns(ctx context.Context, query string) (columns []dialect.Column, err error) {
	err = c.prepared(ctx, query, nil, func(stmt *sqlite3.Stmt) error {
		if !stmt.ReadOnly() {
			return fault.Invalidf(fault.Pos{}, "the query would change the database").WithFix("write a SELECT statement")
		}
		for i := range stmt.ColumnCount() {
			column := describe(stmt.ColumnName(i), stmt.ColumnDeclType(i))
			column.Length, column.Check = 0, nil // SQLite has not held the cells to these
			columns = append(columns, column)
		}
		if slices.ContainsFunc(columns, func(c dialect.Column) bool { return c.Kind.IsTime() }) {
			return sampleTimes(stmt, columns)
		}
		return nil
	})
	if e := fault.As(err); err != nil && e.Class == fault.Fatal && ctx.Err() == nil {
		return nil, dialect.Mistake("SQLite cannot run the query", e.Detail)
	}
	return columns, err
}

// sampleTimes corrects the kind of a time column by what its first cells hold.
// DATETIME says nothing of zones, and may as well hold numbers.
func sampleTimes(stmt *sqlite3.Stmt, columns []dialect.Column) error {
	const sampleRows = 100
	held := make([]data.Kind, len(columns))
	raw := newCell(data.Any)
	for n := 0; n < sampleRows && stmt.Step(); n++ {
		for i, column := range columns {
			if v := raw.read(stmt, i); column.Kind.IsTime() && !v.Absent() {
				held[i] = max(held[i], timeKind(v))
			}
		}
	}
	for i, kind := range held {
		if kind > columns[i].Kind {
			columns[i].Kind = kind
		}
	}
	return stmt.Err()
}

// timeKind returns the narrowest kind that holds a cell of a time column. Text
// that is no time has none, and rejects its row.
func timeKind(v data.Value) data.Kind {
	if v.Kind() != data.Text {
		return data.Any
	}
	for _, kind := range []data.Kind{data.Instant, data.Date, data.DateTime} {
		if _, err := convert.New(dialect.Plain(kind).Field, convert.Options{}).Convert(v); err == nil && v.Raw() != "" {
			return kind
		}
	}
	return data.Null
}

// referred finds the column p that a column of a foreign key f refers to. A key that names no columns refers to the primary key.
const referred = `coalesce(p.name = f."to" COLLATE NOCASE, p.pk = f.seq + 1)`

// ForeignKeys spells each name as its table does.
func (c *conn) ForeignKeys(ctx context.Context, t *dialect.Table) ([][]string, error) {
	return dialect.Strings(ctx, c, 5, `
		SELECT f.id, f."from", '', s.name, p.name FROM pragma_foreign_key_list(?1) f
		JOIN sqlite_schema s ON s.type = 'table' AND s.name = f."table" COLLATE NOCASE
		JOIN pragma_table_info(s.name) p ON `+referred+`
		ORDER BY f.id, f.seq`, t.Local)
}
