package endpointtest

import (
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/plan"
)

// A Table is a destination that can only be described, for the tests of what comes before a write.
type Table struct {
	endpoint.Destination
	Columns data.Schema
}

// Describe implements [endpoint.Destination].
func (t Table) Describe() endpoint.Description {
	return endpoint.Description{Place: endpoint.Place{Store: "test", Table: "t"}, Schema: t.Columns, Modes: []endpoint.Mode{endpoint.Upsert, endpoint.InsertOnly}}
}

// Features implements [endpoint.Destination].
func (Table) Features() endpoint.Features { return endpoint.Features{} }

// Stock has a code, a quantity and a price.
var Stock = Table{Columns: data.Schema{
	{Name: "code", Type: data.Type{Kind: data.Text}},
	{Name: "quantity", Type: data.Type{Kind: data.Int}},
	{Name: "price", Type: data.Type{Kind: data.Decimal, Precision: 30, Scale: 2}},
}}

// Plan plans a transfer of rows into the table, by its first column.
func (t Table) Plan(tb testing.TB, transfer job.Transfer, rows Rows) *plan.Transfer {
	tb.Helper()
	transfer.Key = []string{t.Columns[0].Name}
	p, err := plan.New(&transfer, plan.Ends{Source: rows, Destination: t})
	if err != nil {
		tb.Fatal(err)
	}
	return p
}
