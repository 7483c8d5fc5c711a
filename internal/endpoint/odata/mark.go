package odata

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// A row is stamped when it is written, and shows only once it is committed. No service says which transactions are open.
const (
	// overlap is longer than a request's transaction can last.
	overlap = 15 * time.Minute
	// wholeEvery is how often every row is read. That finds what a longer transaction wrote, and changes that left no stamp.
	wholeEvery = 24 * time.Hour
)

// A watermark is what one run leaves for the next. Its values are encoded.
type watermark struct {
	// Safe is a value below which every row has been read.
	Safe []byte
	// Candidate, for a number, was the greatest at the time Seen. It is safe once a scan has started an overlap later.
	Candidate []byte
	Seen      time.Time
	// Whole is when a scan last read every row.
	Whole time.Time
}

// decode returns null for what cannot be read, and so makes the scan read everything.
func decode(encoded []byte) data.Value {
	var row [1]data.Value
	_, err := data.DecodeRow(row[:], encoded)
	if err != nil {
		return data.Value{}
	}
	return row[0]
}

// Mark implements [endpoint.Marker].
func (s *source) Mark(ctx context.Context, index int, previous []byte) (marked endpoint.Marked, err error) {
	q, c := s.all, s.all.table.columns[index]
	if !c.Kind.IsTime() && !c.Kind.IsNumber() {
		return marked, fault.Invalidf(fault.Pos{}, "a watermark must be a time or a rising number, and %s is of type %s", c.Name, c.Type)
	}
	var m watermark
	_ = json.Unmarshal(previous, &m) // with none, every row is read
	since, now := decode(m.Safe), time.Now()

	greatest, err := q.greatest(ctx, c)
	if err != nil {
		return marked, err
	}
	if greatest.Absent() || greatest.Kind() == data.Bad {
		return marked, nil
	}
	if behind, _ := convert.Outranks(since, greatest); behind { // the service was restored, or its newest rows are gone
		since, m = data.Value{}, watermark{}
	}
	if !since.Absent() && now.Sub(m.Whole) >= wholeEvery {
		since, marked.Note = data.Value{}, "every row was read, as it is once a day, in case a change escaped the watermark"
	}
	if since.Absent() {
		m.Whole = now
	}
	switch {
	case c.Kind.IsTime():
		// One row with a date in the future must not take the mark past all the others.
		safe := greatest.Time()
		if safe.After(now) {
			safe = now
		}
		m.Safe = data.AppendValue(nil, data.TimeValue(c.Kind, safe.Add(-overlap).Truncate(time.Second)))
	case m.Candidate == nil:
		m.Candidate, m.Seen = data.AppendValue(nil, greatest), now
	case now.Sub(m.Seen) >= overlap:
		m.Safe, m.Candidate, m.Seen = m.Candidate, data.AppendValue(nil, greatest), now
	}
	marked.Since = since
	marked.Next, err = json.Marshal(m)
	return marked, err
}

// greatest returns a column's greatest value. If the service will not sort by it, all its values are read.
func (q query) greatest(ctx context.Context, c *column) (greatest data.Value, _ error) {
	q.columns = []*column{c}
	sorted := q
	if c.blank.Absent() { // some services sort null above all else
		sorted.conditions = append(slices.Clip(q.conditions), webapi.Escape(c.Name+" ne null"))
	}
	top, err := sorted.first(ctx, "$orderby="+webapi.Escape(c.Name+" desc"))
	if !declined(err) {
		return c.parse(top[c.Name]), err
	}
	for b, err := range q.batches(ctx) {
		if err != nil {
			return greatest, err
		}
		for i := range b.Len() {
			v := b.Cols[0].At(i)
			if greater, ranked := convert.Outranks(v, greatest); greater || ranked && greatest.Absent() {
				greatest = v
			}
		}
	}
	return greatest, nil
}

// since returns the condition for the rows from a value on, those with none, and those that have one of also.
func (c *column) since(from data.Value, also []data.Value) string {
	for _, v := range also { // a list of them could be too long for an address
		if earlier, _ := convert.Outranks(from, v); earlier {
			from = v
		}
	}
	blank := c.Name + " eq null"
	if !c.blank.Absent() {
		last := c.blank
		if c.Kind == data.Instant && c.dialect.noonDates {
			last = data.TimeValue(c.Kind, last.Time().Add(noon))
		}
		blank = c.Name + " le " + c.literal(last)
	}
	return webapi.Escape(c.Name + " ge " + c.literal(from) + " or " + blank)
}
