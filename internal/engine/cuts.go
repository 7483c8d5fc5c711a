package engine

import (
	"context"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/mirror"
)

// A file that is cut short looks complete. What gives it away is that the keys
// which it lacks were the last of the file before it, or that it ends within a line.

// A fileEnd is how a file ended.
type fileEnd struct {
	Name string
	// Keys are its last, in order. More is set if others came before them.
	Keys shortKeys
	More bool `json:",omitempty"`
	// LineEnd is set if its last line was ended.
	LineEnd bool `json:",omitempty"`
}

// tailSize is how many of a file's last keys are kept: more than max_deletes allows by default.
func tailSize(keys int) int { return keys/10 + 256 }

func (s *suspicion) fileEnds(ctx context.Context) (ends []fileEnd, err error) {
	files := map[string]File{}
	for _, f := range s.Files {
		files[f.Origin] = f
	}
	for _, t := range s.scan.files {
		keys := t.order[max(len(t.order)-tailSize(t.keys), 0):]
		end := fileEnd{Name: t.file, Keys: keys, More: len(keys) < t.keys}
		if f := files[t.file]; f.Lines {
			if end.LineEnd, err = f.Content.Breaks(ctx, f.Size); err != nil {
				return nil, err
			}
		}
		ends = append(ends, end)
	}
	return ends, nil
}

// digest identifies the source's files.
func (s *suspicion) digest(ctx context.Context) (string, error) {
	all := "files"
	for _, f := range s.Files {
		digest, err := f.Content.Digest(ctx, f.Size)
		if err != nil {
			return "", err
		}
		all = strconv.FormatUint(xxh3.HashString(all+digest), 36)
	}
	return all, nil
}

// suspectCuts doubts the keys that the files have lost from their ends, until a later and different source lacks them too.
func (s *suspicion) suspectCuts(ctx context.Context, decided *mirror.Result, refused map[int]error) (err error) {
	if s.next.Files, err = s.fileEnds(ctx); err != nil {
		return err
	}
	var present, known shortKeys
	for _, end := range s.next.Files {
		present = append(present, end.Keys...)
	}
	for _, end := range s.last.Files {
		known = append(known, end.Keys...)
	}
	now, before := present.counts(), known.counts()
	confirmed := s.confirmed(now)
	for _, old := range s.last.Files {
		i := s.successor(old.Name)
		var end *fileEnd
		if i >= 0 {
			end = &s.next.Files[i]
		}
		lost := old.lostTail(before, now, end)
		torn := end != nil && old.LineEnd && !end.LineEnd
		d := doubt{Reason: "they were the last rows of " + old.Name + ", which may have been cut short"}
		inTail := lost.picker()
		// A file in another order has other last keys too, but few of its former ones are missing.
		whole := old.More && len(lost) == len(old.Keys) && 2*len(s.candidates) > len(lost)
		if torn {
			d.Reason, whole = end.Name+" ends within a line, and may have been cut short", true
		}
		pick := func(c *candidate) bool { return (whole || inTail(c)) && (torn || c.cut || !confirmed(c)) }
		cutRow := torn && !s.AllowDeletes && s.isCutRow(s.scan.files[i], decided, lost != nil)
		if !cutRow && !slices.ContainsFunc(s.candidates, pick) {
			continue
		}
		if d.Digest, err = s.digest(ctx); err != nil {
			return err
		}
		s.raise(d, pick)
		if cutRow {
			refused[s.scan.files[i].last] = errCutRow
		}
		// The next file is measured against this one as it should have been.
		if end != nil && !s.AllowDeletes {
			end.Keys, end.LineEnd = slices.Concat(end.Keys, slices.DeleteFunc(lost, s.settled(pick))), end.LineEnd || cutRow || torn && lost != nil
		}
	}
	return nil
}

var errCutRow = &fault.Error{
	Class: fault.BadRow, Msg: "the file ends within this row's line, and may have been cut short",
	Fix: "if the row is whole, end its line, or " + allowDeletes,
}

// isCutRow reports whether a file's last row would write what may be only the start of it.
func (s *suspicion) isCutRow(t *tally, decided *mirror.Result, rowsLost bool) bool {
	return t.ends && decided.Fate(t.last) == mirror.Send && (rowsLost || decided.Loaded(t.last))
}

// settled returns what tells the keys that are not of a suspect.
func (s *suspicion) settled(suspect func(*candidate) bool) func(shortKey) bool {
	suspects := map[shortKey]bool{}
	for _, c := range s.candidates {
		suspects[shorten(c.key)] = suspects[shorten(c.key)] || suspect(c)
	}
	return func(k shortKey) bool { return !suspects[k] }
}

// confirmed returns what tells the candidates that the last source's end had lost too.
// If any of those has come back, that source was indeed cut, and confirms nothing.
func (s *suspicion) confirmed(now map[shortKey]int) func(*candidate) bool {
	var lost shortKeys
	for _, d := range s.last.Doubts {
		if d.Digest != "" && !slices.ContainsFunc(d.Keys, func(k shortKey) bool { return now[k] > 0 }) {
			lost = append(lost, d.Keys...)
		}
	}
	return lost.picker()
}

// successor returns which of the files has taken the place of the named one, or -1.
func (s *suspicion) successor(name string) int {
	i := slices.IndexFunc(s.next.Files, func(f fileEnd) bool { return f.Name == name })
	if i < 0 && len(s.last.Files) == 1 {
		return len(s.next.Files) - 1 // an export with the date in its name
	}
	return i
}

// lostTail returns the keys at the end that the source no longer has as often,
// unless as many new rows have taken their place in the successor, which may be nil.
func (old *fileEnd) lostTail(before, now map[shortKey]int, successor *fileEnd) shortKeys {
	first, taken := len(old.Keys), map[shortKey]int{}
	for first > 0 && before[old.Keys[first-1]]-taken[old.Keys[first-1]] > now[old.Keys[first-1]] {
		first--
		taken[old.Keys[first]]++
	}
	added := 0
	for successor != nil && added < len(successor.Keys) && before[successor.Keys[len(successor.Keys)-1-added]] == 0 {
		added++
	}
	// Once all that were kept are lost, the keys from before them look new too.
	if lost := len(old.Keys) - first; lost == 0 || added >= lost && (first > 0 || !old.More) {
		return nil
	}
	return slices.Clone(old.Keys[first:])
}
