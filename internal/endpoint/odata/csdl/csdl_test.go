package csdl

import (
	"fmt"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func document(schemas string) string {
	return `<?xml version="1.0" encoding="utf-8"?><edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx">
<edmx:Reference Uri="vocabulary.xml"><edmx:Include Namespace="Org.OData.Core.V1" Alias="Core"/></edmx:Reference>
<edmx:DataServices>` + schemas + `</edmx:DataServices></edmx:Edmx>`
}

var shop = document(`
<Schema Namespace="Shop.Service"><EntityContainer Name="Default">
  <EntitySet Name="Orders" EntityType="m.Order">
    <NavigationPropertyBinding Path="Lines" Target="Shop.Service.Default/OrderLines"/>
    <Annotation Term="Org.OData.Capabilities.V1.DeleteRestrictions"><Record><PropertyValue Property="Deletable" Bool="false"/></Record></Annotation>
  </EntitySet>
  <EntitySet Name="Elsewhere" EntityType="Other.Type"/>
</EntityContainer>
<Annotations Target="m.Order/Total"><Annotation Term="Core.Computed"/></Annotations>
<Annotations Target="m.Order/Note" Qualifier="phone"><Annotation Term="Core.Computed"/></Annotations>
<Annotations Target="Shop.Service.Default/Orders"><Annotation Term="Capabilities.UpdateRestrictions"><Record>
  <PropertyValue Property="NonUpdatableProperties"><Collection><PropertyPath>Note</PropertyPath></Collection></PropertyValue>
</Record></Annotation></Annotations></Schema>
<Schema Namespace="Shop.Model" Alias="m">
  <EntityType Name="Order" BaseType="m.Document">
    <Property Name="Total" Type="Edm.Decimal" Precision="12" Scale="Variable"/>
    <Property Name="Note" Type="m.Short"/>
    <Property Name="State" Type="Shop.Model.State"/>
    <NavigationProperty Name="Lines" Type="Collection(m.Document)" ContainsTarget="true"/>
    <NavigationProperty Name="Former" Type="m.Order"><ReferentialConstraint Property="Note" ReferencedProperty="No"/></NavigationProperty>
    <Annotation Term="Core.AlternateKeys"><Collection><Record><PropertyValue Property="Key"><Collection>
      <Record><PropertyValue Property="Alias" String="n"/><PropertyValue Property="Name" PropertyPath="Note"/></Record>
    </Collection></PropertyValue></Record></Collection></Annotation>
  </EntityType>
  <EntityType Name="Document"><Key><PropertyRef Name="No"/></Key><Property Name="No" Type="Edm.String" MaxLength="max" Nullable="false"/></EntityType>
  <TypeDefinition Name="Short" UnderlyingType="Edm.String" MaxLength="30"/>
  <EnumType Name="State"><Member Name="Open"/><Member Name="Closed" Value="7"/></EnumType>
</Schema>`)

func TestDeclarationsAreJoinedInAnyOrder(t *testing.T) {
	m, err := Parse(strings.NewReader("\ufeff" + shop))
	if err != nil || len(m.Sets) != 1 {
		t.Fatalf("%+v, %v", m, err)
	}
	set, none := m.Sets[0], Facets{Unstated, Unstated, Unstated}
	want := []Property{
		{Name: "No", Type: "Edm.String", Facets: none, NotNull: true},
		{Name: "Total", Type: "Edm.Decimal", Facets: Facets{Unstated, 12, Unstated}, NoCreate: true, NoUpdate: true},
		{Name: "Note", Type: "Edm.String", Facets: Facets{30, Unstated, Unstated}},
		{Name: "State", Type: "Shop.Model.State", Facets: none, Enum: &Enum{Name: "Shop.Model.State", Members: []Member{{"Open", 0}, {"Closed", 7}}}},
	}
	if !reflect.DeepEqual(set.Type.Properties, want) {
		t.Errorf("got %+v", set.Type.Properties)
	}
	lines, former := set.Type.Links[0], set.Type.Links[1]
	got := fmt.Sprint(set.Type.Key, set.Type.AlternateKeys, set.NoInsert, set.NoUpdate, set.NoDelete, set.NotUpdated, set.Bindings,
		lines.Many, lines.Contained, " "+lines.To.Name+" ", former.Many, former.From, former.Referenced)
	if got != "[No] [[Note]] false false true [Note] map[Lines:OrderLines] true true Shop.Model.Document false [Note] [No]" {
		t.Errorf("got %s", got)
	}
}

func TestEachWayToSayThatAPropertyIsReadOnly(t *testing.T) {
	const finance = "Microsoft.Dynamics.OData.Core.V1."
	no := func(term string) string { return `<Annotation Term="` + term + `" Bool="false"/>` }
	for annotations, want := range map[string]string{
		no("Core.Computed"): "create update",
		`<Annotation Term="Core.Immutable"><Bool>true</Bool></Annotation>`:                               "create",
		`<Annotation Term="Core.Permissions"><EnumMember>Core.Permission/Read</EnumMember></Annotation>`: "",
		`<Annotation Term="Core.Permissions" EnumMember="Core.Permission/ReadWrite"/>`:                   "create update",
		no("NAV.AllowEdit"): "",
		no("NAV.AllowEdit") + `<Annotation Term="NAV.AllowEditOnCreate" Bool="true"/>`: "create",
		no(finance + "AllowEdit"):                                 "create",
		no(finance + "AllowEditOnCreate"):                         "update",
		no(finance+"AllowEdit") + no(finance+"AllowEditOnCreate"): "",
	} {
		m, err := Parse(strings.NewReader(document(`<Schema Namespace="n"><EntityType Name="T"><Property Name="p" Type="Edm.String">` + annotations +
			`</Property></EntityType><EntityContainer><EntitySet Name="S" EntityType="n.T"/></EntityContainer></Schema>`)))
		if err != nil {
			t.Fatal(err)
		}
		p := m.Sets[0].Type.Properties[0]
		if p.NoCreate == strings.Contains(want, "create") || p.NoUpdate == strings.Contains(want, "update") {
			t.Errorf("%s gave %+v, want it written on %q", annotations, p, want)
		}
	}
}

func TestWhatIsNoMetadataIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"value":[]}`:      "not an EDMX document",
		"<html></html>":     "not an EDMX document",
		shop[:len(shop)/2]:  "unexpected EOF",
		shop[:len(shop)-12]: "unexpected EOF",
		strings.Replace(shop, `Version="4.0"`, `Version="1.0"`, 1):                       "before 4",
		document(`<Schema Namespace="n"><EntityType Name="T" BaseType="n.T"/></Schema>`): "derives from itself",
		document("<Schema>" + strings.Repeat("<a>", 1000)):                               "too deeply",
	} {
		if _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func TestALargeDocumentIsNotHeldInMemory(t *testing.T) {
	const types, properties = 600, 40
	property := `<Property Name="SomePropertyName" Type="Edm.String"><Annotation Term="x.LabelId" String="` + strings.Repeat("@", 400) + `"/></Property>`
	start, end, _ := strings.Cut(document(`<Schema Namespace="n">|</Schema>`), "|")
	parts, body := []io.Reader{strings.NewReader(start)}, strings.Repeat(property, properties)
	for i := range types {
		declaration := fmt.Sprintf(`<EntityContainer><EntitySet Name="S%d" EntityType="n.T%[1]d"/></EntityContainer><EntityType Name="T%[1]d">`, i)
		parts = append(parts, strings.NewReader(declaration), strings.NewReader(body), strings.NewReader("</EntityType>"))
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, atEnd := heap(), 0
	last := readerFunc(func([]byte) (int, error) {
		atEnd = heap()
		return 0, io.EOF
	})
	m, err := Parse(io.MultiReader(append(parts, last, strings.NewReader(end))...))
	if size := types * len(body); err != nil || len(m.Sets) != types || atEnd-before > size/3 {
		t.Errorf("%d bytes were held for a document of %d: %v", atEnd-before, size, err)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func FuzzParse(f *testing.F) {
	f.Add(shop)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := Parse(strings.NewReader(text))
		for i := 0; err == nil && i < len(m.Sets); i++ {
			if m.Sets[i].Type == nil {
				t.Errorf("set %s has no type", m.Sets[i].Name)
			}
		}
	})
}
