package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/state"
)

// copies is the job that every copy's state belongs to.
const copies = "(copy)"

// stateNameOf returns what a transfer's state is kept under, less its Place.
func stateNameOf(j *job.Job, t *job.Transfer) state.Name {
	return state.Name{
		Job: cmp.Or(j.Name, copies), Transfer: t.Name, Address: j.Address(t.Destination()),
		Source: strings.TrimSpace(j.Describe(t.From.End) + " " + t.From.Query),
	}
}

// stateName returns what a transfer's state is kept under.
//
// A copy has no name of its own, so its source tells it from other copies.
// Those that keep a mirror of keys share one, since each must know what the
// last one sent.
func (s *selection) stateName(t *Transfer) state.Name {
	n, table := stateNameOf(s.job, t.Job), t.destination.Describe()
	n.Place = table.Place.String()
	mirrored := len(t.Job.Key) > 0 && plan.Mirrors(t.Job, table)
	if s.job.File == "" && !mirrored {
		n.Transfer = fmt.Sprintf("%s from %s %s", t.Job.Name, s.job.Address(t.Job.From.End), t.Job.From.Query)
	}
	return n
}

// ReadState opens a job's state for a caller that runs nothing. Where there is none, it creates none.
func ReadState(ctx context.Context, j *job.Job, location string) (*state.Store, error) {
	store, err := state.OpenExisting(ctx, location)
	if err != nil {
		return nil, err
	}
	if err := followRenames(ctx, store, j, state.IsShared(location)); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// followRenames gives the job and its transfers what the state holds under
// their former names. It fails if the job's name is another job's.
func followRenames(ctx context.Context, store *state.Store, j *job.Job, shared bool) error {
	if j.File == "" {
		return nil
	}
	files, err := store.JobFiles(ctx)
	if err != nil {
		return err
	}
	streams, err := store.Streams(ctx)
	if err != nil {
		return err
	}
	if known := files[j.Name]; known != j.File {
		if known != "" && isAnotherJob(known, j, shared) {
			return fault.Invalidf(j.At("name"), "the state already has a job called %s, from %s", j.Name, known).
				WithFix("give each job its own name: at the top of its file, or its own --state; if this file replaces that one, remove that one")
		}
		former := formerName(j, files, streams)
		if err := store.SetJobFile(ctx, j.Name, j.File, former); err != nil {
			return err
		}
		streams, err = store.Streams(ctx)
		if err != nil {
			return err
		}
	}
	return followTransfers(ctx, j, streams)
}

// isAnotherJob reports whether a file holds a different job with the same name.
// Workers that share a database may each have a copy of one job.
func isAnotherJob(file string, j *job.Job, shared bool) bool {
	theirs, err := os.ReadFile(file)
	if err != nil || job.NameIn(file, theirs) != j.Name || sameFile(file, j.File) {
		return false
	}
	ours, _ := os.ReadFile(j.File) // a job that is not on disk equals no other
	return !bytes.Equal(ours, theirs) || !shared && filepath.Dir(file) != j.Dir
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

// formerName returns the job that this one was until it or its file was renamed, if any.
func formerName(j *job.Job, files map[string]string, streams []*state.Stream) string {
	if files[j.Name] != "" {
		return ""
	}
	for _, st := range streams {
		was := st.Name()
		sameWork := slices.ContainsFunc(j.Transfers, func(t job.Transfer) bool {
			now := stateNameOf(j, &t)
			return now.Address == was.Address && now.Source == was.Source
		})
		file := files[was.Job]
		renamed := file == j.File || file != "" && wasRemoved(file)
		if sameWork && renamed {
			return was.Job
		}
	}
	// A job that has been served, and has yet to run, has only its standing.
	for name, file := range files {
		if file == j.File && !slices.ContainsFunc(streams, func(st *state.Stream) bool { return st.Name().Job == name }) {
			return name
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// followTransfers gives a transfer with no state that of one which the job no
// longer has, and which had the same source and destination.
func followTransfers(ctx context.Context, j *job.Job, streams []*state.Stream) error {
	for i := range j.Transfers {
		now := stateNameOf(j, &j.Transfers[i])
		known := slices.ContainsFunc(streams, func(st *state.Stream) bool {
			was := st.Name()
			return (was.Job == now.Job || was.Job == "") && was.Transfer == now.Transfer && was.Address == now.Address
		})
		former := slices.IndexFunc(streams, func(st *state.Stream) bool {
			was := st.Name()
			return was.Job == now.Job && j.Transfer(was.Transfer) == nil && was.Address == now.Address && was.Source == now.Source
		})
		if known || former < 0 {
			continue
		}
		if err := streams[former].Rename(ctx, now.Transfer); err != nil {
			return err
		}
		streams = slices.Delete(streams, former, former+1)
	}
	return nil
}
