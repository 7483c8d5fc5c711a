package simulator

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

const (
	bruno = "5151ce00-0000-4000-8000-000000000002"
	yen   = "transactioncurrencies(c0111500-0000-4000-8000-000000000004)"
)

func TestDeepInsert(t *testing.T) {
	lines := func(n int) call { return counted("salesorderdetails?$filter=_salesorderid_value ne null", n) }
	inBulk := targets(`"new_HomePort":{"new_code":"WCK"}`)
	play(t, []script{
		{name: "objects and collections, to any depth", calls: []call{
			{
				"POST salesorders?$expand=order_details($select=quantity;$expand=productid($select=name))\nPrefer: return=representation",
				`{"customerid_account":{"name":"Eider"},"order_details":[{"quantity":2,"productid":{"name":"Rope"}},{"quantity":3}]}`,
				`"name":"Rope"`,
			},
			lines(2), counted("accounts?$filter=name eq 'Eider'", 1),
		}},
		{name: "all or nothing", calls: []call{
			{"POST salesorders", `{"order_details":[{},{"salesorderdetailid":"` + id1 + `"},{"salesorderdetailid":"` + id1 + `"}]}`, "412 0x80040237"},
			lines(0), counted("salesorders?$select=name", 0),
		}},
		{name: "not in an update", calls: []call{
			{"PATCH salesorders(" + id1 + ")", `{"order_details":[{}]}`, "204"},
			{"PATCH salesorders(" + id1 + ")", `{"order_details":[{}]}`, "400 0x80048d19"},
			{"PATCH " + vessel1, `{"new_HomePort":{}}`, "400 0x80048d19"},
		}},
		{name: "in bulk", calls: []call{{message("CreateMultiple"), inBulk, "200"}, {"GET new_ports(new_code='WCK')", "", "200"}}},
		{"or not", Quirks{RefuseDeepBulk: true}, []call{{message("CreateMultiple"), inBulk, "400 0x80040203"}}},
	})
}

func TestNestedRowsAreCharged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, Config{Profile: capacity.Profile{Single: capacity.Cost{Row: time.Second}}})
		r := c.do("POST $batch", batchOf(part("POST "+api+"salesorders", `{"order_details":[{},{}]}`)), batchType)
		equal(t, "statuses", r.statuses(), "200 204")
		equal(t, "execution", c.Stats().Execution, 3*time.Second)
	})
}

func TestAuthorsAndMoney(t *testing.T) {
	const created = "\nPrefer: return=representation"
	inYen := object(`"price":1250.495`, bound("transactioncurrencyid", yen))
	play(t, []script{
		{name: "impersonation", calls: []call{
			{"POST accounts\nMSCRMCallerID: " + bruno, "{}", "204"},
			{"POST accounts\nCallerObjectId: aad00000" + bruno[8:], "{}", "204"},
			counted(fmt.Sprintf("accounts?$filter=_createdby_value eq %s and _ownerid_value eq %[1]s and _createdonbehalfby_value ne %[1]s and _createdonbehalfby_value ne null", bruno), 2),
			{"POST accounts\nMSCRMCallerID: " + id3, "{}", "404 0x80040217"},
			{"PATCH systemusers(" + bruno + ")", `{"isdisabled":true}`, "204"},
			{"POST accounts\nMSCRMCallerID: " + bruno, "{}", "403 0x80040225"},
		}},
		{name: "the original date", calls: []call{
			{"POST tasks" + created, `{"overriddencreatedon":"2001-02-03T04:05:06Z"}`, `"createdon":"2001-02-03T04:05:06Z"`},
		}},
		{name: "places follow the currency", calls: []call{
			{"POST products" + created, inYen, `"price":1250.0000`},
			{"POST products" + created, `{"price":1250.495}`, `"price":1250.5000,"_transactioncurrencyid_value":"` + baseCurrency},
			{"GET EntityDefinitions(LogicalName='product')/Attributes(LogicalName='price')", "", `"PrecisionSource":2`},
		}},
		{"or surplus ones are refused", Quirks{RefuseSurplus: true}, []call{{"POST products", inYen, "400 0x80044330"}}},
	})
}

func TestEachPartOfABatchHasItsOwnAuthor(t *testing.T) {
	c := start(t, Config{})
	plain := part("POST "+api+"accounts", "{}")
	c.do("POST $batch", batchOf(changeset(strings.Replace(plain, "HTTP/1.1\r\n", "HTTP/1.1\r\nMSCRMCallerID: "+bruno+"\r\n", 1), plain)), batchType)
	rows := c.Rows("account")
	equal(t, "authors", [2]any{rows[0]["createdby"], rows[1]["createdby"]}, [2]any{bruno, c.whoAmI("test")})
	equal(t, "delegates", [2]any{rows[0]["createdonbehalfby"], rows[1]["createdonbehalfby"]}, [2]any{c.whoAmI("test"), nil})
}

func (c client) whoAmI(token string) string {
	var who struct{ UserID string }
	if err := json.Unmarshal([]byte(c.do("GET WhoAmI", "", "Authorization: Bearer "+token).body), &who); err != nil {
		c.t.Fatal(err)
	}
	return who.UserID
}

func TestEachApplicationIsOneUser(t *testing.T) {
	c := start(t, Config{})
	signed := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".x"
	}
	first := c.whoAmI(signed(`{"appid":"a","exp":1}`))
	equal(t, "a renewed token is the same user", c.whoAmI(signed(`{"appid":"a","exp":2}`)) == first, true)
	equal(t, "another application is", c.whoAmI(signed(`{"appid":"b","exp":1}`)) == first, false)
}

func TestActivitiesAndNotes(t *testing.T) {
	const (
		mail = "emails(" + id1 + ")"
		cc   = `{"addressused":"a@example.com","participationtypemask":3}`
	)
	to := object(bound("partyid_contact", contact1), `"participationtypemask":2`)
	listing := func(parties ...string) string {
		return `{"email_activity_parties":[` + strings.Join(parties, ",") + "]}"
	}
	parties := func(n int) call { return counted("activityparties?$filter=_activityid_value eq "+id1, n) }
	send := call{"PATCH " + mail, listing(to, cc), "204"}
	note := func(body, want string) call {
		return call{"POST annotations?$select=filesize\nPrefer: return=representation", object(bound("objectid_account", account1), `"documentbody":"`+body+`"`), want}
	}
	play(t, []script{
		{name: "parties are replaced whole", calls: []call{
			send, parties(2),
			{"GET " + mail + "?$expand=email_activity_parties($select=_partyid_value)", "", `@` + lookupLogicalName + `":"contact"`},
			{"PATCH " + mail, listing(to), "204"},
			parties(1),
			{"PUT " + mail + "/email_activity_parties", `{"value":[]}`, "204"},
			parties(0),
		}},
		{"or by kind", Quirks{KeepUnlistedParties: true}, []call{send, {"PATCH " + mail, listing(to), "204"}, parties(2)}},
		{name: "bad parties", calls: []call{
			{"POST emails", listing(`{"participationtypemask":2}`), "400 0x80040203"},
			{"POST phonecalls", `{"phonecall_activity_parties":[` + cc + `]}`, "400 0x80040203"},
			{"POST emails", `{"to":[]}`, "400 0x0"},
			{"POST activityparties", cc, "400 0x80040800"},
		}},
		{name: "regarding", calls: []call{
			{"POST tasks", object(bound("regardingobjectid_account_task", account1)), "204"},
			{"POST tasks", object(bound("regardingobjectid_account", account1)), "400 0x80048d19"},
			{"GET EntityDefinitions(LogicalName='email')/Attributes(LogicalName='cc')", "", `"Targets":["account","contact","lead","systemuser"]`},
		}},
		{name: "attachments", calls: []call{
			note("YWhveQ==", `"filesize":4`), note("ahoy!", "400 0x80040203"), note(strings.Repeat("A", 5<<20+4), "400 0x80044a02"),
		}},
	})
	start(t, Config{MaxRequestBytes: 10}).do("POST annotations", `{"subject":"long"}`).check(t, "413")
}

func TestClosing(t *testing.T) {
	const deal, ticket = "opportunities(" + id1 + ")", "incidents(" + id1 + ")"
	closeDeal := func(message string, status int, want string) call {
		return call{"POST " + message, fmt.Sprintf(`{"Status":%d,"OpportunityClose":{%s,"actualrevenue":9.5,"actualend":"2020-01-02T03:04:05Z"}}`, status, bound("opportunityid", deal)), want}
	}
	resolution := `{"IncidentResolution":{` + bound("incidentid", ticket) + `},"Status":1000}`
	patch := func(row, body, want string) call { return call{"PATCH " + row, body, cmp.Or(want, "204")} }
	play(t, []script{
		{name: "an opportunity", calls: []call{
			closeDeal("WinOpportunity", 3, "404 0x80040217"),
			patch(deal, "{}", ""),
			patch(deal, `{"statecode":1,"statuscode":3}`, "400 0x80040216"),
			closeDeal("WinOpportunity", 4, "400 0x80048408"),
			closeDeal("WinOpportunity", -1, "204"),
			counted("opportunities?$filter=statuscode eq 3 and actualvalue eq 9.5 and actualclosedate eq 2020-01-02", 1),
			closeDeal("LoseOpportunity", 5, "400 0x80040515"),
			patch(deal, `{"name":"x"}`, "400 0x8004022e"),
			patch(deal, `{"statecode":0}`, ""),
			closeDeal("LoseOpportunity", 5, "204"),
			counted("opportunitycloses?$select=subject", 2),
		}},
		{name: "a case", calls: []call{
			patch(ticket, "{}", ""),
			patch(ticket, `{"statecode":1}`, "400 0x80040216"),
			patch(ticket, `{"statecode":2}`, ""),
			{"POST CloseIncident", resolution, "400 0x80044411"},
			patch(ticket, `{"statecode":0}`, ""),
			{"POST CloseIncident", `{"Status":5}`, "400 0x80048d19"},
			{"POST CloseIncident", resolution, "204"},
			patch(ticket, object(bound("customerid_account", account1)), "400 0x8004022e"),
		}},
	})
	c := start(t, Config{})
	r := c.do("POST $batch", batchOf(changeset(part("PATCH "+api+ticket, "{}"), part("POST "+api+"CloseIncident", resolution))), batchType)
	equal(t, "statuses", r.statuses(), "200 change 204 204")
	equal(t, "status", fmt.Sprint(c.Rows("incident")[0]["statuscode"]), "1000")
}
