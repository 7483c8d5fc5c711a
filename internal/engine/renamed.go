package engine

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/loads"
)

// originals finds the file that one under a new name was renamed from. A rename keeps the time of the last
// change and leaves nothing behind, which sets it apart from a new delivery with the same content.
type originals struct {
	book    *loads.Book
	present []File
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
		if l.Stage != loads.Started && o.book.IsOwn(l) && strings.HasPrefix(l.File.Stamp, f.Version) && !o.isPresent(l.File.Name, f.Version) {
			return l.File.Name
		}
	}
	return ""
}

func (o *originals) isPresent(name, version string) bool {
	return slices.ContainsFunc(o.present, func(f File) bool { return f.Name == name && f.Version == version })
}
