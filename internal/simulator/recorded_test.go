package simulator

import (
	"fmt"
	"strings"
	"testing"
)

func patching(row, body, want string) call { return call{"PATCH " + row, body, want} }

func TestWhatRecordingsAndRealClientsShow(t *testing.T) {
	play(t, []script{
		{name: "SharePoint is not set up", calls: []call{
			{"GET EntityDefinitions(LogicalName='account')/OneToManyRelationships", "", `"ReferencingEntity":"sharepointdocument"`},
			{"GET sharepointdocuments", "", "400 0x80071017"},
		}},
		{name: "columns that cannot be read", calls: []call{
			{"GET EntityDefinitions(LogicalName='contact')/Attributes(LogicalName='isprivate')", "", `"IsValidODataAttribute":false`},
			{"GET contacts?$select=isprivate", "", "400 0x0"},
			{"GET contacts?$select=subscriptionid", "", "400 0x80040203"},
			patching(contact1, `{"adx_identity_passwordhash":"x"}`, "403 0x8004f507"),
		}},
		{name: "half a character is kept", calls: []call{
			patching(contact1, `{"lastname":"\\ud83d \ud83d\ude00 \ud83d \ude00\n"}`, "204"),
			{"GET " + contact1, "", `"lastname":"\\ud83d 😀 \ud83d \ude00\n"`},
		}},
	})
}

func TestEachAssumptionHasItsOpposite(t *testing.T) {
	const (
		deal  = "opportunities(" + id1 + ")"
		goods = "products(" + id1 + ")"
		list  = "lists(" + id1 + ")"
	)
	win := call{"POST WinOpportunity", `{"Status":3,"OpportunityClose":{` + bound("opportunityid", deal) + `,"actualend":"2020-01-02T00:00:00Z"}}`, "204"}
	readings := `{"Targets":[{"@odata.type":"Microsoft.Dynamics.CRM.new_reading"},{"@odata.type":"Microsoft.Dynamics.CRM.new_reading","new_value":100000000001}]}`
	firm := call{line: "GET " + contact2}
	for _, tc := range []struct {
		name          string
		quirks        Quirks
		before        []call
		last          call
		plain, quirky string
	}{
		{
			"a null bind",
			Quirks{IgnoreNullBinds: true},
			[]call{patching(contact2, `{"parentcustomerid_account@odata.bind":null}`, "204")},
			firm, `"_parentcustomerid_value":null`, `"_parentcustomerid_value":"` + id1,
		},
		{
			"a null for another target",
			Quirks{ClearByTarget: true},
			[]call{patching(contact2, `{"parentcustomerid_contact":null}`, "204")},
			firm, `"_parentcustomerid_value":null`, `"_parentcustomerid_value":"` + id1,
		},
		{"a bind by key", Quirks{RefuseKeyBinds: true}, nil, call{"POST new_vessels", object(bound("new_HomePort", "new_ports(new_code='LWK')")), ""}, "204", "400 0x80048d19"},
		{"an upsert by id", Quirks{UpsertNeedsAddress: true}, nil, call{message("UpsertMultiple"), targets(`"new_vesselid":"` + id1 + `"`), ""}, "204", "412 0x80040237"},
		{"failed targets", Quirks{ListAllTargets: true}, nil, call{"POST new_readings/" + namespace + "CreateMultiple", readings, ""}, `RequestIndex\":1,`, `RequestIndex\":2,`},
		{
			"a deep insert that fails",
			Quirks{PartialDeepInsert: true},
			[]call{{"POST new_ports", `{"new_code":"WCK","new_port_vessels":[{"new_vesselid":"` + id1 + `"}]}`, "412 0x80040237"}},
			call{line: "GET new_ports(new_code='WCK')"},
			"404 0x80060891", "200",
		},
		{"a new product", Quirks{ActiveProducts: true}, []call{patching(goods, "{}", "204")}, patching(goods, `{"statecode":1}`, ""), "400 0x80040233", "204"},
		{
			"a closing's date",
			Quirks{LocalCloseDates: true},
			[]call{patching(deal, "{}", "204"), win},
			call{line: "GET " + deal},
			`"actualclosedate":"2020-01-02"`, `"actualclosedate":"2020-01-01"`,
		},
		{
			"reopening",
			Quirks{ReopenClears: true},
			[]call{patching(deal, "{}", "204"), win, patching(deal, `{"statecode":0}`, "204")},
			call{line: "GET " + deal},
			`"actualclosedate":"2020-01-02"`, `"actualclosedate":null`,
		},
		{
			"a member by reference",
			Quirks{MembersByMessage: true},
			[]call{patching(list, "{}", "204")},
			call{"POST " + list + "/listcontact_association/$ref", `{"@odata.id":"` + api + contact1 + `"}`, ""},
			"204", "400 0x80040800",
		},
		{"members' columns", Quirks{MemberLookups: true}, nil, call{line: "GET listmemberset?$select=_listid_value"}, "400 0x0", "200"},
	} {
		ending := func(want string) []call {
			return append(tc.before[:len(tc.before):len(tc.before)], call{tc.last.line, tc.last.body, want})
		}
		play(t, []script{{tc.name, Quirks{}, ending(tc.plain)}, {tc.name + ", reversed", tc.quirks, ending(tc.quirky)}})
	}
}

func TestQuotesOrdersAndActivitiesLock(t *testing.T) {
	const offer, order, todo = "quotes(" + id1 + ")", "salesorders(" + id1 + ")", "tasks(" + id1 + ")"
	closeBy := func(message, parameter, bind string, status int, want string) call {
		return call{"POST " + message, fmt.Sprintf(`{"Status":%d,%q:{%s}}`, status, parameter, bind), want}
	}
	const locked = "400 0x8004022e"
	play(t, []script{
		{name: "a quote is activated first", calls: []call{
			patching(offer, "{}", "204"),
			closeBy("WinQuote", "QuoteClose", bound("quoteid", offer), 4, "400 0x80040233"),
			patching(offer, `{"statecode":1}`, "204"),
			patching(offer, `{"name":"x"}`, locked),
			closeBy("WinQuote", "QuoteClose", bound("quoteid", offer), 4, "204"),
		}},
		{name: "an order", calls: []call{
			patching(order, "{}", "204"),
			patching(order, `{"statecode":3}`, "400 0x80040216"),
			closeBy("FulfillSalesOrder", "OrderClose", bound("salesorderid", order), 100001, "204"),
			closeBy("CancelSalesOrder", "OrderClose", bound("salesorderid", order), 4, "400 0x80040233"),
		}},
		{name: "a task", calls: []call{
			patching(todo, "{}", "204"),
			patching(todo, `{"statecode":1,"subject":"x"}`, "204"),
			patching(todo, `{"statecode":2}`, locked),
			patching(todo, `{"statecode":0,"subject":"y"}`, locked),
			patching(todo, `{"statecode":0}`, "204"),
		}},
	})
}

func TestFilesAndImages(t *testing.T) {
	const binary = "\nContent-Type: application/octet-stream"
	image := "GIF89a" + strings.Repeat("x", 100) + "end"
	play(t, []script{
		{name: "a file", calls: []call{
			{"PATCH " + vessel1 + "/new_plan" + binary, "deck", "400 0x80040203"},
			{"PATCH " + vessel1 + "/new_plan?x-ms-file-name=a.txt" + binary, "deck", "204"},
			{"GET " + vessel1, "", `"new_plan_name":"a.txt"`},
			{"GET " + vessel1 + "/new_plan/$value", "", "deck"},
			{"DELETE " + vessel1 + "/new_plan", "", "204"},
			{"GET " + vessel1 + "/new_plan/$value", "", "404 0x80040217"},
		}},
		{name: "an image", calls: []call{
			{"PATCH " + vessel1 + "/new_photo?x-ms-file-name=a.gif" + binary, "text", "400 0x80072553"},
			{"PATCH " + vessel1 + "/new_photo?x-ms-file-name=a.gif" + binary, image, "204"},
			{"GET " + vessel1 + "/new_photo/$value?size=full", "", image},
			{"PATCH " + account1 + "/entityimage?x-ms-file-name=a.gif" + binary, image, "204"},
			{"GET " + account1 + "/entityimage/$value?size=full", "", "204"},
		}},
	})
}
