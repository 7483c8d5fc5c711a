package csv

import (
	"bytes"
	"io"

	"github.com/sluice/sluice/internal/format"
)

// joinsRows reports whether a record of several lines is more likely several
// records, of which one starts a value with a quote and a later one ends with one.
func joinsRows(raw []byte, delimiter string, width int) bool {
	if width < 2 || bytes.Count(raw, []byte(`"`)) != 2 {
		return false
	}
	lines := bytes.FieldsFunc(raw, func(c rune) bool { return c == '\n' || c == '\r' })
	numbers := make([]int, width)
	for _, line := range lines {
		cells := bytes.Split(line, []byte(delimiter))
		// Prose has a space after its commas.
		if len(cells) != width || delimiter != "\t" && bytes.Contains(line, []byte(delimiter+" ")) {
			return false
		}
		for c, cell := range cells {
			if bytes.ContainsAny(cell, "0123456789") {
				numbers[c]++
			}
		}
	}
	aligned := false
	for _, n := range numbers {
		aligned = aligned || n == len(lines)
	}
	return len(lines) > 1 && (delimiter != "," || aligned || len(lines) > 2 && width > 2)
}

// tailBytes is enough for the last rows of any file that has a footer.
const tailBytes = 4 << 10

// A tail keeps the end of what is read through it.
type tail struct {
	in    io.Reader
	bytes []byte
}

func (t *tail) Read(p []byte) (int, error) {
	n, err := t.in.Read(p)
	fresh := p[max(n-tailBytes, 0):n]
	kept := t.bytes[max(len(t.bytes)+len(fresh)-tailBytes, 0):]
	t.bytes = append(append(t.bytes[:0], kept...), fresh...)
	return n, err
}

// endOf returns the last text of a file that starts as given, if that needs no reading of the whole.
func endOf(f format.File, start []byte) (text []byte, ok bool) {
	if len(start) < sampleBytes {
		return start, true
	}
	if f.Gzip || f.Encoding != "" {
		return nil, false
	}
	text, err := io.ReadAll(io.NewSectionReader(f.Content, f.Size-tailBytes, tailBytes))
	return text, err == nil && bytes.IndexByte(text, 0) < 0 // UTF-16 has zeros
}

// lastRows returns those of a file that ends with that text.
func (t *table) lastRows(f format.File, text []byte) []format.Sampled {
	// The text may start within a quote, so it is split without regard to them. That is near enough to tell whether to look closer.
	rough := f
	rough.Quote = format.NoQuote
	text = bytes.TrimRight(text[max(len(text)-tailBytes, 0):], "\r\n"+t.delimiter)
	lines := bytes.SplitAfter(text, []byte("\n"))
	text = bytes.ToValidUTF8(bytes.Join(lines[max(len(lines)-2*format.EndRows, 0):], nil), nil)
	s := newScanner(rough, bytes.NewReader(bytes.ReplaceAll(text, []byte(`"`), nil)), t.dialect)
	var end []format.Sampled
	for rec, err := s.next(); err == nil; rec, err = s.next() {
		if !rec.blank() {
			end = append(end, rec.sampled().Widened(len(t.Names)))
		}
	}
	return end[max(len(end)-format.EndRows, 0):]
}

// findSubtotals reads the whole file for them, if its start or its last rows give cause.
func (t *table) findSubtotals(f format.File, start []byte, end []format.Sampled) error {
	first := t.FirstRows
	if _, below, _ := bytes.Cut(start, []byte("\n")); format.MentionsTotal(below) {
		first = func(visit func(format.Sampled)) error { return t.each(f, bytes.NewReader(start), visit) }
	}
	if !t.ShowsSubtotals(first, end) {
		return nil
	}
	return f.FindSubtotals(t.Layout, t.pass(f))
}

func (t *table) pass(f format.File) format.Pass {
	return func(visit func(format.Sampled)) error {
		text, err := f.Text()
		if err != nil {
			return err
		}
		return t.each(f, text, visit)
	}
}

// each visits the rows of a text that lie below the header.
func (t *table) each(f format.File, text io.Reader, visit func(format.Sampled)) error {
	for s := newScanner(f, text, t.dialect); ; {
		rec, err := s.next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if rec.line > t.Top && !rec.blank() {
			visit(rec.sampled())
		}
	}
}
