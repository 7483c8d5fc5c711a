package engine

import (
	"fmt"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// Twins are rows whose keys differ in something that the destination ignores or
// drops. Either could be the record that it holds, so neither is written.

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
		twins[row.Number] = twin{data.KeyText(row.Values, p.load.Key), row.Origin}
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
