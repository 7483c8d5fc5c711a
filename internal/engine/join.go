package engine

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/merge"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/spill"
)

// A join sets the source's rows beside the destination's. Both are sorted into
// parts by key, so that memory holds one part at a time.
type join struct {
	*scanner
	Check
	Verdict
	source, held *side
	// checked are the columns that are compared, and amounts those that are added up.
	checked, amounts []int
	totals           []struct{ both, source, held sum }
	resolver         *resolver
	ours, theirs     []data.Value
	differs          []bool
}

func newJoin(t *task, c Check) *join {
	j := &join{scanner: &scanner{task: t, watermark: &watermark{task: t}}, Check: c, resolver: newResolver(&t.Transfer, nil), Verdict: Verdict{Columns: map[string]int64{}}}
	schema, key := t.load.Schema, t.load.Key
	for i, f := range schema {
		isKey, info := slices.Contains(key, i), t.Plan.Fields[i].Info
		// A row with no key is known by its content, of which a default is no part.
		if info.Volatile || f.Reduced || f.CreateOnly && !isKey && t.Plan.ID != "" || info.Skips && len(key) == 0 {
			j.Unchecked = append(j.Unchecked, f.Name)
			continue
		}
		j.checked = append(j.checked, i)
		if !isKey && (f.Kind == data.Decimal || f.Kind == data.Float) {
			j.amounts = append(j.amounts, i)
		}
	}
	if len(key) == 0 {
		key = j.checked
	}
	j.totals = slices.Grow(j.totals, len(j.amounts))[:len(j.amounts)]
	j.source, j.held = newSide(t.State.Dir(), schema, key), newSide(t.State.Dir(), schema, key)
	j.source.byContent, j.held.byContent = len(t.load.Key) == 0, len(t.load.Key) == 0
	j.ours, j.theirs = make([]data.Value, len(schema)), make([]data.Value, len(schema)+len(c.Identity))
	j.differs = make([]bool, len(schema))
	return j
}

func (j *join) close() {
	j.source.file.Close()
	j.held.file.Close()
}

// A side is the rows of one end. Each is its length, key, tag, origin and cells.
type side struct {
	file  *spill.File
	parts *spill.Partitioned
	files []string

	schema    data.Schema
	key       []int
	byContent bool // the key is all the columns
	keyer     *data.Keyer
	spelled   []data.Value
	buf       []byte
}

// What a record on a side stands for.
const (
	whole    = iota
	orphaned // a source row that refers to one which is not there
	setAside // the key of a source row that was filtered or rejected
	paired   // a row of the destination that a source row accounts for
)

const recordHead = 4 + 16 + 1 + 4 + 8

func newSide(dir string, schema data.Schema, key []int) *side {
	file := spill.New(dir)
	s := &side{file: file, parts: spill.NewPartitioned(file), schema: schema, key: key, spelled: make([]data.Value, len(schema))}
	if len(key) > 0 {
		s.keyer = data.NewKeyer(schema, key)
	}
	return s
}

// keyOf goes by a value's spelling in a column that takes any kind.
func (s *side) keyOf(row []data.Value) data.Key {
	for _, c := range s.key {
		v := row[c]
		if v.Kind() == data.Unset {
			v = data.Value{} // which is what a new row gets
		}
		if s.schema[c].Kind == data.Any && !v.Absent() && v.Kind() != data.Text {
			v = data.TextValue(v.String())
		}
		if s.schema[c].Kind == data.Any && v.Kind() == data.Text && s.byContent {
			v = data.TextValue(withoutZeros(v.Raw()))
		}
		s.spelled[c] = v
	}
	if s.keyer == nil {
		return data.Key{}
	}
	return s.keyer.Key(s.spelled)
}

// withoutZeros makes 1.50 and 1.5 one number, since a workbook cannot tell them apart.
func withoutZeros(text string) string {
	if strings.HasSuffix(text, "0") && strings.Count(text, ".") == 1 && strings.Trim(text, "-.0123456789") == "" {
		return data.TrimZeros(text)
	}
	return text
}

func (s *side) add(key data.Key, tag byte, origin data.Origin, row []data.Value) error {
	if n := len(s.files); n == 0 || s.files[n-1] != origin.File {
		s.files = append(s.files, origin.File)
	}
	b := le.AppendUint64(le.AppendUint64(le.AppendUint32(s.buf[:0], 0), key.Hi), key.Lo)
	b = le.AppendUint64(le.AppendUint32(append(b, tag), uint32(len(s.files)-1)), uint64(origin.Line))
	for _, v := range row {
		if v.Kind() == data.Decimal { // so that equal rows are equal bytes
			v = data.DecimalValue(data.TrimZeros(v.Raw()))
		}
		b = data.AppendValue(b, v)
	}
	le.PutUint32(b, uint32(len(b)))
	s.buf = b
	return s.parts.Add(uint8(key.Hi>>56), b)
}

// A record is one row of a side.
type record []byte

func (r record) key() data.Key { return data.Key{Hi: le.Uint64(r[4:]), Lo: le.Uint64(r[12:])} }
func (r record) tag() *byte    { return &r[20] }
func (r record) cells() []byte { return r[recordHead:] }

func (s *side) origin(r record) data.Origin {
	return data.Origin{File: s.files[le.Uint32(r[21:])], Line: int64(le.Uint64(r[25:]))}
}

// read returns the records of a part, which last until the next call.
func (s *side) read(part int, records []record) (_ []record, err error) {
	s.buf, err = s.parts.Read(s.buf[:0], uint8(part))
	for b := s.buf; len(b) > 0; {
		size := le.Uint32(b)
		records, b = append(records, b[:size]), b[size:]
	}
	return records, err
}

func (j *join) compare(ctx context.Context) (err error) {
	var source, held []record
	var next []int // for each held row, the one before it with the same key
	last := map[data.Key]int{}
	for part := 0; part < spill.Parts && err == nil; part++ {
		source, err = j.source.read(part, source[:0])
		if err == nil {
			held, err = j.held.read(part, held[:0])
		}
		clear(last)
		next = next[:0]
		for i, r := range held { // numbered from 1
			next, last[r.key()] = append(next, last[r.key()]), i+1
		}
		// Rows come before the keys that were set aside, and each takes one of the destination's.
		for _, aside := range []bool{false, true} {
			for _, r := range source {
				if err != nil || aside != (*r.tag() == setAside) {
					continue
				}
				var match record
				if i := last[r.key()]; i > 0 {
					match, *held[i-1].tag(), last[r.key()] = held[i-1], paired, next[i-1]
				}
				if !aside {
					err = j.judge(ctx, r, match)
				}
			}
		}
		for _, r := range held {
			if err == nil && *r.tag() != paired {
				err = j.extra(r)
			}
		}
		err = cmp.Or(err, context.Cause(ctx))
	}
	for i, c := range j.amounts {
		t := &j.totals[i]
		j.Totals = append(j.Totals, Total{j.load.Schema[c].Name, total(&t.both, &t.source), total(&t.both, &t.held), IsMoney(j.load.Schema[c])})
	}
	return err
}

// judge accounts for a source row. held is the destination's row with its key, or nil.
func (j *join) judge(ctx context.Context, r, held record) error {
	if held != nil && len(j.amounts) == 0 && bytes.HasPrefix(held.cells(), r.cells()) {
		j.Matching++
		return nil
	}
	if _, err := data.DecodeRow(j.ours, r.cells()); err != nil {
		return err
	}
	if held != nil && bytes.HasPrefix(held.cells(), r.cells()) {
		for i, c := range j.amounts {
			j.totals[i].both.add(j.ours[c])
		}
		j.Matching++
		return nil
	}

	if *r.tag() == orphaned {
		if known, err := j.resolver.wasRejected(ctx, j.Plan.Job.Name, data.KeyText(j.ours, j.load.Key)); known || err != nil {
			j.Rejected++
			return err
		}
	}
	if held == nil && j.Plan.Load.Mode == endpoint.UpdateOnly {
		j.Filtered++
		return nil
	}
	for i, c := range j.amounts {
		j.totals[i].source.add(j.ours[c])
	}
	if held == nil {
		j.Missing++
		return j.Found(j.difference("missing", j.ours, j.source.origin(r)))
	}
	if err := j.decodeHeld(held); err != nil {
		return err
	}
	return j.compareCells(r)
}

func (j *join) compareCells(r record) error {
	rule := merge.Rule{Columns: j.checked, Newest: j.load.Newest}
	switch outcome := rule.Decide(j.ours, j.theirs, j.differs); {
	case outcome == merge.Same:
		j.Matching++
		return nil
	case outcome == merge.HeldWins || j.Plan.Load.Mode == endpoint.InsertOnly:
		j.Kept++
		return nil
	}
	j.Different++
	for c, differs := range j.differs {
		if !differs {
			continue
		}
		d := j.difference("different", j.ours, j.source.origin(r))
		d.Column, d.Source, d.Destination = j.load.Schema[c].Name, spell(j.ours[c]), spell(j.theirs[c])
		d.Cells = []Cell{cellOf(j.ours, c), cellOf(j.theirs, c)}
		j.Columns[d.Column]++
		if err := j.Found(d); err != nil {
			return err
		}
	}
	return nil
}

func spell(v data.Value) *string {
	if v.Absent() {
		return nil
	}
	return new(progress.Excerpt(v.String()))
}

func (j *join) decodeHeld(r record) error {
	_, err := data.DecodeRow(j.theirs, r.cells())
	for i, c := range j.amounts {
		j.totals[i].held.add(j.theirs[c])
	}
	return err
}

func (j *join) extra(r record) error {
	if _, err := data.DecodeRow(j.theirs, r.cells()); err != nil {
		return err
	}
	identity := data.HashKey([]byte(data.EncodeKey(j.theirs, data.Span(len(j.ours), len(j.theirs)))), 0)
	if !j.IsExtra(identity) {
		return nil
	}
	j.Extra++
	return cmp.Or(j.decodeHeld(r), j.Found(j.difference("extra", j.theirs, data.Origin{})))
}

func (j *join) difference(kind string, row []data.Value, origin data.Origin) Difference {
	d := Difference{Kind: kind, Key: progress.Excerpt(data.KeyText(row, j.source.key)), Position: origin.String()}
	for _, c := range j.source.key {
		d.KeyCells = append(d.KeyCells, cellOf(row, c))
	}
	return d
}

// cellOf returns a cell that outlasts its row.
func cellOf(row []data.Value, column int) Cell { return Cell{column, row[column].Clone()} }
