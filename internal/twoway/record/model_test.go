package record

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
)

// The model is one record of two fields. People edit either side at any moment. The sync reads one side and then the other,
// decides with this package, records its write and sends it. A request may land at once, late or never, its
// reply may be lost, and the sync may be killed between any two steps. The search takes every order of those events.

const modelFields = 2

// A kind is how a side makes a write conditional.
type kind uint8

const (
	// versions are as in Dataverse: a request may land long after its sender has died.
	versions kind = iota
	// receipts are as in SQL: the cells are the condition, and a ledger says which writes have landed.
	receipts
)

type modelRow struct {
	values  [modelFields]Hash
	version Hash
}

// A request is a write on its way.
type request struct {
	sent       bool
	to         Side
	read, next modelRow // next has Any for a field that it leaves alone
	number     uint8
}

// A step is where the sync is.
type step uint8

const (
	idle step = iota
	readLeft
	readBoth
	awaiting
)

type world struct {
	rows [2]modelRow
	// stored is the record on disk, and held the one in the sync's memory.
	stored, held string
	step         step
	seen         [2]modelRow
	requests     [2]request
	// sent numbers the requests, and landed has a bit for each that has. answered is the one whose reply came.
	sent, landed, answered uint8
	edits, faults          uint8
	// live has a bit for each edit that no person has replaced, and on has those that a side's value stands for.
	live [modelFields]uint8
	on   [2][modelFields]uint8
	// editedOn marks the sides on which a field was edited.
	editedOn [2][modelFields]bool
	// values has what each edit wrote.
	values [8]Hash
}

type model struct {
	t             *testing.T
	kinds         [2]kind
	edits, faults uint8
	// reverts lets an edit bring back the first value, of the first field. Otherwise each writes a new one.
	reverts bool
	// unconditional breaks the protocol, to show that the search notices.
	unconditional bool
	codec         *Codec
	visited       map[world]bool
	failure       string
}

const original Hash = 100

func (m *model) search() {
	m.codec, m.visited = NewCodec([]string{"a", "b"}), map[world]bool{}
	var w world
	for _, s := range Sides {
		w.rows[s] = modelRow{[modelFields]Hash{original, original}, firstHash}
	}
	base := Base{Agreed, [2]Hash{original, original}}
	w.stored = string(m.codec.Append(nil, &Record{Bases: []Base{base, base}}))
	for todo := []world{w}; len(todo) > 0 && m.failure == ""; {
		w, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if m.visited[w] {
			continue
		}
		m.visited[w] = true
		if w.step == idle {
			m.checkEnd(w)
		}
		todo = slices.Concat(todo, m.editsOf(w), m.network(w), m.progress(w))
	}
}

func (m *model) editsOf(w world) (next []world) {
	for _, s := range Sides {
		for f := 0; f < modelFields && w.edits < m.edits; f++ {
			if m.reverts && f > 0 {
				break
			}
			next = append(next, w.edit(s, f, original+1+Hash(w.edits)))
			if m.reverts && w.rows[s].values[f] != original {
				next = append(next, w.edit(s, f, original))
			}
		}
	}
	return next
}

func (w world) edit(s Side, f int, value Hash) world {
	w.live[f] &^= w.on[s][f] // the person has seen those, and replaced them
	w.rows[s].values[f], w.values[w.edits] = value, value
	w.rows[s].version++
	w.on[s][f], w.editedOn[s][f] = 1<<w.edits, true
	w.live[f] |= 1 << w.edits
	w.edits++
	return w
}

// network lands or drops each request that is on its way.
func (m *model) network(w world) (next []world) {
	for i, r := range w.requests {
		if !r.sent {
			continue
		}
		awaited := w.step == awaiting && r.number == w.sent
		dropped := w
		dropped.requests[i] = request{}
		arrived, landed := m.arrive(dropped, r)
		if !awaited {
			next = append(next, dropped, arrived)
			continue
		}
		next = append(next, m.hear(arrived, landed))
	}
	return next
}

func (m *model) arrive(w world, r request) (_ world, landed bool) {
	row := &w.rows[r.to]
	for f, v := range r.next.values {
		stale := m.kinds[r.to] == versions && row.version != r.read.version || v != Any && row.values[f] != r.read.values[f]
		if stale && !m.unconditional {
			return w, false
		}
	}
	for f, v := range r.next.values {
		if v == Any {
			continue
		}
		row.values[f], w.on[r.to][f] = v, 0
		for edit := range w.edits {
			if w.values[edit] == v && v != original {
				w.on[r.to][f] = 1 << edit
			}
		}
	}
	row.version++
	w.landed |= 1 << r.number
	return w, true
}

// hear gives the sync its reply, after which it reads the rows again.
func (m *model) hear(w world, landed bool) world {
	r := m.decode(w.held)
	if landed {
		w.answered = w.sent
	} else {
		r.Doubts[len(r.Doubts)-1].Landed = No
	}
	w.held, w.step, w.seen[Left] = string(m.codec.Append(nil, &r)), readLeft, w.rows[Left]
	return w
}

// progress takes the sync's next step, or has it killed, or lose its reply.
func (m *model) progress(w world) (next []world) {
	if w.step != idle && w.faults < m.faults {
		killed := w
		killed.step, killed.held, killed.answered, killed.seen = idle, "", 0, [2]modelRow{}
		killed.faults++
		next = append(next, killed)
	}
	switch w.step {
	case idle:
		w.held, w.step, w.seen[Left] = w.stored, readLeft, w.rows[Left]
	case readLeft:
		w.step, w.seen[Right] = readBoth, w.rows[Right]
	case readBoth:
		w, _ = m.decide(w, 0)
	case awaiting:
		if w.faults == m.faults {
			return next
		}
		w.step, w.seen[Left] = readLeft, w.rows[Left]
		w.faults++
	}
	// A ledger is read only once the writes under way have ended.
	waits := slices.ContainsFunc(w.requests[:], func(r request) bool { return r.sent && m.kinds[r.to] == receipts })
	if w.step == readLeft && waits {
		return next
	}
	return append(next, w)
}

func (m *model) decode(stored string) Record {
	r, err := m.codec.Decode([]byte(stored))
	if err != nil {
		m.t.Fatal(err)
	}
	return r
}

func (m *model) view(w world, s Side) *View {
	v := &View{Fields: slices.Clone(w.seen[s].values[:])}
	if m.kinds[s] == versions {
		v.Version = w.seen[s].version
	}
	return v
}

// decide settles the doubts, and sends one side what it needs. It marks the fields in conflict.
func (m *model) decide(w world, now int64) (_ world, conflicts [modelFields]bool) {
	r := m.decode(w.held)
	for i := range r.Doubts {
		d := &r.Doubts[i]
		switch number := uint8(d.Receipt.Lo); {
		case number == w.answered, m.kinds[d.To] == receipts && w.landed>>number&1 == 1:
			d.Landed = Yes
		case m.kinds[d.To] == receipts:
			d.Landed = No
		}
	}
	var writes [2]Write
	for _, s := range Sides {
		row := m.view(w, s)
		r.Settle(s, row, func(*Write, Cell) bool { return false }, now)
		writes[s] = Write{To: s, Version: row.Version, Sum: row.Sum(), Until: 1, Receipt: data.Key{Lo: uint64(w.sent + 1)}}
	}
	for f := range modelFields {
		values := [2]Hash{w.seen[Left].values[f], w.seen[Right].values[f]}
		v := r.Bases[f].Decide(Rule{Owner: Neither, Winner: Neither}, values, values[Left] == values[Right])
		conflicts[f] = v.Action == Conflict
		if to := v.From.Other(); v.Action == Copy {
			writes[to].Cells = append(writes[to].Cells, Cell{f, values[v.From], values[to], values[v.From]})
		}
	}
	w.step, w.answered = idle, 0
	write := slices.IndexFunc(writes[:], func(w Write) bool { return w.Cells != nil })
	if free := slices.Index(w.requests[:], request{}); write >= 0 && free >= 0 {
		r.Doubts = append(r.Doubts, writes[write])
		w.sent++
		w.step, w.requests[free] = awaiting, request{sent: true, to: Side(write), read: w.seen[write], number: w.sent}
		for _, c := range writes[write].Cells {
			w.requests[free].next.values[c.Field] = c.Sent
		}
	}
	w.stored = string(m.codec.Append(nil, &r))
	w.held, w.seen = w.stored, [2]modelRow{}
	return w, conflicts
}

// checkEnd lets the sync run on undisturbed, once no request is left, and judges where that ends.
func (m *model) checkEnd(w world) {
	if w.requests != [2]request{} {
		return
	}
	var conflicts [modelFields]bool
	w.held = w.stored
	for writes := 0; ; writes++ {
		w.seen = w.rows
		w, conflicts = m.decide(w, 1)
		if w.step == idle {
			break
		}
		if writes > 2 {
			m.failure = fmt.Sprintf("it keeps writing: %s", w)
			return
		}
		sent := w.requests[0]
		w.requests[0] = request{}
		w = m.hear(m.arrive(w, sent))
	}
	if m.decode(w.stored).Doubts != nil {
		m.failure = fmt.Sprintf("a write stays in doubt: %s", w)
	}
	for f := range modelFields {
		m.checkField(w, f, conflicts[f])
	}
}

func (m *model) checkField(w world, f int, conflict bool) {
	left, right := w.rows[Left].values[f], w.rows[Right].values[f]
	switch {
	case conflict && !m.reverts && !(w.editedOn[Left][f] && w.editedOn[Right][f]):
		m.failure = fmt.Sprintf("field %d is in conflict, and only one side has edited it: %s", f, w)
	case conflict && !m.reverts && w.faults == 0 && bits.OnesCount8(w.live[f]) < 2:
		m.failure = fmt.Sprintf("field %d is in conflict, although one edit came after the other: %s", f, w)
	case !conflict && left != right:
		m.failure = fmt.Sprintf("the sides differ in field %d, and nobody is told: %s", f, w)
	}
	var live []Hash
	for edit := range w.edits {
		if w.live[f]>>edit&1 == 1 {
			live = append(live, w.values[edit])
		}
	}
	for _, v := range live {
		// A side that has gone back to the first value has withdrawn its edit, if the other has one too.
		withdrawn := v == original && slices.Max(live) != original
		if v != left && v != right && !withdrawn {
			m.failure = fmt.Sprintf("the edit of field %d to %d is lost: %s", f, v, w)
		}
	}
}

func TestNoOrderOfEventsLosesAnEdit(t *testing.T) {
	for _, kinds := range [][2]kind{{receipts, versions}, {versions, receipts}, {versions, versions}, {receipts, receipts}} {
		for _, reverts := range []bool{false, true} {
			m := model{t: t, kinds: kinds, edits: 3, faults: 2, reverts: reverts}
			m.search()
			t.Logf("sides %v, reverts %t: %d states", kinds, reverts, len(m.visited))
			if m.failure != "" {
				t.Errorf("sides %v, reverts %t: %s", kinds, reverts, m.failure)
			}
		}
	}
}

func TestTheSearchFindsTheEditThatAnUnconditionalWriteLoses(t *testing.T) {
	m := model{t: t, edits: 2, unconditional: true}
	m.search()
	if !strings.Contains(m.failure, "is lost") {
		t.Errorf("it found %q", m.failure)
	}
}

func (w world) String() string {
	return fmt.Sprintf("rows %v after the edits %v on %v, and %d writes of which %b landed", w.rows, w.values[:w.edits], w.editedOn, w.sent, w.landed>>1)
}
