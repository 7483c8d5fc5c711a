package storage

import (
	"context"
	"io"
	"os"

	"github.com/sluice/sluice/internal/spill"
)

// A Shelf keeps any number of objects in one private file. The zero Shelf is empty, and has no file yet.
type Shelf struct {
	file *os.File
	size int64
}

// Put returns an object with a copy of the content, which lasts until the shelf is closed.
func (s *Shelf) Put(content []byte) (_ Object, err error) {
	if s.file == nil {
		s.file, err = spill.Temp("")
	}
	if err == nil {
		_, err = s.file.Write(content)
	}
	if err != nil {
		return nil, err
	}
	start := s.size
	s.size += int64(len(content))
	return shelved{io.NewSectionReader(s.file, start, s.size-start)}, nil
}

// Close frees the disk space.
func (s *Shelf) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

type shelved struct{ *io.SectionReader }

func (o shelved) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return o.SectionReader.ReadAt(p, offset)
}

func (shelved) Check() error { return nil }

func (shelved) Close() error { return nil }
