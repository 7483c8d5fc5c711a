package state

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// A Name says whose a stream is.
type Name struct {
	// Job is empty for a stream from version 2 of the state that no job has claimed since.
	Job, Transfer string
	// Place is the destination as it names itself, and Address as the job does.
	Place, Address string
	// Source is what the transfer reads. It tells a transfer that was renamed from a new one.
	Source string
}

// InheritedFact is true of a stream that several jobs shared in version 2 of
// the state. Its log may hold the rows of any of them.
const InheritedFact = "inherited"

// find returns the id of the stream with that name, which it creates if need be.
func (n Name) find(tx querier) (id int64, err error) {
	const query = "SELECT id FROM streams WHERE job = ?1 AND transfer = ?2 AND place = ?3"
	if err := tx.lock("streams"); err != nil {
		return 0, err
	}
	err = tx.QueryRow(query, n.Job, n.Transfer, n.Place).Scan(&id)
	if err != sql.ErrNoRows {
		return id, err
	}
	err = tx.QueryRow(query, "", n.Transfer, n.Place).Scan(&id)
	if err == sql.ErrNoRows {
		return n.create(tx, uuid.NewString(), 0)
	} else if err != nil {
		return 0, err
	}
	return n.inherit(tx, id)
}

func (n Name) create(tx querier, owner string, attempts int64) (id int64, err error) {
	if err := tx.QueryRow("SELECT coalesce(max(id), 0) + 1 FROM streams").Scan(&id); err != nil {
		return 0, err
	}
	_, err = tx.Exec("INSERT INTO streams (id, job, transfer, place, address, source, owner, attempts) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
		id, n.Job, n.Transfer, n.Place, n.Address, n.Source, owner, attempts)
	return id, err
}

// inherit gives the job a stream that has none. If other jobs have run it too and are yet to ask, the job gets a copy.
func (n Name) inherit(tx querier, id int64) (int64, error) {
	heirs, err := n.otherHeirs(tx)
	if err != nil {
		return 0, err
	}
	if len(heirs) == 0 {
		_, err = tx.Exec("UPDATE streams SET job = ?1 WHERE id = ?2", n.Job, id)
		return id, err
	}
	if _, err := tx.Exec("INSERT INTO facts (stream, name, value) VALUES (?1, ?2, 'true') ON CONFLICT DO NOTHING", id, InheritedFact); err != nil {
		return 0, err
	}
	var owner string
	var attempts int64
	if err := tx.QueryRow("SELECT owner, attempts FROM streams WHERE id = ?1", id).Scan(&owner, &attempts); err != nil {
		return 0, err
	}
	// The copy keeps the owner, under which the destination knows the writes in doubt.
	copied, err := n.create(tx, owner, attempts)
	if err != nil {
		return 0, err
	}
	for _, table := range []struct{ name, columns, order string }{
		{"facts", "name, value", "name"},
		{"blocks", "shard, shards, pending, body", "id"},
		{"files", "name, shard, shards, version, stage, run", "seq"},
		{"rejects", "shard, shards, attempt, superseded, body", "id"},
	} {
		statement := fmt.Sprintf("INSERT INTO %s (stream, %s) SELECT %d, %[2]s FROM %[1]s WHERE stream = %[4]d ORDER BY %s", table.name, table.columns, copied, id, table.order)
		if _, err := tx.Exec(statement); err != nil {
			return 0, err
		}
	}
	_, err = tx.Exec("UPDATE journal SET stream = ?1 WHERE stream = ?2 AND run IN (SELECT id FROM runs WHERE name = ?3)", copied, id, n.Job)
	return copied, err
}

// otherHeirs returns the other jobs that have run a transfer of this name into this address, and have no stream for it.
func (n Name) otherHeirs(tx querier) (jobs []string, err error) {
	mention := fmt.Sprintf(" %q %q", n.Transfer, n.Address)
	err = tx.each(`SELECT DISTINCT name, job FROM runs WHERE name NOT IN ('', ?1)
		AND name NOT IN (SELECT job FROM streams WHERE transfer = ?2 AND place = ?3)`, []any{n.Job, n.Transfer, n.Place}, func(rows *sql.Rows) error {
		var job, work string
		err := rows.Scan(&job, &work)
		if strings.Contains(work, mention) && !slices.Contains(jobs, job) {
			jobs = append(jobs, job)
		}
		return err
	})
	return jobs, err
}

// Awaited reports whether a stream that has no job is yet to be claimed by one other than the named.
func (st *Stream) Awaited(ctx context.Context, job string) (awaited bool, err error) {
	n := st.name
	n.Job = job
	err = st.store.read(ctx, func(q querier) error {
		heirs, err := n.otherHeirs(q)
		awaited = len(heirs) > 0
		return err
	})
	return awaited, err
}

// Streams returns every stream, to be read and not owned.
func (s *Store) Streams(ctx context.Context) (streams []*Stream, err error) {
	err = s.read(ctx, func(q querier) error {
		streams = nil
		return q.each("SELECT id, job, transfer, place, address, source, owner FROM streams ORDER BY id", nil, func(rows *sql.Rows) error {
			st := s.unowned()
			streams = append(streams, st)
			return rows.Scan(&st.id, &st.name.Job, &st.name.Transfer, &st.name.Place, &st.name.Address, &st.name.Source, &st.owner)
		})
	})
	return streams, err
}

// Peek returns a stream to be read and not owned. One that does not exist holds nothing.
func (s *Store) Peek(ctx context.Context, n Name) (*Stream, error) {
	streams, err := s.Streams(ctx)
	found := s.unowned()
	for _, st := range streams {
		if st.name.Transfer == n.Transfer && st.name.Place == n.Place && (st.name.Job == n.Job || st.name.Job == "" && found.id == 0) {
			found = st
		}
	}
	found.name = n
	return found, err
}

// Rename gives the stream to the transfer of another name.
func (st *Stream) Rename(ctx context.Context, transfer string) error {
	return st.store.exec(ctx, "UPDATE streams SET transfer = ?1 WHERE id = ?2", transfer, st.id)
}

// JobFiles returns, by name, the file that each job was last read from.
func (s *Store) JobFiles(ctx context.Context) (map[string]string, error) {
	files := map[string]string{}
	return files, s.read(ctx, func(q querier) error {
		return q.each("SELECT name, file FROM job_files", nil, func(rows *sql.Rows) error {
			var name, file string
			err := rows.Scan(&name, &file)
			file = filepath.FromSlash(file)
			if !s.shared && !filepath.IsAbs(file) {
				file = filepath.Join(s.dir, file)
			}
			files[name] = file
			return err
		})
	})
}

// SetJobFile records a job's file. With a former name, the job also takes all that was stored under that.
func (s *Store) SetJobFile(ctx context.Context, name, file, former string) error {
	// A folder that holds both the job and its state can then be moved or copied.
	if relative, err := filepath.Rel(s.dir, file); err == nil && !s.shared && !strings.HasPrefix(filepath.ToSlash(relative), "../../") {
		file = relative
	}
	return s.transact(ctx, func(tx querier) error {
		if err := tx.lock("streams"); err != nil {
			return err
		}
		for _, statement := range []string{
			"UPDATE streams SET job = ?1 WHERE job = ?2 AND (transfer, place) NOT IN (SELECT transfer, place FROM streams WHERE job = ?1)",
			"UPDATE edi_interchanges SET job = ?1 WHERE job = ?2",
			"UPDATE edi_facts SET job = ?1 WHERE job = ?2 AND (environment, name) NOT IN (SELECT environment, name FROM edi_facts WHERE job = ?1)",
			"UPDATE runs SET name = ?1 WHERE name = ?2",
			"UPDATE jobs SET name = ?1 WHERE name = ?2 AND NOT EXISTS (SELECT 1 FROM jobs WHERE name = ?1)",
			"DELETE FROM job_files WHERE name IN (?1, ?2)",
		} {
			if former == "" {
				break
			}
			if _, err := tx.Exec(statement, name, former); err != nil {
				return err
			}
		}
		_, err := tx.Exec("INSERT INTO job_files (name, file) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET file = excluded.file", name, filepath.ToSlash(file))
		return err
	})
}
