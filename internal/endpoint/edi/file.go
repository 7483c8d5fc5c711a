package edi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/sluice/sluice/internal/endpoint/files"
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
		f := &file{name: part.Name}
		if f.path, f.remove, err = part.Local(ctx, ""); err != nil {
			return found, err
		}
		found = append(found, f)
		if err := f.find(o.Stdin); err != nil {
			if failed, ok := errors.AsType[*fs.PathError](err); ok {
				err = failed.Err
			}
			return found, fault.Invalidf(fault.Pos{}, "cannot read %s: %v", f.name, err)
		}
	}
	return found, nil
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
