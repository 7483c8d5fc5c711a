package link

import (
	"context"
	"errors"
	"strings"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// Columns are those of a file of pairs.
var Columns = []string{"transfer", "system", "source_id", "id"}

// Linked is a table, and the system that one transfer links its rows to.
type Linked struct {
	*Table
	System System
}

// Import reads a file of pairs into the tables of the transfers, by name, and returns how many it took.
// It passes over the rows of the job's other transfers, and takes none if any is wrong.
func Import(ctx context.Context, file endpoint.Source, tables map[string]Linked, isTransfer func(string) bool) (imported int, _ error) {
	var scan endpoint.Scan
	for _, name := range []string{"transfer", "source_id", "id"} {
		column := file.Schema().Index(name)
		if column < 0 {
			return 0, fault.NoSuch(fault.Pos{}, "the file of pairs", "column", name, file.Schema().Names())
		}
		scan.Columns = append(scan.Columns, column)
	}
	pairs, taken := map[string][]Pair{}, map[[3]string]bool{}
	for b, err := range file.Read(ctx, scan) {
		if err == nil && len(b.Rejects) > 0 {
			err = fault.Invalidf(fault.Pos{}, "%s: %s", b.Rejects[0].Origin, b.Rejects[0].Reason())
		}
		if err != nil {
			return 0, err
		}
		for i, origin := range b.Origins {
			transfer := strings.Clone(b.Cols[0].At(i).String())
			to, wanted := tables[transfer]
			if !wanted && isTransfer(transfer) || b.Cols[2].At(i).String() == "" {
				continue
			}
			if !wanted {
				return 0, fault.Invalidf(fault.Pos{}, "%s: the job has no transfer %q", origin, transfer)
			}
			pair, err := to.pairOf(b.Cols[1].At(i), b.Cols[2].At(i))
			source, id := [3]string{transfer, "source", pair.Source}, [3]string{transfer, "id", pair.ID.String()}
			if err == nil && (taken[source] || taken[id]) {
				err = errors.New("one of its ids is in an earlier pair")
			}
			if err != nil {
				return 0, fault.Invalidf(fault.Pos{}, "%s: %v", origin, err)
			}
			taken[source], taken[id], pairs[transfer] = true, true, append(pairs[transfer], pair)
		}
	}
	for transfer, to := range tables {
		if err := to.Pairs(to.System).Import(ctx, pairs[transfer]); err != nil {
			return imported, err
		}
		imported += len(pairs[transfer])
	}
	return imported, nil
}

func (l Linked) pairOf(source, id data.Value) (Pair, error) {
	source = l.System.Canonical(source)
	if source.Kind() != data.Text {
		return Pair{}, errors.New("source_id is empty")
	}
	id, err := convert.New(l.identity(), convert.Options{}).Convert(id)
	return Pair{Source: strings.Clone(source.Raw()), ID: id.Clone()}, err
}
