package serve

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/endpoint/edi"
	"github.com/sluice/sluice/internal/runner"
)

// A messageRow is one message of a job's record, as the console lists it.
type messageRow struct {
	ledger.Found
	Outcome, Why string
}

func rowOf(f ledger.Found) messageRow {
	outcome, why := f.Outcome()
	return messageRow{f, outcome, why}
}

// Tone says whether the outcome is good, bad or neither.
func (m messageRow) Tone() string {
	switch ledger.Status(m.Outcome) {
	case ledger.Accepted, ledger.Acknowledged:
		return "good"
	case ledger.Rejected, ledger.Refused, ledger.Reused:
		return "bad"
	}
	return "soft"
}

func (j *served) interchanges() *ledger.Ledger { return runner.Interchanges(j.store, j.job()) }

const messagesShown = 100

func (c console) messages(w http.ResponseWriter, r *http.Request) error {
	j, err := c.server.requested(r)
	if err != nil {
		return err
	}
	text := strings.TrimSpace(r.FormValue("q"))
	var found []ledger.Found
	err = j.interchanges().View(r.Context(), func(tx ledger.Tx) (err error) {
		found, err = tx.Search(text, messagesShown+1)
		return err
	})
	if err != nil {
		return err
	}
	open, err := j.outstanding(r.Context())
	if err != nil {
		return err
	}
	var rows []messageRow
	for _, f := range found[:min(len(found), messagesShown)] {
		rows = append(rows, rowOf(f))
	}
	return c.render(w, "messages", page{Title: "Messages of " + j.name, Body: map[string]any{
		"Job": j.name, "Text": text, "Rows": rows, "More": len(found) > messagesShown, "Outstanding": open,
	}})
}

// A messageText is a message, and the text that it was sent as.
type messageText struct {
	messageRow
	Text string
}

func readMessage(tx ledger.Tx, e *ledger.Entry, place int) (messageText, error) {
	m, text, err := tx.Message(e, place)
	return messageText{rowOf(ledger.Found{Entry: e, Message: m, Place: place}), text}, err
}

func (c console) message(w http.ResponseWriter, r *http.Request) error {
	j, err := c.server.requested(r)
	if err != nil {
		return err
	}
	id, badID := strconv.ParseInt(r.PathValue("interchange"), 10, 64)
	place, badPlace := strconv.Atoi(r.PathValue("place"))
	if badID != nil || badPlace != nil {
		return errNotFound
	}
	var (
		shown   messageText
		answers []messageText
		known   bool
	)
	err = j.interchanges().View(r.Context(), func(tx ledger.Tx) error {
		e, err := tx.Entry(id)
		known = e != nil && place >= -1 && place < e.Count
		if err != nil || !known {
			return err
		}
		shown, err = readMessage(tx, e, place)
		if err == nil {
			answers, err = readAnswers(tx, e)
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case !known:
		return errNotFound
	}
	return c.render(w, "message", page{Title: "Interchange " + shown.Reference, Body: map[string]any{"Job": j.name, "Message": shown, "Answers": answers}})
}

// readAnswers returns the acknowledgements of an interchange. A partner's may hold those of others too.
func readAnswers(tx ledger.Tx, e *ledger.Entry) (answers []messageText, err error) {
	const mostShown = 20
	entries, err := tx.Entries(e.Answers...)
	for _, answer := range entries {
		for place := 0; place < max(min(answer.Count, mostShown), 1) && err == nil; place++ {
			var m messageText
			m, err = readMessage(tx, answer, place)
			answers = append(answers, m)
		}
	}
	return answers, err
}

func (s status) hasInterchanges(state string) bool {
	return slices.ContainsFunc(s.Interchanges, func(o edi.Outstanding) bool { return o.State == state })
}

// hasMessages reports whether the job's page should lead to its messages.
func (j *served) hasMessages(ctx context.Context) (found bool, err error) {
	err = j.interchanges().View(ctx, func(tx ledger.Tx) (err error) {
		found, err = tx.HasAny()
		return err
	})
	return found, err
}
