package twoway

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/twoway/record"
)

// ledgers keep beside the tables what the state alone must not be trusted with:
//
//	a token       which shows that the state, or a side, is not the one that the last cycle left
//	receipts      which writes of the last cycle have landed
//	pairings      which row was created for one that had no pair to be found by
//	tombstones    which rows have lost their partners to a delete
//
// A SQL side has all four in its own ledger. If neither side has one, the machine keeps the token and the tombstones.
type ledgers struct {
	// places are the two sides' and the machine's. Each may be nil.
	places [3]endpoint.Ledger
	// sync is the same for any job that syncs the two tables.
	sync uuid.UUID
	// unpaired and burials are the changes that are yet to be made.
	unpaired, burials []endpoint.Record
}

const onMachine = 2

// The books of a sync. Their names are part of what is stored.
const (
	tokens     = "token"
	receipts   = "receipts"
	pairings   = "pairings"
	tombstones = "tombstones"
)

var syncSpace = uuid.MustParse("5d1c6f0e-7c0b-4b53-9f55-73796e637331")

func newLedgers(sides [2]endpoint.Destination, machine endpoint.Ledger) *ledgers {
	l := &ledgers{sync: uuid.NewSHA1(syncSpace, fmt.Appendf(nil, "%s\x00%s", sides[0].Describe().Place, sides[1].Describe().Place))}
	l.places = [3]endpoint.Ledger{sides[0].Features().Ledger, sides[1].Features().Ledger, machine}
	return l
}

func (l *ledgers) book(name string) uuid.UUID { return uuid.NewSHA1(l.sync, []byte(name)) }

// nameOf returns the name of the records about a row.
func nameOf(s record.Side, id string) uuid.UUID {
	return uuid.NewSHA1(syncSpace, append([]byte{byte(s)}, id...))
}

// derivedID returns the id for a row that is created on a side for the other's row. The last six bytes,
// by which SQL Server orders ids, are the same for the whole sync, so its rows lie together.
func (l *ledgers) derivedID(to record.Side, origin string) uuid.UUID {
	id := uuid.NewSHA1(l.sync, append([]byte{byte(to)}, origin...))
	copy(id[10:], l.sync[10:])
	return id
}

// read visits the records of one book in one place, if that has a ledger which the user may read.
func (l *ledgers) read(ctx context.Context, place int, book string, visit func(endpoint.Record) error) error {
	if l.places[place] == nil {
		return nil
	}
	err := l.places[place].Records(ctx, l.book(book), visit)
	if fault.Is(err, fault.Invalid) {
		l.places[place] = nil
		return nil
	}
	return err
}

// A token is a count, and a random text that tells copies apart.
type token string

func (t token) count() int {
	digits, _, _ := strings.Cut(string(t), " ")
	n, _ := strconv.Atoi(digits) // none counts as 0
	return n
}

// agree reports whether the ledgers hold the tokens that the header expects. It raises the header's count to theirs.
func (l *ledgers) agree(ctx context.Context, h *header) (agree bool, err error) {
	agree = true
	for place := range l.places {
		var held token
		err := l.read(ctx, place, tokens, func(r endpoint.Record) error {
			held = token(r.Value)
			return nil
		})
		if err != nil {
			return false, err
		}
		// Another machine may have run the sync since this one did.
		behind := place == onMachine && held.count() < h.Promised.count()
		if l.places[place] != nil && held != h.Tokens[place] && held != h.Promised && !behind {
			agree = false
		}
		h.Tokens[place], h.Count = held, max(h.Count, held.count())
	}
	return agree, nil
}

// advance gives the ledgers a new token. It is promised first, so that a kill leaves them in agreement with the header.
// With settled, no receipt is needed any more.
func (l *ledgers) advance(ctx context.Context, h *header, save func(context.Context) error, settled bool) error {
	h.Count++
	h.Promised = token(fmt.Sprint(h.Count, " ", rand.Text()))
	if err := save(ctx); err != nil {
		return err
	}
	a := endpoint.Amendment{Put: []endpoint.Record{{Book: l.book(tokens), Name: l.sync, Value: string(h.Promised)}}}
	if settled {
		a.Drop = []uuid.UUID{l.book(receipts)}
	}
	for place, ledger := range l.places {
		if ledger == nil || place == onMachine && l.keeper() != onMachine {
			continue
		}
		switch err := ledger.Amend(ctx, a); {
		case fault.Is(err, fault.Invalid): // the user may keep no ledger there
			l.places[place] = nil
		case err != nil:
			return err
		default:
			h.Tokens[place] = h.Promised
		}
	}
	return save(ctx)
}

// keeper returns the place for what belongs to neither side.
func (l *ledgers) keeper() int {
	for _, s := range record.Sides {
		if l.places[s] != nil {
			return int(s)
		}
	}
	return onMachine
}

// landed returns the receipts of the writes that have landed on a side, or nil if it keeps none.
func (l *ledgers) landed(ctx context.Context, s record.Side) (map[data.Key]bool, error) {
	landed := map[data.Key]bool{}
	err := l.read(ctx, int(s), receipts, func(r endpoint.Record) error {
		keys, err := base64.StdEncoding.DecodeString(r.Value)
		for ; len(keys) >= endpoint.KeySize; keys = keys[endpoint.KeySize:] {
			landed[receiptOf(keys)] = true
		}
		return err
	})
	if l.places[s] == nil {
		return nil, err
	}
	return landed, err
}

func receiptOf(b []byte) data.Key {
	return data.Key{Hi: binary.LittleEndian.Uint64(b), Lo: binary.LittleEndian.Uint64(b[8:])}
}

// pairing returns the record that is to say which row was created on a side for the other's row.
func (l *ledgers) pairing(to record.Side, origin string) endpoint.Record {
	return endpoint.Record{Book: l.book(pairings), Name: nameOf(to.Other(), origin), Value: base64.StdEncoding.EncodeToString([]byte(origin))}
}

// created returns the ids of the rows that have a pairing on a side, by those of the rows that they were created for.
func (l *ledgers) created(ctx context.Context, t *table, s record.Side) (map[string]string, error) {
	created, id := map[string]string{}, make([]data.Value, len(t.id))
	return created, l.read(ctx, int(s), pairings, func(r endpoint.Record) error {
		value, err := endpoint.ReadPairing(r, id)
		if err != nil {
			return err
		}
		origin, err := base64.StdEncoding.DecodeString(value)
		created[string(origin)] = encode(id, data.Span(0, len(id)))
		return err
	})
}

// unpair notes that a pairing is needed no more.
func (l *ledgers) unpair(name uuid.UUID) {
	l.unpaired = append(l.unpaired, endpoint.Record{Book: l.book(pairings), Name: name})
}

// bury notes whether a row has lost its partner.
func (l *ledgers) bury(s record.Side, id string, buried bool) {
	r := endpoint.Record{Book: l.book(tombstones), Name: nameOf(s, id)}
	if buried {
		r.Value = "deleted"
	}
	l.burials = append(l.burials, r)
}

// buried returns the names of the rows that have lost their partners.
func (l *ledgers) buried(ctx context.Context) (map[uuid.UUID]bool, error) {
	names := map[uuid.UUID]bool{}
	for place := range l.places {
		err := l.read(ctx, place, tombstones, func(r endpoint.Record) error {
			names[r.Name] = true
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (l *ledgers) hasPending() bool { return l.unpaired != nil || l.burials != nil }

// flush makes the changes that have been noted.
func (l *ledgers) flush(ctx context.Context) error {
	changes := [3][]endpoint.Record{l.unpaired, l.unpaired}
	changes[l.keeper()] = slices.Concat(changes[l.keeper()], l.burials)
	l.unpaired, l.burials = nil, nil
	for place, records := range changes {
		if l.places[place] == nil || len(records) == 0 {
			continue
		}
		if err := l.places[place].Amend(ctx, endpoint.Amendment{Put: records}); err != nil {
			return err
		}
	}
	return nil
}
