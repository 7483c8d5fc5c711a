package files

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// QuietVariable names the environment variable that says how long a file must hold still before it counts as complete.
const QuietVariable = "SLUICE_FILE_QUIET"

// patience is how long a file that is being written is waited for, beyond that.
const patience = 30 * time.Second

// clockError is how far the clock of a server may be behind ours.
const clockError = 10 * time.Minute

func quiet() (time.Duration, error) {
	text := os.Getenv(QuietVariable)
	if text == "" {
		return time.Second, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fault.Invalidf(fault.Pos{}, "%s takes a time such as 1s or 2m", QuietVariable)
	}
	return d, nil
}

// holdStill waits until the youngest of the files has had time to show that it is still being written.
func holdStill(ctx context.Context, entries []storage.Entry) error {
	period, err := quiet()
	var wait time.Duration
	for _, e := range entries {
		switch age := max(time.Since(e.Modified), 0); {
		case chunkNumber(e.Path) != 0 || e.Modified.IsZero():
		case e.Uploaded && age < period+clockError:
			wait = period
		default:
			wait = max(wait, period-age)
		}
	}
	if err != nil {
		return err
	}
	return pace.Sleep(ctx, wait)
}

// firstUnsettled returns which of the files is the first that is not as an earlier look found it, or is open for writing, or -1.
func firstUnsettled(store storage.Store, earlier, now []storage.Entry) int {
	versions := make(map[string]string, len(earlier))
	for _, e := range earlier {
		versions[e.Path] = e.Version
	}
	return slices.IndexFunc(now, func(e storage.Entry) bool { return versions[e.Path] != e.Version || store.Busy(e) })
}

// settle returns the first files that a second look finds just as the first did.
//
// The second look matters even with no wait: a listing is no snapshot, and can
// miss a chunk that is published during it yet see the next.
func settle(ctx context.Context, store storage.Store, pattern string, first []storage.Entry) ([]storage.Entry, error) {
	if err := holdStill(ctx, first); err != nil {
		return nil, err
	}
	second, err := glob(ctx, store, pattern)
	if i := firstUnsettled(store, first, second); i >= 0 {
		second = second[:i]
	}
	return second, err
}

// Await returns once none of the files that the path names is being written, and fails if that takes long.
func Await(ctx context.Context, f File) error {
	const poll = 100 * time.Millisecond
	list := func() (entries []storage.Entry, parts []Part, err error) {
		parts, err = List(ctx, f, false)
		// A pipe is always being written, and a blob appears whole.
		parts = slices.DeleteFunc(parts, func(p Part) bool {
			return !p.entry.Uploaded && (p.store != storage.Disk || !p.isRegular()) || p.IsChunk()
		})
		for _, p := range parts {
			entries = append(entries, p.entry)
		}
		return entries, parts, err
	}
	if f.Path == Stdio {
		return nil
	}
	earlier, parts, err := list()
	if !slices.ContainsFunc(parts, func(p Part) bool { return !p.looksFinished(ctx, f) }) {
		return err
	}
	var deadline time.Time
	for err == nil && earlier != nil {
		if err := holdStill(ctx, earlier); err != nil {
			return err
		}
		now, parts, err := list()
		if len(parts) == 0 {
			return err
		}
		i := firstUnsettled(parts[0].store, earlier, now)
		if i < 0 && err == nil {
			return checkUploads(ctx, f, parts)
		}
		switch {
		case err != nil:
			return err
		case deadline.IsZero():
			deadline = time.Now().Add(patience)
			pace.Notice(ctx, "waiting for "+parts[i].Name+", which is still being written")
		case time.Now().After(deadline):
			return &fault.Error{Msg: parts[i].Name + " is still being written, so nothing of it was read", Fix: "run again once it is complete and closed"}
		}
		earlier = now
		if err := pace.Sleep(ctx, poll); err != nil {
			return err
		}
	}
	return err
}

// looksFinished reports whether a file need not be watched, unless the user asks for that:
// it is closed, ends its last line, and was written in one go. One that is large shows a writer by changing while it is read.
func (p Part) looksFinished(ctx context.Context, f File) bool {
	const oneGo, large = 20 * time.Millisecond, 4 << 20
	if p.entry.Uploaded {
		return false
	}
	closed, took := storage.Closed(p.entry)
	if !closed || took > oneGo && p.Size() < large || p.Size() == 0 || os.Getenv(QuietVariable) != "" {
		return false
	}
	if !p.HasLines(f) {
		return true
	}
	ended, _ := p.Breaks(ctx, p.Size()) // an error means that it has changed
	return ended
}

func (p Part) isRegular() bool {
	info, err := os.Stat(p.entry.Path)
	return err == nil && info.Mode().IsRegular()
}

// MayBeUploading reports whether the part has changed so lately that an upload of it may only have stalled.
func (p Part) MayBeUploading() bool {
	return p.entry.Uploaded && time.Since(p.entry.Modified) < time.Hour
}

// uploadPause is how long an upload that has stopped in the middle of a line, or at the end of a block, is expected to go on.
const uploadPause = 10 * time.Minute

// endsABlock reports whether a size is one at which an upload stalls. Programs send whole
// pages of memory, except that OpenSSH sends 255 KB at a time.
func endsABlock(size int64) bool { return size > 0 && (size%4096 == 0 || size%(255<<10) == 0) }

// hasPaused reports whether the part is an upload of lines that has only paused, as far as can be told.
func (p Part) hasPaused(ctx context.Context, f File) bool {
	if !p.entry.Uploaded || !p.HasLines(f) || time.Since(p.entry.Modified) > uploadPause || os.Getenv(QuietVariable) != "" {
		return false
	}
	tail, err := p.Tail(ctx, 2) // a line break in UTF-16 has a zero byte
	return err != nil || !bytes.ContainsAny(tail, "\r\n") || endsABlock(p.Size())
}

// checkUploads fails if one of the parts has only paused.
func checkUploads(ctx context.Context, f File, parts []Part) error {
	for _, p := range parts {
		if p.hasPaused(ctx, f) {
			return &fault.Error{
				Msg: p.Name + " is new and stops in the middle of a line or at the end of a block, so its upload may not have ended",
				Fix: "run again once it has, or ten minutes after its last change; if the sender ends no file with a line break, set " + QuietVariable + " to its longest pause",
			}
		}
	}
	return nil
}

// Tail returns up to n of the part's last bytes.
func (p Part) Tail(ctx context.Context, n int64) (tail []byte, err error) {
	err = p.read(ctx, func(r io.ReaderAt) (err error) {
		from := max(p.Size()-n, 0)
		tail, err = io.ReadAll(io.NewSectionReader(r, from, p.Size()-from))
		return err
	})
	return tail, err
}
