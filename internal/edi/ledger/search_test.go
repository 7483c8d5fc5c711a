package ledger_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/testserver"
)

func TestMain(m *testing.M) {
	defer testserver.Stop()
	m.Run()
}

// record stores an interchange whose orders fill several pages, and one that has no message.
func record(tx ledger.Tx) error {
	const orders = 30
	e := &ledger.Entry{
		ID: 1, Status: ledger.Partly, Time: time.Now(), Partner: "Nørthmart", Reference: "777", Count: orders, Refusals: map[int]string{20: "faulty"},
		Spelling: interchange.Spelling{Charset: "ISO-8859-1", Release: '?', Terminator: '\''},
	}
	pages := ledger.Pages{Tx: tx}
	w := ledger.PageWriter{Emit: func(p ledger.Page) error { return pages.Put(e, p) }}
	err := tx.Add(e, &ledger.Entry{ID: 2, Status: ledger.Rejected, Time: time.Now(), File: "cut\x00.edi", Reference: "778"})
	for i := 0; i < orders && err == nil; i++ {
		err = w.Add(ledger.Message{Type: "ORDERS", Number: fmt.Sprintf("PO\t%02d", i)}, fmt.Appendf(nil, "BGM+%d?'\xfc'FTX+%s'", i, strings.Repeat("x", 50<<10)))
	}
	return errors.Join(err, w.End(), pages.Flush())
}

func TestAMessageIsFoundWithItsText(t *testing.T) {
	for name, location := range map[string]func(*testing.T) string{
		"SQLite": (*testing.T).TempDir, "PostgreSQL": func(t *testing.T) string { return testserver.Postgres(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			store, err := state.Open(t.Context(), location(t))
			if err != nil {
				t.Fatal(err)
			}
			defer store.Close()
			err = store.Interchanges("desk", "").Update(t.Context(), func(tx ledger.Tx) error {
				if err := record(tx); err != nil {
					return err
				}
				for query, want := range map[string]int{"": 31, "NØRTH orders": 30, "778": 1, "777 20": 1, "invoic": 0, "%": 0, `\`: 0} {
					if found, err := tx.Search(query, 100); err != nil || len(found) != want {
						t.Fatalf("%q finds %d, want %d: %v", query, len(found), want, err)
					}
				}
				found, _ := tx.Search("777 20", 1)
				outcome, reason := found[0].Outcome()
				_, text, err := tx.Message(found[0].Entry, found[0].Place)
				if err != nil || outcome != "rejected" || reason != "faulty" || !strings.HasPrefix(text, "BGM+20?'ü'\nFTX") {
					t.Errorf("got %s, %s, %.20q, %v", outcome, reason, text, err)
				}
				err = tx.DropOldText(time.Now().Add(ledger.KeptText + time.Hour))
				if m, text, err := tx.Message(found[0].Entry, found[0].Place); err != nil || text != "" || m.Type != "ORDERS" {
					t.Errorf("once it is old it is %v, %.20q, %v", m, text, err)
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}
