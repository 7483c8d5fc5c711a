package ledger

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/edi/interchange"
)

// A Channel is the way from us to one partner. It has one run of control numbers, whichever jobs use it.
type Channel struct{ Us, Them interchange.Party }

func (tx Tx) name(c Channel) string {
	return fmt.Sprintf("%q %q %q", tx.Environment, c.Us.ID, c.Them.ID)
}

// LastNumber returns the last control number that the channel has used, or 0.
func (tx Tx) LastNumber(c Channel) (last uint64, err error) {
	err = tx.session.Each("SELECT number FROM edi_counters WHERE channel = ?1", []any{tx.name(c)}, func(rows *sql.Rows) error { return rows.Scan(&last) })
	return last, err
}

// SetLastNumber belongs in the transaction that stores the interchanges.
func (tx Tx) SetLastNumber(c Channel, last uint64) error {
	_, err := tx.session.Exec("INSERT INTO edi_counters (channel, number) VALUES (?1, ?2) ON CONFLICT (channel) DO UPDATE SET number = excluded.number", tx.name(c), int64(last))
	return err
}

// Numbered returns the last interchange that the channel sent under a reference, or nil.
func (tx Tx) Numbered(c Channel, reference string) (*Entry, error) {
	wanted := &Entry{Outbound: true, Us: c.Us, Them: c.Them, Reference: reference}
	alike, err := tx.Like(wanted)
	if found := alike[wanted.Identity()]; len(found) > 0 {
		return found[len(found)-1], err
	}
	return nil, err
}

// A Parcel is a finished interchange that may not have reached its folder.
type Parcel struct {
	Interchange  int64
	Folder, Name string
	IsAnswer     bool
	// Receipt is that of its draft, once it has one. Whoever publishes it uses that, so it appears once.
	Receipt string
	Content []byte
}

// Queue stores parcels.
func (tx Tx) Queue(c Channel, parcels ...Parcel) error {
	rows := make([][]any, len(parcels))
	for i, p := range parcels {
		rows[i] = []any{p.Interchange, tx.name(c), p.Folder, p.Name, p.IsAnswer, "", p.Content}
	}
	return tx.insert("edi_outbox (interchange, channel, folder, name, answer, receipt, content)", rows)
}

// Queued returns the job's parcels for a channel, in order.
func (tx Tx) Queued(c Channel) (parcels []Parcel, err error) {
	err = tx.session.Each(`SELECT interchange, folder, name, answer, receipt, content FROM edi_outbox o
		WHERE channel = ?1 AND (SELECT job FROM edi_interchanges WHERE id = o.interchange) = ?2 ORDER BY interchange`,
		[]any{tx.name(c), tx.Job}, func(rows *sql.Rows) error {
			var p Parcel
			err := rows.Scan(&p.Interchange, &p.Folder, &p.Name, &p.IsAnswer, &p.Receipt, &p.Content)
			parcels = append(parcels, p)
			return err
		})
	return parcels, err
}

// SetReceipt gives a parcel another folder and receipt, unless somebody else has changed its receipt meanwhile.
func (tx Tx) SetReceipt(p Parcel, folder, receipt string) error {
	_, err := tx.session.Exec("UPDATE edi_outbox SET folder = ?1, receipt = ?2 WHERE interchange = ?3 AND receipt = ?4", folder, receipt, p.Interchange, p.Receipt)
	return err
}

// Unqueue forgets a parcel that has been published.
func (tx Tx) Unqueue(p Parcel) error {
	_, err := tx.session.Exec("DELETE FROM edi_outbox WHERE interchange = ?1", p.Interchange)
	return err
}

// A SentKey is a row that has become a message of one type.
type SentKey struct {
	Key, Type, Transfer string
	// Interchange is the entry that it went in, or 0 if it was only declared sent. Place counts from 0.
	Interchange int64
	Place       int
	// Row and Message identify the row as it was, and what was made of it.
	Row, Message uint64
}

// keysOf keeps the keys that were sent as tests apart from those that were meant.
func (tx Tx) keysOf(c Channel, test bool) string { return fmt.Sprint(tx.name(c), " ", test) }

// SentKeys returns what has been sent for each of the keys.
func (tx Tx) SentKeys(c Channel, test bool, keys []string) (map[string][]SentKey, error) {
	sent := map[string][]SentKey{}
	err := eachIn(tx, "SELECT row_key, type, transfer, interchange, place, row_digest, message_digest FROM edi_keys WHERE channel = ?1 AND row_key IN ()",
		[]any{tx.keysOf(c, test)}, keys, func(rows *sql.Rows) error {
			var k SentKey
			var row, message int64
			err := rows.Scan(&k.Key, &k.Type, &k.Transfer, &k.Interchange, &k.Place, &row, &message)
			k.Row, k.Message = uint64(row), uint64(message)
			sent[k.Key] = append(sent[k.Key], k)
			return err
		})
	return sent, err
}

// AddKeys records keys that had not been sent.
func (tx Tx) AddKeys(c Channel, test bool, keys []SentKey) error {
	rows, channel := make([][]any, len(keys)), tx.keysOf(c, test)
	for i, k := range keys {
		rows[i] = []any{channel, k.Key, k.Type, k.Transfer, k.Interchange, k.Place, int64(k.Row), int64(k.Message)}
	}
	return tx.insert("edi_keys (channel, row_key, type, transfer, interchange, place, row_digest, message_digest)", rows)
}

// DropKey lets a key be sent again.
func (tx Tx) DropKey(c Channel, test bool, k SentKey) error {
	_, err := tx.session.Exec("DELETE FROM edi_keys WHERE channel = ?1 AND row_key = ?2 AND type = ?3", tx.keysOf(c, test), k.Key, k.Type)
	return err
}

// Refusal returns why the partner refused one of a sent interchange's messages, or "".
func (e *Entry) Refusal(place int) string {
	if reason, ok := e.Refusals[place]; ok {
		return reason
	}
	return e.Reason
}

// Outstanding reports whether a message was refused, and nobody has dealt with it.
func (e *Entry) Outstanding(place int) bool {
	_, dealt := slices.BinarySearch(e.Dealt, place)
	return e.Status == Refused && e.Refusal(place) != "" && !dealt
}

// Deal notes that some messages need no more attention, and closes an interchange that has no other that does.
func (e *Entry) Deal(places ...int) {
	e.Dealt = slices.Compact(slices.Sorted(slices.Values(append(places, e.Dealt...))))
	open := len(e.Dealt) < e.Count
	if e.Status == Refused && e.Reason == "" {
		open = slices.ContainsFunc(slices.Collect(maps.Keys(e.Refusals)), e.Outstanding)
	}
	if !open && (e.Status == Refused || e.Status == Sent) {
		e.Status = Closed
	}
}

// Take notes what an acknowledgement says of a sent interchange, which has its Messages.
func (e *Entry) Take(a interchange.Answer, answer int64) {
	if !slices.Contains(e.Answers, answer) {
		e.Answers = append(e.Answers, answer)
	}
	if e.Status == Closed || a.Partial && !a.Refused {
		return
	}
	explained := func(reason string) string {
		if reason == "" {
			return "no reason was given"
		}
		return reason
	}
	e.Status, e.Reason, e.Refusals = Acknowledged, "", map[int]string{}
	places := map[string]int{}
	for place, m := range e.Messages {
		places[strings.TrimLeft(m.Reference, "0")] = place
	}
	for reference, reason := range a.Messages {
		place, known := places[strings.TrimLeft(reference, "0")]
		if known {
			e.Refusals[place] = explained(reason)
		} else {
			e.Reason = fmt.Sprintf("message %q, which the interchange does not have, was refused", reference)
		}
	}
	if a.Refused {
		e.Reason = explained(a.Reason)
	}
	if e.Reason != "" || len(e.Refusals) > 0 {
		e.Status = Refused
	}
}

// Open returns the job's sent interchanges that await an acknowledgement or were refused, oldest first.
func (tx Tx) Open() (open []*Entry, err error) {
	err = tx.session.Each("SELECT "+entryColumns+" FROM edi_interchanges WHERE (status = 'sent' OR status = 'refused') AND job || '' = ?1 AND environment = ?2 ORDER BY id",
		[]any{tx.Job, tx.Environment}, collect(&open))
	return open, err
}
