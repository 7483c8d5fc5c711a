package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Found message is one that a search has matched. An interchange with no message that could be read has the place -1.
type Found struct {
	*Entry
	Message Message
	Place   int
}

// Outcome says what became of the message, in a word or two, and why.
func (f Found) Outcome() (outcome, reason string) {
	reason = f.Refusal(f.Place)
	switch {
	case f.Outbound && reason != "":
		return string(Refused), reason
	case f.Outbound && (f.Status == Refused || f.Status == Closed && f.Answers != nil && !slices.Contains(f.Dealt, f.Place)):
		return string(Acknowledged), ""
	case f.Outbound && f.Status == Closed:
		return string(Sent), ""
	case f.Status != Accepted && f.Status != Partly:
		return string(f.Status), reason
	case reason != "":
		return string(Rejected), reason
	case slices.Contains(f.Repeats, f.Place):
		return string(Duplicate), "it had been accepted before"
	}
	return string(Accepted), ""
}

var errEnough = errors.New("enough has been found")

// Search returns up to limit messages, latest first. Each of the words must be part of a
// message's partner, control reference, type, number or key, in any letter case.
func (tx Tx) Search(text string, limit int) (found []Found, err error) {
	const mostWords = 8
	words := strings.Fields(strings.ToLower(plain(text)))
	words = words[:min(len(words), mostWords)]
	query := `SELECT id, outbound, status, file, i.at, body, terms, coalesce(first, -1), coalesce(list, '')
		FROM edi_interchanges i LEFT JOIN edi_pages p ON p.interchange = i.id WHERE job || '' = ?1 AND environment = ?2`
	args := []any{tx.Job, tx.Environment}
	for _, word := range words {
		// SQLite knows no letter case beyond ASCII, so other letters are left to the second look.
		pattern := strings.Map(func(r rune) rune {
			if r > '~' || r == '\\' {
				return '%'
			}
			return r
		}, word)
		args = append(args, "%"+pattern+"%")
		query += fmt.Sprintf(" AND (terms LIKE ?%d OR lower(list) LIKE ?%[1]d)", len(args))
	}
	err = tx.session.Each(query+" ORDER BY id DESC, first DESC", args, func(rows *sql.Rows) error {
		var terms, list string
		var first int
		e, err := scanEntry(rows, &terms, &first, &list)
		if err != nil {
			return err
		}
		messages, err := parseList(list)
		if first < 0 {
			messages = []Message{{}}
		}
		for i, m := range slices.Backward(messages) {
			all := terms + strings.ToLower(" "+m.Type+" "+m.Number+" "+m.Key)
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) }) {
				found = append(found, Found{e, m, first + i})
			}
			if len(found) == limit {
				return errEnough
			}
		}
		return err
	})
	if err == errEnough {
		err = nil
	}
	return found, err
}

// HasAny reports whether the job has any interchange on record.
func (tx Tx) HasAny() (found bool, err error) {
	err = tx.session.Each("SELECT 1 FROM edi_interchanges WHERE job = ?1 AND environment = ?2 LIMIT 1", []any{tx.Job, tx.Environment}, func(*sql.Rows) error {
		found = true
		return nil
	})
	return found, err
}

// Entry returns one of the job's own entries, or nil.
func (tx Tx) Entry(id int64) (*Entry, error) {
	var found []*Entry
	err := tx.session.Each("SELECT "+entryColumns+" FROM edi_interchanges WHERE id = ?1 AND job = ?2 AND environment = ?3", []any{id, tx.Job, tx.Environment}, collect(&found))
	if err != nil || found == nil {
		return nil, err
	}
	return found[0], nil
}
