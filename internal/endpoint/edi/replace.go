package edi

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// KeyedBy implements [endpoint.Reviser].
func (s *Source) KeyedBy(columns []int, inOrder bool) { s.key, s.inOrder = columns, inOrder }

// replacements are the documents that replace others.
type replacements struct {
	// shapes has one entry for each set of key columns that identifies a document, which is nearly always one.
	shapes []*shape
	name   []byte
}

type shape struct {
	// by are indexes into the key.
	by []int
	// last has the position of each document's last replacement, by its name.
	last  map[string]int
	heads *data.Batch
}

// nameOf spells the document that a row's key belongs to. The name is valid until the next call.
func (r *replacements) nameOf(s *shape, key []data.Value) []byte {
	r.name = r.name[:0]
	for _, i := range s.by {
		r.name = append(append(r.name, key[i].Raw()...), 0)
	}
	return r.name
}

// latest returns the position of the last replacement of a row's document, or -1.
func (r *replacements) latest(key []data.Value) int {
	latest := -1
	for _, s := range r.shapes {
		if at, ok := s.last[string(r.nameOf(s, key))]; ok {
			latest = max(latest, at)
		}
	}
	return latest
}

// findReplacements reads the messages that say that they replace another. It returns nil if there are none.
func (s *Source) findReplacements(ctx context.Context, passes []*pass) (*replacements, error) {
	r, all := &replacements{}, data.Span(0, len(s.table.columns))
	for _, p := range passes {
		replaces := func(place int) bool { return p.messages[place].replaces }
		err := p.each(ctx, all, true, replaces, func(place int, x *result[rows]) error {
			if !x.rejected {
				// Its lines may have displaced those of another message, so a reject of it is never too late to matter.
				p.given[place].Store(true)
				r.add(p, place, x.made.head)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if r.shapes == nil {
		return nil, nil
	}
	return r, nil
}

func (r *replacements) add(p *pass, place int, head []data.Value) {
	var by []int
	number, numbered, key := p.message(place).Number, false, make([]data.Value, len(p.key))
	for i, column := range p.key {
		key[i] = head[column]
		if key[i].Kind() != data.Unset {
			by, numbered = append(by, i), numbered || number != "" && strings.Contains(key[i].Raw(), number)
		}
	}
	// Without the number, a key such as sender and item would take other documents' lines for this one's.
	if !numbered {
		p.warn("%v: the message replaces an earlier one, but no line was removed, since the key does not have the document's number", p.origin(place))
		return
	}
	i := slices.IndexFunc(r.shapes, func(s *shape) bool { return slices.Equal(s.by, by) })
	if i < 0 {
		i, r.shapes = len(r.shapes), append(r.shapes, &shape{by: by, last: map[string]int{}, heads: data.NewBatch(len(head))})
	}
	s := r.shapes[i]
	s.last[string(r.nameOf(s, key))] = p.offset + place
	for c := range head {
		if head[c].Kind() == data.Unset {
			head[c] = data.Value{}
		}
	}
	s.heads.Append(p.origin(place), head)
}

// Revisions implements [endpoint.Reviser].
func (s *Source) Revisions(ctx context.Context) (revisions []endpoint.Revision, err error) {
	passes, err := s.passes(ctx)
	if err != nil {
		return nil, err
	}
	r, err := s.findReplacements(ctx, passes)
	if r == nil {
		return nil, err
	}
	width := len(s.table.columns)
	lines, read := data.NewBatch(width), append(data.Span(0, width), s.key...)
	for _, p := range passes {
		err := p.each(ctx, read, false, func(int) bool { return true }, func(place int, x *result[rows]) error {
			for i := 0; i < x.made.count && !x.rejected; i++ {
				row := x.made.values[i*len(read):][:len(read)]
				if at := r.latest(row[width:]); at >= 0 && at <= p.offset+place {
					lines.Append(p.origin(place), row[:width])
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, shape := range r.shapes {
		revision := endpoint.Revision{Heads: shape.heads, Lines: lines}
		for _, i := range shape.by {
			revision.By = append(revision.By, s.key[i])
		}
		revisions = append(revisions, revision)
	}
	return revisions, nil
}
