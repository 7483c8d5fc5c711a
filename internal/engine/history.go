package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/state"
)

// history is what all the shards of a transfer share.
type history struct {
	// Generation rises whenever what was sent is forgotten.
	Generation int
	// Key says how the log's keys were made.
	Key string
	// Updates is set if the transfer only changes rows that others have made.
	Updates bool `json:",omitempty"`
	// Unpublished is set while the log speaks of rows that a deferred sink has not committed.
	Unpublished bool
	// Load and Past are the appends of version 2 of the state. See upgrade.go.
	Load *oldLoad  `json:",omitempty"`
	Past []oldLoad `json:",omitempty"`
}

const historyFact = "history"

func changeHistory(ctx context.Context, stream *state.Stream, edit func(*history)) error {
	var h history
	return stream.Change(ctx, historyFact, &h, func() (state.Forget, error) {
		edit(&h)
		return state.Nothing, nil
	})
}

const foldsAccents = " accents"

// keySignature changes whenever the same row would get another key.
func keySignature(key data.Schema) (s string) {
	for _, f := range key {
		s += fmt.Sprintf("%q %s %t %t", f.Name, f.Kind, f.FoldsCase, f.PadsSpace)
		if f.FoldsAccents {
			s += foldsAccents
		}
		s += ";"
	}
	return s
}

// keyOfSignature returns the key's columns, with what a [data.Keyer] needs of their types.
func keyOfSignature(s string) (key data.Schema) {
	for s != "" {
		quoted, err := strconv.QuotedPrefix(s)
		if err != nil {
			return nil
		}
		var f data.Field
		var rest string
		f.Name, _ = strconv.Unquote(quoted) // it has just been parsed
		rest, s, _ = strings.Cut(s[len(quoted):], ";")
		rest, f.FoldsAccents = strings.CutSuffix(rest, foldsAccents)
		f.PadsSpace = strings.HasSuffix(rest, " true")
		f.FoldsCase = strings.Contains(rest, " true ")
		key = append(key, f)
	}
	return key
}

// adoptKey brings the log in line with the transfer's key, and returns the history.
// A key whose columns have only changed their types keeps its rows. Another forgets them.
func (m *memory) adoptKey(ctx context.Context) (h history, err error) {
	key, updates := m.keyColumns(), m.load.Mode == endpoint.UpdateOnly
	signature := keySignature(key)
	err = m.State.Fact(ctx, historyFact, &h)
	if err != nil || h.Key == signature && h.Updates == updates {
		return h, err
	}
	err = m.State.Rewrite(ctx, func(tx state.Rewriter) error {
		return tx.Change(historyFact, &h, func() error {
			old := h.Key
			h.Key, h.Updates = signature, updates
			switch {
			case old == signature:
				return nil
			case slices.EqualFunc(keyOfSignature(old).Names(), key.Names(), strings.EqualFold):
				return mirror.EditAll(ctx, tx, rekeyer(key, m.Plan.Options))
			}
			h = history{Generation: h.Generation + 1, Key: signature, Updates: updates}
			return mirror.EditAll(ctx, tx, func(*mirror.Entry) bool { return false })
		})
	})
	return h, err
}

// rekeyer returns what gives an entry the key that its row has now. It refuses a key that the columns can no longer hold.
func rekeyer(key data.Schema, o convert.Options) func(*mirror.Entry) bool {
	all := data.Span(0, len(key))
	keyer, row := data.NewKeyer(key, all), make([]data.Value, len(key))
	var converters []*convert.Converter
	for _, f := range key {
		converters = append(converters, convert.New(f, o))
	}
	return func(e *mirror.Entry) bool {
		if len(e.Values) == 0 {
			return true
		}
		_, err := data.DecodeRow(row, e.Values)
		for i := 0; i < len(row) && err == nil; i++ {
			row[i], err = converters[i].Convert(row[i])
		}
		if err == nil {
			e.Key, e.Values = keyer.Key(row), []byte(data.EncodeKey(row, all))
		}
		return err == nil
	}
}
