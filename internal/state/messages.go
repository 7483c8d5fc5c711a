package state

import (
	"context"
	"database/sql"

	"github.com/sluice/sluice/internal/edi/ledger"
)

// interchangeTables is the migration that adds those of package ledger. They are no cache, and nothing forgets them.
const interchangeTables = `
CREATE TABLE edi_interchanges (
	id          INTEGER PRIMARY KEY,
	job         TEXT NOT NULL,
	environment TEXT NOT NULL,
	outbound    BOOLEAN NOT NULL,
	identity    INTEGER NOT NULL,
	file        TEXT NOT NULL,
	status      TEXT NOT NULL,
	at          INTEGER NOT NULL,
	terms       TEXT NOT NULL,
	body        TEXT NOT NULL
);
CREATE INDEX edi_interchanges_by_identity ON edi_interchanges (identity);
CREATE INDEX edi_interchanges_by_file ON edi_interchanges (file);
CREATE INDEX edi_interchanges_open ON edi_interchanges (id) WHERE status = 'sent' OR status = 'refused';
CREATE TABLE edi_pages (
	interchange INTEGER NOT NULL,
	first       INTEGER NOT NULL,
	at          INTEGER,
	list        TEXT NOT NULL,
	text        BLOB,
	PRIMARY KEY (interchange, first)
);
CREATE INDEX edi_pages_by_age ON edi_pages (at);
CREATE TABLE edi_counters (
	channel TEXT PRIMARY KEY,
	number  INTEGER NOT NULL
);
CREATE TABLE edi_outbox (
	interchange INTEGER PRIMARY KEY,
	channel     TEXT NOT NULL,
	folder      TEXT NOT NULL,
	name        TEXT NOT NULL,
	answer      BOOLEAN NOT NULL,
	receipt     TEXT NOT NULL,
	content     BLOB NOT NULL
);
CREATE TABLE edi_keys (
	channel        TEXT NOT NULL,
	row_key        TEXT NOT NULL,
	type           TEXT NOT NULL,
	transfer       TEXT NOT NULL,
	interchange    INTEGER NOT NULL,
	place          INTEGER NOT NULL,
	row_digest     INTEGER NOT NULL,
	message_digest INTEGER NOT NULL,
	PRIMARY KEY (channel, row_key, type)
);
CREATE TABLE edi_facts (
	job         TEXT NOT NULL,
	environment TEXT NOT NULL,
	name        TEXT NOT NULL,
	value       TEXT NOT NULL,
	PRIMARY KEY (job, environment, name)
);
`

// Interchanges returns the record of what a job has received and sent, in one of its environments.
func (s *Store) Interchanges(job, environment string) *ledger.Ledger {
	return &ledger.Ledger{Database: ledgerDatabase{s}, Job: job, Environment: environment}
}

type ledgerDatabase struct{ store *Store }

func (d ledgerDatabase) Read(ctx context.Context, f func(ledger.Session) error) error {
	return d.store.read(ctx, func(q querier) error { return f(ledgerSession{q}) })
}

func (d ledgerDatabase) Transact(ctx context.Context, f func(ledger.Session) error) error {
	return d.store.transact(ctx, func(tx querier) error {
		if err := tx.lock("interchanges"); err != nil {
			return err
		}
		return f(ledgerSession{tx})
	})
}

type ledgerSession struct{ querier }

func (s ledgerSession) Each(query string, args []any, visit func(*sql.Rows) error) error {
	return s.each(query, args, visit)
}
