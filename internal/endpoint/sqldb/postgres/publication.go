package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// A watched table is one that a reader asks about.
type watched struct {
	*dialect.Table
	// key is nil if the table must not be published, or its changes could not be named.
	key []dialect.Column
	// relations are the table and its partitions.
	relations []uint32
	// definition changes with all that can change its rows and leave no change in the log.
	definition string
	// logged, identified and owned are true of every one of the relations.
	logged, identified, owned bool
}

// watchedQuery describes a table and its partitions. A relation is identified if
// its replica identity holds the columns of $2. Publishing one that has no identity makes its updates fail.
var watchedQuery = `
	SELECT c.oid, (c.relkind IN ('r', 'p') AND c.relpersistence = 'p')::int, pg_has_role(c.relowner, 'USAGE')::int,
		(c.relkind = 'r' AND c.relreplident = 'f' OR EXISTS (
			SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
				AND CASE WHEN c.relkind = 'p' OR c.relreplident = 'd' THEN i.indisprimary ELSE c.relreplident = 'i' AND i.indisreplident END
				AND $2::jsonb <@ (SELECT jsonb_agg(attname) FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (i.indkey[0:i.indnkeyatts - 1]))))::int,
		md5(concat_ws(' ', c.oid, c.relfilenode, (
			SELECT string_agg(concat_ws(':', attnum, attname, atttypid, atttypmod,
				(SELECT string_agg(enumlabel, ',' ORDER BY oid) FROM pg_enum WHERE enumtypid = atttypid)), ' ' ORDER BY attnum)
			FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)))
	FROM pg_class c WHERE c.oid = ANY (ARRAY(` + family("$1::regclass::oid") + `)) ORDER BY c.oid`

func watch(ctx context.Context, c dialect.Conn, t *dialect.Table) (watched, error) {
	w := watched{Table: t, logged: true, identified: true, owned: true}
	key := t.RowKey()
	if key == nil {
		return w, nil
	}
	names, _ := json.Marshal(dialect.Fields(key).Names()) // any text can be
	w.definition = string(names)
	rows, err := dialect.Strings(ctx, c, 5, watchedQuery, t.SQL, string(names))
	for _, row := range rows {
		oid, _ := strconv.ParseUint(row[0], 10, 32) // the server wrote it
		w.relations, w.definition = append(w.relations, uint32(oid)), w.definition+row[4]
		w.logged, w.owned, w.identified = w.logged && row[1] == "1", w.owned && row[2] == "1", w.identified && row[3] == "1"
	}
	if w.logged && w.identified {
		w.key = key
	}
	return w, err
}

// A subscription is how the server stands towards one reader, whose slot and publication bear its name.
type subscription struct {
	reader string
	tables []watched

	user                             string
	logical, standby, mayRead, isRDS bool
	mayCreate                        bool
	freeSlots, maxSlots              int

	// publication is empty if there is none, and changes whenever it is altered.
	publication string
	// complete is set if it reports every kind of change, each partition under its own name. published are its whole tables.
	complete, ownsPublication bool
	published                 []string

	hasSlot, slotLost, slotActive bool
	// The server decodes from restart on, and sends what is past confirmed.
	restart, confirmed lsn
}

// subscriptionQuery names the columns of later versions through JSON.
const subscriptionQuery = `
	SELECT quote_ident(current_user), (current_setting('wal_level') = 'logical')::int, pg_is_in_recovery()::int,
		(SELECT bool_or(rolname = current_user AND (rolreplication OR rolsuper) OR rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')) FROM pg_roles)::int,
		EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication')::int, has_database_privilege(current_database(), 'CREATE')::int,
		current_setting('max_replication_slots'), (SELECT count(*) FROM pg_replication_slots),
		p.oid || ' ' || p.xmin::text || ' ' || (SELECT coalesce(string_agg(oid::text, ' ' ORDER BY oid), '') FROM pg_publication_rel WHERE prpubid = p.oid),
		(p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND to_jsonb(p) ->> 'pubviaroot' IS DISTINCT FROM 'true')::int,
		pg_has_role(p.pubowner, 'USAGE')::int,
		(SELECT json_agg(ARRAY[n.nspname, c.relname]) FROM pg_publication_rel r JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE r.prpubid = p.oid AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL),
		s.slot_name, (s.restart_lsn IS NULL OR s.plugin IS DISTINCT FROM 'pgoutput' OR to_jsonb(s) ->> 'wal_status' = 'lost')::int, s.active::int, s.confirmed_flush_lsn, s.restart_lsn
	FROM (SELECT $1::name AS reader) wanted LEFT JOIN pg_publication p ON p.pubname = reader
		LEFT JOIN pg_replication_slots s ON s.slot_name = reader AND s.database = current_database()`

func inspect(ctx context.Context, c dialect.Conn, tables []*dialect.Table, reader string) (*subscription, error) {
	s := &subscription{reader: reader}
	for _, t := range tables {
		w, err := watch(ctx, c, t)
		if err != nil {
			return nil, err
		}
		s.tables = append(s.tables, w)
	}
	return s, s.refresh(ctx, c)
}

func (s *subscription) refresh(ctx context.Context, c dialect.Conn) error {
	rows, err := dialect.Strings(ctx, c, 17, subscriptionQuery, s.reader)
	if err != nil {
		return err
	}
	row := rows[0]
	is := func(column int) bool { return row[column] == "1" }
	s.user, s.logical, s.standby, s.mayRead, s.isRDS, s.mayCreate = row[0], is(1), is(2), is(3), is(4), is(5)
	s.maxSlots = dialect.Number(row[6])
	s.freeSlots = s.maxSlots - dialect.Number(row[7])
	s.publication, s.complete, s.ownsPublication = row[8], is(9), is(10)
	var published [][2]string
	_ = json.Unmarshal([]byte(row[11]), &published) // it is empty if there are none
	s.published = nil
	for _, name := range published {
		s.published = append(s.published, dialect.NewTable(name[0], name[1], false, dialect.Quote).SQL)
	}
	s.hasSlot, s.slotLost, s.slotActive = row[12] != "", is(13), is(14)
	s.confirmed, _ = pglogrepl.ParseLSN(row[15]) // a slot that is still being made has none
	s.restart, _ = pglogrepl.ParseLSN(row[16])
	return nil
}

// definition is that of all the tables.
func (s *subscription) definition() (all string) {
	for _, t := range s.tables {
		all += t.definition + ";"
	}
	return all
}

// publishing returns the statements that would make the publication right, and whether the user may run them.
func (s *subscription) publishing() (statements []string, may bool) {
	var names []string
	may, lacks := true, false
	for _, t := range s.tables {
		if t.key != nil && !slices.Contains(names, t.SQL) {
			names, may, lacks = append(names, t.SQL), may && t.owned, lacks || !slices.Contains(s.published, t.SQL)
		}
	}
	create := fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s", s.reader, strings.Join(names, ", "))
	may = may && s.mayCreate && (s.publication == "" || s.ownsPublication)
	switch {
	case s.publication == "":
		return []string{create}, may
	case lacks, !s.complete, may && len(s.published) > len(names):
		return []string{"DROP PUBLICATION " + s.reader, create}, may
	}
	return nil, true
}

// check fails unless Sluice can read the log, once it has made what it may.
func (s *subscription) check() error {
	own := s.tables[0]
	switch {
	case s.standby:
		return fault.Invalidf(fault.Pos{}, "watermark: changes cannot be read from a replica").WithFix("connect to the primary")
	case !own.logged:
		return fault.Invalidf(fault.Pos{}, "PostgreSQL keeps no log of the changes to %s, which is unlogged or foreign", own.Name).
			WithFix("leave the watermark out, and set mirror: true")
	}
	var needs dialect.Needs
	if !s.logical {
		needs.Add("wal_level is not logical", "ALTER SYSTEM SET wal_level = logical", "/* then restart the server */")
	}
	if !s.hasSlot && s.freeSlots < 1 {
		needs.Add("no replication slot is free", fmt.Sprint("ALTER SYSTEM SET max_replication_slots = ", s.maxSlots+10),
			fmt.Sprint("ALTER SYSTEM SET max_wal_senders = ", s.maxSlots+10), "/* then restart the server */")
	}
	if grant := "ALTER ROLE " + s.user + " REPLICATION"; !s.mayRead {
		if s.isRDS {
			grant = "GRANT rds_replication TO " + s.user
		}
		needs.Add("the user may not read the log", grant)
	}
	if !own.identified {
		lines := []string{"ALTER TABLE " + own.SQL + " REPLICA IDENTITY FULL"}
		if len(own.relations) > 1 {
			lines = append(lines, "/* and the same for each partition; the table needs a primary key too */")
		}
		needs.Add("the replica identity of "+own.Name+" lacks its key", lines...)
		s.tables[0].key = own.RowKey() // for the statement that follows
	}
	if statements, may := s.publishing(); !may {
		needs.Add("the user may not publish the tables", statements...)
	}
	return needs.Err()
}

// publish makes the publication right.
func (s *subscription) publish(ctx context.Context, c *conn) error {
	statements, _ := s.publishing()
	if statements == nil {
		return nil
	}
	if err := c.run(ctx, c.pin+"; "+strings.Join(statements, "; ")); err != nil {
		return err
	}
	return s.refresh(ctx, c)
}
