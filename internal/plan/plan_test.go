package plan_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/plan"
)

// A table is a destination that can only be described.
type table struct {
	endpoint.Destination
	description endpoint.Description
}

func (t table) Describe() endpoint.Description { return t.description }
func (table) Features() endpoint.Features      { return endpoint.Features{} }

var allModes = []endpoint.Mode{endpoint.Upsert, endpoint.InsertOnly, endpoint.UpdateOnly, endpoint.Replace, endpoint.Append}

// people is a SQL table, and contacts one whose rows are addressed by an id.
var (
	columns = data.Schema{
		{Name: "code", Type: data.Type{Kind: data.Text}},
		{Name: "name", Type: data.Type{Kind: data.Text}, Needed: true},
		{Name: "active", Type: data.Type{Kind: data.Bool}},
		{Name: "id", Type: data.Type{Kind: data.UUID}},
	}
	people   = endpoint.Description{Place: endpoint.Place{Store: "db", Table: "people"}, Schema: columns, Modes: allModes}
	contacts = endpoint.Description{Place: endpoint.Place{Store: "crm", Table: "contacts"}, Schema: columns, Modes: allModes[:3], ID: "id"}
)

// fields gives each of the columns the source's of the same name.
func fields(names ...string) (all []job.Field) {
	for _, name := range names {
		all = append(all, job.Field{Name: name, Value: job.Expression{Text: name}})
	}
	return all
}

func planInto(to endpoint.Description, t job.Transfer) (*plan.Transfer, error) {
	if t.Fields == nil {
		t.Fields = fields("code", "name")
	}
	source := endpointtest.Rows{{"unused", "name", "code", "active", "id"}}
	return plan.New(&t, plan.Ends{Source: source, Destination: table{description: to}})
}

var byCode = []string{"code"}

func TestWhatAPlanDecides(t *testing.T) {
	for _, tc := range []struct {
		name            string
		to              endpoint.Description
		transfer        job.Transfer
		mode            endpoint.Mode
		mirror, guarded bool
		columnsRead     int
	}{
		{"a key means upsert, and only mapped columns are read", people, job.Transfer{Key: byCode}, endpoint.Upsert, false, false, 2},
		{"no key means a guarded append, which reads every column", people, job.Transfer{}, endpoint.Append, false, true, 5},
		{"an append that was asked for is not guarded", people, job.Transfer{Mode: endpoint.Append}, endpoint.Append, false, false, 5},
		{"rows with ids are mirrored", contacts, job.Transfer{Key: byCode}, endpoint.Upsert, true, false, 2},
		{"unless the job says not to", contacts, job.Transfer{Key: byCode, Mirror: new(false)}, endpoint.Upsert, false, false, 2},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p, err := planInto(tc.to, tc.transfer)
			if err != nil {
				t.Fatal(err)
			}
			if p.Load.Mode != tc.mode || p.Mirror != tc.mirror || p.Guarded != tc.guarded || len(p.Columns) != tc.columnsRead {
				t.Errorf("got mode %s, mirror %t, guarded %t, columns %v", p.Load.Mode, p.Mirror, p.Guarded, p.Columns)
			}
		})
	}
}

func TestPlansThatAreRefused(t *testing.T) {
	for _, tc := range []struct {
		to       endpoint.Description
		transfer job.Transfer
		want     string
	}{
		{endpoint.Description{}, job.Transfer{}, "can be read but not written"},
		{contacts, job.Transfer{Mode: endpoint.Replace}, "does not take mode replace"},
		{people, job.Transfer{Key: byCode, Deletes: true}, "deletes needs the mirror"},
		{people, job.Transfer{Mode: endpoint.Replace, Mirror: new(true)}, "written anew by each run"},
		{people, job.Transfer{Key: byCode, Deletes: true, From: job.From{Watermark: "code"}}, "deletes cannot go with this watermark"},
		{people, job.Transfer{Fields: fields("code")}, "needs a value for name"},
		{people, job.Transfer{Key: byCode, Newest: "active"}, "no field gives a value to active"},
		{people, job.Transfer{Key: byCode, Newest: "active", Fields: fields("code", "active")}, "newest must be a time or a number"},
		{contacts, job.Transfer{Key: byCode, Fields: fields("code", "id")}, "must be the whole key"},
	} {
		_, err := planInto(tc.to, tc.transfer)
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}
