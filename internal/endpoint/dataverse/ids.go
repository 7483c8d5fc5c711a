package dataverse

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint/webapi"
)

// An idSeries makes the ids of new rows. They rise in SQL Server's order, so that new
// rows go to the end of the table's index, as the service's own ids do.
// They also leave no gaps, so that one query can ask for any row that is not ours.
type idSeries struct {
	table *table

	mu sync.Mutex
	// Each is milliseconds since 1970, then a counter.
	first, last uint64
}

const counterBits = 14

func (g *idSeries) Next() uuid.UUID {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.first == 0 {
		g.first = uint64(time.Now().UnixMilli())<<counterBits + rand.Uint64N(1<<counterBits)
		g.last = g.first - 1
	}
	g.last++
	return numbered(uuid.New(), g.last)
}

// bounds returns the nearest ids below and above all that have been made.
// In any order but SQL Server's, nearly every id is outside them, which is the safe mistake.
func (g *idSeries) bounds() (below, above uuid.UUID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	binary.BigEndian.PutUint64(below[:], math.MaxUint64)
	return numbered(below, g.first-1), numbered(above, g.last+1)
}

// Alone implements [endpoint.IDSeries]. A table that will not compare its ids may have any.
func (g *idSeries) Alone(ctx context.Context) (bool, error) {
	t := g.table
	below, above := g.bounds()
	var p webapi.Page
	filter := fmt.Sprintf("%[1]s le %[2]s or %[1]s ge %[3]s", t.PrimaryIdAttribute, below, above)
	err := t.api.Read(ctx, t.EntitySetName+"?$select="+t.PrimaryIdAttribute+"&$top=1&$filter="+webapi.Escape(filter), nil, &p)
	return len(p.Rows) == 0 && err == nil, context.Cause(ctx)
}

// numbered puts n where SQL Server compares first: the last six bytes, then the two before them. The variant keeps its two bits.
func numbered(id uuid.UUID, n uint64) uuid.UUID {
	binary.BigEndian.PutUint64(id[8:], n>>counterBits)
	binary.BigEndian.PutUint16(id[8:], 0x8000|uint16(n&(1<<counterBits-1)))
	return id
}
