package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/loads"
)

// A File is one of a source's files.
type File struct {
	loads.File
	// Origin is what its rows call it, and Version its size and time, as version 2 of the state knew it.
	Origin, Version string
	// Lines is set if each row ends a line, and Chunk if it can never change.
	Lines, Chunk bool
	// Messages is set if it holds interchanges, whose repeats are answered and not passed over.
	Messages bool
	Content  Content
	// Grown is set if it starts with the version that was last taken. So is Torn, in its place, if that ended within a row.
	Grown, Torn bool
}

// Content is the bytes of a file.
type Content interface {
	// Digest identifies the first of them.
	Digest(ctx context.Context, size int64) (string, error)
	// Breaks reports whether a line ends just before or at that offset.
	Breaks(ctx context.Context, at int64) (bool, error)
}

// Untaken returns those of t.Once, which are all that the source has, that are yet to be read.
// t may be planned against any of them. The spent ones are past their retention, and can be removed.
//
// A file is taken when its rows have settled, as rejects too. With Resume those
// that had rejects are read again. If the transfer has a key, so is every file
// after one that is read again, since it may hold a later row for the same key.
func Untaken(ctx context.Context, t Transfer, probing bool) (untaken, spent []File, err error) {
	task := newFencedTask(t)
	task.probing = probing
	out := &output{task: task}
	m := newMemory(task, out)
	defer m.close()
	err = m.audit(t.Progress.Metered(ctx))
	err = cmp.Or(err, out.close())
	if err != nil {
		return nil, nil, err
	}
	return fileIntake{m.intake}.untaken(ctx)
}

// A fileIntake decides which files are yet to be taken.
type fileIntake struct{ *intake }

func (in fileIntake) untaken(ctx context.Context) (untaken, spent []File, err error) {
	var touched []*loads.Load
	again, originals := in.Full, &originals{book: in.book, present: in.Once}
	for _, f := range in.Once {
		if !in.Full && in.isCovered(f) {
			in.Progress.Warn(f.Origin + " was left out, as it is older than chunks of its producer that were taken and removed; rename it if it was never loaded")
			continue
		}
		line := in.book.Lineage(f.Name)
		taken, err := in.identify(ctx, &f, line)
		if err != nil {
			return nil, nil, err
		}
		last := line.Current
		if last == nil && taken == nil && !again {
			if original := originals.of(f); original != "" {
				in.Progress.Warn(f.Origin + " was left out, as it is " + original + " under another name; to load it all the same, save it again")
				continue
			}
		}
		switch {
		case taken != nil && taken.Stage == loads.HasRejects && in.Resume:
			again = again || in.keyed()
		case taken != nil && taken.Stage != loads.Started && !again:
			if taken.File.Stamp != f.Stamp && taken == last {
				taken.File.Stamp, taken.File.Digest, touched = f.Stamp, f.Digest, append(touched, taken)
			}
			continue
		case last == nil || in.appending() || again:
		case taken != nil:
			f.Skip = taken.File.Skip
			again = in.keyed() && taken.Revision > 0 && f.Skip == 0
		// The tail of a file that was cut and is whole again has come before, and later files have had the last word.
		case (f.Grown || f.Torn) && last.Stage == loads.Done && last.File.Size >= f.Longest:
			f.Skip = last.File.Rows
			if f.Torn {
				f.Skip = max(f.Skip-1, 0)
			}
		default:
			again = in.keyed()
		}
		untaken = append(untaken, f)
	}
	if in.probing {
		return untaken, nil, nil
	}
	err = in.save(ctx, append(touched, in.forgetAbsent()...))
	if err != nil || in.Plan.Job.From.Retention == 0 || in.Full || in.load.Shard.Index > 0 {
		return untaken, nil, err
	}
	return untaken, in.spent(), in.pruneChunks(ctx)
}

// identify completes a file's description, and returns the load that it is the same as, if any.
func (in fileIntake) identify(ctx context.Context, f *File, line loads.Lineage) (_ *loads.Load, err error) {
	last := line.Current
	if last != nil {
		f.Label, f.Longest = last.File.Label, last.File.Longest
		if last.File.Size > f.Size {
			f.Longest = max(f.Longest, last.File.Size)
		}
	}
	switch {
	case last != nil && last.File.Stamp == f.Stamp && last.File.Digest != "":
		f.Digest = last.File.Digest
	case f.Chunk:
		f.Digest = chunkDigest
	default:
		if f.Digest, err = f.Content.Digest(ctx, f.Size); err != nil {
			return nil, err
		}
	}
	if last != nil && (last.File.Digest == f.Digest || isOldVersion(last, f)) {
		return last, nil
	}
	for _, l := range slices.Concat(line.Own, line.Others) {
		// With a key, the file's last version has the last word, even if it is an earlier one again.
		counts := in.appending() || last == nil
		if counts && l.File.Digest == f.Digest && l.Stage != loads.Started && (in.book.IsOwn(l) || l.By.Rules == in.book.Rules) {
			return l, nil
		}
	}
	if given, err := in.given(ctx, f.File, loads.Content{}); err != nil || given == endpoint.All {
		return &loads.Load{Stage: loads.Done}, err
	}
	if last == nil || last.File.Digest == "" || last.File.Size >= f.Size {
		return nil, nil
	}
	start, err := f.Content.Digest(ctx, last.File.Size)
	if err != nil || start != last.File.Digest {
		return nil, err
	}
	breaks, err := f.Content.Breaks(ctx, last.File.Size)
	f.Torn = f.Lines && !breaks && last.File.Size > 0
	f.Grown = !f.Torn
	return nil, err
}

// beginFiles records that the files of a transfer that is no append are started.
func (in *intake) beginFiles(ctx context.Context) error {
	var begun []*loads.Load
	for _, f := range in.Once {
		l := in.book.Lineage(f.Name).Current
		if l == nil {
			l = in.book.Begin(in.Run, f.File, loads.Content{})
		} else if l.File.Digest != f.Digest {
			in.book.Revise(l)
		}
		l.Run, l.File, l.Stage, l.Append, l.Began = in.Run, f.File, loads.Started, false, time.Now().UTC()
		in.taking[f.Origin], begun = l, append(begun, l)
	}
	return in.book.Save(ctx, begun...)
}

// reopenFiles has every file read again, as the destination has lost rows.
func (in *intake) reopenFiles(ctx context.Context) error {
	if in == nil || in.Once == nil {
		return nil
	}
	var reopened []*loads.Load
	for _, l := range in.book.All() {
		// An append must be able to tell which of the rows are still there.
		if l.File.Name != "" && l == in.book.Lineage(l.File.Name).Current && (!l.Append || !l.Forgotten || l.Seed != uuid.Nil) {
			l.Stage, l.File.Skip, reopened = loads.Started, 0, append(reopened, l)
		}
	}
	return in.book.Save(ctx, reopened...)
}

// The rows of a file are listed while it may come again with more of them.
// keptAbsent is how long that goes on once it has left its folder.
const keptAbsent = 35 * 24 * time.Hour

func (in fileIntake) forgetAbsent() (forgotten []*loads.Load) {
	present := map[string]bool{"": true}
	for _, f := range in.Once {
		present[f.Name] = true
	}
	for _, l := range listed(in.book.All()) {
		if l.Append && l.Clean && !present[l.File.Name] && time.Since(l.Began) > keptAbsent && l.By.Stream == in.book.Stream {
			l.Forgotten, forgotten = true, append(forgotten, l)
		}
	}
	return forgotten
}

// forgetChunks forgets the rows of the chunks that are done, but for those to spare.
func (in *intake) forgetChunks(spare map[string]*loads.Load) (forgotten []*loads.Load) {
	spared := tagsOf(slices.Collect(maps.Values(spare)))
	for _, l := range listed(in.book.All()) {
		if l.Append && l.Clean && l.File.Digest == chunkDigest && l.Stage == loads.Done && !spared[l.Tag()] && in.book.IsOwn(l) {
			l.Forgotten, forgotten = true, append(forgotten, l)
		}
	}
	return forgotten
}

// chunkDigest stands for that of any chunk, whose name is never used again.
const chunkDigest = "chunk"

// onceFile returns the file that is taken once under that name, or else the zero File.
func (sc *scanner) onceFile(origin string) File {
	if i := slices.IndexFunc(sc.Once, func(f File) bool { return f.Origin == origin }); i >= 0 {
		return sc.Once[i]
	}
	return File{}
}

// takenRows has, by origin, how many rows at the start of a file that has grown are still to be passed over.
type takenRows map[string]int64

func (sc *scanner) takenRows() takenRows {
	taken := takenRows{}
	for _, f := range sc.Once {
		if f.Skip > 0 {
			taken[f.Origin] = f.Skip
		}
	}
	return taken
}

func (taken takenRows) skip(b *data.Batch) *data.Batch {
	if len(taken) == 0 {
		return b
	}
	passOver := func(o data.Origin) bool {
		left := taken[o.File]
		taken[o.File] = max(left-1, 0)
		return left > 0
	}
	// A version that is passed over had no rejects, so its rows are the first.
	out := b.Take(slices.DeleteFunc(data.Span(0, b.Len()), func(i int) bool { return passOver(b.Origins[i]) }))
	out.Rejects = b.Rejects
	return out
}
