package odata

import (
	"cmp"
	"context"
	"os"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/job"
)

const conformanceSet = "sluiceTests"

// conformanceConfig adds the suite's table, with a key of the kind that the product has.
func conformanceConfig(c odatatest.Config) odatatest.Config {
	set := odatatest.Set{Name: conformanceSet, Key: []string{"id"}, Properties: []odatatest.Property{
		{Name: "id", Type: "Guid"},
		{Name: "new_code", MaxLength: 100},
		{Name: "new_name"},
		{Name: "new_quantity", Type: "Int32"},
		{Name: "new_big", Type: "Int64"},
		{Name: "new_amount", Type: "Decimal", Scale: 3},
		{Name: "new_ratio", Type: "Double"},
		{Name: "new_flag", Type: "Boolean"},
		{Name: "new_day", Type: "Date"},
		{Name: "new_instant", Type: "DateTimeOffset"},
		{Name: "new_guid", Type: "Guid"},
		{Name: "new_blob", Type: "Binary"},
	}}
	if c.Product == odatatest.Finance {
		set.Key, set.Properties[0] = []string{"dataAreaId", "Number"}, odatatest.Property{Name: "Number", Series: "N/'"}
		set.Properties[8] = odatatest.Property{Name: "new_day", Type: "DateTimeOffset", DateOnly: true}
		set.Properties = append(set.Properties, odatatest.Property{Name: "dataAreaId"})
	}
	c.Sets = []odatatest.Set{set}
	return c
}

func connect(t *testing.T, location string, user signin.User) *Client {
	t.Helper()
	c, err := Open(t.Context(), Config{URL: location, Config: webapi.Config{Users: []signin.User{user}}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// Where the documents leave a behaviour open, the client must work either way.
func TestConformance(t *testing.T) {
	odd := odatatest.Quirks{StopsAtError: true, Shuffles: true, Minimal: true, QuotesNumbers: true, MaxURL: 2048, MaxCalls: 40, NoSorting: true, UnlistedCompanies: true}
	for name, config := range map[string]odatatest.Config{
		"the standard":                     {PageSize: 700},
		"no $batch":                        {Quirks: odatatest.Quirks{NoBatch: true}},
		"Business Central":                 {Product: odatatest.BusinessCentral},
		"Business Central, with quirks":    {Product: odatatest.BusinessCentral, Quirks: odd},
		"Finance & Operations":             {Product: odatatest.Finance, PageSize: 700},
		"Finance & Operations with quirks": {Product: odatatest.Finance, Quirks: odd},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			endpointtest.Run(t, func(t *testing.T) (endpoint.Store, string) {
				return connect(t, odatatest.Start(t, conformanceConfig(config)).URL, signin.User{}), conformanceSet
			})
		})
	}
}

// TestSandbox runs the conformance suite in the service that SLUICE_TEST_ODATA names.
// With none it runs in the stand-in, so that the test itself is known to work.
func TestSandbox(t *testing.T) {
	location, user := os.Getenv("SLUICE_TEST_ODATA"), signin.User{Token: job.Secret(os.Getenv("ODATA_TOKEN"))}
	if location == "" {
		location, user = odatatest.Start(t, conformanceConfig(odatatest.Config{Product: odatatest.BusinessCentral})).URL, signin.User{}
	}
	client, name := connect(t, location, user), cmp.Or(os.Getenv("SLUICE_TEST_ODATA_SET"), conformanceSet)
	table, err := client.table(name)
	if err != nil {
		t.Fatal(err)
	}
	endpointtest.Run(t, func(t *testing.T) (endpoint.Store, string) {
		empty, err := table.Features().Finder.Empty(t.Context())
		if err != nil || !empty {
			t.Fatalf("%s must be empty, since the test deletes all its rows: %v", name, err)
		}
		t.Cleanup(func() { deleteAll(t, table) })
		return client, name
	})
}

func deleteAll(t *testing.T, table *table) {
	ctx, key := context.Background(), fieldsOf(table.primary)
	sink, err := table.Open(ctx, endpoint.Load{Schema: key, Key: data.Span(0, len(key)), Newest: -1})
	if err != nil {
		t.Fatal(err)
	}
	var pages []*data.Batch
	for page, err := range table.Features().Reader.Rows(ctx, key.Names()) {
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, page)
	}
	for _, page := range pages {
		for rows := range slices.Chunk(data.Span(0, page.Len()), 100) {
			err := sink.Route(endpoint.Delete).Each.Do(ctx, len(rows), func(user int) error {
				result, err := sink.Write(ctx, endpoint.Write{Op: endpoint.Delete, Rows: page.Take(rows), User: user})
				if len(result.Failed) > 0 {
					return result.Failed[0].Err
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}
