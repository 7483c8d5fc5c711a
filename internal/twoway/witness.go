package twoway

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/endpoint"
)

// A side that holds no ledger shows a restore only by its rows' versions: one has a version
// that it had left behind or, where they are rising numbers, a lower one than it was seen with.

// A witness is a row, and the last versions that it was seen with, oldest first.
type witness struct {
	ID       []byte
	Versions []string
	// Born is the count of the ledgers' token when the row was new, or 0 if it is older or from the first sync.
	Born int `json:",omitempty"`
}

func (w witness) latest() string { return w.Versions[len(w.Versions)-1] }

// witnesses are the rows of one side that have changed last, the latest first.
type witnesses []witness

const keptWitnesses, keptVersions = 24, 4

// see takes note of a row that has been read. before is nil unless the cycle has read it earlier, and born is 0 unless the row is new.
func (all *witnesses) see(t *table, before, now *row, born int) {
	if now.version == "" {
		return
	}
	w := witness{ID: []byte(now.id), Born: born}
	at := slices.IndexFunc(*all, func(other witness) bool { return string(other.ID) == now.id })
	switch {
	case at >= 0:
		w = (*all)[at]
		*all = slices.Delete(*all, at, at+1)
	case before != nil && before.version != "":
		w.Versions = []string{before.version}
	}
	w.Versions = slices.Compact(append(w.Versions, now.version))
	w.Versions = w.Versions[max(0, len(w.Versions)-keptVersions):]

	// It goes before the first that tells less.
	at = slices.IndexFunc(*all, func(other witness) bool {
		if t.versionsRise() {
			return number(other.latest()) < number(w.latest())
		}
		return len(other.Versions) == 1 || len(w.Versions) > 1
	})
	if at < 0 {
		at = len(*all)
	}
	*all = slices.Insert(*all, at, w)
	*all = (*all)[:min(len(*all), keptWitnesses)]
}

// dismiss forgets a row that is known to be gone.
func (all *witnesses) dismiss(id string) {
	*all = slices.DeleteFunc(*all, func(w witness) bool { return string(w.ID) == id })
}

// ask reports whether the side has been restored since they were seen, and
// whether its newest rows have vanished, which is all that some restores show.
func (all witnesses) ask(ctx context.Context, t *table) (wentBack, vanished bool, err error) {
	ids := make([]string, len(all))
	for i, w := range all {
		ids[i] = string(w.ID)
	}
	found, err := t.find(ctx, t.id, ids)
	if err != nil {
		return false, false, err
	}
	for i, w := range all {
		if len(found[i]) != 1 || found[i][0].version == w.latest() {
			continue
		}
		now := found[i][0].version
		if slices.Contains(w.Versions, now) || t.versionsRise() && number(now) < number(w.latest()) {
			return true, false, nil
		}
	}
	gone := 0
	for gone < len(all) && len(found[gone]) == 0 && all[gone].Born > 0 {
		gone++
	}
	// One row is a person's work, and so are only some of those that came together.
	return false, gone > 1 && (gone == len(all) || all[gone].Born != all[gone-1].Born), nil
}

func number(version string) uint64 {
	n, _ := endpoint.VersionNumber(version)
	return n
}
