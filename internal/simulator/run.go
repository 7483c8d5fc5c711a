package simulator

import (
	"cmp"
	"errors"
	"hash/maphash"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

var errClosed = errors.New("the simulator is closed")

// An outcome is the replies to a step's operations or, if it failed, the one error.
type outcome struct {
	step    step
	replies []*reply
	culprit *operation // nil unless it failed
}

// run does an admitted job's steps in turn, each in its share of the time.
// It returns nil if the simulator closed meanwhile.
func (s *Server) run(j *job, ticket *capacity.Ticket) *reply {
	if ticket.TimesOut {
		if !s.sleep(ticket.Queue + ticket.Work) {
			return nil
		}
		return s.errorReply(errTimeout)
	}
	// Deadlines, unlike a sleep for each step, do not add up the timer's lateness.
	deadline := time.Now().Add(ticket.Queue)
	share := ticket.Work / time.Duration(max(1, len(j.steps)))
	var outcomes []outcome
	for _, st := range j.steps {
		deadline = deadline.Add(share)
		out := outcome{step: st, culprit: st.operations[0]}
		if j.batch && s.strikes(&s.config.Faults.InnerThrottle) {
			out.replies = []*reply{s.throttleReply(capacity.Execution, s.config.Profile.RetryStep)}
		} else if returned, err := s.runStep(&out, deadline); err != nil {
			out.culprit, out.replies = cmp.Or(out.culprit, st.operations[0]), []*reply{s.errorReply(err)}
		} else {
			deadline = deadline.Add(ticket.Returned(returned))
		}
		outcomes = append(outcomes, out)
		if s.isClosed() || out.culprit != nil && !j.continueOnError {
			break
		}
	}
	switch {
	case !s.sleep(time.Until(deadline)):
		return nil
	case j.batch:
		return s.batchReply(j, outcomes)
	}
	return outcomes[0].replies[0]
}

// runStep holds the step's rows until the deadline, and then commits it.
// It returns the number of rows read.
func (s *Server) runStep(out *outcome, deadline time.Time) (returned int, err error) {
	ops := out.step.operations
	rows, err := s.touchedRows(ops)
	if err != nil {
		return 0, err
	}
	held := s.hold(rows)
	if held {
		defer s.release(rows)
	}
	if !s.sleep(time.Until(deadline)) {
		return 0, errClosed
	}
	for _, op := range ops {
		out.culprit = op
		if op.err != nil {
			return 0, op.err
		}
		if err := s.customLogic(op); err != nil {
			return 0, err
		}
	}

	faults, writes := &s.config.Faults, len(ops[0].writes) > 0
	if !held || writes && s.strikes(&faults.Deadlock) {
		return 0, errDeadlock
	}
	timedOut := writes && s.strikes(&faults.SQLTimeout)
	if timedOut && s.pick(2) == 0 {
		return 0, errTimeout
	}
	tx, err := s.store.transact(func(tx *txn) error { return s.execute(tx, out) })
	if err != nil {
		return 0, err
	}
	s.record(func(st *Stats) { st.commit(tx) })
	if timedOut {
		return 0, errTimeout
	}
	return tx.returned, nil
}

func (s *Server) execute(tx *txn, out *outcome) error {
	for _, op := range out.step.operations {
		out.culprit = op
		rep, err := s.perform(tx, op)
		if err != nil && s.config.Quirks.PartialDeepInsert && !out.step.changeset && len(op.writes) == 1 && op.writes[0].created {
			rep, err = s.errorReply(err), nil
		}
		if err != nil {
			return err
		}
		tx.giveSession(op, rep)
		if rep.status >= http.StatusBadRequest {
			out.replies = []*reply{rep} // a failure, but what has been done stays
			return nil
		}
		out.replies = append(out.replies, rep)
	}
	out.culprit = nil
	return nil
}

func (s *Server) perform(tx *txn, op *operation) (*reply, error) {
	if err := cmp.Or(tx.impersonate(op.request), tx.checkSession(op.request)); err != nil {
		return nil, err
	}
	if !op.partial {
		if err := tx.applyAll(op.writes); err != nil {
			return nil, err
		}
	} else if failed := s.applyEach(tx, op); failed != nil {
		return failed, nil
	}
	return op.answer(tx)
}

// touchedRows names, by hash, the rows that operations are about to write.
func (s *Server) touchedRows(ops []*operation) (rows []uint64, err error) {
	var byKey []*write
	for _, op := range ops {
		for i := range op.writes {
			switch w := &op.writes[i]; {
			case w.at.key != nil:
				byKey = append(byKey, w)
			case w.at.id != guid{}:
				rows = append(rows, w.table.hashID(w.at.id))
			}
		}
	}
	if len(byKey) == 0 {
		return rows, nil
	}
	_, err = s.store.transact(func(*txn) error {
		for _, w := range byKey {
			if r := w.table.find(w.at); r != "" {
				rows = append(rows, w.table.hashID(r.id()))
			} else {
				rows = append(rows, maphash.Comparable(hashSeed, w.identity()))
			}
		}
		return nil
	})
	return rows, err
}

// hold claims rows for a transaction. If another in flight has any of them it
// claims none, and this one is to be the victim of a deadlock.
func (s *Server) hold(rows []uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range rows {
		if _, taken := s.busy[r]; taken {
			s.stats.Deadlocks++
			return false
		}
	}
	for _, r := range rows {
		s.busy[r] = struct{}{}
	}
	return true
}

func (s *Server) release(rows []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range rows {
		delete(s.busy, r)
	}
}
