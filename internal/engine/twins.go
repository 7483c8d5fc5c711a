package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// Twins are rows whose keys differ in something that the destination ignores or
// drops. Either could be the record that it holds, so neither is written.

// spelledKey reports whether the load's keys can have twins.
func spelledKey(l endpoint.Load) bool {
	return slices.ContainsFunc(l.Key, func(k int) bool {
		f := &l.Schema[k]
		return f.DropsFraction || l.ExactKey && (f.FoldsCase || f.FoldsAccents)
	})
}

// spelling hashes what the current row's key says beyond what the destination compares.
func (p *mapping) spelling() (hash uint64) {
	load := &p.plan.Load
	for _, k := range load.Key {
		if v := p.outcome.row[k]; v.Kind() == data.Text && load.ExactKey {
			hash = xxh3.HashStringSeed(data.Spelling(v.Raw()), hash)
		} else if load.Schema[k].DropsFraction {
			cells, row := p.cell(k, p.outcome.at)
			hash = xxh3.HashStringSeed(fractionOf(cells.At(row)), hash)
		}
	}
	return hash
}

// fractionOf returns the digits of a time's fraction of a second, less the zeros at the end.
func fractionOf(v data.Value) string {
	if v.Kind().IsTime() {
		if _, nanos := v.Unix(); nanos != 0 {
			return strings.TrimRight(fmt.Sprintf("%09d", nanos), "0")
		}
	}
	s := v.Raw()
	point := strings.LastIndexAny(s, ".,")
	if v.Kind() != data.Text || point < len(":00") || s[point-len(":00")] != ':' {
		return ""
	}
	s = s[point+1:]
	digits := len(s) - len(strings.TrimLeft(s, "0123456789"))
	return strings.TrimRight(s[:digits], "0")
}

func (p *mapping) countAdjusted(field int) {
	if p.adjusted == nil {
		p.adjusted = make([]int64, len(p.columns))
	}
	p.adjusted[field]++
}

// refuseTwins adds to refused each row that has a twin, with an error that names it.
func (p *plannedRows) refuseTwins() error {
	if len(p.decided.Twins) == 0 {
		return nil
	}
	type twin struct {
		key    string
		origin data.Origin
	}
	twins := map[int]twin{}
	for row, err := range p.rows.rows(func(n int) bool { _, ok := p.decided.Twins[n]; return ok }) {
		if err != nil {
			return err
		}
		twins[row.number] = twin{data.KeyText(row.values, p.load.Key), row.origin}
	}
	for n, m := range p.decided.Twins {
		other := twins[m]
		p.refused[n] = endpoint.ErrKeyTaken(fmt.Sprintf("%q at %s", other.key, other.origin))
		if other.key == twins[n].key {
			p.refused[n] = &fault.Error{
				Class: fault.BadRow, Msg: "the destination cannot tell this key from another, as it drops fractions of a second",
				Detail: "the other is at " + other.origin.String(), Fix: "add a column to the key",
			}
		}
	}
	return nil
}

// misspelledKey refuses a row that the destination has matched with one whose key is spelled differently.
func (c *comparer) misspelledKey(t *rowState) error {
	key := c.w.load.Key
	same := !slices.ContainsFunc(key, func(k int) bool { return !data.SameSpelling(c.row[k], c.old[k]) })
	// A person may have respelled the key of a row that was loaded with this one.
	loadedSo := t.base != nil && t.base.ID != uuid.Nil && string(t.base.Values) == data.EncodeKey(c.row, key)
	if same || loadedSo || !c.w.load.ExactKey {
		return nil
	}
	return endpoint.ErrKeyTaken(fmt.Sprintf("%q in the destination", data.KeyText(c.old, key)))
}
