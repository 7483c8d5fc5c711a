package engine

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/loads"
)

// A chunk is named as chunk-NUMBER-PRODUCER.FORMAT, and those of one producer appear in the order of their names.

// chunkOf returns a chunk's number, and all else in its name, which is the same for one producer's.
func chunkOf(name string) (number, producer string) {
	folder, base := path.Split(name)
	number, rest, _ := strings.Cut(strings.TrimPrefix(base, "chunk-"), "-")
	return number, folder + rest
}

// spent returns the chunks that were taken whole, by every shard, and have been kept for the retention since.
// The last file stays, for each run to be planned against.
func (in fileIntake) spent() (spent []File) {
	for _, f := range in.Once[:len(in.Once)-1] {
		l := in.book.Lineage(f.Name).Current
		switch {
		case l != nil && l.Clean && l.Stage == loads.Done:
			if f.Chunk && time.Since(l.Began) > in.Plan.Job.From.Retention {
				spent = append(spent, f)
			}
		case in.keyed() && !in.isCovered(f):
			return spent // when it is read again, so must be the files after it
		}
	}
	return spent
}

// pruneChunks replaces the records of each producer's chunks that are done and gone with that of its last.
func (in fileIntake) pruneChunks(ctx context.Context) error {
	present, newest := map[string]bool{}, ""
	for _, f := range in.Once {
		present[f.Name] = true
		if number, _ := chunkOf(f.Name); f.Chunk {
			newest = max(newest, number)
		}
	}
	gone := map[string][]*loads.Load{} // by producer
	for _, l := range in.book.All() {
		number, producer := chunkOf(l.File.Name)
		done := l.File.Digest == chunkDigest && l.Clean && l.Stage == loads.Done && (l.Forgotten || !l.Append)
		// A listing may end early, so a later chunk may still be there.
		if done && in.book.IsOwn(l) && !present[l.File.Name] && number < newest {
			gone[producer] = append(gone[producer], l)
		}
	}
	var last, pruned []*loads.Load
	for _, of := range gone {
		if len(of) < 2 {
			continue
		}
		slices.SortFunc(of, func(a, b *loads.Load) int { return strings.Compare(b.File.Name, a.File.Name) })
		of[0].Covers = true
		last, pruned = append(last, of[0]), append(pruned, of[1:]...)
	}
	if err := in.book.Save(ctx, last...); err != nil {
		return err
	}
	return in.book.Remove(ctx, pruned)
}

// isCovered reports whether a chunk has no record because it was taken, removed and pruned. Somebody has put it back.
func (in fileIntake) isCovered(f File) bool {
	if !f.Chunk || in.book.Lineage(f.Name).Current != nil {
		return false
	}
	number, producer := chunkOf(f.Name)
	return slices.ContainsFunc(in.book.Covering(), func(l *loads.Load) bool {
		upTo, of := chunkOf(l.File.Name)
		return of == producer && number < upTo && l.Stage == loads.Done
	})
}
