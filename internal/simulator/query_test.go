package simulator

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func fleet(t testing.TB, q Quirks) client {
	c := start(t, Config{Quirks: q})
	c.put("new_vessel", map[string]any{"new_vesselid": id1, "new_hull": "A", "new_name": "O'Mara", "new_tons": 9, "new_length": -1.5, "new_launched": "1988-02-29"})
	c.put("new_vessel", map[string]any{"new_vesselid": id2, "new_hull": "B", "new_name": "Petrel & Co", "new_tons": 10, "new_length": -1.25, "new_seaworthy": true})
	c.put("new_vessel", map[string]any{"new_hull": "C", "new_tons": 10, "new_lastseen": "2024-01-01T12:00:00Z"})
	return c
}

var filters = map[string]string{
	"new_name eq 'o''mara'":                                   "A",
	"new_name eq 'Petrel %26 Co '":                            "B",
	"new_name eq null":                                        "C",
	"new_name ne null":                                        "A B",
	"new_tons eq 10":                                          "B C",
	"new_tons gt 9":                                           "B C",
	"new_tons le 9":                                           "A",
	"new_length lt -1.3":                                      "A",
	"new_length ge -1.50":                                     "A B",
	"new_seaworthy eq true":                                   "B",
	"new_launched eq 1988-02-29":                              "A",
	"new_lastseen eq 2024-01-01T13:00:00%2B01:00":             "C",
	"new_vesselid eq " + id2:                                  "B",
	"new_vesselid gt " + id1:                                  "B C",
	"_new_operator_value eq " + id1:                           "",
	"new_hull eq 'a' or new_tons eq 10 and new_hull eq 'c'":   "A C",
	"(new_hull eq 'a' or new_tons gt 9) and new_name ne null": "A B",
	"not (new_tons eq 10)":                                    "A",
	"not contains(new_name,'MAR')":                            "B C",
	"startswith(new_name,'[o-p]_')":                           "A B",
	"endswith(new_name,'e%25o')":                              "B",
	"new_hull eq @h&@h='b'":                                   "B",
	namespace + `In(PropertyName='new_tons',PropertyValues=['9','11'])`:                  "A",
	namespace + `In(PropertyName=@a,PropertyValues=@b)&@a='new_name'&@b=["O'MARA","\""]`: "A",
	namespace + `In(PropertyName='new_vesselid',PropertyValues=["` + id2 + `"])`:         "B",
}

func TestFilters(t *testing.T) {
	c := fleet(t, Quirks{})
	for filter, want := range filters {
		got, _ := c.do("GET new_vessels?$orderby=new_hull&$filter="+filter, "").page(t, "new_hull")
		equal(t, filter, got, want)
	}
}

func TestQueryOptions(t *testing.T) {
	in := "$filter=" + namespace + "In(PropertyName='new_hull',PropertyValues=['a'" + strings.Repeat(",'b'", 500) + "])"
	plain, quirky := fleet(t, Quirks{}), fleet(t, AllQuirks())
	for query, want := range map[string]string{
		"$count=true&$top=1":                `"@odata.count":3`,
		"$select=new_tons&$top=1":           `"new_tons":9,"new_vesselid":"` + id1 + `"}]}`,
		"$select=new_operator":              "400 0x0",
		"$filter=tons eq 1":                 "400 0x0",
		"$filter=new_tons eq '1'":           "400 0x80060888",
		"$filter=new_hull eq A":             "400 0x80060888",
		"$filter=new_hull eq 'A":            "400 0x80060888",
		"$filter=new_hull eq @missing":      "400 0x80060888",
		"$filter=(new_tons eq 1":            "400 0x80060888",
		"$filter=new_tons eq 1 new_tons":    "400 0x80060888",
		"$skip=1":                           "400 0x80060888",
		"$top=5001":                         "400 0x80060888",
		"$skiptoken=abc":                    "400 0x80060888",
		"$orderby=new_tons up":              "400 0x80060888",
		"@p=" + strings.Repeat("x", maxURL): "414",
		"$filter=new_tons eq 0" + strings.Repeat(" or new_tons eq 1", 499): "200",
		"$filter=new_tons eq 0" + strings.Repeat(" or new_tons eq 1", 500): "400 0x8004430C",
		in: "200",
	} {
		t.Run(fmt.Sprintf("%.40s", query), func(t *testing.T) { plain.do("GET new_vessels?"+query, "").check(t, want) })
	}
	quirky.do("GET new_vessels?"+in, "").check(t, "400 0x8004430C")
}

func TestIndexesFollowWrites(t *testing.T) {
	c := fleet(t, Quirks{})
	tenTons := func() string {
		hulls, _ := c.do("GET new_vessels?$orderby=new_hull&$filter=new_tons eq 10", "").page(t, "new_hull")
		return hulls
	}
	equal(t, "at first", tenTons(), "B C")
	c.do("PATCH "+vessel1, `{"new_tons":10}`).check(t, "204")
	c.do("DELETE new_vessels(new_hull='B')", "").check(t, "204")
	c.do(message("CreateMultiple"), targets(`"new_hull":"D","new_tons":10`, `"new_hull":"C"`)).check(t, "412 0x80060892")
	c.do("POST new_vessels", `{"new_hull":"B","new_tons":11}`).check(t, "204")
	equal(t, "afterwards", tenTons(), "A C")
}

func TestPagesSkipNothingWhileRowsAreDeleted(t *testing.T) {
	for _, forget := range []bool{false, true} {
		c := start(t, Config{})
		var ids []string
		for i := range 7 {
			ids = append(ids, c.put("new_vessel", map[string]any{"new_hull": fmt.Sprint(i), "new_tons": i / 3}))
		}
		var pages []string
		for link := "new_vessels?$select=new_hull&$orderby=new_tons desc"; link != ""; {
			var page string
			page, link = c.do("GET "+link, "", "Prefer: odata.maxpagesize=2").page(t, "new_hull")
			pages = append(pages, page)
			if len(pages) == 1 {
				equal(t, "deleting a row already read", c.Delete("new_vessel", ids[3]), nil)
				equal(t, "deleting a row not yet read", c.Delete("new_vessel", ids[0]), nil)
			}
			if forget {
				clear(c.store.byName["new_vessel"].cursors)
			}
		}
		equal(t, "pages", strings.Join(pages, "|"), "6 3|4 5|1 2")
	}
}

func TestMetadata(t *testing.T) {
	const (
		e     = "EntityDefinitions(LogicalName='new_vessel')"
		cast  = e + "/Attributes/" + namespace
		probe = "sdkmessagefilters?$select=sdkmessagefilterid&$filter=sdkmessageid/name eq @m and primaryobjecttypecode eq @t"
	)
	c := start(t, Config{})
	for _, tc := range [][2]string{
		{e + "?$select=EntitySetName&LabelLanguages=1033", `"EntitySetName":"new_vessels"`},
		{e + "?$select=entitysetname", "400 0x0"},
		{"EntityDefinitions(LogicalName='ship')", "404 0x80040217"},
		{"EntityDefinitions?$select=DisplayName&$filter=EntitySetName eq 'contacts'", `"value":[{"DisplayName":{"LocalizedLabels":[{"Label":"Contact"`},
		{e + "?$select=LogicalName&$expand=Keys,Attributes($select=LogicalName;$filter=IsPrimaryId eq true)", `"LogicalName":"new_vesselid"`},
		{e + "/Keys?$select=KeyAttributes", `"KeyAttributes":["new_hull"]`},
		{e + "/Attributes?$select=MaxLength", "400 0x0"},
		{e + "/Attributes?$expand=OptionSet", "400 0x0"},
		{e + "/Attributes?$filter=AttributeType eq " + namespace + "AttributeTypeCode'Money'", `"MaxValue":922337203685477,`},
		{e + "/Attributes?$filter=AttributeOf eq 'new_rig'", `"LogicalName":"new_rigname"`},
		{e + "/Attributes(LogicalName='new_hull')/" + namespace + "StringAttributeMetadata?$select=MaxLength", `"MaxLength":40`},
		{cast + "DateTimeAttributeMetadata?$select=DateTimeBehavior", `{"Value":"TimeZoneIndependent"}`},
		{cast + "BooleanAttributeMetadata?$expand=OptionSet($select=TrueOption,FalseOption)", `"Label":"Yes"`},
		{cast + "StateAttributeMetadata?$expand=OptionSet,GlobalOptionSet", `"DefaultStatus":2`},
		{cast + "LookupAttributeMetadata?$select=Targets", `"Targets":["systemuser","team"]`},
		{cast + "EnumAttributeMetadata", "404 0x8006088a"},
		{probe + "&@m='CreateMultiple'&@t='contact'", `"value":[{"sdkmessagefilterid"`},
		{probe + "&@m='UpsertMultiple'&@t='contact'", `"value":[]`},
		{probe + "&@m='CreateMultiple'&@t='systemuser'", `"value":[]`},
	} {
		t.Run(tc[0], func(t *testing.T) { c.do("GET "+tc[0], "").check(t, tc[1]) })
	}
	quirky := start(t, Config{Quirks: AllQuirks()}).do("GET "+e+"?$select=DisplayName", "")
	quirky.check(t, `"value":[{"DisplayName"`)
	quirky.check(t, `"UserLocalizedLabel":null`)
}

// FuzzFilter checks that no filter crashes the server, and that indexes find what a scan does.
func FuzzFilter(f *testing.F) {
	for filter := range filters {
		f.Add(filter)
	}
	c := fleet(f, Quirks{})
	f.Fuzz(func(t *testing.T, filter string) {
		c.t = t
		get := func(filter string) response { return c.do("GET new_vessels?$filter="+url.QueryEscape(filter), "") }
		indexed := get(filter)
		if indexed.status >= 500 {
			t.Fatal(indexed.body)
		}
		if scanned := get("not not (" + filter + ")"); indexed.status == 200 && scanned.status == 200 {
			equal(t, "rows", indexed.body, scanned.body)
		}
	})
}
