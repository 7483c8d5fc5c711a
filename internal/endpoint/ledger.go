package endpoint

import (
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
)

// A Ledger keeps records about a destination's rows. When it is the destination
// itself, a backup holds the records together with the rows that they speak of.
//
// An Invalid error means that the user may not keep a ledger there.
type Ledger interface {
	// Records calls visit with each record of a book, once every write that
	// was under way has ended. It may repeat a record, and creates nothing.
	Records(ctx context.Context, book uuid.UUID, visit func(Record) error) error
	// Amend makes all the changes or none.
	Amend(ctx context.Context, a Amendment) error
}

// A Record is one entry of a book.
type Record struct {
	Book, Name uuid.UUID
	Value      string
}

// An Amendment drops whole books, and then puts records in the place of those
// with their names. A record with no Value is removed.
type Amendment struct {
	Drop []uuid.UUID
	Put  []Record
}

// A Receipt asks a write to record, in the transaction of its rows, which of
// them have landed. It covers the rows that follow those of the receipt before it.
type Receipt struct {
	Book uuid.UUID
	// Keys has [KeySize] bytes for each row.
	Keys []byte
}

// KeySize is the size of a key in a Receipt.
const KeySize = 16

// Receipted returns the records that a write's receipts ask for: in base64, the keys of the rows that did not fail.
func Receipted(w Write, failed []Failure) (records []Record) {
	refused := make(map[int]bool, len(failed))
	for _, f := range failed {
		refused[f.Row] = true
	}
	row := 0
	for i, receipt := range w.Receipts {
		landed := make([]byte, 0, len(receipt.Keys))
		for key := range slices.Chunk(receipt.Keys, KeySize) {
			if len(refused) == 0 || !refused[row] {
				landed = append(landed, key...)
			}
			row++
		}
		if len(landed) > 0 {
			name := uuid.NewSHA1(w.Token, strconv.AppendInt(nil, int64(i), 10))
			records = append(records, Record{Book: receipt.Book, Name: name, Value: base64.StdEncoding.EncodeToString(landed)})
		}
	}
	return records
}

// Paired returns a record with the cells that its row was assigned added to its value.
func Paired(r Record, assigned []data.Value) Record {
	encoded := data.EncodeKey(assigned, data.Span(0, len(assigned)))
	r.Value += " " + base64.StdEncoding.EncodeToString([]byte(encoded))
	return r
}

// ReadPairing fills assigned from a record that [Paired] made, and returns the value that the record had before.
func ReadPairing(r Record, assigned []data.Value) (value string, err error) {
	space := strings.LastIndexByte(r.Value, ' ')
	encoded, err := base64.StdEncoding.DecodeString(r.Value[space+1:])
	if err != nil || space < 0 {
		return "", data.ErrCorrupt
	}
	_, err = data.DecodeRow(assigned, encoded)
	return r.Value[:space], err
}

// A Register is a Destination with no ledger that can still remember which sources it has been given.
type Register interface {
	// Given returns what SetGiven last said of a source.
	Given(ctx context.Context, source uuid.UUID) (Portion, error)
	SetGiven(ctx context.Context, source uuid.UUID, p Portion) error
}

// A Portion is how much of a source a destination has been given.
type Portion string

// The portions, as they are stored. The zero Portion is none.
const (
	Some Portion = "some"
	All  Portion = "all"
)
