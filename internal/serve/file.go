package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/endpoint/driver"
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
	environment          string
	store                *state.Store
	shared               *state.Job

	stamp   stamp // of the file as the server started
	current atomic.Pointer[job.Job]
	// problem is why the file's latest text is not in use, or nil.
	problem atomic.Pointer[string]

	// found is what the history last said.
	found                 atomic.Pointer[findings]
	verifying, previewing task
	// preview is the last that succeeded, until its decision is given.
	preview atomic.Pointer[preview]

	// caughtUp is as in the standing, and more recent, on the worker that follows the job. backlogs are as last asked.
	caughtUp atomic.Pointer[time.Time]
	backlogs atomic.Pointer[[]runner.Backlog]

	// changed wakes the watch.
	changed wakeup
	// writers counts the parts that are writing to each connection now, on all workers.
	writers atomic.Pointer[map[string]int]
}

// job returns the last good version of the job.
func (j *served) job() *job.Job { return j.current.Load() }

// load reads every job file, and reports all their problems at once.
func (s *Server) load(c Config) (jobs []*served, err error) {
	for _, path := range c.Files {
		j := &served{server: s, path: path, environment: c.Environment, stamp: stampOf(path), changed: newWakeup()}
		loaded, loadErr := j.loadFile()
		err = errors.Join(err, loadErr)
		if loadErr == nil {
			j.current.Store(loaded)
			j.stamp += stampOf(loaded.Included...)
			j.name, j.location, jobs = loaded.Name, c.State(loaded), append(jobs, j)
		}
	}
	for i, j := range jobs {
		j.log = s.log.With("job", j.name)
		err = errors.Join(err, j.checkApart(jobs[:i]))
	}
	return jobs, err
}

func (j *served) loadFile() (*job.Job, error) {
	loaded, err := job.Load(j.path, j.environment)
	if err != nil {
		return nil, err
	}
	for _, t := range loaded.Transfers {
		if t.From.File == "-" || t.To.File == "-" {
			return nil, fault.Invalidf(t.Pos, "a job that is served cannot use standard input or output").WithFix("name a file")
		}
		if loaded.Live() {
			if err := runner.CheckFollows([]*job.Transfer{&t}); err != nil {
				return nil, err
			}
		}
	}
	return loaded, nil
}

// checkApart fails if the job would share its name, and so its state, with another.
func (j *served) checkApart(others []*served) error {
	for _, other := range others {
		if other.name != j.name {
			continue
		}
		clash := fault.Invalidf(fault.Pos{File: j.path}, "%s is also the job %s, and they would share one state", other.path, j.name)
		if j.job().Named() || other.job().Named() || j.job().File == other.job().File {
			return clash.WithFix("list each job once, and give each its own name")
		}
		clash.Msg = fmt.Sprintf("%s is also called %s, and each job needs a name of its own", other.path, j.name)
		return clash.WithFix("put name: at the top of either file, or of both; if Sluice 0.1.0 served them together, name: %s-%s and name: %s-%[2]s find their history",
			filepath.Base(other.job().Dir), j.name, filepath.Base(j.job().Dir))
	}
	return nil
}

// open opens the job's state, where it takes what it had under a former name.
func (j *served) open(ctx context.Context) (err error) {
	j.store, err = j.server.stores.Get(j.location, func() (*state.Store, error) { return state.Open(ctx, j.location) })
	if err != nil {
		return err
	}
	renamed, err := runner.ReadState(ctx, j.job(), j.location)
	if err != nil {
		return err
	}
	renamed.Close()
	j.shared, err = j.store.Job(ctx, j.name)
	if err != nil {
		return err
	}
	return j.adopt(ctx, j.job())
}

// A stamp changes whenever one of some files does.
type stamp string

func stampOf(paths ...string) (s stamp) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil { // or else reading it will say why
			s += stamp(fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano()))
		}
	}
	return s
}

const (
	// settling is how long a file must stay the same, so that half of one is not taken for the job.
	settling = 500 * time.Millisecond
	// recheck is how often an edit that was refused is tried again: what it lacks may be a table.
	recheck = 30 * time.Second
)

// watchFile takes up each edit of the job file that passes the checks.
func (j *served) watchFile(ctx context.Context) {
	seen, tried := j.stamp, j.stamp
	var retry time.Time // zero unless an edit was refused
	for pace.Sleep(ctx, settling) == nil {
		before := seen
		seen = stampOf(j.path) + stampOf(j.job().Included...)
		if seen != before || seen == tried && !passed(retry) {
			continue
		}
		err := j.reload(ctx)
		tried, retry = seen, nextTry(err)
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

// nextTry returns when to try an edit again, or zero if it was taken.
func nextTry(refusal error) time.Time {
	switch {
	case refusal == nil:
		return time.Time{}
	case fault.Is(refusal, fault.Busy): // that may end with the run under way
		return time.Now().Add(settling)
	}
	return time.Now().Add(recheck)
}

// reload checks the file as sluice check does, and adopts it.
func (j *served) reload(ctx context.Context) error {
	edited, err := j.loadFile()
	if err != nil {
		return err
	}
	if edited.Name != j.name {
		return fault.Invalidf(edited.At("name"), "a job cannot be renamed while it is served").WithFix("restart serve")
	}
	if err := runner.CheckShards(ctx, j.store, edited); err != nil {
		return err
	}
	// Its connectors cannot be tried through a hub that is not yet listening for them.
	if edited.Hub.Equal(j.job().Hub) {
		if _, err := j.plan(ctx, edited, nil); err != nil {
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

// plan opens the connections of a version, and divides a run of those transfers, or of all, into steps.
func (j *served) plan(ctx context.Context, version *job.Job, transfers []string) ([]runner.Step, error) {
	opts := j.options()
	opts.Transfers, opts.ReadOnly = transfers, true
	run, err := runner.Prepare(ctx, version, opts)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	return run.Steps(), nil
}

func (j *served) options() runner.Options {
	return runner.Options{State: j.location, Machine: machine.Default(), Resources: []driver.Resource{j.server.hubs}, Prompt: func(message string) { j.log.Warn(message) }}
}
