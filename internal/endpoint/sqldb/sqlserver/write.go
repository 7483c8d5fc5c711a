package sqlserver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

var syntax = dialect.Syntax{
	Quote:      quote,
	Param:      func(c dialect.Column, n int) string { return c.Cast.Of(fromText(c, fmt.Sprint("@p", n))) },
	First:      func(n int, list, from string) string { return fmt.Sprintf("SELECT TOP (%d) %s FROM %s", n, list, from) },
	Join:       dialect.Join,
	Count:      "COUNT_BIG(*)",
	MaxColumns: 1024,
	Origin:     "SELECT name + CAST(service_broker_guid AS nvarchar(36)) FROM sys.databases WHERE name = DB_NAME()",
	Declare:    declare,
	Differs:    differs,
	Insert:     insert,
	Update: func(t *dialect.Table, set, from, on string) string {
		return "UPDATE t SET " + set + " FROM " + t.SQL + " t JOIN " + from + " w ON " + on
	},
	Delete: func(t *dialect.Table, from, on string) string {
		return "DELETE t FROM " + t.SQL + " t JOIN " + from + " w ON " + on
	},
	Estimate: dialect.About("SELECT SUM([rows]) FROM sys.partitions WHERE object_id = OBJECT_ID(@p1) AND index_id IN (0, 1)"),
	AddKey:   dialect.AddPrimaryKey,
}

func quote(name string) string { return dialect.QuoteWith("[", "]", name) }

// differs compares text by its bytes, and bytes by their length too: = overlooks
// spaces or zeros at the end, and whatever the collation does.
func differs(c dialect.Column, a, b string) string {
	equal := a + " = " + b
	if c.Kind == data.Bytes || c.Kind == data.Text && c.Native != "time" {
		bytes := dialect.Wrap("CAST(%s AS varbinary(max))")
		if c.Padded {
			bytes = dialect.Wrap(bytes.Of("RTRIM(CAST(%s AS nvarchar(max)))"))
		} else if c.Kind == data.Text {
			bytes = dialect.Wrap(bytes.Of("CAST(%s AS nvarchar(max))"))
		}
		equal = fmt.Sprintf("%[1]s = %[2]s AND DATALENGTH(%[1]s) = DATALENGTH(%[2]s)", bytes.Of(a), bytes.Of(b))
	}
	return fmt.Sprintf("CASE WHEN %s OR %s IS NULL AND %s IS NULL THEN 0 ELSE 1 END = 1", equal, a, b)
}

func insert(t *dialect.Table, columns []dialect.Column, from string) string {
	if len(columns) == 0 {
		return "INSERT INTO " + t.SQL + " DEFAULT VALUES"
	}
	statement := fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s w ORDER BY w.n", t.SQL, dialect.Names(columns, quote), dialect.Slots(columns), from)
	if t.Indirect { // an index with IGNORE_DUP_KEY drops a row, and only warns
		statement += fmt.Sprintf("; IF @@ROWCOUNT < (SELECT COUNT(*) FROM %s w) THROW %d, N'An index ignored a duplicate key.', 1", from, ignoredDuplicate)
	}
	if slices.ContainsFunc(columns, func(c dialect.Column) bool { return c.Identity }) {
		return fmt.Sprintf("SET IDENTITY_INSERT %[1]s ON; %s; SET IDENTITY_INSERT %[1]s OFF", t.SQL, statement)
	}
	return statement
}

// report runs statements in a scope of their own, which ends their settings even if they fail.
// It returns their last result: a trigger may send others before it.
func (c *conn) report(ctx context.Context, sql string, args ...data.Value) (last [][]driver.Value, err error) {
	if len(args) == 0 {
		args = []data.Value{data.IntValue(0)} // the driver opens a scope for the sake of parameters
	}
	err = c.Results(ctx, sql, args, func(rows driver.Rows) error {
		last = nil
		return dialect.EachRow(rows, func(cells []driver.Value) error {
			last = append(last, slices.Clone(cells))
			return nil
		})
	})
	// An error in a trigger ends the whole transaction.
	if fault.Is(err, fault.BadRow) && c.tx != nil {
		if state, _ := dialect.Words(ctx, c, "SELECT XACT_STATE()"); !slices.Equal(state, []string{"1"}) {
			fault.As(err).Err = dialect.ErrRolledBack
		}
	}
	return last, err
}

// Exec asks for the count, since the driver's adds in the rows that triggers change.
func (c *conn) Exec(ctx context.Context, sql string, args ...data.Value) (int, error) {
	count, err := c.report(ctx, sql+"; SELECT @@ROWCOUNT", args...)
	if err != nil {
		return 0, err
	}
	return integer(count[0][0]), nil
}

func integer(cell driver.Value) int {
	n, _ := cell.(int64) // null is 0
	return int(n)
}

func (c *conn) Begin(ctx context.Context) (err error) {
	c.tx, err = c.Conn.(*mssql.Conn).BeginTx(ctx, driver.TxOptions{Isolation: driver.IsolationLevel(sql.LevelReadCommitted)})
	return c.Fault(ctx, err)
}

// getLock waits for as long as the session's LOCK_TIMEOUT.
const getLock = `DECLARE @result int;
	EXEC @result = sp_getapplock @Resource = @p1, @LockMode = 'Exclusive', @LockOwner = 'Transaction';
	SELECT @result`

// Lock is always exclusive. Two merges in one table would escalate their locks into a deadlock.
func (c *conn) Lock(ctx context.Context, name string, _ bool) error {
	result, err := c.report(ctx, getLock, data.TextValue(fmt.Sprintf("sluice %x", uint64(dialect.LockID(name)))))
	if err != nil {
		return err
	}
	const timedOut, chosenAsVictim = -1, -3
	switch code := integer(result[0][0]); {
	case code == timedOut:
		return c.database.lockExpired()
	case code < chosenAsVictim:
		return fmt.Errorf("sp_getapplock answered %d", code)
	case code < 0:
		return &fault.Error{Class: fault.Transient, Msg: "another load has the table locked"}
	}
	return nil
}

func (c *conn) Commit(ctx context.Context) error {
	err := c.Fault(ctx, c.tx.Commit())
	if err == nil {
		c.tx = nil
	}
	if fault.Is(err, fault.Transient) {
		c.Close() // a failover that is reported in answer to a commit leaves it in doubt too
	}
	return dialect.InDoubt(c, err)
}

func (c *conn) Rollback(context.Context) {
	if c.tx != nil && c.Alive() && c.tx.Rollback() != nil {
		c.Close()
	}
	c.tx = nil
}

// Try names its savepoint by its depth. None is ever released, and a rollback goes to the latest of its name.
func (c *conn) Try(ctx context.Context, f func() error) error {
	c.depth++
	defer func() { c.depth-- }()
	savepoint := fmt.Sprint("TRANSACTION attempt_", c.depth)
	return dialect.Try(func(sql string) error { return c.batch(ctx, sql) }, f, "SAVE "+savepoint, "", "ROLLBACK "+savepoint)
}

// Append goes through the write table. A bulk copy into the table itself could
// not carry a varchar, nor check constraints without the right to alter it.
func (c *conn) Append(ctx context.Context, t *dialect.Table, rows dialect.Rows) error {
	if len(rows.Columns) == 0 {
		_, err := c.Exec(ctx, strings.Repeat(insert(t, nil, "")+"; ", len(rows.Pick)-1)+insert(t, nil, ""))
		return err
	}
	w, err := c.Stage(ctx, rows)
	if err == nil {
		_, err = c.Exec(ctx, insert(t, rows.Columns, w))
	}
	return err
}

// eachLoop ends with the number of rows changed, then a row for each that was
// refused. A table variable keeps its rows through a rollback. A lock's timeout
// ends the loop, or each further row might wait as long.
const eachLoop = `CREATE CLUSTERED INDEX by_row ON ` + writeTable + ` (n);
DECLARE @n int, @changed int = 0, @number int, @message nvarchar(4000);
DECLARE @refused TABLE (n int, number int, message nvarchar(4000));
SELECT @n = MIN(n) FROM ` + writeTable + `;
WHILE @n IS NOT NULL
BEGIN
	SAVE TRANSACTION one_row;
	BEGIN TRY
		%s;
		SET @changed = @changed + @@ROWCOUNT;
	END TRY
	BEGIN CATCH
		IF XACT_STATE() <> 1 OR ERROR_NUMBER() = 1222 THROW;
		SELECT @number = ERROR_NUMBER(), @message = ERROR_MESSAGE();
		ROLLBACK TRANSACTION one_row;
		INSERT INTO @refused VALUES (@n, @number, @message);
	END CATCH;
	SELECT @n = MIN(n) FROM ` + writeTable + ` WHERE n > @n;
END;
SELECT -1, @changed, N'' UNION ALL SELECT n, number, message FROM @refused ORDER BY 1`

const oneRow = "(SELECT * FROM " + writeTable + " WHERE n = @n)"

func (c *conn) Each(ctx context.Context, statement func(from string) string) (done dialect.Outcome, err error) {
	rows, err := c.report(ctx, fmt.Sprintf(eachLoop, statement(oneRow)))
	if err != nil {
		return dialect.Outcome{}, err
	}
	for _, row := range rows[1:] {
		message, _ := row[2].(string)
		e := classifyServer(mssql.Error{Number: int32(integer(row[1])), Message: message}, true)
		if e.Class != fault.BadRow {
			return dialect.Outcome{}, e
		}
		done.Failed = append(done.Failed, endpoint.Failure{Row: integer(row[0]), Err: e})
	}
	done.Changed = integer(rows[0][1])
	return done, nil
}

// Screen asks by TRY_CAST, since a cast that fails ends the transaction.
func (c *conn) Screen(ctx context.Context, rows dialect.Rows) ([]endpoint.Failure, error) {
	doubtful := func(c dialect.Column) bool { return c.Cast != "" && c.Select != "" && !c.PadsSpace } // a varchar was checked
	return dialect.Screen(ctx, c, rows, doubtful, func(column dialect.Column, w string) (failed []endpoint.Failure, err error) {
		numbers, err := dialect.Words(ctx, c, uncastable(column, w))
		for _, n := range numbers {
			failed = append(failed, endpoint.Failure{Row: dialect.Number(n), Err: dialect.Refused(dialect.Unfit, "", "it cannot be read as "+column.Native)})
		}
		return failed, err
	})
}

func uncastable(c dialect.Column, w string) string {
	return "SELECT w.n FROM " + w + " w WHERE w.c0 IS NOT NULL AND TRY_" + c.Staged(0) + " IS NULL"
}

func (c *conn) DefineView(ctx context.Context, v *dialect.Table, query, stamp string) error {
	verb := "ALTER"
	if v.Missing {
		verb = "CREATE"
	}
	return c.batch(ctx, fmt.Sprintf("%s VIEW %s AS /* %s */ %s", verb, v.SQL, stamp, query))
}

// Reseed has nothing to do: an id that is inserted moves the counter past it.
func (c *conn) Reseed(context.Context, *dialect.Table, dialect.Column) error { return nil }
