package dataverse

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
)

// A party is one of several references in a cell: a row of a table or, with no
// Table, an address that belongs to no row.
type party struct{ Table, ID string }

// partiesCell returns the cell that holds those parties, which is the same in any order.
func partiesCell(parties []party) data.Value {
	if len(parties) == 0 {
		return data.Value{}
	}
	lines := make([]string, len(parties))
	for i, p := range parties {
		lines[i] = p.Table + ":" + strings.ReplaceAll(p.ID, "\n", " ")
	}
	slices.Sort(lines)
	return data.TextValue(strings.Join(slices.Compact(lines), "\n"))
}

// partiesIn returns those of a cell that partiesCell made.
func partiesIn(cell data.Value) (parties []party) {
	for line := range strings.Lines(cell.Raw()) {
		table, id, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		parties = append(parties, party{table, id})
	}
	return parties
}

// partyList implements [endpoint.List].
type partyList struct{}

func (partyList) Join(references []data.Value) data.Value {
	parties := make([]party, len(references))
	for i, v := range references {
		parties[i].ID = v.String()
		if v.Kind() == data.UUID {
			parties[i].Table = v.Table()
		}
	}
	return partiesCell(parties)
}

func (partyList) Tables(cell data.Value) (tables []string) {
	for _, p := range partiesIn(cell) {
		if p.Table != "" {
			tables = append(tables, p.Table)
		}
	}
	return tables
}

func (c *column) isParties() bool { return c.List != nil }
