package odata

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/odata/csdl"
	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/fault"
)

func columnOf(d *dialect, name, edm string) *column {
	p := &csdl.Property{Name: name, Type: edm, Facets: csdl.Facets{MaxLength: csdl.Unstated, Precision: csdl.Unstated, Scale: csdl.Unstated}}
	if edm == "n.Days" {
		p.Enum = &csdl.Enum{Name: edm, Flags: true, Members: []csdl.Member{{Name: "Mon", Value: 1}, {Name: "Tue", Value: 2}}}
	}
	return newColumn(p, d)
}

// A source's text is sent in one spelling, found by another, and read back from any that the service chooses.
func TestSpellings(t *testing.T) {
	for _, tc := range []struct {
		dialect                            *dialect
		edm, source, sent, literal, stored string
	}{
		{&standard, "Edm.Decimal", "0.00001", `0.00001`, "0.00001", `1E-05`},
		{&standard, "Edm.Int64", "9007199254740993", `9007199254740993`, "9007199254740993", `"9007199254740993"`},
		{&standard, "Edm.Single", "0.1", `0.1`, "0.1", `0.100000001`},
		{&standard, "Edm.Binary", "+/8=", `"-_8="`, "binary'-_8='", `"-_8"`},
		{&businessCentral, "Edm.Binary", "+/8=", `"+/8="`, "binary'+/8='", `"+/8="`},
		{&standard, "Edm.Date", "0001-01-01", `"0001-01-01"`, "0001-01-01", `"0001-01-01"`},
		{&standard, "Edm.DateTimeOffset", "2024-03-01T10:00:00.5+01:00", `"2024-03-01T09:00:00.5Z"`, "2024-03-01T09:00:00.5Z", `"2024-03-01T04:00:00.5000000-05:00"`},
		{&standard, "Edm.TimeOfDay", "8:30", `"08:30:00"`, "08:30:00", `"08:30:00.0000000"`},
		{&standard, "Edm.Duration", "P1DT2H", `"P1DT2H"`, "duration'P1DT2H'", `"P1DT2H"`},
		{&standard, "n.Days", "tue, 1", `"Mon,Tue"`, "n.Days'Mon,Tue'", `"Mon, Tue"`},
		{&standard, "n.Address", `{"b": 1.10, "a": "x"}`, `{"a":"x","b":1.10}`, `'{"a":"x","b":1.10}'`, `{"b":1.10,"a":"x"}`},
		{&businessCentral, "Edm.DateTimeOffset", "", `"0001-01-01T00:00:00Z"`, "null", `"0001-01-01T00:00:00Z"`},
		{&financeAndOperations, "Edm.DateTimeOffset", "2024-03-01", `"2024-03-01T12:00:00Z"`, "2024-03-01T12:00:00Z", `"2024-03-01T12:00:00Z"`},
		{&financeAndOperations, "Edm.DateTimeOffset", "", `"1900-01-01T00:00:00Z"`, "null", `"1900-01-01T12:00:00Z"`},
		{&financeAndOperations, "Edm.Guid", "", `"00000000-0000-0000-0000-000000000000"`, "null", `"00000000-0000-0000-0000-000000000000"`},
	} {
		c := columnOf(tc.dialect, "DueDate", tc.edm)
		v, err := convert.New(c.Field, convert.Options{DecimalMark: '.'}).Convert(data.TextValue(tc.source))
		sent, literal, stored := string(c.appendValue(nil, v)), c.literal(v), c.parse(jsontext.Value(tc.stored))
		if err != nil || sent != tc.sent || literal != tc.literal || !stored.Equal(v) {
			t.Errorf("%s %q: sent as %s, asked for as %s, read as %q: %v", tc.edm, tc.source, sent, literal, stored, err)
		}
	}
}

func TestAnyTextIsAKeyThatFindsItsRow(t *testing.T) {
	set := odatatest.Set{Name: "things", Key: []string{"name"}, Properties: []odatatest.Property{{Name: "name"}}}
	server := odatatest.Start(t, odatatest.Config{Sets: []odatatest.Set{set}})
	table, err := connect(t, server.URL, signin.User{}).table("things")
	if err != nil {
		t.Fatal(err)
	}
	sink, err := table.Open(t.Context(), endpoint.Load{Schema: table.schema, Key: []int{0}, Newest: -1})
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(r *rapid.T) {
		rows := data.NewBatch(1)
		rows.Append(data.Origin{}, []data.Value{data.TextValue(rapid.StringOfN(rapid.RuneFrom([]rune("a'\" /\\?#&=+%(),;$*\r\né東")), 1, 12, -1).Draw(r, "key"))})
		for op, left := range []int{1, 0} {
			result, err := sink.Write(t.Context(), endpoint.Write{Op: []endpoint.Op{endpoint.Create, endpoint.Delete}[op], Rows: rows})
			if err != nil || result.Failed != nil || server.Count("things") != left {
				r.Fatalf("%+v, %v", result, err)
			}
		}
	})
}

func TestACreateReturnsWhatWasAssignedAndAStaleVersionIsRefused(t *testing.T) {
	for _, minimal := range []bool{false, true} {
		server := odatatest.Start(t, odatatest.Config{Product: odatatest.BusinessCentral, Quirks: odatatest.Quirks{Minimal: minimal}})
		table, err := connect(t, server.URL, signin.User{}).table("customers")
		if err != nil {
			t.Fatal(err)
		}
		columns, _ := table.named([]string{"number", "displayName"})
		sink, err := table.Open(t.Context(), endpoint.Load{Schema: fieldsOf(columns), Key: []int{0}, Newest: -1, Returns: []string{"number", endpoint.Version}})
		if err != nil {
			t.Fatal(err)
		}
		write := func(op endpoint.Op, numbers []data.Value, versions ...string) endpoint.Result {
			rows := data.NewBatch(2)
			for _, number := range numbers {
				rows.Append(data.Origin{}, []data.Value{number, data.TextValue(fmt.Sprint("name ", op))})
			}
			result, err := sink.Write(t.Context(), endpoint.Write{Op: op, Rows: rows, Versions: versions})
			if err != nil {
				t.Fatal(err)
			}
			return result
		}
		made := write(endpoint.Create, make([]data.Value, 3)).Returned
		var numbers []data.Value
		var versions []string
		for i, held := range server.Rows("customers") {
			numbers, versions = append(numbers, made.Cols[0].At(i)), append(versions, made.Cols[1].At(i).Raw())
			if numbers[i].Raw() != held["number"] {
				t.Fatalf("returned %v for %v", numbers[i], held)
			}
		}

		server.Edit("customers", "number", numbers[0].Raw(), odatatest.Row{"email": "before it is found"})
		server.BeforeCall = func(c odatatest.Call) {
			if c.Method == http.MethodPatch {
				server.Edit("customers", "number", numbers[1].Raw(), odatatest.Row{"email": "after"})
			}
		}
		result := write(endpoint.Update, numbers, versions...)
		if f := result.Failed; result.Updated != 1 || len(f) != 2 || !errors.Is(f[0].Err, endpoint.ErrChanged) || !errors.Is(f[1].Err, endpoint.ErrChanged) {
			t.Errorf("got %+v", result)
		}
	}
}

func TestLocations(t *testing.T) {
	for location, want := range map[string]string{
		"odata://ERP.example/data/":                             "https://erp.example/data/ ",
		"odata://h/api/v2.0/$metadata":                          "https://h/api/v2.0/ ",
		"odata://h/BC/ODataV4/Company('O''Neil%20AS')?tenant=t": "https://h/BC/ODataV4/?tenant=t O'Neil AS",
		"odata://h/api/v2.0/companies(17)":                      "https://h/api/v2.0/ 17",
		"odata+http://localhost:1?company=usmf":                 "http://localhost:1/ usmf",
		"odata+http://erp.example/data":                         "",
		"odata://ann:secret@h/data":                             "",
	} {
		root, company, err := parseLocation(location)
		if want == "" && !fault.Is(err, fault.Invalid) || want != "" && (err != nil || root.String()+" "+company != want) {
			t.Errorf("%s: %v, %q, %v", location, root, company, err)
		}
	}
}

func TestTheCodeDecidesBeforeTheStatus(t *testing.T) {
	for _, tc := range []struct {
		status int
		body   string
		class  fault.Class
		detail string
	}{
		{500, `{"error":{"code":"Application_DialogException","message":"No.  CorrelationId:  1f-2e."}}`, fault.BadRow, "No."},
		{500, `{"error":{"code":"","message":"An error.","innererror":{"message":"Write failed. Infolog: Bad group."}}}`, fault.BadRow, "Bad group."},
		{500, `{"error":{"code":500,"message":"Oops"}}`, fault.Unknown, "Oops"},
		{409, `{"error":{"code":"Request_EntityChanged"}}`, fault.Contended, ""},
		{403, `{"error":{"code":"Internal_ServerError","message":"No permission"}}`, fault.Invalid, "No permission"},
		{429, "", fault.Throttled, ""},
		{408, "", fault.Unknown, ""},
		{504, "<html>", fault.Unknown, ""},
		{302, "", fault.Invalid, ""},
	} {
		if e := classify(webapi.Reply{Status: tc.status, Body: []byte(tc.body)}); e.Class != tc.class || e.Detail != tc.detail {
			t.Errorf("%d %s: class %d, %q", tc.status, tc.body, e.Class, e.Detail)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`"2024-01-01T12:00:00Z"`, `1E+400`, `"INF"`, `{"a":[]}`, `"\ud800"`, `"Mon,7"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if !jsontext.Value(raw).IsValid(webapi.AnyText) || !utf8.Valid(raw) {
			return
		}
		for _, edm := range append(slices.Collect(maps.Keys(primitives)), "Edm.String", "Edm.TimeOfDay", "n.Days", "n.Address") {
			c := columnOf(&financeAndOperations, "p", edm)
			v := c.parse(bytes.TrimSpace(raw))
			if v.Kind() == data.Bad || v.Absent() {
				continue
			}
			if sent := c.appendValue(nil, v); !jsontext.Value(sent).IsValid() {
				t.Errorf("%s: %s is read as %q, and sent as %s", edm, raw, v, sent)
			}
		}
	})
}
