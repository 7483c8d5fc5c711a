package edi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/spill"
)

// A file is one input, which can be read any number of times.
type file struct {
	path, name string
	found      fs.FileInfo
	// copied holds standard input or a pipe. Other files are open only while
	// they are read, since a glob may match thousands.
	copied *os.File
	// remove frees the local copy of a blob or a compressed file.
	remove func()
}

// findFiles returns the files that it has opened even if it fails.
func findFiles(ctx context.Context, o Options) (found []*file, err error) {
	for _, part := range o.Parts {
		f, err := openFile(ctx, part, o.Stdin)
		if err != nil {
			return found, err
		}
		found = append(found, f)
	}
	return found, nil
}

func openFile(ctx context.Context, part files.Part, stdin io.Reader) (_ *file, err error) {
	f := &file{name: part.Name}
	f.path, f.remove, err = part.Local(ctx, "")
	if err != nil {
		return nil, err
	}
	if err := f.find(stdin); err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		return nil, errors.Join(fault.Invalidf(fault.Pos{}, "cannot read %s: %v", f.name, err), f.close())
	}
	return f, nil
}

func (f *file) close() error {
	f.remove()
	if f.copied == nil {
		return nil
	}
	return f.copied.Close()
}

func (f *file) find(stdin io.Reader) (err error) {
	in := stdin
	if f.path != files.Stdio {
		opened, err := os.Open(f.path)
		if err != nil {
			return err
		}
		defer opened.Close()
		f.found, err = opened.Stat()
		if err != nil || f.found.Mode().IsRegular() {
			return err
		}
		in = opened
	}
	if f.copied, err = spill.Temp(""); err != nil {
		return err
	}
	_, err = io.Copy(f.copied, in)
	if err == nil {
		f.found, err = f.copied.Stat()
	}
	return err
}

// read passes the file's content to use. It fails if the file is not as it was
// found, since its envelope may then no longer be what was checked.
func (f *file) read(use func(io.Reader) error) (err error) {
	opened := f.copied
	if opened == nil {
		if opened, err = os.Open(f.path); err != nil {
			return err
		}
		defer opened.Close()
	}
	unchanged := func() error {
		now, err := opened.Stat()
		if err == nil && (now.Size() != f.found.Size() || !now.ModTime().Equal(f.found.ModTime())) {
			return fmt.Errorf("%s changed while it was being read; run again once it is complete", f.name)
		}
		return err
	}
	if err := unchanged(); err != nil {
		return err
	}
	if err := use(io.NewSectionReader(opened, 0, f.found.Size())); err != nil {
		return err
	}
	return unchanged()
}

// trailer matches the end of an interchange, in any separators.
var trailer = regexp.MustCompile(`(UNZ|IEA)[^0-9A-Za-z][0-9]+[^0-9A-Za-z].{0,30}[^0-9A-Za-z][\s\x00\x1A]*$`)

// WithoutHalfUploaded leaves out the files that a partner may still be sending: those that are new, and do not end an interchange.
// Such a file is no fault of the partner's, and must not be answered as one. If it stays so, it is a reject in time.
func WithoutHalfUploaded(ctx context.Context, parts []files.Part) (whole []files.Part, err error) {
	const enough = 1 << 10
	for _, p := range parts {
		if p.MayBeUploading() && !strings.HasSuffix(p.Name, ".gz") {
			tail, err := p.Tail(ctx, enough)
			// A wrapped line may break anywhere, but a line break may be the terminator too.
			unwrapped := bytes.Map(func(r rune) rune {
				if r == '\r' || r == '\n' || r == 0 {
					return -1
				}
				return r
			}, tail)
			if err != nil && !errors.Is(err, storage.ErrChanged) {
				return nil, err
			}
			if err != nil || !trailer.Match(tail) && !trailer.Match(unwrapped) {
				continue
			}
		}
		whole = append(whole, p)
	}
	return whole, nil
}
