// Package ledger is the record of the interchanges that a job has received and
// sent: whose they were, what became of each message, and how they were answered.
//
// What was sent is no cache. A control number is taken in the transaction that
// stores the finished interchange, so numbers have no gap, and a retry sends the same bytes.
package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/edi/interchange"
)

// A Database is the state that holds the ledger's tables. Either method may call f again, if the connection breaks.
type Database interface {
	Read(ctx context.Context, f func(Session) error) error
	// Transact makes all of f's changes or none. No two such transactions overlap.
	Transact(ctx context.Context, f func(Session) error) error
}

// A Session runs statements, whose parameters are written ?1, ?2 and so on.
type Session interface {
	Exec(query string, args ...any) (sql.Result, error)
	Each(query string, args []any, visit func(*sql.Rows) error) error
}

// A Ledger is one job's view of the record, in one of its environments.
type Ledger struct {
	Database
	Job, Environment string
}

// A Tx is a ledger within one reading or one transaction.
type Tx struct {
	*Ledger
	session Session
}

// View calls f, which only reads.
func (l *Ledger) View(ctx context.Context, f func(Tx) error) error {
	return l.Read(ctx, func(s Session) error { return f(Tx{l, s}) })
}

// Update calls f as one transaction.
func (l *Ledger) Update(ctx context.Context, f func(Tx) error) error {
	return l.Transact(ctx, func(s Session) error { return f(Tx{l, s}) })
}

// A Status is what became of an interchange.
type Status string

// The statuses of one that was received, as they are stored.
const (
	Accepted Status = "accepted"
	Partly   Status = "partly accepted"
	Rejected Status = "rejected"
	// A Duplicate has nothing but messages that were accepted before.
	Duplicate Status = "duplicate"
	// A Reused one has other messages under a reference that was accepted before.
	Reused Status = "reused reference"
	// One that is Left has only types that no transfer takes.
	Left Status = "not taken"
)

// The statuses of one that was sent.
const (
	// Sent awaits its acknowledgement.
	Sent         Status = "sent"
	Acknowledged Status = "acknowledged"
	// Refused has messages that the partner refused, and that nobody has dealt with.
	Refused Status = "refused"
	// Closed needs no acknowledgement, or no longer does.
	Closed Status = "closed"
)

// An Entry is one interchange.
type Entry struct {
	ID       int64  `json:"-"`
	Outbound bool   `json:"-"`
	Status   Status `json:"-"`
	// File is the one that it came in, or went in.
	File string    `json:"-"`
	Time time.Time `json:"-"`

	Us, Them interchange.Party
	// Partner is the job's name for Them, if it has one.
	Partner   string `json:",omitempty"`
	Reference string
	Test      bool `json:",omitempty"`
	// Digest identifies its messages, and Copy counts those just like it that come before it in its file.
	Digest   uint64
	Copy     int `json:",omitempty"`
	Count    int
	Spelling interchange.Spelling

	// Reason says why it was refused whole.
	Reason string `json:",omitempty"`
	// Refusals has the reason for each message that was refused by itself, by its place from 0.
	Refusals map[int]string `json:",omitempty"`
	// Repeats are the messages that had been accepted in another interchange.
	Repeats []int `json:",omitempty"`
	// Released is set once the user has let it in, although its reference had been used.
	Released bool `json:",omitempty"`
	// Dealt are the sent messages that the user has had sent again, or has given up on.
	Dealt []int `json:",omitempty"`
	// Answers are the entries that acknowledge it. IsAnswer marks such an entry.
	Answers  []int64 `json:",omitempty"`
	IsAnswer bool    `json:",omitempty"`

	// Messages are filled in only where that is said.
	Messages []Message `json:"-"`
}

// Identity is the same for the interchanges that have one direction, pair of parties and reference.
func (e *Entry) Identity() int64 {
	// An acknowledgement may quote a number without its zeros.
	name := fmt.Sprintf("%t %q %q %q", e.Outbound, e.Us.ID, e.Them.ID, strings.TrimLeft(e.Reference, "0"))
	return int64(xxh3.HashString(name))
}

// Who names the partner for people.
func (e *Entry) Who() string {
	if e.Partner == "" {
		return e.Them.ID
	}
	return e.Partner
}

// atOnce is how many rows or values one statement takes.
const atOnce = 400

// placeholders returns that many parameters, of which the first has the number from.
func placeholders(from, count int) string {
	var b []byte
	for i := range count {
		b = strconv.AppendInt(append(b, ", ?"...), int64(from+i), 10)
	}
	return "(" + string(b[len(", "):]) + ")"
}

// eachIn runs a query that ends in IN, for some of the values at a time.
func eachIn[T any](tx Tx, query string, args []any, values []T, visit func(*sql.Rows) error) error {
	for some := range slices.Chunk(values, atOnce) {
		all := slices.Clone(args)
		for _, v := range some {
			all = append(all, v)
		}
		before, after, _ := strings.Cut(query, " IN ()")
		if err := tx.session.Each(before+" IN "+placeholders(len(args)+1, len(some))+after, all, visit); err != nil {
			return err
		}
	}
	return nil
}

// insert adds rows, some at a time.
func (tx Tx) insert(into string, rows [][]any) error {
	for some := range slices.Chunk(rows, atOnce/10) {
		var lists []string
		for i, row := range some {
			lists = append(lists, placeholders(1+i*len(row), len(row)))
		}
		if _, err := tx.session.Exec("INSERT INTO "+into+" VALUES "+strings.Join(lists, ", "), slices.Concat(some...)...); err != nil {
			return err
		}
	}
	return nil
}

const entryColumns = "id, outbound, status, file, at, body"

func scanEntry(rows *sql.Rows, more ...any) (*Entry, error) {
	var (
		e    Entry
		at   int64
		body []byte
	)
	if err := rows.Scan(append([]any{&e.ID, &e.Outbound, &e.Status, &e.File, &at, &body}, more...)...); err != nil {
		return nil, err
	}
	e.Time = time.UnixMilli(at).UTC()
	return &e, json.Unmarshal(body, &e)
}

func collect(entries *[]*Entry) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		e, err := scanEntry(rows)
		*entries = append(*entries, e)
		return err
	}
}

// Like returns the entries that share an identity with any of these, oldest first. What was
// sent is found whichever job sent it, and what was received only if this one did.
func (tx Tx) Like(entries ...*Entry) (map[int64][]*Entry, error) {
	identities := make([]int64, len(entries))
	for i, e := range entries {
		identities[i] = e.Identity()
	}
	slices.Sort(identities)
	var found []*Entry
	err := eachIn(tx, "SELECT "+entryColumns+" FROM edi_interchanges WHERE (outbound OR job = ?1) AND environment || '' = ?2 AND identity IN () ORDER BY id",
		[]any{tx.Job, tx.Environment}, slices.Compact(identities), collect(&found))
	if err != nil {
		return nil, err
	}
	alike := map[int64][]*Entry{}
	for _, e := range found {
		alike[e.Identity()] = append(alike[e.Identity()], e)
	}
	return alike, nil
}

// Entries returns those of the ids that there are.
func (tx Tx) Entries(ids ...int64) (found []*Entry, err error) {
	err = eachIn(tx, "SELECT "+entryColumns+" FROM edi_interchanges WHERE id IN () ORDER BY id", nil, ids, collect(&found))
	return found, err
}

// NextID returns the first id that is free.
func (tx Tx) NextID() (id int64, err error) {
	err = tx.session.Each("SELECT coalesce(max(id), 0) + 1 FROM edi_interchanges", nil, func(rows *sql.Rows) error { return rows.Scan(&id) })
	return id, err
}

// Add stores new entries, which have been given their ids.
func (tx Tx) Add(entries ...*Entry) error {
	rows := make([][]any, len(entries))
	for i, e := range entries {
		body, err := json.Marshal(e)
		if err != nil {
			return err
		}
		terms := strings.ToLower(plain(e.Partner + " " + e.Them.ID + " " + e.Reference))
		rows[i] = []any{e.ID, tx.Job, tx.Environment, e.Outbound, e.Identity(), plain(e.File), string(e.Status), e.Time.UnixMilli(), terms, string(body)}
	}
	return tx.insert("edi_interchanges (id, job, environment, outbound, identity, file, status, at, terms, body)", rows)
}

// Save stores what has become of an entry.
func (tx Tx) Save(e *Entry) error {
	body, err := json.Marshal(e)
	if err == nil {
		_, err = tx.session.Exec("UPDATE edi_interchanges SET status = ?1, at = ?2, body = ?3 WHERE id = ?4", string(e.Status), e.Time.UnixMilli(), string(body), e.ID)
	}
	return err
}

// Files returns those of the named files that have been received. Each has the last entry of which anything was accepted, or 0.
func (tx Tx) Files(names []string) (map[string]int64, error) {
	stored, asked := make([]string, len(names)), map[string]string{}
	for i, name := range names {
		stored[i] = plain(name)
		asked[stored[i]] = name
	}
	last := map[string]int64{}
	err := eachIn(tx, `SELECT file, max(CASE WHEN status = ?3 OR status = ?4 THEN id ELSE 0 END) FROM edi_interchanges
		WHERE job = ?1 AND environment = ?2 AND NOT outbound AND file IN () GROUP BY file`,
		[]any{tx.Job, tx.Environment, string(Accepted), string(Partly)}, stored, func(rows *sql.Rows) error {
			var name string
			var id int64
			err := rows.Scan(&name, &id)
			last[asked[name]] = id
			return err
		})
	return last, err
}

// Fact fills v with what the job has stored under the name, if anything.
func (tx Tx) Fact(name string, v any) error {
	return tx.session.Each("SELECT value FROM edi_facts WHERE job = ?1 AND environment = ?2 AND name = ?3", []any{tx.Job, tx.Environment, name}, func(rows *sql.Rows) error {
		var stored []byte
		if err := rows.Scan(&stored); err != nil {
			return err
		}
		return json.Unmarshal(stored, v)
	})
}

// SetFact stores v for [Tx.Fact].
func (tx Tx) SetFact(name string, v any) error {
	encoded, err := json.Marshal(v)
	if err == nil {
		_, err = tx.session.Exec(`INSERT INTO edi_facts (job, environment, name, value) VALUES (?1, ?2, ?3, ?4)
			ON CONFLICT (job, environment, name) DO UPDATE SET value = excluded.value`, tx.Job, tx.Environment, name, string(encoded))
	}
	return err
}
