package sqlserver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// tracking reads Change Tracking. It implements [dialect.Log]. The server keeps nothing for a reader.
type tracking struct{}

// A version is a token of the log.
type version struct {
	Version int64
	// Fork changes with a restore, and Definitions has one for each table, which is empty unless it is tracked.
	Fork        string
	Definitions []string
}

const (
	// trackingQuery gives the database's name, whether it tracks changes and allows snapshots, and the user.
	trackingQuery = `
		SELECT d.name, CASE WHEN t.database_id IS NULL THEN 0 ELSE 1 END, CAST(d.snapshot_isolation_state AS int), USER_NAME()
		FROM sys.databases d LEFT JOIN sys.change_tracking_databases t ON t.database_id = d.database_id WHERE d.database_id = DB_ID()`

	// trackedQuery gives whether a table is tracked, whether the user may see that, and what changes when it is
	// made anew or its columns are altered. Neither of those is a tracked change.
	trackedQuery = `
		SELECT (SELECT COUNT(*) FROM sys.change_tracking_tables WHERE object_id = OBJECT_ID(@p1)),
			HAS_PERMS_BY_NAME(@p1, 'OBJECT', 'VIEW CHANGE TRACKING'), OBJECT_ID(@p1),
			(SELECT CHECKSUM_AGG(CHECKSUM(column_id, name, system_type_id, max_length, precision, scale)) FROM sys.columns WHERE object_id = OBJECT_ID(@p1))`

	currentVersion = `SELECT CHANGE_TRACKING_CURRENT_VERSION()`
	oldestVersion  = `SELECT CHANGE_TRACKING_MIN_VALID_VERSION(OBJECT_ID(@p1))`
	// CHANGETABLE takes a variable, and no expression.
	declareLast = `DECLARE @last bigint = CAST(@p1 AS bigint); `
)

func changeTable(t *dialect.Table) string { return "CHANGETABLE(CHANGES " + t.SQL + ", @last) AS t" }

func hasPrimaryKey(t *dialect.Table) bool {
	return t.RowKey() != nil && t.Indexes[0].Primary
}

// survey returns the tables' definitions and whether snapshots are allowed. It fails unless the first table is tracked.
func survey(ctx context.Context, c dialect.Conn, tables []*dialect.Table) (definitions []string, snapshots bool, err error) {
	if !hasPrimaryKey(tables[0]) {
		return nil, false, fault.Invalidf(fault.Pos{}, "SQL Server tracks changes only in a table with a primary key, and %s has none", tables[0].Name)
	}
	found, err := dialect.Strings(ctx, c, 4, trackingQuery)
	if err != nil {
		return nil, false, err
	}
	name, tracks, user := syntax.Quote(found[0][0]), found[0][1] == "1", syntax.Quote(found[0][3])
	var needs dialect.Needs
	if !tracks {
		needs.Add("the database does not track them", "ALTER DATABASE "+name+" SET CHANGE_TRACKING = ON (CHANGE_RETENTION = 7 DAYS, AUTO_CLEANUP = ON)")
	}
	definitions = make([]string, len(tables))
	for i, t := range tables {
		if !hasPrimaryKey(t) {
			continue
		}
		rows, err := dialect.Strings(ctx, c, 4, trackedQuery, t.SQL)
		if err != nil {
			return nil, false, err
		}
		tracked, visible := rows[0][0] == "1", rows[0][1] == "1"
		if tracked && visible {
			definitions[i] = strings.Join(rows[0][2:], "/")
		}
		if !tracked {
			needs.Add("table "+t.Name+" is not tracked", "ALTER TABLE "+t.SQL+" ENABLE CHANGE_TRACKING")
		}
		if !visible {
			needs.Add("the user may not see those of "+t.Name, "GRANT VIEW CHANGE TRACKING ON "+t.SQL+" TO "+user)
		}
	}
	if definitions[0] == "" {
		return nil, false, needs.Err()
	}
	return definitions, found[0][2] == "1", nil
}

func (tracking) Changed(ctx context.Context, session dialect.Conn, tables []*dialect.Table, from endpoint.Cursor) (changed dialect.Changed, err error) {
	c := session.(*conn)
	var last, next version
	known := json.Unmarshal(from.Token, &last) == nil && last.Definitions != nil
	var snapshots bool
	next.Definitions, snapshots, err = survey(ctx, c, tables)
	if err != nil {
		return changed, err
	}
	fork, _, err := c.optional(ctx, recoveryFork)
	if err != nil {
		return changed, err
	}
	next.Fork = strings.Join(fork, "")
	changed.Tables = make([]*endpoint.TableChanges, len(tables))
	for i, t := range tables {
		if next.Definitions[i] != "" {
			changed.Tables[i] = &endpoint.TableChanges{Key: dialect.Fields(t.RowKey()).Names()}
		}
	}
	changed.Altered = known && !slices.Equal(last.Definitions, next.Definitions)

	followed := known && !changed.Altered && last.Fork == next.Fork
	if followed {
		next.Version, followed, err = c.readChanges(ctx, tables, changed.Tables, last.Version, snapshots)
	} else {
		// The version is that of the last commit, so a read that begins afterwards leaves no gap.
		next.Version, _, err = versionOf(ctx, c, currentVersion)
	}
	switch {
	case !known:
		changed.ReadAll("")
	case changed.Altered:
		changed.ReadAll(dialect.NoteAltered)
	case !followed:
		changed.ReadAll(dialect.NoteLost)
	}
	changed.Next, _ = json.Marshal(next) // every field of it can be
	return changed, err
}

// versionOf returns what a query gives, and whether that is not null.
func versionOf(ctx context.Context, c dialect.Conn, query string, args ...string) (int64, bool, error) {
	words, err := dialect.Words(ctx, c, query, args...)
	if err != nil {
		return 0, false, err
	}
	n, err := strconv.ParseInt(words[0], 10, 64)
	return n, err == nil, nil
}

// readChanges fills in the changes after a version, and reports whether the server still had them all.
// Without a snapshot, it asks that again afterwards, since a cleanup may have run in between.
func (c *conn) readChanges(ctx context.Context, tables []*dialect.Table, changes []*endpoint.TableChanges, last int64, snapshots bool) (current int64, valid bool, err error) {
	if snapshots {
		c.tx, err = c.Conn.(*mssql.Conn).BeginTx(ctx, driver.TxOptions{Isolation: driver.IsolationLevel(sql.LevelSnapshot)})
		if err != nil {
			return 0, false, c.Fault(ctx, err)
		}
		defer c.endSnapshot(ctx)
	}
	valid, err = c.stillHas(ctx, tables, changes, last)
	if err != nil {
		return 0, false, err
	}
	current, tracks, err := versionOf(ctx, c, currentVersion)
	if err != nil || !valid || !tracks || current < last {
		return current, false, err
	}
	for i, t := range tables {
		if changes[i] != nil && current > last {
			if err := c.readKeys(ctx, t, last, changes[i]); err != nil {
				return 0, false, err
			}
		}
	}
	if !snapshots {
		valid, err = c.stillHas(ctx, tables, changes, last)
	}
	return current, valid, err
}

// endSnapshot ends a transaction that has only read. Its isolation would stay with the session.
func (c *conn) endSnapshot(ctx context.Context) {
	c.Rollback(ctx)
	if c.Alive() && c.batch(ctx, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED") != nil {
		c.Close()
	}
}

// stillHas reports whether no change after a version has been cleaned up or truncated away.
func (c *conn) stillHas(ctx context.Context, tables []*dialect.Table, changes []*endpoint.TableChanges, last int64) (bool, error) {
	for i, t := range tables {
		if changes[i] == nil {
			continue
		}
		oldest, tracked, err := versionOf(ctx, c, oldestVersion, t.SQL)
		if err != nil || !tracked || last < oldest {
			return false, err
		}
	}
	return true, nil
}

func (c *conn) readKeys(ctx context.Context, t *dialect.Table, last int64, changes *endpoint.TableChanges) error {
	key := t.RowKey()
	list := dialect.List(key, func(_ int, c dialect.Column) string { return c.Select.Of("t." + syntax.Quote(c.Name)) })
	q := dialect.Query{
		SQL:  declareLast + fmt.Sprintf("SELECT TOP (%d) t.SYS_CHANGE_OPERATION, %s FROM %s", endpoint.MaxChanges+1, list, changeTable(t)),
		Args: []data.Value{data.IntValue(last)}, Columns: slices.Concat([]dialect.Column{dialect.Plain(data.Text)}, key),
	}
	err := c.Query(ctx, q, func(row []data.Value) bool {
		if row[0].Raw() == "D" {
			changes.Deleted = append(changes.Deleted, dialect.CloneRow(row[1:]))
		} else {
			changes.Written = append(changes.Written, dialect.CloneRow(row[1:]))
		}
		return true
	})
	if len(changes.Written)+len(changes.Deleted) > endpoint.MaxChanges {
		*changes = endpoint.TableChanges{Key: changes.Key, All: true}
	}
	return err
}

func (tracking) Pending(ctx context.Context, c dialect.Conn, tables []*dialect.Table, from endpoint.Cursor) (bool, error) {
	var last version
	if json.Unmarshal(from.Token, &last) != nil || len(last.Definitions) != len(tables) {
		return true, nil
	}
	var tests []string
	for i, t := range tables {
		if last.Definitions[i] != "" {
			tests = append(tests, "EXISTS (SELECT 1 FROM "+changeTable(t)+")")
		}
	}
	query := declareLast + "SELECT CASE WHEN CHANGE_TRACKING_CURRENT_VERSION() = @last THEN 0 WHEN " + strings.Join(tests, " OR ") + " THEN 1 ELSE 0 END"
	changed, _, err := versionOf(ctx, c, query, strconv.FormatInt(last.Version, 10))
	return changed != 0, err
}

func (tracking) Subscribes() bool        { return false }
func (tracking) Confirm(endpoint.Cursor) {}
func (tracking) Close()                  {}

func (tracking) Backlog(context.Context, dialect.Conn, string) (endpoint.Backlog, error) {
	return endpoint.Backlog{}, nil
}

func (tracking) Unsubscribe(context.Context, dialect.Conn, string) error { return nil }
