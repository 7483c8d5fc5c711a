package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/data"
)

// keptRuns is how many of a job's runs are remembered.
const keptRuns = 1000

// A Run is one run of a job, however often it was resumed. Its record and its
// verification are JSON that is up to package runner.
type Run struct {
	ID, Job          string
	Started          time.Time
	Finished, Undone bool
	// Served is set if serve began it.
	Served bool
	// Attempts counts the processes that have worked on it.
	Attempts             int
	Record, Verification []byte
}

// BeginRun returns the id of the job's unfinished run of that work, or else of a new one.
func (s *Store) BeginRun(ctx context.Context, job, work string) (id string, err error) {
	err = s.transact(ctx, func(tx querier) error {
		if err := tx.lock("runs of " + job); err != nil {
			return err
		}
		var started, attempts int64
		var record, verification sql.NullString
		err := tx.QueryRow("DELETE FROM runs WHERE job = ?1 AND finished IS NULL RETURNING id, started, attempts, summary, verification", work).
			Scan(&id, &started, &attempts, &record, &verification)
		if err == sql.ErrNoRows {
			id, err = addRun(tx, job, work)
		} else if err == nil { // it is the latest again
			_, err = tx.Exec("INSERT INTO runs (id, name, job, started, attempts, summary, verification) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
				id, job, work, started, attempts+1, record, verification)
		}
		return err
	})
	return id, err
}

// NewRunID returns the id for a run that begins now.
func NewRunID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
}

// AddRun is [Store.RecordRun] for a run that the history does not have yet.
func (s *Store) AddRun(ctx context.Context, id, job, work string, record []byte, finished bool) error {
	return s.transact(ctx, func(tx querier) error {
		if err := insertRun(tx, id, job, work); err != nil {
			return err
		}
		return recordRun(tx, id, record, finished)
	})
}

func addRun(tx querier, job, work string) (id string, err error) {
	id = NewRunID()
	return id, insertRun(tx, id, job, work)
}

// insertRun starts a run, and drops those that it makes too many.
func insertRun(tx querier, id, job, work string) error {
	_, err := tx.Exec("INSERT INTO runs (id, name, job, started) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING", id, job, work, time.Now().UnixMilli())
	if err == nil {
		_, err = tx.Exec(`DELETE FROM runs WHERE name = ?1 AND seq <=
			(SELECT seq FROM runs WHERE name = ?1 ORDER BY seq DESC LIMIT 1 OFFSET ?2)`, job, keptRuns)
	}
	return err
}

// editRuns runs a statement that changes the history of the run's job.
func editRuns(tx querier, id, statement string, args ...any) error {
	if _, err := tx.Exec(statement, args...); err != nil {
		return err
	}
	_, err := tx.Exec(`INSERT INTO settings (name, value) SELECT '`+historySetting+`' || name, ?2 FROM runs WHERE id = ?1
		ON CONFLICT (name) DO UPDATE SET value = excluded.value`, id, strconv.Quote(rand.Text()))
	return err
}

func (s *Store) editRuns(ctx context.Context, id, statement string, args ...any) error {
	return s.transact(ctx, func(tx querier) error { return editRuns(tx, id, statement, args...) })
}

const historySetting = "history of "

// HistoryVersion returns text that changes whenever one of the job's runs is recorded, verified or undone.
func (s *Store) HistoryVersion(ctx context.Context, job string) (version string, err error) {
	err = s.Setting(ctx, historySetting+job, &version)
	return version, err
}

// RecordRun stores what a run has done. The next run resumes one that has not finished.
func (s *Store) RecordRun(ctx context.Context, id string, record []byte, finished bool) error {
	return s.transact(ctx, func(tx querier) error { return recordRun(tx, id, record, finished) })
}

func recordRun(tx querier, id string, record []byte, finished bool) error {
	return editRuns(tx, id, "UPDATE runs SET summary = ?1, finished = ?2 WHERE id = ?3", string(record), sql.NullInt64{Int64: time.Now().UnixMilli(), Valid: finished}, id)
}

// RecordProgress stores how far a run has got, which is no new version of the history.
func (s *Store) RecordProgress(ctx context.Context, id string, record []byte) error {
	return s.exec(ctx, "UPDATE runs SET summary = ?1 WHERE id = ?2", string(record), id)
}

// RecordUndo marks a run as taken back, so that it is not resumed, and voids what has been verified since.
func (s *Store) RecordUndo(ctx context.Context, job, id string) error {
	return s.editRuns(ctx, id, `UPDATE runs SET verification = NULL, undone = undone OR id = ?1, finished = CASE WHEN id = ?1 THEN coalesce(finished, ?2) ELSE finished END
		WHERE name = ?3 AND seq >= (SELECT seq FROM runs WHERE id = ?1)`, id, time.Now().UnixMilli(), job)
}

// RecordVerification stores what a verification after the run has found.
func (s *Store) RecordVerification(ctx context.Context, id string, verification []byte) error {
	return s.editRuns(ctx, id, "UPDATE runs SET verification = ?1 WHERE id = ?2", string(verification), id)
}

// A RunFilter chooses among a job's runs. The zero value takes all.
type RunFilter struct {
	// ID takes that run alone, and UpTo that run and those before it.
	ID, UpTo string
	// Marked takes those that have been verified or undone.
	Marked bool
}

// Runs yields a job's runs, newest first.
func (s *Store) Runs(ctx context.Context, job string, filter RunFilter) iter.Seq2[Run, error] {
	return func(yield func(Run, error) bool) {
		// Most callers want only the first few.
		for before, size := int64(math.MaxInt64), 4; ; size = 50 {
			var page []Run
			from := before
			err := s.read(ctx, func(q querier) error {
				page = nil
				return q.each(`SELECT seq, id, started, finished IS NOT NULL, undone, job = '', attempts, summary, verification FROM runs
					WHERE name = ?1 AND seq < ?2 AND (?3 = '' OR id = ?3) AND (?4 = '' OR seq <= (SELECT seq FROM runs WHERE id = ?4))
					AND (NOT ?5 OR undone OR verification IS NOT NULL) ORDER BY seq DESC LIMIT ?6`,
					[]any{job, from, filter.ID, filter.UpTo, filter.Marked, size}, func(rows *sql.Rows) error {
						r, started := Run{Job: job}, int64(0)
						err := rows.Scan(&before, &r.ID, &started, &r.Finished, &r.Undone, &r.Served, &r.Attempts, &r.Record, &r.Verification)
						r.Started = time.UnixMilli(started).UTC()
						page = append(page, r)
						return err
					})
			})
			if err != nil {
				yield(Run{}, err)
			}
			if err != nil || slices.ContainsFunc(page, func(r Run) bool { return !yield(r, nil) }) || len(page) < size {
				return
			}
		}
	}
}

// streamOf selects the stream of a job, transfer and address.
const streamOf = "SELECT id FROM streams WHERE job IN (?1, '') AND transfer = ?2 AND address = ?3 ORDER BY job = '', id DESC LIMIT 1"

// IsOwned reports whether a process has that shard of a transfer. The name needs no Place or Source.
func (s *Store) IsOwned(ctx context.Context, n Name, shard data.Shard) (owned bool, err error) {
	// In a transaction, trying a lock cannot get in the way of a claim.
	err = s.transact(ctx, func(tx querier) error {
		var stream int64
		err := tx.QueryRow(streamOf, n.Job, n.Transfer, n.Address).Scan(&stream)
		if err == sql.ErrNoRows {
			return nil
		} else if err != nil {
			return err
		}
		owned, err = s.owners.held(tx, stream, data.Shard{Index: shard.Index, Count: shard.Of()})
		return err
	})
	return owned, err
}

// UnfinishedShards returns the count of shards that a transfer was started in, or 0 if it had none or all have finished.
func (s *Store) UnfinishedShards(ctx context.Context, n Name) (count int, err error) {
	err = s.read(ctx, func(q querier) error {
		st := s.unowned()
		err := q.QueryRow(streamOf, n.Job, n.Transfer, n.Address).Scan(&st.id)
		if err == sql.ErrNoRows {
			return nil
		} else if err != nil {
			return err
		}
		var sw sweep
		_, err = st.fact(q, "sweep", &sw)
		if len(sw.Done) > 1 && slices.Contains(sw.Done, false) {
			count = len(sw.Done)
		}
		return err
	})
	return count, err
}
