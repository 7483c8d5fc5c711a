package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// A changeLog reads logical replication slots. It implements [dialect.Log].
type changeLog struct {
	config  *pgconn.Config
	timeout time.Duration

	mu       sync.Mutex
	readings map[string]*reading // by reader
}

// A place is a token of the log.
type place struct {
	// Position is where the changes that have been read end, and Last is the latest of them.
	Position lsn
	Last     commit `json:",omitzero"`
	// Publication and Definition are what they were read under.
	Publication string
	Definition  uint64
}

// placeOf returns the zero place for a token that is not this log's.
func placeOf(token []byte) (p place) {
	if json.Unmarshal(token, &p) != nil {
		return place{}
	}
	return p
}

// A reading is a stream, and what has been taken from it.
type reading struct {
	*stream
	definition uint64
	// taken has the changes from one place to the other. It is kept until the reader has moved on.
	taken    received
	from, to place
}

func (l *changeLog) Subscribes() bool { return true }

// borrow returns a reader's stream, or nil, for the caller alone.
func (l *changeLog) borrow(reader string) *reading {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.readings[reader]
	delete(l.readings, reader)
	return r
}

func (l *changeLog) keep(reader string, r *reading) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.readings == nil { // the log has been closed
		r.close()
		return
	}
	l.readings[reader] = r
}

func (l *changeLog) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.readings {
		r.close()
	}
	l.readings = nil
}

func (l *changeLog) Changed(ctx context.Context, c dialect.Conn, tables []*dialect.Table, from endpoint.Cursor) (changed dialect.Changed, err error) {
	s, err := inspect(ctx, c, tables, from.Reader)
	if err == nil && from.Reader != "" {
		err = s.check()
	}
	if err != nil {
		return changed, err
	}
	changed.Tables = make([]*endpoint.TableChanges, len(tables))
	for i, t := range s.tables {
		if t.key != nil || i == 0 {
			changed.Tables[i] = &endpoint.TableChanges{Key: dialect.Fields(t.RowKey()).Names()}
		}
	}
	at := placeOf(from.Token)
	if from.Reader == "" || from.Peek && (!s.continues(at) || s.slotActive) {
		changed.ReadAll("")
		return changed, nil
	}

	r, continued, err := l.read(ctx, c.(*conn), s, at, from.Peek)
	if err != nil {
		return changed, err
	}
	if from.Peek {
		defer r.close()
	} else {
		defer l.keep(from.Reader, r)
	}
	changed.Next, _ = json.Marshal(r.to) // every field of it can be
	changed.Altered = at.Definition != 0 && at.Definition != r.to.Definition
	switch {
	case at == place{}:
		changed.ReadAll("")
	case !continued:
		changed.ReadAll(dialect.NoteLost)
	case changed.Altered:
		changed.ReadAll(dialect.NoteAltered)
	default:
		err = fill(ctx, c, changed.Tables, s.tables, r.taken)
	}
	return changed, err
}

// continues reports whether the slot has every change since a place.
func (s *subscription) continues(at place) bool {
	statements, _ := s.publishing()
	return s.hasSlot && !s.slotLost && statements == nil && s.publication == at.Publication && s.confirmed != 0 && s.confirmed <= at.Position
}

// read takes all that has been committed by now. Unless it continues from the place, it begins now.
func (l *changeLog) read(ctx context.Context, c *conn, s *subscription, at place, peek bool) (r *reading, continued bool, err error) {
	if !peek && s.continues(at) && at.Position > s.restart+longDecoding && s.freeSlots > 1 {
		markRestart(ctx, c, s.reader)
	}
	end, err := flushed(ctx, c)
	if err != nil {
		return nil, false, err
	}
	r, continued = l.borrow(s.reader), s.continues(at) && at.Position <= end
	if r != nil && (!continued || !r.resume(at, s)) {
		r.close()
		r = nil
	}
	if continued {
		r, err = l.catchUp(ctx, c, s, r, at, end)
		if err == nil {
			return r, !r.taken.missed, nil
		}
		if !errors.Is(err, errUnusable) || peek {
			return nil, false, err
		}
	}
	if !peek {
		err = s.subscribe(ctx, c)
	}
	if err == nil {
		r, err = l.catchUp(ctx, c, s, nil, place{Position: s.confirmed}, s.confirmed)
	}
	return r, false, err
}

// longDecoding is so much of the log that decoding it again would slow a run down.
const longDecoding = 32 << 20

// markRestart has the server log a place that decoding can restart from, which by itself it does every 15 seconds.
// Making a slot does that. Where it would have to wait for a transaction, the place would be of no use.
func markRestart(ctx context.Context, c *conn, reader string) {
	// If it fails, later runs only decode more.
	_ = c.run(ctx, fmt.Sprintf(`SET LOCAL lock_timeout = 20;
		SELECT pg_drop_replication_slot((pg_create_logical_replication_slot('%s_', 'pgoutput', true)).slot_name)
		WHERE NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'transactionid')`, reader))
}

// resume reports whether the stream can go on from a place.
func (r *reading) resume(at place, s *subscription) bool {
	if at == r.to {
		r.taken, r.from = received{}, at
	}
	return at == r.from && r.definition == xxh3.HashString(s.definition())
}

// catchUp takes the changes up to the end from a stream, which it opens if r is nil. It closes the stream if it fails.
func (l *changeLog) catchUp(ctx context.Context, c *conn, s *subscription, r *reading, at place, end lsn) (_ *reading, err error) {
	if r == nil {
		// A slot falls back when the server restarts. One that was restored with it does not have the last commit.
		var repeats commit
		if at.Last.End > s.confirmed {
			repeats = at.Last
		}
		r = &reading{definition: xxh3.HashString(s.definition()), from: at}
		r.stream, err = openStream(ctx, l.config, s.reader, newDecoder(s.tables, repeats))
		if err != nil {
			return nil, err
		}
		r.position = max(r.position, s.confirmed)
	}
	err = r.await(ctx, end, l.timeout)
	if err == nil {
		fresh, position := r.take()
		fresh.missed = fresh.missed || r.taken.missed
		r.taken.add(fresh)
		r.to = place{Position: max(position, at.Position), Last: r.taken.last, Publication: s.publication, Definition: r.definition}
		if r.to.Last == (commit{}) && !r.taken.missed {
			r.to.Last = at.Last
		}
		err = awaitVisible(ctx, c, fresh.xids)
		r.taken.xids = nil
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// flushed returns a place on the server's disk that follows every commit so far. Only what is on disk is decoded,
// and an asynchronous commit or an open transaction may have left some of the log unwritten. An empty message writes it.
func flushed(ctx context.Context, c *conn) (lsn, error) {
	end, err := dialect.Words(ctx, c, `
		SELECT CASE WHEN pg_current_wal_insert_lsn() > pg_current_wal_flush_lsn() AND set_config('synchronous_commit', 'local', true) <> ''
			THEN pg_logical_emit_message(true, 'sluice', '') ELSE pg_current_wal_flush_lsn() END`)
	if fault.Is(err, fault.Invalid) {
		end, err = dialect.Words(ctx, c, `SELECT pg_current_wal_flush_lsn()`)
	}
	if err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(end[0])
}

// running returns the transactions that a new query would not see: those listed, and all from next on.
func running(ctx context.Context, c dialect.Conn) (listed []uint32, next uint32, err error) {
	snapshot, err := dialect.Words(ctx, c, `SELECT txid_current_snapshot()::text`)
	if err != nil {
		return nil, 0, err
	}
	var xids []uint32 // the oldest, the next, and then the list
	for text := range strings.FieldsFuncSeq(snapshot[0], func(r rune) bool { return r == ':' || r == ',' }) {
		xid, _ := strconv.ParseUint(text, 10, 64) // the server wrote it
		xids = append(xids, uint32(xid))
	}
	return xids[2:], xids[1], nil
}

// awaitVisible waits until queries see the transactions. A commit is in the log
// a moment earlier, or for as long as a synchronous replica takes.
func awaitVisible(ctx context.Context, c dialect.Conn, xids []uint32) error {
	for wait := time.Millisecond; len(xids) > 0; wait = min(2*wait, time.Second) {
		listed, next, err := running(ctx, c)
		if err != nil {
			return err
		}
		xids = slices.DeleteFunc(xids, func(xid uint32) bool { return int32(xid-next) < 0 && !slices.Contains(listed, xid) })
		if len(xids) == 0 {
			break
		}
		if err := pace.Sleep(ctx, wait); err != nil {
			return err
		}
	}
	return nil
}

// subscribe makes the publication right, and then a new slot. The server makes that once the
// transactions that are open have ended, so each change is either in the slot or already visible.
func (s *subscription) subscribe(ctx context.Context, c *conn) error {
	if err := dropSlot(ctx, c, s.reader); err != nil {
		return err
	}
	if err := s.publish(ctx, c); err != nil {
		return err
	}
	_, err := dialect.Words(ctx, c, `SELECT slot_name FROM pg_create_logical_replication_slot($1, 'pgoutput')`, s.reader)
	if err != nil {
		return err
	}
	// One that began meanwhile may have logged its commit, and still be waiting for a replica.
	// Ending a later transaction has all such listed.
	if err := c.run(ctx, "SELECT txid_current()"); err != nil {
		return err
	}
	begun, _, err := running(ctx, c)
	if err == nil {
		err = awaitVisible(ctx, c, begun)
	}
	if err != nil {
		return err
	}
	return s.refresh(ctx, c)
}

func dropSlot(ctx context.Context, c *conn, reader string) error {
	const drop = `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()`
	_, err := c.pg.ExecParams(ctx, drop, [][]byte{[]byte(reader)}, nil, nil, nil).Close()
	return classifyStream(ctx, err)
}

// fill gives each table's changes its keys, as values of their columns.
func fill(ctx context.Context, c dialect.Conn, changes []*endpoint.TableChanges, tables []watched, taken received) error {
	for i, rows := range taken.tables {
		if changes[i] == nil {
			continue
		}
		changes[i].All = rows.all
		const keysAtOnce = 50_000
		for keys := range slices.Chunk(slices.Sorted(maps.Keys(rows.deleted)), keysAtOnce) {
			err := castKeys(ctx, c, tables[i].key, keys, func(n int, key []data.Value) {
				if rows.deleted[keys[n]] {
					changes[i].Deleted = append(changes[i].Deleted, key)
				} else {
					changes[i].Written = append(changes[i].Written, key)
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// castKeys has the server read keys from their text, so that each is the value that a scan would give.
func castKeys(ctx context.Context, c dialect.Conn, columns []dialect.Column, keys []string, visit func(n int, key []data.Value)) error {
	rows := dialect.Rows{Columns: columns, Cells: make([]data.Column, len(columns)), Pick: data.Span(0, len(keys))}
	for _, key := range keys {
		for i, text := range strings.Split(key, "\x00") {
			rows.Cells[i].Append(data.TextValue(text))
		}
	}
	from, args, err := c.Keys(ctx, rows)
	if err != nil {
		return err
	}
	list := dialect.List(columns, func(i int, c dialect.Column) string { return c.Select.Of(c.Staged(i)) })
	q := dialect.Query{SQL: fmt.Sprintf("SELECT w.n, %s FROM %s w", list, from), Args: args, Columns: slices.Concat([]dialect.Column{dialect.Plain(data.Int)}, columns)}
	return c.Query(ctx, q, func(row []data.Value) bool {
		visit(int(row[0].Int()), dialect.CloneRow(row[1:]))
		return true
	})
}

func (l *changeLog) Pending(_ context.Context, _ dialect.Conn, _ []*dialect.Table, from endpoint.Cursor) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.readings[from.Reader]
	return r == nil || r.to != placeOf(from.Token) || r.hasNews(), nil
}

func (l *changeLog) Confirm(at endpoint.Cursor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.readings[at.Reader]; r != nil && r.to == placeOf(at.Token) {
		r.taken, r.from = received{}, r.to
		r.confirm(r.to.Position)
	}
}

func (l *changeLog) Backlog(ctx context.Context, c dialect.Conn, reader string) (b endpoint.Backlog, err error) {
	rows, err := dialect.Strings(ctx, c, 3, `
		SELECT 'replication slot', CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_lsn() - restart_lsn END, (restart_lsn IS NULL)::int
		FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()
		UNION ALL SELECT 'publication', 0, 0 FROM pg_publication WHERE pubname = $1`, reader)
	for _, row := range rows {
		b.Objects = append(b.Objects, row[0]+" "+reader)
		b.Bytes, b.Lost = b.Bytes+int64(max(dialect.Number(row[1]), 0)), b.Lost || row[2] == "1"
	}
	return b, err
}

// Unsubscribe leaves a publication that an administrator made. By itself, that holds no log back.
func (l *changeLog) Unsubscribe(ctx context.Context, c dialect.Conn, reader string) error {
	if r := l.borrow(reader); r != nil {
		r.close()
	}
	own := c.(*conn)
	if err := dropSlot(ctx, own, reader); err != nil {
		return err
	}
	s := &subscription{reader: reader}
	if err := s.refresh(ctx, c); err != nil || !s.ownsPublication {
		return err
	}
	return own.run(ctx, own.pin+"; DROP PUBLICATION "+reader)
}
