package runner

import (
	"context"
	"path"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
)

// withCompanions adds the transfers that read messages from the same folder as a selected one, since
// a message loads whole. For that reason too, they all run in the first shard, and in no other.
func withCompanions(j *job.Job, selected []*job.Transfer, shard data.Shard) (all []*job.Transfer) {
	files := driver.OpenFiles(driver.Env{Job: j})
	defer files.Close()
	desk := files.Desk()
	folder := func(t *job.Transfer) string { return path.Dir(j.Address(t.From.End)) }
	for i := range j.Transfers {
		t := &j.Transfers[i]
		wanted := slices.Contains(selected, t)
		if desk.Reads(t.From) {
			wanted = shard.Index == 0 && slices.ContainsFunc(selected, func(s *job.Transfer) bool { return desk.Reads(s.From) && folder(s) == folder(t) })
		}
		if wanted {
			all = append(all, t)
		}
	}
	return all
}

// readsMessages reports whether a transfer's source is the desk's.
func (o *opener) readsMessages(t *Transfer) bool { return o.files.Desk().Reads(t.Job.From) }

// adaptToMessages tells the engine what differs for a transfer that reads or sends messages.
func (ld *loader) adaptToMessages(t *Transfer, run *engine.Transfer) {
	if t.Job.To.Partner != "" {
		run.Rejected = func([]data.Reject) {}
	}
	if !ld.opener.readsMessages(t) {
		return
	}
	if ld.admitted {
		run.Rejected = func(rejects []data.Reject) { ld.opener.files.Desk().Reject(t.Job.Name, rejects) }
	}
	// One that only keeps another company must not append its rows again.
	if !ld.wasAskedFor(t) {
		run.Full, run.Resume = false, run.Resume || run.Full
	}
}

func (ld *loader) wasAskedFor(t *Transfer) bool {
	return len(ld.opts.Transfers) == 0 || slices.Contains(ld.opts.Transfers, t.Job.Name)
}

// A messageLoad runs the transfers that read messages, so that each message loads whole or not at all:
//
//	admit    the desk decides on each interchange
//	screen   each transfer that cannot take its writes back maps its rows, and writes none
//	join     the others write in one transaction, and begin again without the messages that had a reject
//	settle   once the rest have written too, the desk records and acknowledges
type messageLoad struct {
	dispatcher *dispatcher
	loader     *loader
	desk       driver.Desk
	readers    []*Transfer
	needs      map[*Transfer][]*Transfer
	// started has the transfers that have had their turn.
	started map[*Transfer]bool
}

// start runs those of the transfers that are picked, and have not had their turn.
func (m *messageLoad) start(ctx context.Context, pick func(*Transfer) bool) {
	var picked []*Transfer
	for _, t := range m.loader.selection.transfers {
		if !m.started[t] && pick(t) {
			picked, m.started[t] = append(picked, t), true
		}
	}
	m.dispatcher.runSome(ctx, picked)
}

func (m *messageLoad) isReader(t *Transfer) bool { return slices.Contains(m.readers, t) }

func (m *messageLoad) isNeeded(t *Transfer) bool {
	return slices.ContainsFunc(m.readers, func(reader *Transfer) bool { return slices.Contains(m.needs[reader], t) })
}

// load's error is that of settling. Any other is a transfer's.
func (m *messageLoad) load(ctx context.Context) error {
	m.start(ctx, func(t *Transfer) bool {
		return !m.isReader(t) && m.isNeeded(t) && !slices.ContainsFunc(m.needs[t], m.isReader)
	})
	if culprit, err := m.checkAndJoin(ctx); err != nil {
		for _, t := range m.readers {
			if !m.started[t] && t == culprit {
				m.end(t, err)
			} else if !m.started[t] {
				m.end(t, errSkipped)
			}
		}
		return nil
	}
	m.start(ctx, func(t *Transfer) bool { return m.isReader(t) || m.isNeeded(t) })
	if slices.ContainsFunc(m.readers, func(t *Transfer) bool { return stops(t.err) }) {
		return nil
	}
	notes, err := m.desk.Settle(ctx, m.loader.opts.Limit == 0)
	for _, note := range notes {
		m.readers[0].Progress.Warn(note)
	}
	return err
}

func (m *messageLoad) end(t *Transfer, err error) {
	m.started[t], t.err, t.loadErr = true, err, err
	close(t.loaded)
	close(t.done)
}

// checkAndJoin returns an error with the reader that it is best told of.
func (m *messageLoad) checkAndJoin(ctx context.Context) (*Transfer, error) {
	if slices.ContainsFunc(m.loader.selection.transfers, func(t *Transfer) bool { return m.started[t] && stops(t.err) }) {
		return nil, errSkipped
	}
	var takes []driver.Take
	trials := map[*Transfer]*Transfer{}
	for _, t := range m.readers {
		trial, take, err := m.try(ctx, t)
		defer trial.inputs.close()
		if err != nil {
			return t, err
		}
		trials[t], takes = trial, append(takes, take)
	}
	entwined, err := m.desk.Admit(ctx, takes)
	m.loader.admitted = err == nil
	if err != nil || !entwined || !slices.ContainsFunc(takes, func(take driver.Take) bool { return len(take.Files) > 0 }) {
		return m.readers[0], err
	}
	joint := m.chooseJoint(ctx)
	for again := true; again; {
		for _, t := range m.readers {
			if trial := trials[t]; trial.Plan != nil && !slices.Contains(joint.members, t) {
				err := engine.Screen(t.Progress.Metered(ctx), m.loader.forEngine(trial), m.waitsForMore(t))
				if err != nil {
					return t, err
				}
			}
		}
		again = m.desk.Review() || !joint.attempt(ctx)
	}
	for i, t := range joint.members {
		m.end(t, joint.errs[i])
	}
	if slices.ContainsFunc(joint.errs, stops) {
		return nil, errSkipped
	}
	return nil, nil
}

// waitsForMore reports whether a transfer needs one that has yet to run.
func (m *messageLoad) waitsForMore(t *Transfer) bool {
	return slices.ContainsFunc(m.needs[t], func(other *Transfer) bool { return !m.started[other] })
}

// try plans a reader against the files that it will take, leaving its own plan as it is.
// The trial has no plan if there are none, or if it looks in a table that is yet to be made.
func (m *messageLoad) try(ctx context.Context, t *Transfer) (trial *Transfer, take driver.Take, err error) {
	ld, from := m.loader, t.Job.From
	trial, take = &Transfer{Job: t.Job, From: t.From, destination: t.destination, stream: t.stream}, driver.Take{Transfer: t.Job}
	if from.Once {
		take.Listed, err = ld.planner.listOnce(ctx, t)
	} else {
		take.Listed, err = ld.planner.listAll(ctx, t)
	}
	take.Files = take.Listed
	take.Refills = ld.opts.Full && ld.wasAskedFor(t) || t.Job.To.Table != "" && t.destination.Describe().Schema == nil
	if err == nil {
		take.Rejects, err = ld.session.rejects(ctx, t)
	}
	if err == nil {
		trial.target, err = ld.opener.openDestination(ctx, t.Job)
	}
	if err != nil || t.inputs.awaited && m.waitsForMore(t) {
		return trial, take, err
	}
	if !from.Once {
		return trial, take, ld.planner.plan(ctx, trial, false)
	}
	err = ld.chooseFiles(ctx, trial, true)
	take.Files = trial.untaken.parts
	return trial, take, err
}
