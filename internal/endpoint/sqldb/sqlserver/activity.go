package sqlserver

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

const (
	openTransactions = `
		SELECT DISTINCT CAST(d.transaction_id AS nvarchar(20)) FROM sys.dm_tran_database_transactions d
		JOIN sys.dm_tran_session_transactions s ON s.transaction_id = d.transaction_id
		WHERE d.database_id = DB_ID() AND s.session_id <> @@SPID
		UNION
		SELECT CAST(transaction_id AS nvarchar(20)) FROM sys.dm_exec_requests
		WHERE database_id = DB_ID() AND session_id <> @@SPID AND transaction_id <> 0 AND command IN ('INSERT', 'UPDATE', 'MERGE', 'BULK INSERT')`

	// A restore starts a new recovery fork. Azure SQL Database has no such view.
	recoveryFork = `SELECT CAST(recovery_fork_guid AS nvarchar(36)) FROM sys.database_recovery_status WHERE database_id = DB_ID()`

	// A replica is read-only.
	updateability = `CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(20))`
	readOnly      = "READ_ONLY"

	// originQuery finds a row if a column of a query is, through any views, a rowversion (type 189) of a table of this database.
	originQuery = `
		SELECT c.name FROM sys.dm_exec_describe_first_result_set(@p1, NULL, 1) r
		JOIN sys.columns c ON c.object_id = OBJECT_ID(QUOTENAME(r.source_schema) + N'.' + QUOTENAME(r.source_table), 'U')
			AND c.column_id = COLUMNPROPERTY(c.object_id, r.source_column, 'ColumnId')
		WHERE r.name = @p2 AND r.is_hidden = 0 AND r.source_server IS NULL AND DB_ID(r.source_database) = DB_ID() AND c.system_type_id = 189`
)

func (c *conn) Activity(ctx context.Context, t *dialect.Table, _ dialect.Column) (a dialect.Activity, err error) {
	fork, _, err := c.optional(ctx, recoveryFork)
	if err != nil {
		return a, err
	}
	if t == nil {
		t = new(dialect.Table)
	}
	state, err := dialect.Strings(ctx, c, 2, "SELECT OBJECT_ID(@p1), "+updateability, t.SQL)
	if err != nil {
		return a, err
	}
	a.Epoch = strings.Join(append(fork, state[0][0]), "/")
	var seen bool
	a.Open, seen, err = c.optional(ctx, openTransactions)
	a.Blind = !seen || state[0][1] == readOnly
	return a, err
}

// Floor implements [dialect.Versioner]. Each database counts by itself, so
// this one's floor says nothing of eight bytes that come from anywhere else.
func (c *conn) Floor(ctx context.Context, t *dialect.Table, query string, column dialect.Column) (floor data.Value, err error) {
	own := column.Native == "timestamp"
	if t == nil || t.View {
		origin, err := dialect.Words(ctx, c, originQuery, query, column.Name)
		if err != nil && !denied(ctx, err) {
			return floor, err
		}
		own = len(origin) > 0
	}
	if !own {
		return floor, fault.Invalidf(fault.Pos{}, "column %s is not a rowversion of a table in this database, so it cannot be a watermark", column.Name).
			WithFix("connect to the database that holds the table and select its rowversion unchanged, or use a timestamp or a rising number")
	}
	q := dialect.Query{SQL: "SELECT MIN_ACTIVE_ROWVERSION(), " + updateability, Columns: []dialect.Column{column, dialect.Plain(data.Text)}}
	err = c.Query(ctx, q, func(row []data.Value) bool {
		if row[1].Raw() != readOnly { // a replica does not see the transactions of its primary
			floor = row[0].Clone()
		}
		return true
	})
	return floor, err
}
