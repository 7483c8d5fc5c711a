package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/data"
)

// A Job is what the workers that serve a job share: its standing, and the parts
// of the run that is under way. What they say is JSON that is up to package serve.
type Job struct {
	store *Store
	id    int64
	name  string
}

// A Part is the work of one worker in a run.
type Part struct {
	Run    string
	Number int
	Work   []byte
	// Attempts counts the workers that have taken it, and Held is set while one has it.
	Attempts    int
	Held, Ended bool
	// Report is its outcome or, until it has ended, its progress.
	Report []byte
}

// Job returns the job of that name, which it adds if it is new.
func (s *Store) Job(ctx context.Context, name string) (*Job, error) {
	j := &Job{store: s, name: name}
	return j, s.transact(ctx, func(tx querier) error {
		err := tx.lock("job " + name)
		if err == nil {
			err = tx.QueryRow("SELECT id FROM jobs WHERE name = ?1", name).Scan(&j.id)
		}
		if err == sql.ErrNoRows {
			err = tx.QueryRow("INSERT INTO jobs (name, standing) VALUES (?1, '{}') RETURNING id", name).Scan(&j.id)
		}
		return err
	})
}

// Standing fills v with the job's standing.
func (j *Job) Standing(ctx context.Context, v any) error {
	return j.store.read(ctx, func(q querier) error {
		_, err := j.standing(q, v)
		return err
	})
}

func (j *Job) standing(q querier, v any) (stored []byte, err error) {
	reflect.ValueOf(v).Elem().SetZero()
	if err := q.QueryRow("SELECT standing FROM jobs WHERE id = ?1", j.id).Scan(&stored); err != nil {
		return nil, err
	}
	return stored, json.Unmarshal(stored, v)
}

// Rejects returns what was last given to [JobEditor.SetRejects].
func (j *Job) Rejects(ctx context.Context) (digest []byte, err error) {
	err = j.store.read(ctx, func(q querier) error {
		return q.QueryRow("SELECT rejects FROM jobs WHERE id = ?1", j.id).Scan(&digest)
	})
	return digest, err
}

// A JobEditor begins and ends a job's runs within one transaction.
type JobEditor struct {
	job *Job
	tx  querier
}

// Change fills v with the job's standing, calls edit, and stores v, with no
// other process in between. If the connection breaks, it starts again.
func (j *Job) Change(ctx context.Context, v any, edit func(JobEditor) error) error {
	return j.store.transact(ctx, func(tx querier) error {
		if err := tx.lock("job " + j.name); err != nil {
			return err
		}
		before, err := j.standing(tx, v)
		if err == nil {
			err = edit(JobEditor{j, tx})
		}
		if err != nil {
			return err
		}
		after, err := json.Marshal(v)
		if err == nil && !slices.Equal(before, after) {
			_, err = tx.Exec("UPDATE jobs SET standing = ?1 WHERE id = ?2", string(after), j.id)
		}
		return err
	})
}

// BeginRun starts a run with its first part, and returns its id.
func (e JobEditor) BeginRun(work []byte) (id string, err error) {
	// With no name for its work, no other command takes it for a run to resume.
	if id, err = addRun(e.tx, e.job.name, ""); err != nil {
		return "", err
	}
	return id, e.job.addParts(e.tx, id, 0, [][]byte{work})
}

func (j *Job) addParts(tx querier, run string, first int, works [][]byte) error {
	for i, work := range works {
		if _, err := tx.Exec("INSERT INTO parts (job, number, run, work) VALUES (?1, ?2, ?3, ?4)", j.id, first+i, run, string(work)); err != nil {
			return err
		}
	}
	return nil
}

// EndRun puts the run's record in place of its parts.
func (e JobEditor) EndRun(id string, record []byte) error {
	err := editRuns(e.tx, id, "UPDATE runs SET summary = ?1, finished = ?2, attempts = (SELECT max(attempts) FROM parts WHERE job = ?3) WHERE id = ?4",
		string(record), time.Now().UnixMilli(), e.job.id, id)
	if err == nil {
		_, err = e.tx.Exec("DELETE FROM parts WHERE job = ?1", e.job.id)
	}
	return err
}

// SetRejects keeps a digest of the rejects that are open.
func (e JobEditor) SetRejects(digest []byte) error {
	_, err := e.tx.Exec("UPDATE jobs SET rejects = ?1 WHERE id = ?2", digest, e.job.id)
	return err
}

// Parts returns the parts of a run, in order, or none if it has ended.
func (j *Job) Parts(ctx context.Context, run string) (parts []Part, err error) {
	err = j.store.read(ctx, func(q querier) error {
		parts = nil
		err := q.each("SELECT number, work, attempts, ended, report FROM parts WHERE job = ?1 AND run = ?2 ORDER BY number", []any{j.id, run}, func(rows *sql.Rows) error {
			p := Part{Run: run}
			err := rows.Scan(&p.Number, &p.Work, &p.Attempts, &p.Ended, &p.Report)
			parts = append(parts, p)
			return err
		})
		for i := 0; i < len(parts) && err == nil; i++ {
			if p := &parts[i]; p.Attempts > 0 && !p.Ended {
				stream, shard := j.leaseOf(p.Number)
				p.Held, err = j.store.owners.held(q, stream, shard)
			}
		}
		return err
	})
	return parts, err
}

// leaseOf names a part as a shard that no transfer has.
func (j *Job) leaseOf(part int) (stream int64, shard data.Shard) {
	return -j.id, data.Shard{Index: part}
}

// A Shift is one worker's hold on a part.
type Shift struct {
	Part
	tenure
	job *Job
}

// Take takes a part, with the progress that its last worker told. It returns nil if that has ended, or another worker has it.
func (j *Job) Take(ctx context.Context, run string, number int) (*Shift, error) {
	s := &Shift{Part: Part{Run: run, Number: number, Held: true}, tenure: tenure{store: j.store}, job: j}
	err := s.acquire(ctx, func(tx querier) error {
		// The lease comes first, as it does in the transactions of the worker that may still have it.
		stream, shard := j.leaseOf(number)
		l, err := j.store.owners.take(tx, stream, shard)
		if err != nil || l == nil {
			return err
		}
		err = tx.QueryRow("UPDATE parts SET attempts = attempts + 1"+thisPart+" AND NOT ended RETURNING work, attempts, report",
			j.id, number, run).Scan(&s.Work, &s.Attempts, &s.Report)
		if err == sql.ErrNoRows {
			l.release(tx)
			return nil
		}
		s.lease = l
		return err
	})
	if err != nil || s.lease == nil {
		return nil, err
	}
	return s, nil
}

const thisPart = " WHERE job = ?1 AND number = ?2 AND run = ?3"

// Tell stores the part's progress. It fails with [ErrTakenOver] if another worker has the part.
func (s *Shift) Tell(ctx context.Context, report []byte) error {
	return s.exec(ctx, "UPDATE parts SET report = ?4"+thisPart, s.job.id, s.Number, s.Run, string(report))
}

// End stores the part's outcome and releases it. If it is the run's last part, it may add those that follow.
func (s *Shift) End(ctx context.Context, report []byte, following [][]byte) error {
	return s.transact(ctx, func(tx querier) error {
		if _, err := tx.Exec("UPDATE parts SET report = ?4, ended = true"+thisPart, s.job.id, s.Number, s.Run, string(report)); err != nil {
			return err
		}
		// The next run's part of this number must not find the lease held.
		s.lease.release(tx)
		return s.job.addParts(tx, s.Run, s.Number+1, following)
	})
}
