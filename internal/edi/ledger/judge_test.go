package ledger

import (
	"fmt"
	"testing"
	"time"
)

var today = time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)

// entry has a message for each letter. A capital is another version of the same document.
func entry(status Status, letters string, refused ...int) *Entry {
	e := &Entry{Status: status, Reference: "100", Time: today, Count: len(letters), Refusals: map[int]string{}}
	for _, letter := range letters {
		number := string(letter | ' ')
		e.Messages = append(e.Messages, Message{Reference: number, Number: number, Digest: uint64(letter)})
	}
	for _, place := range refused {
		e.Refusals[place] = "faulty"
	}
	return e
}

func TestVerdicts(t *testing.T) {
	old, test, released := entry(Accepted, "ab"), entry(Accepted, "ab"), entry(Rejected, "c", 0)
	old.Time, test.Test, released.Released = today.Add(-ReuseWindow-time.Hour), true, true
	for _, tc := range []struct {
		name, arrives string
		earlier, own  *Entry
		release       bool
		want          string
	}{
		{"the same again", "ab", entry(Accepted, "ab"), nil, false, "duplicate [0 1]"},
		{"the same again, however late", "ab", old, nil, false, "duplicate [0 1]"},
		{"other messages", "c", entry(Accepted, "ab"), nil, false, "reused reference []"},
		{"an accepted message is altered", "aB", entry(Accepted, "ab"), nil, false, "reused reference []"},
		{"other messages, after the window", "c", old, nil, false, "accepted []"},
		{"a test is not seen", "ab", test, nil, false, "accepted []"},
		{"what was rejected is not seen", "ab", entry(Rejected, "ab"), nil, false, "accepted []"},
		{"a correction", "aB", entry(Partly, "ab", 1), nil, false, "accepted [0]"},
		{"a correction alone", "B", entry(Partly, "ab", 1), nil, false, "accepted []"},
		{"a correction with a stranger", "aBc", entry(Partly, "ab", 1), nil, false, "reused reference []"},
		{"its own file again", "ab", entry(Duplicate, "ab"), entry(Accepted, "ab"), false, "accepted []"},
		{"a release", "c", entry(Accepted, "ab"), entry(Reused, "c"), true, "accepted []"},
		{"a release of what was never reported", "c", entry(Accepted, "ab"), nil, true, "reused reference []"},
		{"a release outlasts a reject", "c", entry(Accepted, "ab"), released, false, "accepted []"},
		{"time releases nothing", "c", old, entry(Reused, "c"), false, "reused reference []"},
	} {
		v := Judge(entry("", tc.arrives), tc.own, []*Entry{tc.earlier}, tc.release)
		if got := fmt.Sprint(v.Status, " ", v.Repeats); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}
