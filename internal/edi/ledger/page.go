package ledger

import (
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/s2"
)

// A Message is one of an interchange's.
type Message struct {
	Type, Reference string
	// Number is that of the order or invoice, and Key that of the row that it was made from.
	Number, Key string
	Digest      uint64
	// size is the length of its text.
	size int
}

// A Page is some messages of one interchange, packed: a row for each would take many times as long to store.
type Page struct {
	// First is the place of its first message, from 0.
	First int
	// List has a line for each message, and Text their texts, compressed.
	List, Text []byte
}

// pageBytes of text make a page.
const pageBytes = 512 << 10

// A PageWriter packs the messages of one interchange after another.
type PageWriter struct {
	// Emit is given each page, whose memory is used again.
	Emit func(Page) error

	page  Page
	text  []byte
	count int
}

// Add adds a message.
func (w *PageWriter) Add(m Message, text []byte) error {
	list := w.page.List
	for _, field := range [...]string{m.Type, m.Reference, m.Number, m.Key} {
		list = append(append(list, plain(field)...), '\t')
	}
	list = append(strconv.AppendUint(list, m.Digest, 36), '\t')
	w.page.List, w.text = append(strconv.AppendInt(list, int64(len(text)), 10), '\n'), append(w.text, text...)
	w.count++
	if len(w.text) < pageBytes {
		return nil
	}
	return w.flush()
}

// End ends an interchange.
func (w *PageWriter) End() error {
	err := w.flush()
	w.page.First, w.count = 0, 0
	return err
}

func (w *PageWriter) flush() error {
	if len(w.page.List) == 0 {
		return nil
	}
	w.page.Text = s2.EncodeSnappy(w.page.Text[:cap(w.page.Text)], w.text)
	err := w.Emit(w.page)
	w.page.First, w.page.List, w.text = w.count, w.page.List[:0], w.text[:0]
	return err
}

// plain makes text from outside fit for a column, and for a line of a page.
func plain(s string) string {
	for i := range len(s) {
		if s[i] < ' ' || s[i] >= utf8.RuneSelf {
			return strings.Map(func(r rune) rune { return max(r, ' ') }, s)
		}
	}
	return s
}

func parseList(list string) (messages []Message, err error) {
	const fields = 6
	for line := range strings.Lines(list) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(f) != fields {
			return nil, errors.New("a list of messages in the state is damaged")
		}
		m := Message{Type: f[0], Reference: f[1], Number: f[2], Key: f[3]}
		m.Digest, err = strconv.ParseUint(f[4], 36, 64)
		if err == nil {
			m.size, err = strconv.Atoi(f[5])
		}
		if err != nil {
			return nil, err
		}
		messages = append(messages, m)
	}
	return messages, nil
}

// Pages gathers pages into few statements.
type Pages struct {
	Tx
	rows  [][]any
	bytes int
}

// Put stores a copy of an entry's page, at the latest with Flush.
func (p *Pages) Put(e *Entry, page Page) error {
	p.rows = append(p.rows, []any{e.ID, page.First, e.Time.UnixMilli(), string(page.List), append([]byte{}, page.Text...)})
	p.bytes += len(page.List) + len(page.Text)
	if p.bytes < pageBytes/4 {
		return nil
	}
	return p.Flush()
}

// Flush stores what waits.
func (p *Pages) Flush() error {
	rows := p.rows
	p.rows, p.bytes = nil, 0
	return p.insert("edi_pages (interchange, first, at, list, text)", rows)
}

// Fill gives entries their Messages.
func (tx Tx) Fill(entries ...*Entry) error {
	byID, ids := map[int64]*Entry{}, []int64(nil)
	for _, e := range entries {
		e.Messages, byID[e.ID], ids = nil, e, append(ids, e.ID)
	}
	return eachIn(tx, "SELECT interchange, list FROM edi_pages WHERE interchange IN () ORDER BY interchange, first", nil, ids, func(rows *sql.Rows) error {
		var id int64
		var list string
		if err := rows.Scan(&id, &list); err != nil {
			return err
		}
		messages, err := parseList(list)
		byID[id].Messages = append(byID[id].Messages, messages...)
		return err
	})
}

// Message returns one of an entry's messages, and its text with a segment on each line. The text is empty once it has been dropped.
func (tx Tx) Message(e *Entry, place int) (m Message, text string, err error) {
	err = tx.session.Each("SELECT first, list, text FROM edi_pages WHERE interchange = ?1 AND first <= ?2 ORDER BY first DESC LIMIT 1", []any{e.ID, place}, func(rows *sql.Rows) error {
		var first int
		var list string
		var packed []byte
		if err := rows.Scan(&first, &list, &packed); err != nil {
			return err
		}
		messages, err := parseList(list)
		if err != nil || place-first >= len(messages) {
			return err
		}
		m = messages[place-first]
		if packed == nil {
			return nil
		}
		all, err := s2.Decode(nil, packed)
		for _, before := range messages[:place-first] {
			all = all[min(before.size, len(all)):]
		}
		text = string(e.Spelling.AppendLines(nil, all[:min(m.size, len(all))]))
		return err
	})
	return m, text, err
}

// KeptText is how long the text of a message is kept. The rest of its record stays.
const KeptText = 400 * 24 * time.Hour

// DropOldText frees the texts that are older than that.
func (tx Tx) DropOldText(now time.Time) error {
	_, err := tx.session.Exec("UPDATE edi_pages SET text = NULL, at = NULL WHERE at < ?1", now.Add(-KeptText).UnixMilli())
	return err
}
