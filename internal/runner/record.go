package runner

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/misses"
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
	Missed  []misses.List `json:",omitempty"`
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

func (t *Transfer) mapping() string {
	if t.sync != nil {
		return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, t.outline().Fields)))
	}
	if t.Plan == nil {
		return ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(t.Plan.Mapping())))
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
