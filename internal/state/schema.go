package state

import (
	"fmt"

	"github.com/sluice/sluice/internal/fault"
)

// migrations[n] takes the state from version n to n+1. One that was released, as the first two were, never changes.
// They are written for SQLite, and [postgresTypes] respells them.
var migrations = []string{`
CREATE TABLE runs (
	seq      INTEGER PRIMARY KEY AUTOINCREMENT,
	id       TEXT NOT NULL UNIQUE,
	job      TEXT NOT NULL,
	started  INTEGER NOT NULL,
	finished INTEGER,
	summary  TEXT
);
CREATE INDEX runs_by_job ON runs (job, seq);
CREATE TABLE streams (
	id       INTEGER PRIMARY KEY AUTOINCREMENT,
	transfer TEXT NOT NULL,
	place    TEXT NOT NULL,
	address  TEXT NOT NULL,
	owner    TEXT NOT NULL,
	attempts INTEGER NOT NULL,
	UNIQUE (transfer, place)
);
CREATE TABLE facts (
	stream INTEGER NOT NULL,
	name   TEXT NOT NULL,
	value  TEXT NOT NULL,
	PRIMARY KEY (stream, name)
);
CREATE TABLE blocks (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	stream  INTEGER NOT NULL,
	shard   INTEGER NOT NULL,
	shards  INTEGER NOT NULL,
	pending BOOLEAN NOT NULL,
	body    BLOB NOT NULL
);
CREATE INDEX blocks_by_stream ON blocks (stream, id);
CREATE TABLE files (
	seq     INTEGER PRIMARY KEY AUTOINCREMENT,
	stream  INTEGER NOT NULL,
	name    TEXT NOT NULL,
	shard   INTEGER NOT NULL,
	shards  INTEGER NOT NULL,
	version TEXT NOT NULL,
	stage   INTEGER NOT NULL,
	UNIQUE (stream, name, shard, shards)
);
CREATE TABLE rejects (
	id         INTEGER PRIMARY KEY AUTOINCREMENT,
	stream     INTEGER NOT NULL,
	shard      INTEGER NOT NULL,
	shards     INTEGER NOT NULL,
	attempt    INTEGER NOT NULL,
	superseded BOOLEAN NOT NULL,
	body       BLOB NOT NULL
);
CREATE INDEX rejects_by_stream ON rejects (stream, id);
`, `
ALTER TABLE runs ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN attempts INTEGER NOT NULL DEFAULT 1;
ALTER TABLE runs ADD COLUMN verification TEXT;
ALTER TABLE runs ADD COLUMN undone BOOLEAN NOT NULL DEFAULT false;
CREATE INDEX runs_by_name ON runs (name, seq);
ALTER TABLE files ADD COLUMN run TEXT NOT NULL DEFAULT '';
CREATE TABLE journal (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	stream  INTEGER NOT NULL,
	run     TEXT NOT NULL,
	expires INTEGER NOT NULL,
	body    BLOB NOT NULL
);
CREATE INDEX journal_by_run ON journal (stream, run, id);
CREATE INDEX journal_by_age ON journal (expires);
CREATE TABLE holders (
	id      INTEGER PRIMARY KEY,
	boot    INTEGER NOT NULL,
	expires INTEGER NOT NULL
);
CREATE TABLE leases (
	stream INTEGER NOT NULL,
	shard  INTEGER NOT NULL,
	shards INTEGER NOT NULL,
	holder INTEGER NOT NULL,
	epoch  INTEGER NOT NULL,
	last   TEXT NOT NULL,
	PRIMARY KEY (stream, shard, shards)
);
CREATE TABLE jobs (
	id       INTEGER PRIMARY KEY AUTOINCREMENT,
	name     TEXT NOT NULL UNIQUE,
	standing TEXT NOT NULL,
	rejects  BLOB
);
CREATE TABLE parts (
	job      INTEGER NOT NULL,
	number   INTEGER NOT NULL,
	run      TEXT NOT NULL,
	work     TEXT NOT NULL,
	attempts INTEGER NOT NULL DEFAULT 0,
	ended    BOOLEAN NOT NULL DEFAULT false,
	report   TEXT,
	PRIMARY KEY (job, number)
);
`, `
CREATE TABLE streams_of_jobs (
	id       INTEGER PRIMARY KEY,
	job      TEXT NOT NULL,
	transfer TEXT NOT NULL,
	place    TEXT NOT NULL,
	address  TEXT NOT NULL,
	source   TEXT NOT NULL,
	owner    TEXT NOT NULL,
	attempts INTEGER NOT NULL,
	UNIQUE (job, transfer, place)
);
INSERT INTO streams_of_jobs SELECT id, '', transfer, place, address, '', owner, attempts FROM streams;
DROP TABLE streams;
ALTER TABLE streams_of_jobs RENAME TO streams;
CREATE TABLE job_files (
	name TEXT PRIMARY KEY,
	file TEXT NOT NULL
);
CREATE TABLE records (
	stream INTEGER NOT NULL,
	book   TEXT NOT NULL,
	name   TEXT NOT NULL,
	value  TEXT NOT NULL,
	PRIMARY KEY (stream, book, name)
);
CREATE TABLE settings (
	name  TEXT PRIMARY KEY,
	value TEXT NOT NULL
);
`, `
ALTER TABLE blocks ADD COLUMN segment INTEGER NOT NULL DEFAULT 0;
ALTER TABLE blocks ADD COLUMN high INTEGER NOT NULL DEFAULT 0;
CREATE INDEX blocks_by_key ON blocks (stream, segment, high);
`, interchangeTables}

// migrate brings the state up to date from a version, and stores the new one with record.
func (s *Store) migrate(tx querier, version int, respell func(string) string, record string) error {
	if version > len(migrations) {
		return fault.Invalidf(fault.Pos{File: s.name}, "the state has version %d, and this Sluice knows up to %d", version, len(migrations)).
			WithFix("upgrade Sluice")
	}
	for ; version < len(migrations); version++ {
		if _, err := tx.Exec(respell(migrations[version]) + fmt.Sprintf(record, version+1)); err != nil {
			return err
		}
	}
	return nil
}
