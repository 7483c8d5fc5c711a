package simulator

import (
	"maps"
	"time"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

// Stats counts what clients have asked of this Server since New.
type Stats struct {
	Requests int // all that arrived, whatever became of them

	// ByKind counts admitted requests: WhoAmI, Metadata, Query, Retrieve, Create,
	// Update, Delete, CreateMultiple, UpdateMultiple, UpsertMultiple, Associate,
	// Disassociate, DeleteMultiple, Upload, Download, Batch, Invalid, and each
	// message such as WinOpportunity by its name.
	ByKind map[string]int

	Created, Updated, Deleted int // rows, in committed transactions
	Associated, Disassociated int // many-to-many links, likewise
	Returned                  int // rows read

	Refused   map[capacity.Limit]int
	Faults    map[string]int // injected, by their names in the faults option
	Deadlocks int            // those caused by two requests touching one row

	InFlight     int
	PeakInFlight int
	Execution    time.Duration // charged for the requests that have ended

	// Bypass counts the writing requests and $batch parts under each bypass
	// header, by "Name: value".
	Bypass map[string]int
}

func newStats() Stats {
	return Stats{ByKind: map[string]int{}, Refused: map[capacity.Limit]int{}, Faults: map[string]int{}, Bypass: map[string]int{}}
}

// Stats returns a snapshot of the counts.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.stats
	st.ByKind, st.Refused = maps.Clone(st.ByKind), maps.Clone(st.Refused)
	st.Faults, st.Bypass = maps.Clone(st.Faults), maps.Clone(st.Bypass)
	return st
}

func (s *Server) record(change func(*Stats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.stats)
}

func (st *Stats) begin(j *job) {
	st.ByKind[j.name]++
	st.InFlight++
	st.PeakInFlight = max(st.PeakInFlight, st.InFlight)
}

func (st *Stats) end(t *capacity.Ticket) {
	st.InFlight--
	st.Execution += t.Work
}

func (st *Stats) commit(tx *txn) {
	st.Returned += tx.returned
	for _, c := range tx.changes {
		switch {
		case c.table.isHidden():
		case c.table.joins != nil && c.before == "":
			st.Associated++
		case c.table.joins != nil:
			st.Disassociated++
		case c.before == "":
			st.Created++
		case c.after == "":
			st.Deleted++
		default:
			st.Updated++
		}
	}
}
