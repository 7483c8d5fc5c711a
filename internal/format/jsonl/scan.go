package jsonl

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

const causeSyntax = "this is not valid JSON"

// A scanner takes a file apart into rows.
type scanner struct {
	format.Window
	parser
	line int // where Rest starts

	// takeAlike takes the lines that come next, as far as they match the pattern. The visitor is not given those.
	takeAlike func() error
	pattern   pattern
	cuts      []data.Cut
}

// A visitor is given each row, while the parser holds its hits. problem is set for a line that is not JSON.
type visitor func(line int, raw []byte, problem error) error

func newScanner(f format.File, t *tree) (*scanner, error) {
	text, err := f.Text()
	return &scanner{Window: format.NewWindow(f, text), parser: parser{tree: t}, line: 1}, err
}

func (s *scanner) take(n int) []byte {
	taken := s.Rest[:n]
	s.Rest = s.Rest[n:]
	s.line += bytes.Count(taken, []byte("\n"))
	return taken
}

func (s *scanner) skip(n int64) error {
	for n > int64(len(s.Rest)) && !s.EOF {
		n -= int64(len(s.take(len(s.Rest))))
		if err := s.Fill(s.line); err != nil {
			return err
		}
	}
	s.take(int(min(n, int64(len(s.Rest)))))
	return nil
}

// next moves to the next byte that is not space, and returns it, or -1 at the end.
func (s *scanner) next() (int, error) {
	for {
		for i, c := range s.Rest {
			if !isSpace(c) {
				s.take(i)
				return int(c), nil
			}
		}
		s.take(len(s.Rest))
		if s.EOF {
			return -1, nil
		}
		if err := s.Fill(s.line); err != nil {
			return 0, err
		}
	}
}

func (s *scanner) each(at location, visit visitor) error {
	switch at.framing {
	case lines:
		return s.eachLine(visit)
	case sequence:
		for {
			if c, err := s.next(); c < 0 || err != nil {
				return err
			}
			if err := s.row(visit); err != nil {
				return err
			}
		}
	}
	err := s.skip(at.offset)
	if err == nil {
		err = s.eachItem(visit)
	}
	if err != nil || at.framing == inner {
		return err
	}
	if c, err := s.next(); c < 0 || err != nil {
		return err
	}
	return s.Errorf(s.line, "%s: more follows the array", causeSyntax)
}

func (s *scanner) eachLine(visit visitor) error {
	for parsed := 0; len(s.Rest) > 0 || !s.EOF; {
		if s.pattern.slots != nil {
			if err := s.takeAlike(); err != nil {
				return err
			}
		}
		raw, n := firstLine(s.Rest)
		if n == len(s.Rest) && !s.EOF {
			if err := s.Fill(s.line); err != nil {
				return err
			}
			continue
		}
		line, whole := s.line, s.Rest[:n]
		s.Rest, s.line = s.Rest[n:], line+1
		if !utf8.Valid(raw) {
			return s.NotText(line)
		}
		// Files that were joined end to end keep their marks.
		raw = bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\ufeff")))
		if len(raw) == 0 {
			continue
		}
		s.marking = learnEvery > 0 && parsed%learnEvery == 0
		parsed++
		problem := s.parse(raw)
		if problem == nil && s.i < len(raw) {
			s.peek()
			problem = s.expected("the end of the line")
		}
		if err := s.limit(line, problem); err != nil {
			return err
		}
		if s.marking && problem == nil {
			s.pattern.learn(&s.parser, whole, cap(whole)-cap(raw))
		}
		if err := visit(line, raw, problem); err != nil {
			return err
		}
	}
	return nil
}

// firstLine returns a line, and its length with its end.
func firstLine(b []byte) (line []byte, n int) {
	line, rest, _ := bytes.Cut(b, []byte("\n"))
	if i := bytes.IndexByte(line, '\r'); i >= 0 && i < len(line)-1 && line[i+1] != '\r' {
		return line[:i], i + 1
	}
	return line, len(b) - len(rest)
}

func (s *scanner) eachItem(visit visitor) error {
	if _, err := s.next(); err != nil {
		return err
	}
	s.take(min(len("["), len(s.Rest)))
	for separated := true; ; {
		switch c, err := s.next(); {
		case err != nil:
			return err
		case c < 0:
			return s.Errorf(s.line, "%s: the array is not closed", causeSyntax).WithFix("check that the export is complete")
		case c == ']':
			s.take(1)
			return nil
		case separated:
			if err := s.row(visit); err != nil {
				return err
			}
		case c == ',':
			s.take(1)
		default:
			return s.Errorf(s.line, "%s: a comma or ] should follow each row", causeSyntax)
		}
		separated = !separated
	}
}

// row reads a row of a document, where nothing shows how to go on after a fault.
func (s *scanner) row(visit visitor) error {
	problem := s.parse(s.Rest)
	for ; problem == errShort && !s.EOF; problem = s.parse(s.Rest) {
		if err := s.Fill(s.line); err != nil {
			return err
		}
	}
	line := s.line
	switch raw := s.take(s.i); {
	case problem == errDeep, problem == errWide:
		return s.limit(line, problem)
	case problem != nil:
		return s.Errorf(s.line, "%s: %v", causeSyntax, problem)
	case !utf8.Valid(raw):
		return s.NotText(line + format.LinesBeforeInvalid(raw))
	default:
		return visit(line, raw, nil)
	}
}

// limit returns the error for a problem that stops the whole file, or nil.
func (s *scanner) limit(line int, problem error) error {
	switch {
	case errors.Is(problem, errDeep):
		return s.TooDeep(line)
	case errors.Is(problem, errWide):
		return s.TooWide(line).WithFix(format.FixColumns)
	}
	return nil
}
