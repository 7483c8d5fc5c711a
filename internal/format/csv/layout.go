package csv

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"github.com/sluice/sluice/internal/format"
)

// delimiters are those that need no setting.
var delimiters = []string{",", ";", "\t", "|"}

// sampleBytes is how much of a file is looked at, and so the longest that titles and header can be.
const sampleBytes = 1 << 20

// A guess is one reading of the start of a file.
type guess struct {
	dialect
	rows      []format.Sampled
	header    int // index into rows
	doubtful  bool
	loose     []bool // for each row
	lastTight int    // the line of the last row that is tight
	skipped   int    // lines
}

var sepLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n"])"?[,;\t|]*[\r\n]`)

// detect finds the delimiter among the candidates, and the header, from the start of a file.
func detect(f format.File, start []byte, candidates []string) (guess, error) {
	skip := max(f.HeaderRow-1, 0)
	if m := sepLine.FindSubmatch(start); m != nil {
		candidates, skip = []string{string(m[1])}, max(skip, 1)
	}
	if f.Delimiter != "" {
		candidates = []string{f.Delimiter}
	}
	var guesses []guess
	absent := 0
	for _, d := range candidates {
		if !bytes.Contains(start, []byte(d)) {
			absent++
			if absent > 1 {
				continue // it would give one column, as the other did
			}
		}
		// The spaces belong to the layout only if the header and every row have them.
		g := sample(f, start, dialect{d, true}, skip)
		switch {
		case len(g.rows) > 0 && !slices.Contains(g.loose, true):
			g.spaced = false // the other reading would be the same
		case g.width() < 2 || !g.loose[g.header] || g.lastTight >= g.rows[g.header].Line:
			g = sample(f, start, dialect{d, false}, skip)
		}
		guesses = append(guesses, g)
	}
	slices.SortStableFunc(guesses, better)
	switch best := guesses[0]; {
	case len(guesses) > 1 && best.width() > 1 && better(best, guesses[1]) == 0:
		return best, f.Errorf(best.rows[0].Line, "the columns could be separated by %q or by %q", best.delimiter, guesses[1].delimiter).
			WithFix("set delimiter (--delimiter for copy)")
	case best.doubtful:
		return best, f.Doubtful(best.rows[0])
	}
	return guesses[0], nil
}

func sample(f format.File, start []byte, d dialect, skipLines int) guess {
	g, s := guess{dialect: d, skipped: skipLines}, newScanner(f, bytes.NewReader(start), d)
	for len(g.rows) < format.SampleRows {
		r, err := s.next()
		if err != nil || len(start) == sampleBytes && s.EOF && len(s.Rest) == 0 {
			break // the last row may be cut short, and the real reading meets any other fault again
		}
		if r.line <= skipLines || r.blank() {
			continue
		}
		g.rows, g.loose = append(g.rows, r.sampled()), append(g.loose, r.loose)
		if r.tight {
			g.lastTight = r.line
		}
	}
	if f.HeaderRow == 0 && !f.Headless {
		g.header, g.doubtful = format.FindHeader(g.rows)
	}
	return g
}

// better orders guesses: those that split the header first, then by how many
// rows agree with it, by how few rows are passed over, and by width.
func better(a, b guess) int {
	return cmp.Or(
		cmp.Compare(min(b.width(), 2), min(a.width(), 2)),
		cmp.Compare(b.agreement(), a.agreement()),
		cmp.Compare(a.header, b.header),
		cmp.Compare(b.width(), a.width()),
	)
}

func (g guess) width() int {
	if len(g.rows) == 0 {
		return 0
	}
	return len(g.rows[g.header].Cells)
}

func (g guess) agreement() float64 {
	if g.width() <= 1 {
		return float64(g.width())
	}
	agree := 0
	for _, r := range g.rows[g.header:] {
		if len(r.Cells) == g.width() {
			agree++
		}
	}
	return float64(agree) / float64(len(g.rows)-g.header)
}

// lay tells the records from the rest, as [format.File.Lay] does.
func (g guess) lay(f format.File) (*format.Layout, error) {
	header, below := &g.rows[g.header], g.rows[g.header+1:]
	if header.Cells == nil && !f.Headless {
		return nil, f.Errorf(header.Line, "in the header, %s", causeDamaged).WithFix("%s", fixDamaged)
	}
	// Some programs end each row with a delimiter, but not the header.
	width := len(header.Cells)
	if len(below) > 1 && !slices.ContainsFunc(below, func(r format.Sampled) bool { return len(r.Cells) != width+1 || r.Cells[width] != "" }) {
		header.Cells = append(header.Cells, "")
	}
	return f.Lay(g.rows, g.header, f.LastHeaderRow(g.rows, g.header))
}
