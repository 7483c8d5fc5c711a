package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

var syntax = dialect.Syntax{
	Quote: dialect.Quote,
	Param: func(c dialect.Column, n int) string { return c.Cast.Of(fmt.Sprintf("$%d::%s", n, c.SQL)) },
	First: dialect.Limit,
	Join: func(t *dialect.Table, w, on string, indexed bool) string {
		if !indexed {
			return dialect.Join(t, w, on, indexed)
		}
		// A write table has no statistics, so the planner would rather hash the whole table for each batch.
		return w + " w, LATERAL (SELECT * FROM " + t.SQL + " t WHERE " + on + " OFFSET 0) t"
	},
	MaxColumns: 1600,
	Origin:     "SELECT system_identifier FROM pg_control_system()",
	Declare:    declare,
	Differs: func(c dialect.Column, a, b string) string {
		if c.Loose { // which takes in the types that have no equality at all
			return fmt.Sprintf(`%s::text COLLATE "C" IS DISTINCT FROM %s::text`, a, b)
		}
		return a + " IS DISTINCT FROM " + b
	},
	Insert: insert,
	Update: func(t *dialect.Table, set, from, on string) string {
		return "UPDATE " + t.SQL + " t SET " + set + " FROM " + from + " w WHERE " + on
	},
	Delete: func(t *dialect.Table, from, on string) string {
		return "DELETE FROM " + t.SQL + " t USING " + from + " w WHERE " + on
	},
	Estimate: dialect.About(estimate),
	AddKey:   dialect.AddPrimaryKey,
}

func insert(t *dialect.Table, columns []dialect.Column, from string) string {
	into := t.SQL
	if len(columns) > 0 {
		into += " (" + dialect.Names(columns, dialect.Quote) + ") OVERRIDING SYSTEM VALUE"
	}
	return "INSERT INTO " + into + " SELECT " + dialect.Slots(columns) + " FROM " + from + " w"
}

// Begin asks that each statement see what was committed while it waited for a
// lock, and for the memory to join a batch or sort a new index. Pages cost
// little, since an update finds them where the comparison left them.
func (c *conn) Begin(ctx context.Context) error {
	return c.run(ctx, `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL random_page_cost = 1; SET LOCAL work_mem = '64MB';
		SET LOCAL maintenance_work_mem = '256MB'; SET LOCAL jit = off; SET LOCAL idle_in_transaction_session_timeout = 0; `+c.pin)
}

func (c *conn) Lock(ctx context.Context, name string, exclusive bool) error {
	function := "pg_advisory_xact_lock_shared"
	if exclusive {
		function = "pg_advisory_xact_lock"
	}
	_, err := c.Exec(ctx, "SELECT "+function+"($1::int8)", data.IntValue(dialect.LockID(name)))
	return err
}

// Evict needs no privilege, as long as the sessions are the same user's.
func (c *conn) Evict(ctx context.Context, lock string) error {
	for {
		ended, err := c.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_locks
			WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::int8 << 32 | objid::int8) = $1::int8
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, data.IntValue(dialect.LockID(lock)))
		if err == nil && ended > 0 {
			err = pace.Sleep(ctx, 10*time.Millisecond)
		}
		if err != nil || ended == 0 {
			return err
		}
	}
}

func (c *conn) Commit(ctx context.Context) error { return dialect.InDoubt(c, c.run(ctx, "COMMIT")) }

func (c *conn) Rollback(ctx context.Context) {
	if c.Alive() && c.pg.TxStatus() != 'I' && c.run(ctx, "ROLLBACK") != nil {
		c.Close()
	}
}

const checkAtOnce = "SET CONSTRAINTS ALL IMMEDIATE; "

func (c *conn) Try(ctx context.Context, f func() error) error {
	return dialect.Try(func(sql string) error { return c.run(ctx, sql) }, f,
		checkAtOnce+"SAVEPOINT attempt", "RELEASE attempt", "ROLLBACK TO attempt; RELEASE attempt")
}

// Stage keeps one table for each layout until the transaction ends, since every
// table that it made and dropped would hold on to its locks.
func (c *conn) Stage(ctx context.Context, rows dialect.Rows) (string, error) {
	layout := dialect.Layout(rows.Columns, func(c dialect.Column) string { return c.SQL + " " + c.Collation })
	c.staged, c.columns = fmt.Sprintf("pg_temp.sluice_%x", xxh3.HashString(layout)), rows.Columns
	_, err := c.pg.CopyFrom(ctx, newCopyStream(rows, true), fmt.Sprintf(
		"CREATE TEMP TABLE IF NOT EXISTS %[1]s (%s) ON COMMIT DROP; TRUNCATE %[1]s; COPY %[1]s FROM STDIN (FORMAT binary)", c.staged, layout))
	return c.staged, c.classify(ctx, err)
}

func hasCast(c dialect.Column) bool { return c.Cast != "" }

func (c *conn) Append(ctx context.Context, t *dialect.Table, rows dialect.Rows) error {
	if t.Indirect || len(rows.Columns) == 0 || slices.ContainsFunc(rows.Columns, hasCast) {
		w, err := c.Stage(ctx, rows)
		if err != nil {
			return err
		}
		return c.run(ctx, insert(t, rows.Columns, w))
	}
	// Frozen rows spare the first reader, and the first vacuum, from writing the table again.
	_, err := c.pg.CopyFrom(ctx, newCopyStream(rows, false), fmt.Sprintf(
		"COPY %s (%s) FROM STDIN (FORMAT binary, FREEZE %t)", t.SQL, dialect.Names(rows.Columns, dialect.Quote), t.Fresh))
	return c.classify(ctx, err)
}

// eachLoop reports a refused row in a notice that copies its error, with the
// row's number as the hint. Others name a row that changed nothing, and at last the number changed.
const eachLoop = `#variable_conflict use_column
DECLARE
	sluice_row record; sluice_count int; sluice_changed int := 0; sluice_detail text; sluice_column text; sluice_rule text;
BEGIN
	FOR sluice_row IN SELECT * FROM %s LOOP
		BEGIN
			%s;
			GET DIAGNOSTICS sluice_count = ROW_COUNT;
			sluice_changed := sluice_changed + sluice_count;
			IF sluice_count = 0 THEN RAISE INFO USING DATATYPE = 'sluice_uncounted', HINT = sluice_row.n; END IF;
		EXCEPTION
			WHEN transaction_rollback OR insufficient_resources OR object_not_in_prerequisite_state THEN RAISE;
			WHEN OTHERS THEN
				GET STACKED DIAGNOSTICS sluice_detail = PG_EXCEPTION_DETAIL, sluice_column = COLUMN_NAME, sluice_rule = CONSTRAINT_NAME;
				RAISE INFO USING DATATYPE = 'sluice_refused', HINT = sluice_row.n, ERRCODE = SQLSTATE, MESSAGE = SQLERRM,
					DETAIL = sluice_detail, COLUMN = sluice_column, CONSTRAINT = sluice_rule;
		END;
	END LOOP;
	RAISE INFO USING DATATYPE = 'sluice_changed', HINT = sluice_changed;
END`

func (c *conn) Each(ctx context.Context, statement func(from string) string) (done dialect.Outcome, err error) {
	row := dialect.List(c.columns, func(i int, _ dialect.Column) string { return "sluice_row." + dialect.Slot(i) })
	var notices []*pgconn.Notice
	c.notices = &notices
	err = c.run(ctx, checkAtOnce+"DO "+dialect.Literal(fmt.Sprintf(eachLoop, c.staged, statement("(SELECT "+row+")"))))
	c.notices = nil
	if err != nil {
		return dialect.Outcome{}, err
	}
	for _, n := range notices {
		switch n.DataTypeName {
		case "sluice_changed":
			done.Changed = dialect.Number(n.Hint)
		case "sluice_uncounted":
			done.Uncounted = append(done.Uncounted, dialect.Number(n.Hint))
		case "sluice_refused":
			e := classifyServer((*pgconn.PgError)(n))
			if n.Code == notAllowed { // the statement itself was allowed, or no row would be tried alone
				e = dialect.Refused(dialect.Forbidden, "", n.Message)
			}
			if e.Class != fault.BadRow {
				return dialect.Outcome{}, e
			}
			done.Failed = append(done.Failed, endpoint.Failure{Row: dialect.Number(n.Hint), Err: e})
		}
	}
	return done, nil
}

func (c *conn) Screen(ctx context.Context, rows dialect.Rows) ([]endpoint.Failure, error) {
	return dialect.Screen(ctx, c, rows, hasCast, func(column dialect.Column, _ string) ([]endpoint.Failure, error) {
		done, err := c.Each(ctx, func(from string) string { return "PERFORM " + column.Staged(0) + " FROM " + from + " w" })
		return done.Failed, err
	})
}

func (c *conn) DefineView(ctx context.Context, v *dialect.Table, query, stamp string) error {
	define := fmt.Sprintf("CREATE OR REPLACE VIEW %[1]s AS %s; COMMENT ON VIEW %[1]s IS %[3]s", v.SQL, query, dialect.Literal(stamp))
	err := c.Try(ctx, func() error { return c.run(ctx, define) })
	if v.Missing || !fault.Is(err, fault.Invalid) {
		return err
	}
	// A view can only gain columns at its end. For any other change it is made anew.
	grants, err := dialect.Words(ctx, c, `
		SELECT format('GRANT %s ON %s TO %s%s', a.privilege_type, $1::text,
			CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END, CASE WHEN a.is_grantable THEN ' WITH GRANT OPTION' END)
		FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = $1::regclass`, v.SQL)
	if err != nil {
		return err
	}
	return c.run(ctx, strings.Join(append([]string{"DROP VIEW " + v.SQL, define}, grants...), "; "))
}

func (c *conn) Reseed(ctx context.Context, t *dialect.Table, column dialect.Column) error {
	_, err := c.Exec(ctx, fmt.Sprintf(`
		SELECT setval(s.seqrelid, m.id) FROM pg_sequence s, (SELECT max(%s)::int8 AS id FROM %s) m
		WHERE s.seqrelid = pg_get_serial_sequence($1, $2)::regclass AND s.seqincrement > 0
			AND m.id > coalesce(pg_sequence_last_value(s.seqrelid), s.seqstart - 1)`, dialect.Quote(column.Name), t.SQL),
		data.TextValue(t.SQL), data.TextValue(column.Name))
	return err
}
