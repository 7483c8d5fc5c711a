package format

import (
	"bytes"
	"io"
)

// A Window is the part of a stream that a parser is looking at. The parser
// takes one whole item from Rest or, if Rest ends too soon, calls Fill and
// starts that item again.
type Window struct {
	File
	// Rest is what has been read and not yet taken. The parser shortens it.
	Rest []byte
	// EOF is set once Rest reaches to the end of the stream.
	EOF bool

	in  io.Reader
	buf []byte
}

// NewWindow returns an empty Window on in, which is text of the file.
func NewWindow(f File, in io.Reader) Window {
	size := 64 << 10
	if known, ok := in.(*bytes.Reader); ok {
		size = min(size, known.Len()+1) // a folder may have thousands of small files
	}
	return Window{File: f, in: in, buf: make([]byte, size)}
}

// Fill reads more, and overwrites what was taken. line is where Rest starts.
func (w *Window) Fill(line int) error {
	if len(w.Rest) > MaxRowBytes {
		return w.TooLong(line).WithFix("look for a quote that opens in it and is never closed")
	}
	// Doubling means that a long item is started again only a few times.
	if len(w.Rest) > len(w.buf)/2 {
		w.buf = make([]byte, min(2*len(w.buf), MaxRowBytes+4096))
	}
	n := copy(w.buf, w.Rest)
	for n < len(w.buf) && !w.EOF {
		read, err := w.in.Read(w.buf[n:])
		n, w.EOF = n+read, err == io.EOF
		if err != nil && !w.EOF {
			return err
		}
	}
	w.Rest = w.buf[:n]
	return nil
}
