package dataverse

import (
	"reflect"
	"testing"

	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/simulator"
)

// connect starts a simulator, and returns it with a client.
func connect(t *testing.T, config simulator.Config) (*simulator.Server, *Client) {
	environment, location := serve(t, config)
	c, err := Open(t.Context(), Config{URL: location, Config: webapi.Config{Users: []signin.User{{Token: "t"}}}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return environment, c
}

func TestAChoiceThatTablesShareHasItsOptions(t *testing.T) {
	describe := func(q simulator.Quirks) *table {
		_, c := connect(t, simulator.Config{Quirks: q})
		vessels, err := c.table(t.Context(), "new_vessel")
		if err != nil {
			t.Fatal(err)
		}
		return vessels
	}
	local, global := describe(simulator.Quirks{}), describe(simulator.Quirks{GlobalChoices: true})
	for i, want := range local.schema {
		if got := global.schema[i]; !reflect.DeepEqual(got.Choices, want.Choices) {
			t.Errorf("%s has the options %v, want %v", want.Name, got.Choices, want.Choices)
		}
	}
}

func TestPartiesAreWrittenOnlyInADocumentedRole(t *testing.T) {
	for _, tc := range []struct {
		table, column string
		written       bool
	}{
		{"email", "from", true},
		{"campaignactivity", "partners", false},
		{"campaignresponse", "from", false},
	} {
		c := newColumn(entity{LogicalName: tc.table}, attribute{LogicalName: tc.column, AttributeTypeName: valued{"PartyListType"}, IsValidForCreate: true}, nil)
		if (c.ReadOnly == "") != tc.written {
			t.Errorf("%s.%s is read-only because %q; want it written: %t", tc.table, tc.column, c.ReadOnly, tc.written)
		}
	}
}
