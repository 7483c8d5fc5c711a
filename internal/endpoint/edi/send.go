package edi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A letter is one row on its way to a partner.
type letter struct {
	ledger.SentKey
	xml []byte
	// sent has what has been sent under its key, of any type.
	sent []ledger.SentKey
	drafted
	// failure is why it is a reject.
	failure error
}

// earlier returns what was sent for the row before: by this transfer, or as the same type of message.
func (l *letter) earlier() (ledger.SentKey, bool) {
	i := slices.IndexFunc(l.sent, func(k ledger.SentKey) bool { return k.Transfer == l.Transfer || k.Type == l.Type })
	if i < 0 {
		return ledger.SentKey{}, false
	}
	return l.sent[i], true
}

// keyText spells a key as the record keeps it.
func keyText(values []string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(strings.Join(values, ", "), "\uFFFD"), "\x00", "\uFFFD")
}

// Write implements [endpoint.Sink].
func (s *outboxSink) Write(ctx context.Context, w endpoint.Write) (res endpoint.Result, err error) {
	letters := s.lettersOf(w.Rows)
	err = s.desk.view(ctx, func(tx ledger.Tx) error { return s.findSent(tx, letters) })
	if err == nil {
		err = s.draftAll(ctx, letters)
	}
	if err != nil {
		return res, err
	}
	var fresh, revised []*letter
	for _, l := range letters {
		switch before, sent := l.earlier(); {
		case sent && before.Row != l.Row && l.faults == nil && (before.Row == dismissed || s.desk.Adopting):
			revised = append(revised, l)
		case sent:
		case l.faults != nil:
			l.failure = faultOf(l.faults)
		default:
			fresh = append(fresh, l)
		}
	}
	res.Created, err = s.send(ctx, fresh, revised)
	if err == nil {
		err = s.desk.view(ctx, func(tx ledger.Tx) error { return s.review(tx, letters) })
	}
	for i, l := range letters {
		if l.failure != nil {
			res.Failed = append(res.Failed, endpoint.Failure{Row: i, Err: l.failure})
		}
	}
	res.Unchanged = len(letters) - res.Created - len(res.Failed)
	return res, err
}

// dismissed stands for the digest of a row whose change the user has seen. The next run takes the row as it then is.
const dismissed = 0

func (s *outboxSink) lettersOf(rows *data.Batch) []*letter {
	letters, key := make([]*letter, rows.Len()), make([]string, len(s.load.Key))
	var row []data.Value
	for i := range letters {
		row = rows.Row(i, row)
		for k, column := range s.load.Key {
			key[k] = row[column].String()
		}
		l := &letter{SentKey: ledger.SentKey{Key: keyText(key), Transfer: s.transfer.Name}}
		if s.document >= 0 {
			l.xml = row[s.document].AppendText(nil)
		} else {
			l.xml = s.layout.Append(nil, "row", row)
		}
		l.Row, letters[i] = xxh3.Hash(l.xml), l
	}
	return letters
}

func (s *outboxSink) findSent(tx ledger.Tx, letters []*letter) error {
	keys := make([]string, len(letters))
	for i, l := range letters {
		keys[i] = l.Key
	}
	sent, err := tx.SentKeys(s.channel, s.style.Test, keys)
	for _, l := range letters {
		l.sent = sent[l.Key]
	}
	return err
}

// draftAll makes a message of each row that is not just as this transfer sent it.
func (s *outboxSink) draftAll(ctx context.Context, letters []*letter) error {
	g, ctx := errgroup.WithContext(ctx)
	for some := range slices.Chunk(letters, len(letters)/runtime.GOMAXPROCS(0)+1) {
		g.Go(func() (err error) {
			d := s.drafters.Get().(*drafter)
			defer s.drafters.Put(d)
			for i := 0; i < len(some) && err == nil; i++ {
				err = s.draft(ctx, d, some[i])
			}
			return err
		})
	}
	err := g.Wait()
	for _, l := range letters {
		for _, said := range l.said {
			s.note("the map says of %s: %s", l.Key, said)
		}
		if l.Unchecked {
			s.note("there is no definition of %s, so only its characters were checked; give one as the schema", l.Type)
		}
	}
	return err
}

func (s *outboxSink) draft(ctx context.Context, d *drafter, l *letter) (err error) {
	if before, sent := l.earlier(); sent && before.Row == l.Row {
		return nil
	}
	l.drafted, err = d.draft(ctx, l.xml, nil)
	if err != nil || l.faults != nil {
		return err
	}
	l.Type, l.Message = l.Kind.Type, xxh3.Hash(l.Body)
	if l.Kind.Standard != s.partner.Standard() {
		return fault.Invalidf(s.partner.Pos, "the messages are %v, and partner %s takes %v", l.Kind.Standard, s.partner.Name, s.partner.Standard()).
			WithFix("set syntax: %s", strings.ToLower(l.Kind.Standard.String()))
	}
	if err := s.style.Admits(l.Kind); err != nil {
		return fault.Invalidf(s.partner.Pos, "%v", err)
	}
	return nil
}

func faultOf(faults []interchange.Fault) error {
	faults[0].Message = ""
	r := reject(data.Origin{}, faults[:1])
	return &fault.Error{Class: fault.BadRow, Msg: r.Cause, Detail: r.Detail}
}

// send records the new keys with their interchanges, and then publishes those. It returns how many keys were new.
func (s *outboxSink) send(ctx context.Context, fresh, revised []*letter) (sent int, err error) {
	if s.desk.Rehearsing || len(fresh)+len(revised) == 0 {
		return len(fresh), nil
	}
	err = s.desk.update(ctx, func(tx ledger.Tx) error {
		// Another worker may have sent some since they were looked for.
		if err := s.findSent(tx, fresh); err != nil {
			return err
		}
		unsent := slices.DeleteFunc(slices.Clone(fresh), func(l *letter) bool {
			_, sent := l.earlier()
			return sent
		})
		sent = len(unsent)
		return s.record(tx, unsent, revised)
	})
	if err != nil || s.desk.Adopting {
		return sent, err
	}
	if err := s.deliver(ctx, false); err != nil {
		// Whatever the cause, the engine must not take the rows for refused, or the write for one to repeat.
		return sent, &fault.Error{Msg: "an interchange for " + s.partner.Name + " is stored, and waits for the next run", Err: err}
	}
	return sent, nil
}

func (s *outboxSink) record(tx ledger.Tx, fresh, revised []*letter) error {
	for left := fresh; len(left) > 0 && !s.desk.Adopting; {
		var alike, others []*letter
		for _, l := range left {
			if *l.Kind == *left[0].Kind {
				alike = append(alike, l)
			} else {
				others = append(others, l)
			}
		}
		if err := s.enclose(tx, alike); err != nil {
			return err
		}
		left = others
	}
	var keys []ledger.SentKey
	for _, l := range fresh {
		keys = append(keys, l.SentKey)
	}
	for _, l := range revised {
		before, _ := l.earlier()
		if err := tx.DropKey(s.channel, s.style.Test, before); err != nil {
			return err
		}
		before.Row, before.Message = l.Row, l.Message
		keys, l.sent = append(keys, before), []ledger.SentKey{before}
	}
	fact, value := s.identity()
	return cmp.Or(tx.AddKeys(s.channel, s.style.Test, keys), tx.SetFact(fact, value))
}

// enclose puts messages of one kind into the channel's next interchange.
func (s *outboxSink) enclose(tx ledger.Tx, letters []*letter) error {
	kind, now := letters[0].Kind, time.Now()
	last, err := s.lastNumber(tx)
	if err != nil {
		return err
	}
	e := &ledger.Entry{Status: ledger.Sent, Time: now, Test: s.style.Test, Count: len(letters), Spelling: s.style.Spelling(kind)}
	if !s.style.Acknowledged || kind.IsAcknowledgement() {
		e.Status = ledger.Closed
	}
	e.ID, err = tx.NextID()
	if err != nil {
		return err
	}
	out, stored := interchange.NewWriter(s.style, last+1, now), ledger.Pages{Tx: tx}
	pages := ledger.PageWriter{Emit: func(p ledger.Page) error { return stored.Put(e, p) }}
	for place, l := range letters {
		l.Reference, l.Interchange, l.Place = "", e.ID, place // an answer must name one message, so each is numbered here
		text, err := out.Add(&l.Draft)
		if err == nil {
			err = pages.Add(ledger.Message{Type: l.Type, Reference: l.Reference, Number: l.Document, Key: l.Key, Digest: l.Message}, text)
		}
		if err != nil {
			return &fault.Error{Msg: "cannot write to " + s.partner.Name, Err: err}
		}
	}
	if err := cmp.Or(pages.End(), stored.Flush()); err != nil {
		return err
	}
	if err := s.queue(tx, e, kind.Standard, last+1, kind.Type, out.Finish()); err != nil {
		return err
	}
	return tx.Add(e)
}

// review makes a reject of each row that was sent before, and has changed since or was refused.
func (s *outboxSink) review(tx ledger.Tx, letters []*letter) error {
	entries := map[int64]*ledger.Entry{}
	for _, l := range letters {
		if before, sent := l.earlier(); sent {
			entries[before.Interchange] = &ledger.Entry{}
		}
	}
	found, err := tx.Entries(slices.Collect(maps.Keys(entries))...)
	for _, e := range found {
		entries[e.ID] = e
	}
	const advice = "sluice edi resend sends it again, and sluice edi dismiss leaves it at that"
	for _, l := range letters {
		before, sent := l.earlier()
		switch e := entries[before.Interchange]; {
		case !sent:
		case e.Outstanding(before.Place):
			l.failure = &fault.Error{Class: fault.BadRow, Msg: "the partner refused the message", Detail: fmt.Sprintf("interchange %s: %s", e.Reference, e.Refusal(before.Place)), Fix: advice}
		// A change that the message does not show is none to the partner.
		case before.Row != l.Row && before.Row != dismissed && before.Message != l.Message:
			l.failure = &fault.Error{Class: fault.BadRow, Msg: "the row has changed since it was sent, and was not sent again", Detail: sentIn(e), Fix: advice}
		}
	}
	return err
}

func sentIn(e *ledger.Entry) string {
	if e.Reference == "" {
		return ""
	}
	return fmt.Sprintf("it went in interchange %s on %s", e.Reference, e.Time.Format(time.DateOnly))
}
