package simulator

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnnotationsAndExpansion(t *testing.T) {
	const customer = "GET " + contact2 + "?$select=_parentcustomerid_value"
	play(t, []script{
		{name: "a lookup has its target's name and table", calls: []call{
			{customer, "", `@` + formattedValue + `":"Tern"`},
			{customer, "", `@` + lookupLogicalName + `":"account"`},
			{"PATCH " + contact2, object(bound("parentcustomerid_contact", contact1), `"parentcustomerid_account@odata.bind":null`), "204"},
			{customer, "", `@` + lookupLogicalName + `":"contact"`},
			{customer, "", `@` + associatedNavigation + `":"parentcustomerid_contact"`},
		}},
		{name: "related rows", calls: []call{
			{"GET " + account1 + "?$expand=contact_customer_accounts($select=lastname)", "", `"lastname":"Locke","contactid":"` + id2 + `"}]`},
			{"GET " + account1 + "?$expand=contact_customer_accounts($filter=lastname eq 'x')", "", `"contact_customer_accounts":[]`},
			{"GET " + contact2 + "?$expand=parentcustomerid_contact", "", `"parentcustomerid_contact":null`},
			{"GET new_vessels?$expand=new_HomePort($select=new_code;$expand=ownerid)", "", `"ownerid":{"ownerid":"` + administrator},
			{"GET new_vessels?$expand=new_homeport", "", "400 0x0"},
			counted(port1+"/new_port_vessels?$select=new_name", 1),
			{"GET new_ports(" + id2 + ")/new_port_vessels", "", "404 0x80040217"},
		}},
	})
	for preference, want := range map[annotations]bool{
		"": false, "*": true, formattedValue: true, "OData.*": true, namespace + "*": false, "*,-OData.Community.*": false,
	} {
		equal(t, "labels under "+string(preference), preference.include(formattedValue), want)
	}
}

// changes follows a link to its end, a row at a time. It lists the accounts'
// names, and the last digit of each deleted one's id after a minus.
func (c client) changes(link string) (seen, deltaLink string) {
	c.t.Helper()
	for link != "" {
		var page struct {
			Value []struct{ Name, ID string }
			Next  string `json:"@odata.nextLink"`
			Delta string `json:"@odata.deltaLink"`
		}
		r := c.do("GET "+link, "", "Prefer: odata.track-changes,odata.maxpagesize=1")
		if err := json.Unmarshal([]byte(r.body), &page); err != nil || (page.Next == "") == (page.Delta == "") {
			c.t.Fatalf("want one link in %s: %v", r.body, err)
		}
		for _, v := range page.Value {
			seen += " " + v.Name
			if v.ID != "" {
				seen += "-" + v.ID[35:]
			}
		}
		link, deltaLink = page.Next, page.Delta
	}
	return strings.TrimSpace(seen), deltaLink
}

func TestChangeTracking(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	c := harbour(t, config)
	c.do("PATCH accounts("+id3+")", "{}").check(t, "204")
	c.do("DELETE accounts("+id3+")", "").check(t, "204")
	seen, link := c.changes("accounts?$select=name")
	equal(t, "first read", seen, "Tern Skua")
	seen, link = c.changes(link)
	equal(t, "with no changes", seen, "")

	c.do("DELETE "+account1, "").check(t, "204")
	c.do("PATCH accounts("+id3+")", `{"name":"Auk"}`).check(t, "204")
	c.Close()
	c = start(t, config)
	seen, _ = c.changes(link)
	equal(t, "a deletion, the row that it unlinked, and a new one", seen, "-1 Skua Auk")

	if err := c.ExpireChangeTokens(); err != nil {
		t.Fatal(err)
	}
	c.do("GET "+link, "").check(t, "400 0x80044352")
	_, link = c.changes("accounts")
	c.do("GET "+link, "").check(t, "200")
	for _, refused := range []string{"accounts?$top=1", "accounts?$filter=name eq 'x'", "accounts?$orderby=name", "accounts?$expand=ownerid", "teams"} {
		c.do("GET "+refused, "", "Prefer: odata.track-changes").check(t, "400 0x80060888")
	}
}

func TestAChangeTokenLastsAWeek(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := harbour(t, Config{})
		_, link := c.changes("accounts")
		time.Sleep(7 * 24 * time.Hour)
		c.do("GET "+link, "").check(t, "200")
		time.Sleep(time.Second)
		c.do("GET "+link, "").check(t, "400 0x80044352")
	})
}
