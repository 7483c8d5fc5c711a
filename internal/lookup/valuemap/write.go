package valuemap

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
)

// A Row is one entry of a map that a person is to complete.
type Row struct{ From, To, Note string }

// formulaStart matches text that a spreadsheet would run, or that looks as if it had been kept from doing so.
var formulaStart = regexp.MustCompile(`^'*[=+\-@＝＋－＠]`)

// Write writes a map's file as CSV. An apostrophe goes before what a spreadsheet could take for a formula, and reading takes it away.
func Write(w io.Writer, rows []Row) error {
	if _, err := io.WriteString(w, "\ufeff"); err != nil { // or Excel would not read it as UTF-8
		return err
	}
	records := [][]string{{"from", "to", "note"}}
	for _, r := range rows {
		records = append(records, []string{guarded(r.From), guarded(r.To), guarded(r.Note)})
	}
	return csv.NewWriter(w).WriteAll(records)
}

func guarded(cell string) string {
	if formulaStart.MatchString(cell) {
		return "'" + cell
	}
	return cell
}

func unguarded(cell string) string {
	if formulaStart.MatchString(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}
