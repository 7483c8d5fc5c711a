package endpoint

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
)

func TestReceiptsLeaveOutTheRowsThatFailed(t *testing.T) {
	key := func(b byte) string { return strings.Repeat(string(b), KeySize) }
	w := Write{Receipts: []Receipt{{Book: uuid.UUID{1}, Keys: []byte(key('a'))}, {Book: uuid.UUID{2}, Keys: []byte(key('b') + key('c'))}}}
	records := Receipted(w, []Failure{{Row: 0}, {Row: 1}})
	if len(records) != 1 || records[0].Book != (uuid.UUID{2}) || records[0].Value != base64.StdEncoding.EncodeToString([]byte(key('c'))) {
		t.Errorf("got %+v", records)
	}
}

func TestAPairingGivesBackItsValueAndItsCells(t *testing.T) {
	assigned, read := []data.Value{data.IntValue(7), data.TextValue("C 1")}, make([]data.Value, 2)
	value, err := ReadPairing(Paired(Record{Value: "an id with spaces"}, assigned), read)
	if err != nil || value != "an id with spaces" || !slices.EqualFunc(read, assigned, data.Value.Equal) {
		t.Errorf("got %q, %v, %v", value, read, err)
	}
}
