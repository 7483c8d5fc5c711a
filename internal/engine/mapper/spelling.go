package mapper

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// SpelledKey reports whether the load's keys can have twins: keys that differ in something that the destination ignores or drops.
func SpelledKey(l endpoint.Load) bool {
	return slices.ContainsFunc(l.Key, func(k int) bool {
		f := &l.Schema[k]
		return f.DropsFraction || l.ExactKey && (f.FoldsCase || f.FoldsAccents)
	})
}

// spelling hashes what the current row's key says beyond what the destination compares.
func (p *Mapping) spelling() (hash uint64) {
	load := &p.plan.Load
	for _, k := range load.Key {
		if v := p.outcome.Row[k]; v.Kind() == data.Text && load.ExactKey {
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
