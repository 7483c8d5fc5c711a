package valuemap

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/words"
)

// A Set opens each of a job's maps when it is first needed. It is safe for concurrent use.
type Set struct {
	job    *job.Job
	files  driver.Files
	opened memo.Map[*Map]
}

// NewSet reads nothing yet.
func NewSet(j *job.Job, files driver.Files) *Set { return &Set{job: j, files: files} }

// Open returns the map of that name.
func (s *Set) Open(ctx context.Context, name string) (*Map, error) {
	declared := s.job.Map(name)
	if declared == nil {
		return nil, fault.NoSuch(fault.Pos{}, "the job", "map", name, s.job.MapNames())
	}
	return s.opened.Get(name, func() (*Map, error) {
		pairs, err := s.pairs(ctx, declared)
		if err != nil {
			return nil, fault.At(declared.At("file"), err)
		}
		return New(name, Missing(declared.Missing), pairs)
	})
}

func (s *Set) pairs(ctx context.Context, m *job.ValueMap) (pairs []Pair, err error) {
	if m.File == "" {
		for _, v := range m.Values {
			if v.To == "null" {
				v.To = ""
			}
			pairs = append(pairs, Pair{From: v.From, To: v.To, Pos: v.Pos})
		}
		return pairs, nil
	}
	from := job.From{End: job.End{File: m.File}, FileOptions: m.FileOptions}
	listed, err := s.files.List(ctx, from, false)
	if err != nil {
		return nil, err
	}
	source, err := s.files.Source(ctx, from, listed, nil, func(string) {})
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return readPairs(ctx, m, source)
}

// maxPairs is far above any list of codes. A table of records belongs in DBLookup.
const maxPairs = 2_000_000

// readPairs takes the first two columns. A row that cannot be read stops it, since its value would pass for a miss.
func readPairs(ctx context.Context, m *job.ValueMap, source endpoint.Source) (pairs []Pair, _ error) {
	if len(source.Schema()) < 2 {
		return nil, fault.Invalidf(fault.Pos{}, "%s needs two columns to be a map", job.WithoutQuery(m.File)).WithFix("start it with a header, such as from,to")
	}
	unreadable := func(at data.Origin, why string) error {
		return fault.Invalidf(posOf(at), "a row of map %s cannot be read: %s", m.Name, why)
	}
	for b, err := range source.Read(ctx, endpoint.Scan{Columns: []int{0, 1}}) {
		if err != nil {
			return nil, err
		}
		if len(b.Rejects) > 0 {
			return nil, unreadable(b.Rejects[0].Origin, b.Rejects[0].Reason())
		}
		for i, origin := range b.Origins {
			row := b.Row(i, nil)
			if bad := slices.IndexFunc(row, func(v data.Value) bool { return v.Kind() == data.Bad }); bad >= 0 {
				return nil, unreadable(origin, row[bad].Reason())
			}
			pairs = append(pairs, Pair{From: unguarded(Spell(row[0])), To: unguarded(row[1].String()), Pos: posOf(origin)})
		}
		if len(pairs) > maxPairs {
			return nil, fault.Invalidf(fault.Pos{}, "map %s has more than the limit of %s entries", m.Name, words.Grouped(maxPairs)).
				WithFix("copy it into a database, and use DBLookup")
		}
	}
	return pairs, nil
}

func posOf(o data.Origin) fault.Pos { return fault.Pos{File: o.File, Line: int(o.Line)} }
