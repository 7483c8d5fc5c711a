package engine

import (
	"strings"

	"github.com/sluice/sluice/internal/loads"
)

// originals finds the file that one under a new name was renamed or copied from. Both keep the time of
// its last change, which sets it apart from a new delivery that happens to have the same content.
type originals struct {
	book *loads.Book
	// byDigest is made when it is first needed.
	byDigest map[string][]*loads.Load
}

// of returns the name of a file that was taken, or "". f must have its digest.
func (o *originals) of(f File) string {
	if f.Chunk || f.Messages {
		return ""
	}
	if o.byDigest == nil {
		o.byDigest = map[string][]*loads.Load{}
		for _, l := range o.book.All() {
			o.byDigest[l.File.Digest] = append(o.byDigest[l.File.Digest], l)
		}
	}
	for _, l := range o.byDigest[f.Digest] {
		if l.Stage != loads.Started && o.book.IsOwn(l) && strings.HasPrefix(l.File.Stamp, f.Version) {
			return l.File.Name
		}
	}
	return ""
}
