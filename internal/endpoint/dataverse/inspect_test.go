package dataverse

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/simulator"
)

const bruno = "5151ce00-0000-4000-8000-000000000002"

func signIn(t *testing.T, location string, tokens ...string) *Client {
	t.Helper()
	cfg := Config{URL: location}
	for _, token := range tokens {
		cfg.Users = append(cfg.Users, signin.User{Token: job.Secret(token)})
	}
	c, err := Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func describe(t *testing.T, c *Client, name string) *table {
	t.Helper()
	found, err := c.table(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func columnOf(values ...data.Value) *data.Batch {
	b := data.NewBatch(1)
	for _, v := range values {
		b.Append(data.Origin{}, []data.Value{v})
	}
	return b
}

func idOf(text string) data.Value { return data.UUIDValue(uuid.MustParse(text)) }

func TestRowsKnowWhetherTheyAreOurs(t *testing.T) {
	_, location := serve(t, simulator.Config{})
	us, them := signIn(t, location, "first", "second"), signIn(t, location, "other")
	type step struct {
		by     *Client
		user   int
		author string
	}
	for _, tc := range []struct {
		name, table string
		steps       []step
		want        string
	}{
		{"made by our second user", "contact", []step{{us, 1, ""}}, "[true true]"},
		{"made by us for an author", "contact", []step{{us, 0, bruno}}, "[true true]"},
		{"edited by another", "contact", []step{{us, 0, bruno}, {them, 0, ""}}, "[true false]"},
		{"made by another", "contact", []step{{them, 0, ""}, {us, 0, ""}}, "[false true]"},
		{"in a table with no authors", "team", []step{{us, 0, ""}}, "[false false]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			id, table := uuid.NewString(), describe(t, us, tc.table)
			for _, s := range tc.steps {
				_, err := s.by.api.Call(t.Context(), s.user, webapi.Request{
					Method: "PATCH", Path: table.EntitySetName + "(" + id + ")", Header: s.by.writeHeader(s.author),
					ContentType: "application/json", Body: []byte(`{"description":"x"}`),
				})
				if err != nil {
					t.Fatal(err)
				}
			}
			found, err := table.Find(t.Context(), []string{table.PrimaryIdAttribute}, columnOf(idOf(id)), []string{endpoint.CreatedByUs, endpoint.ChangedByUs})
			if err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(found.Rows.Row(0, nil)); got != tc.want {
				t.Errorf("created and changed by us: %s, want %s", got, tc.want)
			}
		})
	}
}

func TestACascadeIsFollowedToAnyDepth(t *testing.T) {
	environment, c := connect(t, simulator.Config{})
	add := func(table string, values map[string]any) string {
		id, err := environment.Put(table, values)
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	lone := add("account", map[string]any{})
	firm := add("account", map[string]any{})
	add("account", map[string]any{"parentaccountid": lone}) // only loses its link
	boss := add("contact", map[string]any{"parentcustomerid": firm})
	aide := add("contact", map[string]any{"parentcustomerid": firm})
	mail := add("email", map[string]any{"regardingobjectid": aide})
	add("customeraddress", map[string]any{"parentid": lone, "addressnumber": 2}) // which Dataverse makes by itself
	add("customeraddress", map[string]any{"parentid": boss, "addressnumber": 4})
	add("activityparty", map[string]any{"activityid": mail, "partyid": lone, "participationtypemask": 2})
	add("annotation", map[string]any{"objectid": mail})

	all, err := describe(t, c, "account").Cascade(t.Context(), []string{"accountid"}, columnOf(idOf(lone), idOf(firm)), map[string][]string{"contact": {"contactid"}})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, d := range all {
		for i, key := range d.Keys {
			got = append(got, fmt.Sprint(key, " ", d.Table, d.Rows.Row(i, nil)))
		}
	}
	want := []string{"1 annotation[]", "1 contact[" + boss + "]", "1 contact[" + aide + "]", "1 customeraddress[]", "1 email[]"}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestADescriptionHasKeysAndCurrencies(t *testing.T) {
	for _, quirks := range []simulator.Quirks{{}, simulator.AllQuirks()} {
		_, c := connect(t, simulator.Config{Quirks: quirks})
		vessels, accounts := describe(t, c, "new_vessel").Describe(), describe(t, c, "account")
		if want := [][]string{{"new_vesselid"}, {"new_hull"}}; !reflect.DeepEqual(vessels.Unique, want) || !slices.Equal(vessels.Primary, want[0]) {
			t.Errorf("the keys are %v and %v, want %v", vessels.Primary, vessels.Unique, want)
		}
		for _, f := range accounts.schema {
			if isMoney := accounts.column(f.Name).typeName() == "Money"; isMoney != (f.Unit == currencyColumn) {
				t.Errorf("the unit of %s is %q", f.Name, f.Unit)
			}
		}
	}
}

func TestKeysFollowTheEnvironmentOnAccents(t *testing.T) {
	for _, ignored := range []bool{false, true} {
		environment, c := connect(t, simulator.Config{Quirks: simulator.Quirks{IgnoreAccents: ignored}})
		put(t, environment, "contact", map[string]any{"lastname": "Núñez"})
		contacts := describe(t, c, "contact")
		found, err := contacts.Find(t.Context(), []string{"lastname"}, columnOf(data.TextValue("nunez"), data.TextValue("NÚÑEZ")), nil)
		want := map[bool][]int{false: {1}, true: {0, 1}}[ignored]
		if err != nil || !slices.Equal(found.Keys, want) || contacts.column("lastname").FoldsAccents != ignored {
			t.Errorf("with accents ignored %t, keys %v match (%v), want %v", ignored, found.Keys, err, want)
		}
	}
}
