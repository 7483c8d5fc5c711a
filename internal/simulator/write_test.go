package simulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestValues(t *testing.T) {
	long := func(s string, n int) string { return `"` + strings.Repeat(s, n) + `"` }
	for _, tc := range []struct {
		column, sent string
		want         string // the JSON read back, or the error's code
		quirky       string // the same with every quirk, where it differs
	}{
		{"new_name", `"O'Mara \"é\""`, `"O'Mara \"é\""`, ""},
		{"new_name", `""`, `null`, `""`},
		{"new_name", long("é", 100), long("é", 100), ""},
		{"new_name", long("😀", 51), "0x80044331", ""},
		{"new_name", `7`, "0x80048d19", ""},
		{"new_tons", `1000000`, `1000000`, ""},
		{"new_tons", `1000001`, "0x8004432f", ""},
		{"new_tons", `1.5`, "0x80048d19", ""},
		{"new_tons", `"1"`, "0x80048d19", ""},
		{"new_serial", `9007199254740993`, `9007199254740993`, ""},
		{"new_serial", `9223372036854775808`, "0x80048d19", ""},
		{"new_length", `-12.3755`, `-12.3760000000`, "0x80044330"},
		{"new_length", `"1.5"`, "0x80048d19", `1.5000000000`},
		{"new_length", `1e3`, "0x80048d19", ""},
		{"new_length", `100000000000.001`, "0x80044330", ""},
		{"new_value", `922337203685476.99`, `922337203685476.9900`, ""},
		{"new_latitude", `5.714382499e1`, `57.14382`, ""},
		{"new_latitude", `-90.1`, "0x80044330", ""},
		{"new_seaworthy", `true`, `true`, ""},
		{"new_seaworthy", `"true"`, "0x80048d19", ""},
		{"new_rig", `100000001`, `100000001`, ""},
		{"new_rig", `1`, "0x8004431a", ""},
		{"new_cargo", `"100000002, 100000000"`, `"100000000,100000002"`, ""},
		{"new_cargo", `"100000002,5"`, "0x8004431a", ""},
		{"new_cargo", `[100000002]`, "0x80048d19", ""},
		{"new_trackingid", `"0000000A-0000-0000-0000-000000000001"`, `"0000000a-0000-0000-0000-000000000001"`, ""},
		{"new_trackingid", `"a"`, "0x80048d19", ""},
		{"new_launched", `"1988-02-29"`, `"1988-02-29"`, ""},
		{"new_launched", `"1989-02-29"`, "0x80040239", ""},
		{"new_launched", `"1752-12-31"`, "0x80040239", ""},
		{"new_launched", `"1988-02-29T23:00:00Z"`, "0x80040239", `"1988-02-29"`},
		{"new_lastseen", `"2024-03-31T01:30:00.25+01:00"`, `"2024-03-31T00:30:00Z"`, `"2024-03-31T00:30:00.25Z"`},
		{"new_lastseen", `"2024-03-31T01:30:00"`, "0x80040239", ""},
		{"new_departs", `"2024-03-31T01:30:00"`, `"2024-03-31T01:30:00Z"`, ""},
		{"new_departs", `"2024-03-31T01:30:00+01:00"`, `"2024-03-31T01:30:00Z"`, `"2024-03-31T00:30:00Z"`},
		{"versionnumber", `99`, `12`, "0x80040203"},
		{"statecode", `1`, `0`, ""},
		{"statuscode", `2`, "0x80048408", ""},
		{"overriddencreatedon", `"2999-01-01T00:00:00Z"`, "0x80040239", ""},
	} {
		for quirks, want := range map[Quirks]string{{}: tc.want, AllQuirks(): cmp.Or(tc.quirky, tc.want)} {
			r := start(t, Config{Quirks: quirks}).do("POST new_vessels?$select="+tc.column,
				fmt.Sprintf(`{%q:%s}`, tc.column, tc.sent), "Prefer: return=representation")
			var row map[string]json.RawMessage
			if err := json.Unmarshal([]byte(r.body), &row); err != nil {
				t.Fatal(err)
			}
			outcome := r.outcome()
			if quirks.RowErrorsAre500 {
				outcome = strings.TrimPrefix(outcome, "500 ")
			}
			got := cmp.Or(string(row[tc.column]), strings.ToLower(strings.TrimPrefix(outcome, "400 ")))
			equal(t, fmt.Sprintf("%s %.30s, quirks %t", tc.column, tc.sent, quirks.CapIn), got, want)
		}
	}
}

func TestWrites(t *testing.T) {
	const (
		first  = `"new_vesselid":"` + id1 + `"`
		second = `"new_vesselid":"` + id2 + `"`
		byKey  = `"@odata.id":"new_vessels(new_hull='N%20')"`
	)
	for _, tc := range []struct {
		name, line, body, header string
		quirks                   Quirks
		want                     string
		hulls                    string // afterwards; empty if unchanged
	}{
		{name: "create", line: "POST new_vessels", body: `{"new_hull":"N"}`, want: "204", hulls: "H N"},
		{name: "a taken id", line: "POST new_vessels", body: `{` + first + `,"new_hull":"H"}`, want: "412 0x80040237"},
		{name: "the key before the id", line: "POST new_vessels", body: `{` + first + `,"new_hull":"H"}`, quirks: Quirks{KeyBeforeID: true}, want: "412 0x80060892"},
		{name: "keys ignore case and trailing spaces", line: "POST new_vessels", body: `{"new_hull":"h "}`, quirks: Quirks{DuplicatesAre400: true}, want: "400 0x80060892"},
		{name: "trailing spaces may count", line: "POST new_vessels", body: `{"new_hull":"h "}`, quirks: Quirks{TrailingSpacesCount: true}, want: "204", hulls: "H h "},
		{name: "accents may not", line: "POST new_vessels", body: `{"new_hull":"Ĥ"}`, quirks: Quirks{IgnoreAccents: true}, want: "412 0x80060892"},
		{name: "an unknown property", line: "POST new_vessels", body: `{"New_Hull":"N"}`, want: "400 0x0"},
		{name: "a repeated property", line: "POST new_vessels", body: `{"new_tons":1,"new_tons":2}`, want: "400 0x80048d19"},
		{name: "not JSON", line: "POST new_vessels", body: `{}`, header: "Content-Type: text/plain", want: "415 0x80048d19"},
		{name: "an unknown set", line: "POST new_vessel", body: `{}`, want: "404 0x8006088a"},
		{name: "patch creates from the key", line: "PATCH new_vessels(new_hull='O''M')", body: `{}`, want: "204", hulls: "H O'M"},
		{name: "a key cannot change itself", line: "PATCH new_vessels(new_hull='H')", body: `{"new_hull":"N"}`, want: "204"},
		{name: "a key can change by id", line: "PATCH " + vessel1, body: `{"new_hull":"N"}`, header: `If-Match: W/"12"`, want: "204", hulls: "N"},
		{name: "a stale version", line: "PATCH " + vessel1, body: `{"new_hull":"N"}`, header: `If-Match: W/"3"`, want: "412 0x80060882"},
		{name: "update only", line: "PATCH new_vessels(new_hull='N')", body: `{}`, header: "If-Match: *", want: "404 0x80060891"},
		{name: "create only", line: "PATCH " + vessel1, body: `{}`, header: "If-None-Match: *", want: "412 0x80040237"},
		{name: "null is no condition", line: "PATCH " + vessel1, body: `{}`, header: "If-None-Match: null", want: "204"},
		{name: "a slash in a key", line: "PATCH new_vessels(new_hull='2024%2F117')", body: `{}`, want: "404 0x8006088a"},
		{name: "a colon in a key", line: "PATCH new_vessels(new_hull='a%3Ab')", body: `{}`, want: "400 0x80060888"},
		{name: "not a key", line: "PATCH new_vessels(new_name='x')", body: `{}`, want: "400 0x80060890"},
		{name: "a state brings its status", line: "PATCH " + vessel1, body: `{"statecode":1}`, header: "Prefer: return=representation", want: `"statuscode":2`},
		{name: "a status of another state", line: "PATCH " + vessel1, body: `{"statecode":1,"statuscode":1}`, want: "400 0x80048408"},
		{name: "a required column", line: "PATCH " + vessel1, body: `{"statecode":null}`, want: "400 0x80040200"},
		{name: "an original date", line: "POST accounts", body: `{"overriddencreatedon":"1999-01-02T03:04:05Z"}`, header: "Prefer: return=representation", want: `"createdon":"1999-01-02T03:04:05Z"`},
		{name: "delete a missing row", line: "DELETE new_vessels(" + id2 + ")", want: "404 0x80040217"},

		{name: "ids in order", line: message("CreateMultiple"), body: targets(second+`,"new_hull":"A"`, `"new_hull":"B"`), want: `["` + id2, hulls: "A B H"},
		{name: "ids out of order", line: message("CreateMultiple"), body: targets(second+`,"new_hull":"A"`, `"new_hull":"B"`), quirks: Quirks{ReverseIDs: true}, want: id2 + `"]`, hulls: "A B H"},
		{name: "one bad row undoes all", line: message("CreateMultiple"), body: targets(`"new_hull":"A"`, `"new_hull":"a"`), want: "412 0x80060892"},
		{name: "a target needs its type", line: message("CreateMultiple"), body: `{"Targets":[{}]}`, want: "400 0x80048d19"},
		{name: "the first update wins", line: message("UpdateMultiple"), body: targets(first+`,"new_hull":"A"`, first+`,"new_hull":"B"`), want: "204", hulls: "A"},
		{name: "a missing row undoes updates", line: message("UpdateMultiple"), body: targets(first+`,"new_hull":"A"`, second), want: "404 0x80040217"},
		{name: "updates take no key", line: message("UpdateMultiple"), body: targets(byKey), want: "400 0x80040203"},
		{name: "upsert by key and id", line: message("UpsertMultiple"), body: targets(`"@odata.id":"new_vessels(new_hull='N')"`, first+`,"new_hull":"A"`), want: "204", hulls: "A N"},
		{name: "escapes are not decoded", line: message("UpsertMultiple"), body: targets(byKey), want: "400 0x80060888"},
		{name: "escapes may be decoded", line: message("UpsertMultiple"), body: targets(byKey), quirks: Quirks{DecodeODataID: true}, want: "204", hulls: "H N "},
		{name: "a new row repeats its key", line: message("UpsertMultiple"), body: targets(`"@odata.id":"new_vessels(new_hull='N')","new_hull":"N"`), want: "400 0x80040216"},
		{name: "one row upserted twice", line: message("UpsertMultiple"), body: targets(first, first), want: "400 0x80040203"},
		{name: "a table without bulk", line: "POST systemusers/" + namespace + "CreateMultiple", want: "400 0x80040800"},
		{name: "bulk refused after all", line: message("CreateMultiple"), body: targets(second), quirks: Quirks{RefuseBulk: true}, want: "400 0x80040800"},

		{name: "the plug-in refuses", line: message("CreateMultiple"), body: targets(`"new_hull":"A"`, `"new_hull":"a wreck"`), want: "400 0x80040265"},
		{name: "the plug-in is bypassed", line: "POST new_vessels", body: `{"new_hull":"wreck"}`, header: "MSCRM.BypassBusinessLogicExecution: CustomSync,CustomAsync", want: "204", hulls: "H wreck"},
		{name: "the wrong logic is bypassed", line: "POST new_vessels", body: `{"new_hull":"wreck"}`, header: "MSCRM.BypassBusinessLogicExecution: CustomAsync", want: "400 0x80040265"},
		{name: "a misspelt bypass", line: "POST new_vessels", body: `{}`, header: "MSCRM.BypassBusinessLogicExecution: true", want: "400 0x80040203"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := start(t, Config{Quirks: tc.quirks, Plugin: RefuseContaining("new_hull", "wreck")})
			c.put("new_vessel", map[string]any{"new_vesselid": id1, "new_hull": "H"})
			c.do(tc.line, tc.body, cmp.Or(tc.header, "Accept: application/json")).check(t, tc.want)
			equal(t, "hulls", c.hulls(), cmp.Or(tc.hulls, "H"))
		})
	}
}

func (c client) hulls() string {
	hulls, _ := c.do("GET new_vessels?$orderby=new_hull", "").page(c.t, "new_hull")
	return hulls
}

func TestActingAsAPerson(t *testing.T) {
	c := start(t, Config{})
	id := c.put("contact", map[string]any{"firstname": "Ann", "lastname": "Dale", "creditlimit": json.Number("12.50")})
	c.put("contact", map[string]any{"lastname": "Fell"})
	equal(t, "Edit", c.Edit("contact", id, map[string]any{"firstname": nil}), nil)
	row := c.Rows("contact")[0]
	equal(t, "row", [...]any{row["firstname"], row["fullname"], row["creditlimit"], row["donotemail"]}, [...]any{nil, "Dale", json.Number("12.5"), false})
	equal(t, "Delete", c.Delete("contact", id), nil)
	equal(t, "editing a deleted row fails", c.Edit("contact", id, map[string]any{}) != nil, true)
	equal(t, "Count", c.Count("contact"), 1)
	equal(t, "Truncate", c.Truncate("contact"), nil)
	equal(t, "Count", c.Count("contact"), 0)
	equal(t, "rows created by clients", c.Stats().Created, 0)
}

func TestTableDefinitions(t *testing.T) {
	for want, table := range map[string]Table{
		"needs both":         {Name: "a"},
		"is taken":           {Name: "a", Set: "accounts"},
		"there is no type":   {Name: "a", Set: "as", Columns: []Column{{Name: "b"}}},
		"clashes":            {Name: "a", Set: "as", Columns: []Column{{Name: "createdon", Type: Text}}},
		"is not a value":     {Name: "a", Set: "as", Columns: []Column{{Name: "b", Type: Integer, Max: "many"}}},
		"there is no column": {Name: "a", Set: "as", Keys: []Key{{"k", []string{"b"}}}},
		"row 1":              {Name: "a", Set: "as", Rows: []map[string]any{{"b": 1}}},
	} {
		if _, err := New(Config{Tables: []Table{table}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	c := start(t, Config{Tables: []Table{{
		Name: "account", Set: "firms",
		Columns: []Column{{Name: "year", Type: Integer}, {Name: "code", Type: Text}},
		Keys:    []Key{{"k", []string{"year", "code"}}},
		Rows:    []map[string]any{{"year": 2019, "code": "a,b"}},
	}}})
	c.do("GET firms(code='A,B',year=2019)", "").check(t, `"code":"a,b"`)
	c.do("GET firms(code='A,B',year='2019')", "").check(t, "400 0x80060888")
	c.do("GET accounts", "").check(t, "404 0x8006088a")
}
