package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// DefaultState returns the folder that a job's state is kept in unless another is named.
func DefaultState(j *job.Job) string { return filepath.Join(j.Dir, ".sluice") }

// A Record is all that is kept of a run.
type Record struct {
	Summary Summary
	// Transfers has one entry for each of the summary's.
	Transfers []TransferRecord
	Timeline  []Point
	// Ended is when it did or, while it is under way, when it was last heard from.
	Ended time.Time `json:",omitzero"`
	// Limit and Shard are set if it was told to take only some of the source.
	Limit int64      `json:",omitempty"`
	Shard data.Shard `json:",omitzero"`
	// Problem is the summary's error without its details, which may quote a row.
	Problem string `json:",omitempty"`
	// Stall is why a run that is under way is getting nowhere, if it is.
	Stall string `json:",omitempty"`

	// Served is set if serve began it. Attempts counts the processes that worked on it, whose counts it adds up.
	Served   bool `json:"-"`
	Attempts int  `json:"-"`
	Undone   bool `json:"-"`
	// Verification is the last one since the run, or nil.
	Verification *Verification `json:"-"`
}

// A TransferRecord is what a transfer was, and what it left open.
type TransferRecord struct {
	From, To string
	// Address tells a rehearsal's destination from production's.
	Address string
	// Mapping is a hash of all that decides what the rows become.
	Mapping string
	Causes  []Cause
	// KeyLabels has what people know the keys of their samples by, where that is something else.
	KeyLabels map[string]string `json:",omitempty"`
}

// maxCauses bounds the causes that a record keeps of a transfer.
const maxCauses = 100

func commonest(causes []Cause) []Cause { return causes[:min(len(causes), maxCauses)] }

// withoutSamples returns the causes as a summary lists them.
func withoutSamples(causes []Cause) (listed []Cause) {
	for _, c := range commonest(causes) {
		c.Samples = nil
		listed = append(listed, c)
	}
	return listed
}

// SetCauses gives the record's i-th transfer the causes of its open rejects.
func (r *Record) SetCauses(i int, causes []Cause) {
	r.Transfers[i].Causes, r.Summary.Transfers[i].Causes = commonest(causes), withoutSamples(causes)
}

func (r *Run) newRecord(s Summary) Record {
	return Record{Summary: s, Timeline: r.timeline.until(s.Seconds), Ended: time.Now().UTC(), Limit: r.opts.Limit, Shard: r.opts.Shard}
}

// Record returns the record of a run whose last attempt ended with that summary.
func (r *Run) Record(s Summary) Record {
	record := r.newRecord(s)
	for _, t := range r.Transfers {
		record.Transfers = append(record.Transfers, TransferRecord{
			From: t.From, To: t.To, Address: r.job.Address(t.Job.Destination()), Mapping: t.mapping(), Causes: commonest(t.causes), KeyLabels: t.keyLabels,
		})
	}
	return r.withEarlier(record)
}

// Glance returns the record of a run that is being executed, as far as it has got.
func (r *Run) Glance() Record {
	record := r.newRecord(Summary{Started: r.now.UTC(), Status: Running, Seconds: rounded(time.Since(r.now).Seconds())})
	for _, t := range r.Transfers {
		now := t.Progress.Status()
		s := TransferSummary{Name: t.Job.Name, Status: Running, Counts: now.Counts}
		select {
		case <-t.done:
			s.Status = statusOf(context.Background(), t.err)
		default:
			if now.Phase == engine.Waiting {
				s.Status = Waiting
			} else if now.Waiting > 0 && now.InFlight == 0 {
				s.Notes = []string{now.Next.Reason}
			}
		}
		record.Summary.Transfers = append(record.Summary.Transfers, s)
		record.Transfers = append(record.Transfers, TransferRecord{From: t.From, To: t.To, Address: r.job.Address(t.Job.Destination())})
	}
	return r.withEarlier(record)
}

func (t *Transfer) mapping() string {
	if t.Plan == nil {
		return ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(t.Plan.Mapping())))
}

// record stores how a run by itself has ended.
func (r *Run) record(ctx context.Context, s Summary, failure error) error {
	if r.opts.Within != nil {
		return nil
	}
	record := r.Record(s)
	if failure != nil {
		record.Problem = fault.Brief(failure)
	}
	return r.state.RecordRun(ctx, r.id, record.encode(), s.Status == OK)
}

func (r Record) encode() []byte {
	encoded, _ := json.Marshal(r) // every field of it can be
	return encoded
}

// decodeRecord decodes a stored run. One that has stored nothing yet is running, and has no transfers.
func decodeRecord(run state.Run) (record Record, err error) {
	record.Summary.Status = Running
	if run.Record != nil {
		err = json.Unmarshal(run.Record, &record)
	}
	if err == nil && run.Verification != nil {
		err = json.Unmarshal(run.Verification, &record.Verification)
	}
	// Version 0.1.0 stored no end.
	record.Ended = cmp.Or(record.Ended, cmp.Or(record.Summary.Started, run.Started).Add(duration(record.Summary.Seconds)))
	record.Summary.Run, record.Summary.Job = run.ID, run.Job
	// Its own start is before its planning, and the state's is that of its first attempt.
	if record.Summary.Started.IsZero() || run.Started.Before(record.Summary.Started) {
		record.Summary.Started = run.Started
	}
	record.Served, record.Attempts, record.Undone = run.Served, run.Attempts, run.Undone
	return record, err
}
