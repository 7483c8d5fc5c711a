package format

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/fault"
)

const (
	// Compressed content may unzip to this size, or to maxUnzipRatio times its own.
	freeUnzipBytes = 256 << 20
	maxUnzipRatio  = 250

	fixEncoding = "name the file's encoding, such as encoding: windows-1252 (--encoding for copy)"
)

// CheckUnzipped refuses content that grows out of all proportion when it is unzipped.
func (f File) CheckUnzipped(size uint64) error {
	if size <= max(freeUnzipBytes, maxUnzipRatio*uint64(f.Size)) {
		return nil
	}
	return f.Errorf(0, "the file unzips to more than the limit of %d MB or %d times its size", freeUnzipBytes>>20, maxUnzipRatio)
}

// Bytes returns the content from its start, unzipped.
func (f File) Bytes() io.Reader {
	raw := io.NewSectionReader(f.Content, 0, f.Size)
	if !f.Gzip {
		return raw
	}
	return &unzipper{file: f, raw: bufio.NewReaderSize(raw, 64<<10)}
}

type unzipper struct {
	file  File
	raw   io.Reader
	gzip  *gzip.Reader
	total uint64
}

func (u *unzipper) Read(p []byte) (n int, err error) {
	if u.gzip == nil {
		u.gzip, err = gzip.NewReader(u.raw)
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
	}
	if err == nil {
		n, err = u.gzip.Read(p)
	}
	if err != nil && err != io.EOF {
		return n, u.file.Damaged("gzip file", err)
	}
	u.total += uint64(n)
	return n, cmp.Or(u.file.CheckUnzipped(u.total), err)
}

// Damaged explains why a library could not read the file. A fault of the
// storage beneath it is passed on as it is.
func (f File) Damaged(what string, err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return e
	}
	return f.Errorf(0, "this is not a complete %s: %v", what, err).WithFix("check the file's format, and that all of it has arrived")
}

// NotText reports bytes that are not valid in the file's encoding.
func (f File) NotText(line int) error {
	return f.Errorf(line, "the text is not valid %s", cmp.Or(f.Encoding, "UTF-8")).WithFix(fixEncoding)
}

// Text returns the content as UTF-8, with no byte order mark. A mark overrides
// Encoding. Content that is UTF-8 already is left for the caller to validate,
// since it knows the line.
func (f File) Text() (io.Reader, error) { return f.Decode(f.Bytes()) }

// Decode is [File.Text] for bytes that come from within the file.
func (f File) Decode(raw io.Reader) (io.Reader, error) {
	encoding, err := htmlindex.Get(cmp.Or(f.Encoding, "utf-8"))
	if err != nil {
		return nil, fault.Invalidf(fault.Pos{}, "unknown encoding %q", f.Encoding).
			WithFix("use a name such as utf-8, windows-1252, iso-8859-2, utf-16le or shift_jis")
	}
	in := bufio.NewReader(raw)
	start, err := in.Peek(len("\ufeff"))
	switch {
	case err != nil && err != io.EOF:
		return nil, err
	case bytes.HasPrefix(start, []byte("\ufeff")):
		_, err := in.Discard(len("\ufeff"))
		return in, err
	case bytes.HasPrefix(start, []byte("\xff\xfe")), bytes.HasPrefix(start, []byte("\xfe\xff")):
		f.Encoding = "UTF-16"
	case encoding == unicode.UTF8 && bytes.IndexByte(start[:min(len(start), 2)], 0) >= 0:
		return nil, f.Errorf(1, "the file holds zero bytes, so it is not text in UTF-8").
			WithFix("name the file's encoding, such as encoding: utf-16le (--encoding for copy)")
	case encoding == unicode.UTF8:
		return in, nil
	}
	return transform.NewReader(in, &strict{Transformer: unicode.BOMOverride(encoding.NewDecoder()), file: f}), nil
}

// strict fails where a decoder would put U+FFFD for bytes that it cannot read.
type strict struct {
	transform.Transformer
	file  File
	lines int
}

func (s *strict) Transform(dst, src []byte, atEOF bool) (int, int, error) {
	written, read, err := s.Transformer.Transform(dst, src, atEOF)
	good, _, replaced := bytes.Cut(dst[:written], []byte("\ufffd"))
	s.lines += bytes.Count(good, []byte("\n"))
	if replaced {
		return len(good), read, s.file.NotText(s.lines + 1)
	}
	return written, read, err
}

// CountLines counts the line ends in b. Any of LF, CRLF and CR is one.
func CountLines(b []byte) int {
	n := bytes.Count(b, []byte("\n"))
	if bytes.IndexByte(b, '\r') >= 0 {
		n += bytes.Count(b, []byte("\r")) - bytes.Count(b, []byte("\r\n"))
	}
	return n
}

// LinesBeforeInvalid counts the line ends before the first byte of b that is not UTF-8.
func LinesBeforeInvalid(b []byte) int {
	valid := 0
	for valid < len(b) {
		r, size := utf8.DecodeRune(b[valid:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		valid += size
	}
	return CountLines(b[:valid])
}
