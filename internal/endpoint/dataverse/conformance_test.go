package dataverse

import (
	"net/http/httptest"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/simulator"
)

var conformanceTable = simulator.Table{Name: "new_sluicetest", Set: "new_sluicetests", PrimaryName: "new_name", Columns: []simulator.Column{
	{Name: "new_code", Type: simulator.Text, MaxLength: 100},
	{Name: "new_name", Type: simulator.Memo},
	{Name: "new_quantity", Type: simulator.Integer},
	{Name: "new_big", Type: simulator.BigInt},
	{Name: "new_amount", Type: simulator.Decimal, Precision: 3},
	{Name: "new_ratio", Type: simulator.Float, Precision: 5},
	{Name: "new_flag", Type: simulator.Boolean},
	{Name: "new_day", Type: simulator.DateTime, Behavior: simulator.DateOnly},
	{Name: "new_clock", Type: simulator.DateTime, Behavior: simulator.TimeZoneIndependent},
	{Name: "new_instant", Type: simulator.DateTime},
	{Name: "new_guid", Type: simulator.GUID},
}}

// serve starts a simulator on loopback, and returns it with its location.
func serve(t *testing.T, config simulator.Config) (*simulator.Server, string) {
	environment, err := simulator.New(config)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(environment)
	t.Cleanup(func() {
		environment.Close()
		server.Close()
	})
	return environment, "dataverse+" + server.URL
}

// Where Microsoft's documents leave a behaviour open, the client must work either way.
func TestConformance(t *testing.T) {
	inBulk := simulator.AllQuirks()
	inBulk.RefuseBulk = false
	for name, quirks := range map[string]simulator.Quirks{"as documented": {}, "every quirk": inBulk, "every quirk and no bulk": simulator.AllQuirks()} {
		t.Run(name, func(t *testing.T) {
			endpointtest.Run(t, func(t *testing.T) (endpoint.Store, string) {
				_, location := serve(t, simulator.Config{Quirks: quirks, Tables: []simulator.Table{conformanceTable}})
				client, err := Open(t.Context(), Config{URL: location, Config: webapi.Config{Users: []signin.User{{Token: "t"}}}})
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { client.Close() })
				return client, conformanceTable.Name
			})
		})
	}
}
