package twoway

import (
	"crypto/rand"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// payload returns the request as its sink takes it. It notes in each write how its row can be found afterwards.
func (r *request) payload(user int, each bool) endpoint.Write {
	t := r.table
	p := endpoint.Write{Op: r.op, Each: each, Token: uuid.New(), User: user}
	columns := data.Span(0, len(t.columns))
	switch {
	case r.op == endpoint.Delete && t.ID != "":
		columns = t.pair
	case r.op == endpoint.Delete:
		columns = t.id
	case t.ID != "":
		columns = columns[:t.fields]
	}
	// A new row with no pair to be found by needs a pairing, and then all the rows of the write have one.
	hasLedger := r.ledgers.places[r.side] != nil
	paired := hasLedger && r.op == endpoint.Create && slices.ContainsFunc(r.writes, func(w *outgoing) bool { return encode(w.values, t.pair) == "" })
	rows := data.NewBatch(len(t.columns))
	for _, w := range r.writes {
		if r.op == endpoint.Create {
			rows.Append(data.Origin{}, w.values)
			r.addCreate(&p, w, paired)
		} else {
			rows.Append(data.Origin{}, r.addChange(&p, w))
		}
	}
	p.Rows = rows.Project(columns)
	if r.op != endpoint.Delete && hasLedger {
		r.addReceipts(&p)
	}
	return p
}

func (r *request) addCreate(p *endpoint.Write, w *outgoing, paired bool) {
	t, origin := r.table, w.item.IDs[r.side.Other()]
	w.ID, w.Pair = encode(w.values, t.id), encode(w.values, t.pair)
	if t.ID != "" {
		id := r.newID(w)
		w.ID, w.Pair = encode([]data.Value{data.UUIDValue(id)}, []int{0}), ""
		p.IDs = append(p.IDs, id)
	}
	if paired {
		pairing := r.ledgers.pairing(r.side, origin)
		w.item.Pairing, p.Pairings = pairing.Name, append(p.Pairings, pairing)
	}
}

// newID returns the id for a new row: the one that it is sent, or that an earlier create used, or else one that follows from its partner.
func (r *request) newID(w *outgoing) uuid.UUID {
	if given := w.values[r.table.id[0]]; given.Kind() == data.UUID {
		return given.UUID()
	}
	if earlier := w.item.Creating(); earlier != nil {
		return decode(earlier[0].ID, 1)[0].UUID()
	}
	if w.item.idTaken {
		return uuid.New()
	}
	return r.ledgers.derivedID(r.side, w.item.IDs[r.side.Other()])
}

// addChange adds the condition of an update or a delete, and returns its row.
func (r *request) addChange(p *endpoint.Write, w *outgoing) []data.Value {
	t, read := r.table, w.item.rows[r.side]
	row, expected, renamed := slices.Clone(w.values), slices.Clone(read.values), slices.Clone(read.values)
	for c, v := range w.values {
		isID := slices.Contains(t.id, c)
		if v.Kind() != data.Unset {
			renamed[c] = v
		} else if !isID && r.op == endpoint.Update || expected[c].Kind() == data.Bad {
			expected[c] = data.UnsetValue()
		}
		if isID && t.Assigns || r.op == endpoint.Delete || t.columns[c].Locates {
			row[c] = renamed[c]
		}
	}
	if id := encode(renamed, t.id); id != read.id {
		w.ID = id
	}
	if t.versioned() {
		p.Versions = append(p.Versions, read.version)
	}
	if t.ID != "" {
		p.IDs = append(p.IDs, read.values[t.id[0]].UUID())
		return row
	}
	if p.Expected == nil {
		p.Expected = data.NewBatch(len(expected))
	}
	p.Expected.Append(data.Origin{}, expected)
	return row
}

func (r *request) addReceipts(p *endpoint.Write) {
	keys := make([]byte, len(r.writes)*endpoint.KeySize)
	rand.Read(keys)
	for i, w := range r.writes {
		w.Receipt = receiptOf(keys[i*endpoint.KeySize:])
	}
	p.Receipts = []endpoint.Receipt{{Book: r.ledgers.book(receipts), Keys: keys}}
}
