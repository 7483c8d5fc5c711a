package dataverse

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/simulator"
)

// expectEachOnce reads the last column of a query, which must have that many values and repeat none.
func expectEachOnce(t *testing.T, c *Client, query string, want int) {
	source, err := c.Source(t.Context(), "", query)
	if err != nil {
		t.Fatal(err)
	}
	rows, seen := 0, map[string]bool{}
	for b, err := range source.Read(t.Context(), endpoint.Scan{Columns: []int{len(source.Schema()) - 1}}) {
		if err != nil {
			t.Fatal(err)
		}
		for i := range b.Len() {
			rows, seen[b.Cols[0].At(i).String()] = rows+1, true
		}
	}
	if rows != want || len(seen) != want {
		t.Errorf("read %d rows with %d values, want %d", rows, len(seen), want)
	}
}

func put(t *testing.T, environment *simulator.Server, table string, values map[string]any) string {
	id, err := environment.Put(table, values)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestAPageThatEndsAmongJoinedRowsLosesNone(t *testing.T) {
	const firms, staff = 3, 2000
	environment, c := connect(t, simulator.Config{})
	for range firms {
		firm := put(t, environment, "account", map[string]any{"name": "Tarnwick"})
		for i := range staff {
			put(t, environment, "contact", map[string]any{"lastname": fmt.Sprint(firm, i), "parentcustomerid": firm})
		}
	}
	expectEachOnce(t, c, `<fetch><entity name="account"><attribute name="name"/>
		<link-entity name="contact" from="parentcustomerid" to="accountid" alias="c"><attribute name="lastname"/>
			<filter><condition attribute="lastname" operator="ne" value="A&amp;B"/></filter>
		</link-entity></entity></fetch>`, firms*staff)
}

func TestAJoinTooLargeToPageFails(t *testing.T) {
	environment, c := connect(t, simulator.Config{})
	for range 224 { // whose square is just too many
		put(t, environment, "contact", map[string]any{"lastname": "Marsh"})
	}
	source, err := c.Source(t.Context(), "", `<fetch><entity name="contact"><attribute name="lastname"/>
		<link-entity name="contact" from="lastname" to="lastname"/></entity></fetch>`)
	if err != nil {
		t.Fatal(err)
	}
	for _, err = range source.Read(t.Context(), endpoint.Scan{}) {
	}
	if err == nil || !strings.Contains(err.Error(), "50,000 rows or more") {
		t.Errorf("got %v", err)
	}
}

// withoutCookies has the environment give no paging cookie.
func withoutCookies(r *http.Request) {
	r.Header.Set("Prefer", `odata.include-annotations="*,-Microsoft.Dynamics.CRM.fetchxmlpagingcookie"`)
}

func TestAPlainQueryPassesFiftyThousandRowsOnlyByCookie(t *testing.T) {
	const rows, query = maxNumberedRows + 1, `<fetch><entity name="team"><attribute name="teamid"/></entity></fetch>`
	environment, c := connect(t, simulator.Config{})
	for environment.Count("team") < rows {
		put(t, environment, "team", map[string]any{})
	}
	expectEachOnce(t, c, query, rows)

	c.api.Before = withoutCookies
	source, err := c.Source(t.Context(), "", query)
	if err != nil {
		t.Fatal(err)
	}
	for _, err = range source.Read(t.Context(), endpoint.Scan{}) {
	}
	if err != errBeyondPages {
		t.Errorf("got %v", err)
	}
}

func TestAnElasticTableIsFetchedInSmallerPages(t *testing.T) {
	const rows = elasticPageRows + 1
	environment, c := connect(t, simulator.Config{})
	for i := range rows {
		put(t, environment, "new_reading", map[string]any{"new_name": fmt.Sprint(i)})
	}
	expectEachOnce(t, c, `<fetch><entity name="new_reading"><attribute name="new_name"/></entity></fetch>`, rows)
}

func TestPagesHaveATotalOrder(t *testing.T) {
	const (
		name  = `<attribute name="name"/>`
		id    = `<attribute name="accountid"/>`
		one   = `<link-entity name="contact" from="contactid" to="primarycontactid" alias="c"><attribute name="lastname"/>`
		many  = `<link-entity name="contact" from="parentcustomerid" to="accountid"`
		end   = `</link-entity>`
		plain = `distinct="false"`
	)
	_, c := connect(t, simulator.Config{})
	orders := regexp.MustCompile(`<order ([^>]*)>`)
	bare := strings.NewReplacer(`attribute=`, "", `entityname=`, "", `"`, "")
	for _, tc := range []struct {
		name, attributes, inner, want string
		cookie                        bool
	}{
		{"the service orders a plain query by id", plain, name + one + end, "", true},
		{"the id breaks ties", plain, name + `<order attribute="name" descending="true"/>`, "name descending=true; accountid; ", true},
		{"it is not repeated", plain, name + `<order attribute="accountid"/>`, "accountid; ", true},
		{"joined rows are ordered too", plain, name + many + ">" + end, "accountid; sluice1 contactid; ", false},
		{"a link that only tests adds no rows", plain, name + many + ` link-type="exists">` + end, "", true},
		{"a link's own order comes first", plain, name + one + `<order attribute="lastname"/>` + end, "c lastname; accountid; ", false},
		{"distinct rows are ordered by all that they hold", `distinct="true"`, name + one + end, "name; c lastname; ", false},
		{"or by their id", `distinct="1"`, name + id + many + ">" + end, "accountid; ", true},
		{"top takes no pages", `top="5"`, name + many + ">" + end, "", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			source, err := c.Source(t.Context(), "", `<fetch `+tc.attributes+`><entity name="account">`+tc.inner+`</entity></fetch>`)
			if err != nil {
				t.Fatal(err)
			}
			f, got := source.(*fetch), ""
			for _, order := range orders.FindAllStringSubmatch(f.rest, -1) {
				got += bare.Replace(order[1]) + "; "
			}
			if got != tc.want || f.byCookie != tc.cookie {
				t.Errorf("ordered by %q, with a cookie %t; want %q, %t", got, f.byCookie, tc.want, tc.cookie)
			}
		})
	}
}
