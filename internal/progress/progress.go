// Package progress accounts for the rows of a running transfer: their counts, and those that are set aside.
package progress

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/misses"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/words"
)

// Counts account for the rows of a transfer. Read is always the sum of the six
// outcomes that follow it.
type Counts struct {
	Read       int64 `json:"read"`
	Created    int64 `json:"created"`
	Updated    int64 `json:"updated"`
	Unchanged  int64 `json:"unchanged"`
	Superseded int64 `json:"superseded"`
	Filtered   int64 `json:"filtered"`
	Rejected   int64 `json:"rejected"`
	// Pending rows were seen, but have no outcome yet.
	Pending int64 `json:"pending,omitempty"`

	Deleted int64 `json:"deleted"`
	// DeletesRejected are rows that the destination would not delete.
	DeletesRejected int64 `json:"deletes_rejected,omitempty"`
	// DeletesHeld are rows that the source lacks, and that stay until there is better evidence.
	DeletesHeld int64 `json:"deletes_held,omitempty"`
	// Overwritten counts the cells in which a changed source replaced somebody's edit.
	Overwritten int64 `json:"overwritten,omitempty"`
	// Doubled are new rows whose keys somebody else has created too.
	Doubled int64 `json:"doubled,omitempty"`

	Requests  int64 `json:"requests"`
	Throttled int64 `json:"throttled"`
}

// A Phase is what a transfer is doing.
type Phase int

// The phases, in order.
const (
	Waiting Phase = iota
	Reading
	Writing
	Linking // the second pass
	Finishing
)

// Tracker is a running transfer as others may watch it. The zero value is ready.
type Tracker struct {
	// Seen counts the rows that were read. The others are as in [Counts].
	Seen, Created, Updated, Unchanged, Superseded, Filtered, Rejected atomic.Int64
	Deleted, DeletesRejected, DeletesHeld, Overwritten, Doubled       atomic.Int64

	// Nested counts the rows that a parent's run has created for this transfer.
	Nested atomic.Int64
	// Landed counts the rows that an earlier attempt created without hearing so. Here they count as unchanged or updated.
	Landed atomic.Int64

	// Misses are the values that were looked for and not found.
	Misses misses.Tally

	meter pace.Meter
	// Sent is set once a write has gone out, and Wrote once one may have been applied.
	Sent, Wrote atomic.Bool

	mu       sync.Mutex
	phase    Phase
	toWrite  int64
	pacer    *pace.Pacer
	hold     pace.Pause
	notes    []string
	adjusted map[string]int64
}

// Counts returns the account so far.
func (p *Tracker) Counts() Counts {
	c := Counts{
		Created: p.Created.Load(), Updated: p.Updated.Load(), Unchanged: p.Unchanged.Load(),
		Superseded: p.Superseded.Load(), Filtered: p.Filtered.Load(), Rejected: p.Rejected.Load(),
		Deleted: p.Deleted.Load(), DeletesRejected: p.DeletesRejected.Load(), DeletesHeld: p.DeletesHeld.Load(),
		Overwritten: p.Overwritten.Load(), Doubled: p.Doubled.Load(),
		Requests: p.meter.Requests.Load(), Throttled: p.meter.Throttled.Load(),
	}
	c.Read = c.Created + c.Updated + c.Unchanged + c.Superseded + c.Filtered + c.Rejected
	c.Pending = p.Seen.Load() - c.Read
	return c
}

// Metered returns a context whose requests count as the transfer's.
func (p *Tracker) Metered(ctx context.Context) context.Context { return pace.WithMeter(ctx, &p.meter) }

// RowsWritten counts each row as often as a write of it was answered.
func (p *Tracker) RowsWritten() int64 { return p.meter.Rows.Load() }

func (p *Tracker) anyPassed() bool { return p.Created.Load()+p.Updated.Load()+p.Unchanged.Load() > 0 }

// Notes returns what the run has to tell beyond its counts.
func (p *Tracker) Notes() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.notes
}

// Adjusted counts, by column, the values that the destination could not hold whole.
func (p *Tracker) Adjusted() map[string]int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.adjusted)
}

// Adjust adds, for each column, the values that lost something on the way.
func (p *Tracker) Adjust(columns data.Schema, counts []int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, n := range counts {
		if n > 0 && p.adjusted == nil {
			p.adjusted = map[string]int64{}
		}
		if n > 0 {
			p.adjusted[columns[i].Name] += n
		}
	}
}

// NoteOverwritten tells the user of the edits that were overwritten, if any were.
func (p *Tracker) NoteOverwritten() {
	if n := p.Overwritten.Load(); n > 0 {
		p.Note(fmt.Sprintf("changes in the source overwrote %s made in the destination", words.Plural(n, "edit")))
	}
}

// A Status is a transfer at one moment.
type Status struct {
	Counts
	Phase Phase
	// ToWrite is how many rows the Writing or Linking phase began with, or 0 if that is not known.
	ToWrite int64
	pace.Status
	// Sending counts its own requests in flight. The pacer's are those of every transfer.
	Sending int64
	// LastWrite is how long its last write took.
	LastWrite time.Duration
}

// Status returns what the transfer is doing.
func (p *Tracker) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Status{Counts: p.Counts(), Phase: p.phase, ToWrite: p.toWrite, Sending: p.meter.InFlight.Load()}
	s.LastWrite = time.Duration(p.meter.LastWrite.Load())
	if p.pacer != nil {
		s.Status = p.pacer.Status()
	}
	if p.hold.Reason != "" {
		s.Waiting, s.Next = max(s.Waiting, 1), p.hold
	}
	return s
}

func (p *Tracker) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// BeginPhase is setPhase for a phase that has that many rows to write.
func (p *Tracker) BeginPhase(phase Phase, rows int64) {
	p.update(func() { p.phase, p.toWrite = phase, rows })
}

// Watch has the status show what a pacer is doing.
func (p *Tracker) Watch(pacer *pace.Pacer) { p.update(func() { p.pacer = pacer }) }

// SetPhase says what the transfer is doing.
func (p *Tracker) SetPhase(phase Phase) { p.update(func() { p.phase = phase }) }

// Note adds sentences for the user.
func (p *Tracker) Note(notes ...string) { p.update(func() { p.notes = append(p.notes, notes...) }) }

// maxWarnings bounds what a source may add to the notes.
const maxWarnings = 50

// Warn adds a note for a source, which may have one for every row and repeat them on every scan.
func (p *Tracker) Warn(note string) {
	p.update(func() {
		if len(p.notes) >= maxWarnings {
			note = "further warnings are not shown"
		}
		if !slices.Contains(p.notes, note) {
			p.notes = append(p.notes, note)
		}
	})
}

// ClaimNested counts as created the rows that were found there because their parent's run had created them.
func (p *Tracker) ClaimNested() {
	n := p.Nested.Swap(0)
	for _, from := range []*atomic.Int64{&p.Unchanged, &p.Filtered, &p.Updated} {
		moved := min(n, from.Load())
		from.Add(-moved)
		p.Created.Add(moved)
		n -= moved
	}
}

// Unwrite takes back the rows of a load that was never published.
func (p *Tracker) Unwrite() {
	p.Created.Store(0)
	p.Updated.Store(0)
	p.Wrote.Store(false)
}

// Reset forgets a scan that must start again.
func (p *Tracker) Reset() {
	for _, n := range []*atomic.Int64{&p.Seen, &p.Unchanged, &p.Superseded, &p.Filtered, &p.Rejected, &p.DeletesHeld} {
		n.Store(0)
	}
	p.update(func() { p.adjusted = nil })
	p.Misses.Reset()
}

// Add adds the counts of another transfer or shard.
func (c *Counts) Add(other Counts) {
	*c = Counts{
		c.Read + other.Read, c.Created + other.Created, c.Updated + other.Updated, c.Unchanged + other.Unchanged,
		c.Superseded + other.Superseded, c.Filtered + other.Filtered, c.Rejected + other.Rejected, c.Pending + other.Pending,
		c.Deleted + other.Deleted, c.DeletesRejected + other.DeletesRejected, c.DeletesHeld + other.DeletesHeld,
		c.Overwritten + other.Overwritten, c.Doubled + other.Doubled, c.Requests + other.Requests, c.Throttled + other.Throttled,
	}
}

// Outwait waits until the lost requests of an earlier run can no longer land.
func (p *Tracker) Outwait(ctx context.Context, until time.Time) error {
	p.update(func() { p.hold = pace.Pause{Reason: "a request of an earlier run may still land", Until: until} })
	defer p.update(func() { p.hold = pace.Pause{} })
	return pace.Sleep(ctx, time.Until(until))
}
