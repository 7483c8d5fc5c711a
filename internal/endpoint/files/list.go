package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/pace"
)

// A Part is one of the files that a path names.
type Part struct {
	// Name is what its rows give as their origin.
	Name string
	// Short is the end of Name, from the step with the first wildcard on. It does not depend on where the folder is.
	Short string
	// Version is its size and time, or its ETag.
	Version string

	store storage.Store // nil for standard input
	entry storage.Entry
	gzip  bool
	// digests has those that have been made, by size.
	digests *memo.Map[string]
}

// List returns the files that the path names, in the order of their names, with
// numbers in their order. None is no error.
//
// With settled, the list ends before the first file that is still being written.
func List(ctx context.Context, f File, settled bool) ([]Part, error) {
	if f.Path == Stdio {
		_, gzip := f.formatAt(Stdio)
		return []Part{{Name: f.Name, entry: storage.Entry{Path: Stdio}, gzip: gzip}}, nil
	}
	store, pattern, err := f.Stores.For(f.Path)
	if err != nil {
		return nil, err
	}
	name := bare(f.Name)
	var entries []storage.Entry
	if info, statErr := os.Stat(f.Path); f.IsFolder() || statErr == nil && info.IsDir() {
		var within string
		within, entries, err = listFolder(ctx, store, pattern)
		pattern, name = path.Join(pattern, within), strings.TrimSuffix(name, "/")+"/"+within
	} else {
		entries, err = glob(ctx, store, pattern)
	}
	if err == nil && settled && len(entries) > 0 {
		entries, err = settle(ctx, store, pattern, entries)
	}
	if err != nil {
		return nil, unreadable(name, err)
	}
	parts := make([]Part, len(entries))
	for i, e := range entries {
		_, gzip := f.formatAt(e.Path)
		parts[i] = Part{Name: fillIn(name, e.Path), Version: e.Version, store: store, entry: e, gzip: gzip, digests: new(memo.Map[string])}
		parts[i].Short = parts[i].Name[len(fixedStart(name)):]
		if settled && parts[i].hasPaused(ctx, f) {
			pace.Notice(ctx, "leaving "+parts[i].Name+" for a later run, since its upload may not have ended")
			return parts[:i], nil
		}
	}
	return parts, nil
}

// fixedStart returns the folders that a name starts with, as far as they have no wildcard.
func fixedStart(name string) string {
	if i := strings.IndexAny(name, "*?["); i >= 0 {
		name = name[:i]
	}
	return name[:strings.LastIndexByte(name, '/')+1]
}

func glob(ctx context.Context, store storage.Store, pattern string) ([]storage.Entry, error) {
	entries, err := store.Glob(ctx, pattern)
	slices.SortFunc(entries, func(a, b storage.Entry) int {
		return cmp.Or(compareNames(a.Path, b.Path), strings.Compare(a.Path, b.Path))
	})
	return entries, err
}

// compareNames puts part-9 before part-10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	for a != "" && b != "" {
		restA, restB := strings.TrimLeft(a, digits), strings.TrimLeft(b, digits)
		order := cmp.Compare(a[0], b[0])
		if len(restA) < len(a) && len(restB) < len(b) {
			x, y := strings.TrimLeft(a[:len(a)-len(restA)], "0"), strings.TrimLeft(b[:len(b)-len(restB)], "0")
			order = cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
		} else {
			restA, restB = a[1:], b[1:]
		}
		a, b = restA, restB
		if order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

// fillIn replaces the wildcards in the user's name for some files with what one of them matched.
func fillIn(name, match string) string {
	steps, matched := strings.Split(name, "/"), strings.Split(match, "/")
	first := slices.IndexFunc(steps, storage.IsPattern)
	if first < 0 {
		return name
	}
	return strings.Join(append(steps[:first], matched[max(len(matched)-len(steps)+first, 0):]...), "/")
}

// unreadable blames the job for a file that the system will not give.
func unreadable(name string, err error) error {
	if e, ok := errors.AsType[*os.PathError](err); ok {
		return fault.Invalidf(fault.Pos{}, "cannot read %s: %v", name, e.Err)
	}
	return err
}

// content is an object as a format reads it.
type content struct {
	ctx    context.Context
	object storage.Object
}

// ReadAt makes every failure a fault, which a format tells from damage to the file.
func (c content) ReadAt(p []byte, offset int64) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, fault.As(err)
	}
	n, err := c.object.ReadAt(c.ctx, p, offset)
	if err != nil && err != io.EOF {
		return n, fault.As(err)
	}
	return n, err
}

func (p Part) file(ctx context.Context, o storage.Object, gzip bool) format.File {
	return format.File{Name: p.Name, Content: content{ctx, o}, Size: o.Size(), Gzip: gzip}
}

// Local returns a plain file with the part's content: the part itself if it is
// one, or else a copy in dir. For standard input it returns [Stdio].
func (p Part) Local(ctx context.Context, dir string) (name string, remove func(), err error) {
	if p.store == nil || !p.gzip && p.store == storage.Disk {
		return p.entry.Path, func() {}, nil
	}
	object, err := p.store.Open(p.entry)
	if err != nil {
		return "", nil, unreadable(p.Name, err)
	}
	defer object.Close()
	copied, err := os.CreateTemp(dir, "part-")
	if err != nil {
		return "", nil, err
	}
	_, err = io.Copy(copied, p.file(ctx, object, p.gzip).Bytes())
	if err := cmp.Or(err, copied.Close(), object.Check()); err != nil {
		os.Remove(copied.Name())
		return "", nil, err
	}
	return copied.Name(), func() { os.Remove(copied.Name()) }, nil
}
