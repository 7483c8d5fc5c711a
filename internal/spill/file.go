// Package spill keeps working data that may outgrow memory.
//
// Data stays in memory while it is small, and beyond that goes to a file that
// only its owner can read and that does not outlive the process.
package spill

import (
	"cmp"
	"fmt"
	"os"
)

// inMemory is how much a File keeps before it turns to the disk.
const inMemory = 8 << 20

// A File is a store of blocks. It is not safe for concurrent writes.
type File struct {
	dir    string
	held   int // bytes in memory
	file   *os.File
	size   int64 // bytes in the file
	spaces []*Space
}

// A Block is a stretch of bytes in a File.
type Block struct {
	bytes  []byte // if it is in memory
	offset int64
	size   int
}

// New returns an empty File, which overflows into dir.
func New(dir string) *File { return &File{dir: dir} }

// Put stores a copy of b.
func (f *File) Put(b []byte) (Block, error) {
	if f.held+len(b) <= inMemory {
		f.held += len(b)
		return Block{bytes: append([]byte{}, b...)}, nil
	}
	var err error
	if f.file == nil {
		f.file, err = Temp(f.dir)
	}
	if err == nil {
		_, err = f.file.Write(b)
	}
	if err != nil {
		return Block{}, errNoRoom(f.dir, err)
	}
	f.size += int64(len(b))
	return Block{offset: f.size - int64(len(b)), size: len(b)}, nil
}

func errNoRoom(dir string, cause error) error {
	return fmt.Errorf("cannot keep working data in %s, which needs about as much room as the source: %w", dir, cause)
}

// Get returns a block's bytes, which the caller must not change. It reads
// into *buf where it must, so they last until buf is used again.
func (f *File) Get(b Block, buf *[]byte) ([]byte, error) {
	if b.bytes != nil {
		return b.bytes, nil
	}
	if cap(*buf) < b.size {
		*buf = make([]byte, b.size, b.size+b.size/8)
	}
	_, err := f.file.ReadAt((*buf)[:b.size], b.offset)
	return (*buf)[:b.size], err
}

// NewSpace returns a Space that is closed with the File, if not before.
func (f *File) NewSpace() *Space {
	s := NewSpace(f.dir)
	f.spaces = append(f.spaces, s)
	return s
}

// Close frees the disk space.
func (f *File) Close() (err error) {
	for _, s := range f.spaces {
		err = cmp.Or(err, s.Close())
	}
	if f.file == nil {
		return err
	}
	// Freeing a large file takes the system a while, which nobody need wait for.
	if f.size > 2*inMemory {
		go f.file.Close()
		return err
	}
	return cmp.Or(err, f.file.Close())
}
