package runner

import (
	"context"

	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// Interchanges returns the record of what a job has received and sent.
func Interchanges(store *state.Store, j *job.Job) *ledger.Ledger {
	return store.Interchanges(j.Name, j.PartnerEnvironment())
}

// laterState is the state as a run will have it, which its drivers are given before it is open.
type laterState struct {
	job  *job.Job
	with func(context.Context, func(*state.Store) error) error
}

// interchanges returns nil for a copy, which has no job to remember them by.
func (s *laterState) interchanges() *ledger.Ledger {
	if s.job.File == "" {
		return nil
	}
	return &ledger.Ledger{Database: s, Job: s.job.Name, Environment: s.job.PartnerEnvironment()}
}

func (s *laterState) Read(ctx context.Context, f func(ledger.Session) error) error {
	return s.with(ctx, func(store *state.Store) error { return Interchanges(store, s.job).Read(ctx, f) })
}

func (s *laterState) Transact(ctx context.Context, f func(ledger.Session) error) error {
	return s.with(ctx, func(store *state.Store) error { return Interchanges(store, s.job).Transact(ctx, f) })
}
