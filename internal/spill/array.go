package spill

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"unsafe"
)

// pageBytes is how much of an Array is read or written at a time.
const pageBytes = 4 << 10

// A Space holds the files of some arrays and maps. Neither it nor they are safe for concurrent use.
//
// Their methods return no errors. Once the disk has failed, they give zeros in the place of
// what was lost, so check Err before acting on anything that they have given.
type Space struct {
	dir   string
	files []*os.File
	err   error
}

// NewSpace returns a Space that overflows into dir.
func NewSpace(dir string) *Space { return &Space{dir: dir} }

// Err returns the first failure of the disk.
func (s *Space) Err() error { return s.err }

func (s *Space) fail(err error) {
	if s.err == nil {
		s.err = errNoRoom(s.dir, err)
	}
}

// Close frees the disk space.
func (s *Space) Close() (err error) {
	for _, f := range s.files {
		err = cmp.Or(err, f.Close())
	}
	s.files = nil
	return err
}

// An Array is a slice that keeps only some of its pages in memory. An element is zero until it is set.
// Neighbouring elements are quick to reach, and a distant one may cost a read and a write.
type Array[T any] struct {
	space *Space
	file  *os.File
	// cache has page n at n modulo mostPages, if at all.
	cache     []page[T]
	mostPages int
	perPage   int
	length    int
}

type page[T any] struct {
	number   int
	elements []T
	dirty    bool
}

// NewArray returns an empty Array that takes about that many bytes of memory at most.
// T must be made of booleans and sized numbers alone.
func NewArray[T any](s *Space, memory int) *Array[T] {
	var zero T
	if binary.Size(zero) <= 0 || unsafe.Sizeof(zero) > pageBytes {
		panic(fmt.Sprintf("spill: a %T cannot be kept on disk", zero))
	}
	return &Array[T]{space: s, mostPages: max(memory/pageBytes, 1), perPage: pageBytes / int(unsafe.Sizeof(zero))}
}

// Len returns one more than the highest index that has been set.
func (a *Array[T]) Len() int { return a.length }

// Get returns element i.
func (a *Array[T]) Get(i int) (v T) {
	if i >= a.length {
		return v
	}
	return a.page(i / a.perPage).elements[i%a.perPage]
}

// Set changes element i, and lengthens the array if it must.
func (a *Array[T]) Set(i int, v T) {
	p := a.page(i / a.perPage)
	p.elements[i%a.perPage], p.dirty = v, true
	a.length = max(a.length, i+1)
}

// Append adds an element, and returns its index.
func (a *Array[T]) Append(v T) int {
	a.Set(a.length, v)
	return a.length - 1
}

// page brings page n into memory, where it stays until the next call.
func (a *Array[T]) page(n int) *page[T] {
	place := n % a.mostPages
	for len(a.cache) <= place {
		a.cache = append(a.cache, page[T]{number: -1})
	}
	p := &a.cache[place]
	if p.number == n {
		return p
	}
	if p.elements == nil {
		p.elements = make([]T, a.perPage)
	}
	if p.dirty {
		a.write(p)
	}
	p.number, p.dirty = n, false
	a.read(p)
	return p
}

func (p *page[T]) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&p.elements[0])), len(p.elements)*int(unsafe.Sizeof(p.elements[0])))
}

func (a *Array[T]) write(p *page[T]) {
	if a.file == nil {
		file, err := Temp(a.space.dir)
		if err != nil {
			a.space.fail(err)
			return
		}
		a.file, a.space.files = file, append(a.space.files, file)
	}
	if _, err := a.file.WriteAt(p.bytes(), int64(p.number)*pageBytes); err != nil {
		a.space.fail(err)
	}
}

func (a *Array[T]) read(p *page[T]) {
	clear(p.elements)
	if a.file == nil || p.number*a.perPage >= a.length || a.space.err != nil {
		return
	}
	if _, err := a.file.ReadAt(p.bytes(), int64(p.number)*pageBytes); err != nil && err != io.EOF {
		a.space.fail(err)
	}
}

// Records keeps strings of bytes, each to be read back by its place. No place is 0.
type Records struct{ bytes *Array[byte] }

// NewRecords returns empty Records that take about that many bytes of memory at most.
func NewRecords(s *Space, memory int) *Records {
	r := &Records{NewArray[byte](s, memory)}
	r.bytes.length = 1
	return r
}

// Add keeps a copy of a record, and returns its place.
func (r *Records) Add(record []byte) (place int64) {
	place = int64(r.bytes.length)
	var size [4]byte
	binary.LittleEndian.PutUint32(size[:], uint32(len(record)))
	r.write(size[:])
	r.write(record)
	return place
}

func (r *Records) write(b []byte) {
	for a := r.bytes; len(b) > 0; {
		p := a.page(a.length / pageBytes)
		n := copy(p.elements[a.length%pageBytes:], b)
		p.dirty, a.length, b = true, a.length+n, b[n:]
	}
}

// Get returns a copy of the record at a place.
func (r *Records) Get(place int64) []byte {
	var size [4]byte
	r.read(size[:], int(place))
	if r.bytes.space.err != nil {
		return nil
	}
	record := make([]byte, binary.LittleEndian.Uint32(size[:]))
	r.read(record, int(place)+len(size))
	return record
}

func (r *Records) read(b []byte, from int) {
	for len(b) > 0 {
		n := copy(b, r.bytes.page(from / pageBytes).elements[from%pageBytes:])
		b, from = b[n:], from+n
	}
}
