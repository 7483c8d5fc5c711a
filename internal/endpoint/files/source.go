package files

import (
	"context"
	"errors"
	"io"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
)

// maxHeld is how many parts stay open from start to end. The rest are opened
// again for each scan, and must not have changed.
const maxHeld = 32

type source struct {
	place  endpoint.Place
	parts  []*openPart
	schema data.Schema
	// named is set if the job lists the columns by their paths.
	named bool
	// unset has the columns that are left unset in the rows of a file that lacks them.
	unset map[int]bool
	// made has what a transform made of the parts.
	made storage.Shelf
}

// LeaveMissingUnset has a source of files give unset for a column that one of them
// lacks, just as if that file were loaded by itself. That does not go for a column
// which the filter may read, since its rows could not be judged. Any other source stays as it is.
func LeaveMissingUnset(s endpoint.Source, filter string) {
	files, ok := s.(*source)
	if !ok || files.named {
		return
	}
	files.unset = map[int]bool{}
	for c, f := range files.schema {
		files.unset[c] = !mentions(filter, f.Name)
	}
}

// mentions reports whether a name stands in a formula, other than within a longer word.
func mentions(formula, name string) bool {
	return formula != "" && regexp.MustCompile(`(?i)(^|[^\pL\pN_'])`+regexp.QuoteMeta(name)+`($|[^\pL\pN_'])`).MatchString(formula)
}

// An openPart is a part whose columns are known.
type openPart struct {
	Part
	codec   codec
	options format.Options
	note    func(string)
	// unzip is set if it is compressed, and is not read that way.
	unzip    bool
	rejected *fault.Error   // why the transform failed, if it did
	held     storage.Object // or nil
	table    *format.Table
	// columns has its own index for each column of the source that it has.
	columns map[int]int
	// constants has the value of each column of the source that one of its partitions gives.
	partitions []partition
	constants  map[int]data.Value
}

func (p *openPart) has(column int) bool {
	_, inFile := p.columns[column]
	_, inFolder := p.constants[column]
	return inFile || inFolder
}

// NotFound returns the error for a file, folder or pattern that lists no parts.
func (f File) NotFound() error {
	name := bare(f.Name)
	if f.IsFolder() || storage.IsPattern(name) {
		return fault.Invalidf(fault.Pos{}, "no file matches %s", name)
	}
	return fault.Invalidf(fault.Pos{}, "cannot read %s: no such file", name)
}

// Open returns one source over the parts, in their order. Its columns are all
// of theirs, matched by name. stdin serves the path [Stdio].
//
// With no parts, the error says that there is no such file.
func Open(ctx context.Context, f File, parts []Part, stdin io.Reader) (endpoint.Source, error) {
	if len(parts) == 0 {
		return nil, f.NotFound()
	}
	place, err := PlaceOf(f)
	if err != nil {
		return nil, err
	}
	s := &source{place: place, named: len(f.Columns) > 0}
	err = s.addParts(f, parts)
	if err == nil && f.Transform != nil {
		err = s.transform(ctx, f, stdin)
	} else if err == nil {
		err = s.describe(ctx, stdin)
	}
	if err == nil && s.parts == nil {
		err = f.NotFound()
	}
	if err == nil {
		err = s.unite(f.Columns)
	}
	if err == nil {
		err = s.checkRejected()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// PlaceOf names the path, whichever files it matches now.
func PlaceOf(f File) (endpoint.Place, error) {
	store, path, err := f.Stores.For(f.Path)
	if err != nil {
		return endpoint.Place{}, err
	}
	return endpoint.Place{Store: store.Address(path)}, nil
}

func (s *source) addParts(f File, parts []Part) error {
	for _, part := range parts {
		if err := s.add(f, part); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) add(f File, part Part) (err error) {
	name, _ := f.formatAt(part.entry.Path)
	codec := codecs[name]
	if codec.open == nil && isMarker(part.Name) && !isMarker(f.Name) {
		f.note(part.Name + " is left out, as another program's marker")
		return nil
	} else if codec.open == nil {
		return unknownFormat("read", part.Name, name)
	}
	p := &openPart{Part: part, codec: codec, note: f.Note, partitions: partitionsOf(bare(f.Name), part.Name), unzip: part.gzip && codec.seeks}
	if p.options, err = f.options(name); err != nil {
		return err
	}
	if part.IsChunk() && f.HeaderRow == "" && f.FooterRows == nil {
		p.options.HeaderRow, p.options.FooterRows = 1, new(0) // nothing about it is in doubt, whatever its rows look like
	}
	s.parts = append(s.parts, p)
	return nil
}

// describe learns the columns of each part.
func (s *source) describe(ctx context.Context, stdin io.Reader) (err error) {
	for i, p := range s.parts {
		if i < maxHeld {
			p.held, err = p.open(ctx, stdin)
		}
		if err == nil {
			err = p.describe(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *openPart) describe(ctx context.Context) error {
	return p.use(ctx, func(f format.File) (err error) {
		p.table, err = p.codec.open(f)
		return err
	})
}

// isMarker reports whether a file is named as those are that programs keep beside their data, such as _manifest.
func isMarker(name string) bool {
	return strings.HasPrefix(path.Base(name), "_") && path.Ext(name) == ""
}

func (f File) note(text string) {
	if f.Note != nil {
		f.Note(text)
	}
}

func (p *openPart) open(ctx context.Context, stdin io.Reader) (object storage.Object, err error) {
	if p.store == nil {
		object, err = storage.Keep(stdin)
	} else {
		object, err = p.store.Open(p.entry)
	}
	if err != nil || !p.unzip {
		return object, unreadable(p.Name, err)
	}
	defer object.Close()
	return storage.Keep(p.file(ctx, object, true).Bytes())
}

// use hands the content to a format. A file that changes meanwhile is an
// error whatever the format made of it, since its last row may be half of one.
func (p *openPart) use(ctx context.Context, read func(format.File) error) (err error) {
	object := p.held
	if object == nil {
		if object, err = p.open(ctx, nil); err != nil {
			return err
		}
		defer object.Close()
	}
	f := p.file(ctx, object, p.gzip && !p.unzip)
	f.Options, f.Note = p.options, p.note
	err = read(f)
	if errors.Is(err, format.ErrStopped) {
		return err
	}
	if changed := object.Check(); changed != nil {
		return changed
	}
	return err
}

func (s *source) Place() endpoint.Place { return s.place }

func (s *source) Features() endpoint.SourceFeatures {
	return endpoint.SourceFeatures{}
}
func (s *source) Schema() data.Schema { return s.schema }

func (s *source) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		err := s.checkPresent(scan.Columns)
		for i := 0; i < len(s.parts) && err == nil; i++ {
			err = s.read(ctx, s.parts[i], scan.Columns, yield)
		}
		if err != nil && !errors.Is(err, format.ErrStopped) {
			yield(nil, err)
		}
	}
}

func (s *source) read(ctx context.Context, p *openPart, columns []int, yield func(*data.Batch, error) bool) error {
	if p.rejected != nil {
		if !yield(p.rejectBatch(len(columns)), nil) {
			return format.ErrStopped
		}
		return nil
	}
	var own []int // each once
	for _, c := range columns {
		if i, ok := p.columns[c]; ok && !slices.Contains(own, i) {
			own = append(own, i)
		}
	}
	return p.use(ctx, func(f format.File) error {
		return p.table.Each(f, own, func(b *data.Batch) error {
			if !yield(s.align(p, b, own, columns), nil) {
				return format.ErrStopped
			}
			return nil
		})
	})
}

func (s *source) Close() (err error) {
	for _, p := range s.parts {
		if p.held != nil {
			err = errors.Join(err, p.held.Close())
		}
	}
	return errors.Join(err, s.made.Close())
}
