package serve

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/machine"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/state"
)

// served is a job that the server keeps running.
type served struct {
	server *Server
	log    *slog.Logger
	// location is that of its state, and may hold a password.
	name, path, location string
	store                *state.Store
	shared               *state.Job

	stamp   stamp // of the file as the server started
	current atomic.Pointer[job.Job]
	// problem is why the file's latest text is not in use, or nil.
	problem atomic.Pointer[string]

	// changed wakes the watch.
	changed nudge
	// writers counts the parts that are writing to each connection now, on all workers.
	writers atomic.Pointer[map[string]int]
}

// job returns the last good version of the job.
func (j *served) job() *job.Job { return j.current.Load() }

// load reads every job file, and reports all their problems at once.
func (s *Server) load(c Config) (jobs []*served, err error) {
	for _, path := range c.Files {
		j := &served{server: s, path: path, stamp: stampOf(path), changed: newNudge()}
		loaded, loadErr := loadFile(path)
		if err = errors.Join(err, loadErr); loadErr == nil {
			j.current.Store(loaded)
			j.name, j.location, jobs = loaded.Name, c.State(loaded), append(jobs, j)
		}
	}
	for _, j := range jobs {
		if !j.job().Named() && slices.ContainsFunc(jobs, func(other *served) bool {
			return other != j && !other.job().Named() && other.job().Name == j.job().Name
		}) {
			j.name = filepath.Base(j.job().Dir) + "-" + j.name
		}
	}
	for i, j := range jobs {
		j.job().Name, j.log = j.name, s.log.With("job", j.name)
		err = errors.Join(err, j.checkApart(jobs[:i]))
	}
	return jobs, err
}

func loadFile(path string) (*job.Job, error) {
	j, err := job.Load(path)
	if err != nil {
		return nil, err
	}
	for _, t := range j.Transfers {
		if t.From.File == "-" || t.To.File == "-" {
			return nil, fault.Invalidf(t.Pos, "a job that is served cannot use standard input or output").WithFix("name a file")
		}
	}
	return j, nil
}

// checkApart fails if the job would share its name, and so its state, with another.
func (j *served) checkApart(others []*served) error {
	for _, other := range others {
		if other.name == j.name {
			return fault.Invalidf(fault.Pos{File: j.path}, "%s is also the job %s, and they would share one state", other.path, j.name).WithFix("list each job once, and give each its own name")
		}
	}
	return nil
}

// A stamp changes whenever a file does.
type stamp struct{ size, changed int64 }

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{} // reading it will say why
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

const (
	// settling is how long a file must stay the same, so that half of one is not taken for the job.
	settling = 500 * time.Millisecond
	// recheck is how often an edit that was refused is tried again: what it lacks may be a table.
	recheck = 30 * time.Second
)

// watchFile takes up each edit of the job file that passes the checks.
func (j *served) watchFile(ctx context.Context) {
	seen, tried, triedAt := j.stamp, j.stamp, time.Now()
	for pace.Sleep(ctx, settling) == nil {
		before := seen
		if seen = stampOf(j.path); seen != before || seen == tried && (j.problem.Load() == nil || time.Since(triedAt) < recheck) {
			continue
		}
		err := j.reload(ctx)
		tried, triedAt = seen, time.Now()
		switch {
		case err == nil:
			j.problem.Store(nil)
			j.log.Info("job file reloaded")
		case ctx.Err() == nil:
			problem := fault.Brief(err)
			if old := j.problem.Swap(&problem); old == nil || *old != problem {
				j.log.Error("job file refused; the last good version keeps running", "error", problem)
			}
		}
	}
}

// reload checks the file as sluice check does, and adopts it.
func (j *served) reload(ctx context.Context) error {
	edited, err := loadFile(j.path)
	if err != nil {
		return err
	}
	if edited.Named() && edited.Name != j.name {
		return fault.Invalidf(edited.At("name"), "a job cannot be renamed while it is served").WithFix("restart serve")
	}
	edited.Name = j.name
	// Its connectors cannot be tried through a hub that is not yet listening for them.
	if edited.Hub.Equal(j.job().Hub) {
		if _, err := j.plan(ctx, edited); err != nil {
			return err
		}
	}
	if err = j.adopt(ctx, edited); err != nil {
		err = errors.Join(err, j.server.hubs.Admit(j.job()))
	}
	return err
}

// adopt makes a version the one that runs.
func (j *served) adopt(ctx context.Context, version *job.Job) error {
	if err := j.server.hubs.Admit(version); err != nil {
		return err
	}
	err := j.change(ctx, func(s *standing) {
		if s.Schedule != version.Schedule || s.Since.IsZero() {
			s.Schedule, s.Since = version.Schedule, time.Now()
		}
	})
	if err == nil {
		j.current.Store(version)
		j.changed.send()
	}
	return err
}

// plan opens the connections of a version, and divides a run of it into steps.
func (j *served) plan(ctx context.Context, version *job.Job) ([]runner.Step, error) {
	opts := j.options()
	opts.ReadOnly = true
	run, err := runner.Prepare(ctx, version, opts)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	return run.Steps(), nil
}

func (j *served) options() runner.Options {
	return runner.Options{State: j.location, Machine: machine.Default(), Hubs: j.server.hubs, Prompt: func(message string) { j.log.Warn(message) }}
}
