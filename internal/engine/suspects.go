package engine

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/state"
)

// A suspicion weighs the evidence that a scan has missed rows which the source still has.
type suspicion struct {
	*deletion
	scan *scanned
	// last is what the run before left, and next what this one will.
	last, next evidence
	// absent are the loaded rows that neither the source nor the destination has.
	absent []*candidate
}

// evidence is what one run leaves for the next to weigh.
type evidence struct {
	// Key is the signature of the key that the rest was made under.
	Key   string
	Files []fileEnd `json:",omitempty"`
	// Unread stands for the rows whose keys could not be read.
	Unread shortKeys `json:",omitempty"`
	Doubts []doubt   `json:",omitempty"`
	// Held are the deletes that were held back, and so those that AllowDeletes releases.
	Held shortKeys `json:",omitempty"`
}

// A doubt keeps some deletes suspect beyond the run that met it.
type doubt struct {
	Reason string
	Keys   shortKeys
	// It lasts while the source has that Digest, or while one of those rows is Unread, or else until it is released.
	Digest string    `json:",omitempty"`
	Unread shortKeys `json:",omitempty"`
}

// A shortKey is enough of a key to suspect it by. Another that shares it is at worst held back too.
type shortKey uint32

func shorten(k data.Key) shortKey    { return shortKey(k.Hi) }
func shortHash(text string) shortKey { return shortKey(xxh3.HashString(text)) }

type shortKeys []shortKey

func (keys shortKeys) MarshalText() ([]byte, error) {
	packed, err := binary.Append(nil, le, []shortKey(keys))
	return base64.StdEncoding.AppendEncode(nil, packed), err
}

func (keys *shortKeys) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*keys = make(shortKeys, len(packed)/4)
	_, err = binary.Decode(packed, le, []shortKey(*keys))
	return err
}

func (keys shortKeys) counts() map[shortKey]int {
	counts := make(map[shortKey]int, len(keys))
	for _, k := range keys {
		counts[k]++
	}
	return counts
}

// picker returns what tells the candidates that are among the keys.
func (keys shortKeys) picker() func(*candidate) bool {
	counts := keys.counts()
	return func(c *candidate) bool { return counts[shorten(c.key)] > 0 }
}

func (d *deletion) evidenceFact() string { return "deletes " + d.load.Shard.String() }

func (d *deletion) newSuspicion(ctx context.Context, scan *scanned) (*suspicion, error) {
	s := &suspicion{deletion: d, scan: scan, next: evidence{Key: keySignature(d.keyColumns())}}
	err := d.State.Fact(ctx, d.evidenceFact(), &s.last)
	if s.last.Key != s.next.Key {
		s.last = evidence{Key: s.last.Key}
	}
	return s, err
}

// mark suspects the candidates that there is evidence for. It adds to refused a row that may have been cut short.
func (s *suspicion) mark(ctx context.Context, decided *mirror.Result, refused map[int]error) error {
	if s.scan.extent != nil {
		return nil // the source has said which rows are gone
	}
	for _, u := range s.scan.unread {
		s.next.Unread = append(s.next.Unread, u.id)
	}
	if err := s.keepDoubts(ctx); err != nil {
		return err
	}
	s.suspectUnread()
	if err := s.suspectInherited(ctx); err != nil {
		return err
	}
	if s.Plan.Job.From.File != "" {
		return s.suspectCuts(ctx, decided, refused)
	}
	return s.askSource(ctx)
}

// raise suspects some candidates, now and for as long as the doubt lasts.
func (s *suspicion) raise(d doubt, pick func(*candidate) bool) {
	d.Keys = nil
	for _, c := range s.candidates {
		if pick(c) && !(c.cut && d.Digest != "") {
			c.cut = c.cut || d.Digest != ""
			c.suspect, d.Keys = cmp.Or(c.suspect, d.Reason), append(d.Keys, shorten(c.key))
		}
	}
	if d.Keys != nil {
		s.next.Doubts = append(s.next.Doubts, d)
	}
}

func (s *suspicion) keepDoubts(ctx context.Context) error {
	unread := s.next.Unread.counts()
	for _, d := range s.last.Doubts {
		lasts := d.Unread == nil || slices.ContainsFunc(d.Unread, func(id shortKey) bool { return unread[id] > 0 })
		if d.Digest != "" {
			digest, err := s.digest(ctx)
			if err != nil {
				return err
			}
			lasts = digest == d.Digest
		}
		if lasts {
			s.raise(d, d.Keys.picker())
		}
	}
	return nil
}

// suspectInherited doubts what is missing from the first scan of a log that other jobs have written too.
func (s *suspicion) suspectInherited(ctx context.Context) error {
	var inherited bool
	err := s.State.Fact(ctx, state.InheritedFact, &inherited)
	if inherited && s.last.Key == "" {
		s.raise(doubt{Reason: "another job, which shared this transfer's state, may have loaded them"}, func(*candidate) bool { return true })
	}
	return err
}

// askSource reads a database's keys once more, since a scan can miss a row that moves while it runs.
func (s *suspicion) askSource(ctx context.Context) error {
	keys := map[data.Key]bool{}
	for _, c := range s.candidates {
		if c.suspect == "" {
			keys[c.key] = true
		}
	}
	if len(keys) == 0 {
		return nil
	}
	present, err := keysIn(ctx, s.Transfer, keys, false)
	s.suspect("the source still had them when it was asked again", func(c *candidate) bool { return present[c.key] })
	return err
}

// releases returns what tells the suspects that the user has allowed. Once some
// have been shown, a source that has lost more since does not get the benefit.
func (s *suspicion) releases(scan *scanned) func(*candidate) bool {
	if s.AllowDeletes && s.last.Held != nil {
		return s.last.Held.picker()
	}
	allowed := s.AllowDeletes && (scan.rows > 0 || scan.extent != nil)
	return func(*candidate) bool { return allowed }
}

// store leaves the evidence for the next run. A source that was refused whole is none.
func (s *suspicion) store(ctx context.Context, held []*candidate, refused bool) error {
	if refused || s.scan.extent != nil {
		s.next.Files, s.next.Unread, s.next.Doubts = s.last.Files, s.last.Unread, s.last.Doubts
	} else if s.next.Files == nil && s.Plan.Job.From.File != "" {
		var err error
		if s.next.Files, err = s.fileEnds(ctx); err != nil {
			return err
		}
	}
	for _, c := range held {
		s.next.Held = append(s.next.Held, shorten(c.key))
	}
	if reflect.DeepEqual(s.last, s.next) {
		return nil
	}
	return s.State.SetFact(ctx, s.evidenceFact(), s.next)
}
