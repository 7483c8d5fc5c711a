package odatatest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Set is an entity set.
type Set struct {
	Name       string
	Key        []string
	Properties []Property
	// Lines, if set, is the set whose rows can be created with one of these. Their Parent property holds its key's last.
	Lines, Parent string
}

// A Property is one of a set's. Type is without Edm, or is Enum. The default is String.
type Property struct {
	Name, Type       string
	MaxLength, Scale int
	// Members are those of an enum.
	Members []string
	// Code is stored in capitals, which the metadata does not say. Nor does it say Unique.
	Code, Unique         bool
	ReadOnly, CreateOnly bool
	// Series numbers a row that is not given a value, and with Forced even one that is. A Guid in the key needs none.
	Series string
	Forced bool
	// Stamp is set to the time of each write, and DateOnly marks a timestamp that Finance & Operations keeps at noon.
	Stamp, DateOnly bool
}

// Refused, as any text, fails the server's validation.
const Refused = "refuse me"

const area = "dataAreaId"

// Sets returns a product's customers, orders and lines.
func Sets(p Product) []Set {
	if p == Finance {
		return []Set{
			{Name: "CustomersV3", Key: []string{area, "CustomerAccount"}, Properties: []Property{
				{Name: area},
				{Name: "CustomerAccount", Series: "US-"},
				{Name: "OrganizationName"},
				{Name: "CustomerGroupId", CreateOnly: true},
				{Name: "PartyNumber", Series: "P", ReadOnly: true},
				{Name: "CreditLimit", Type: "Decimal"},
				{Name: "IsOneTimeCustomer", Type: "Enum", Members: []string{"No", "Yes"}},
				{Name: "ReviewDate", Type: "DateTimeOffset", DateOnly: true},
				{Name: "ModifiedDateTime", Type: "DateTimeOffset", Stamp: true, ReadOnly: true},
			}},
			{Name: "SalesOrderHeadersV2", Key: []string{area, "SalesOrderNumber"}, Lines: "SalesOrderLines", Parent: "SalesOrderNumber", Properties: []Property{
				{Name: area}, {Name: "SalesOrderNumber", Series: "SO"}, {Name: "CustomersOrderReference"}, {Name: "OrderingCustomerAccountNumber"},
			}},
			{Name: "SalesOrderLines", Key: []string{area, "InventoryLotId"}, Properties: []Property{
				{Name: area}, {Name: "InventoryLotId", Series: "L"}, {Name: "SalesOrderNumber", CreateOnly: true}, {Name: "LineNumber", Type: "Int32"}, {Name: "LineDescription"},
			}},
		}
	}
	id, isCentral := Property{Name: "id", Type: "Guid"}, p == BusinessCentral
	return []Set{
		{Name: "customers", Key: []string{"id"}, Properties: []Property{
			id,
			{Name: "number", MaxLength: 20, Code: isCentral, Unique: true, Series: "C"},
			{Name: "displayName", MaxLength: 100},
			{Name: "email", MaxLength: 80},
			{Name: "phoneNumber", MaxLength: 30},
			{Name: "country", MaxLength: 10, Code: isCentral},
			{Name: "shortName", MaxLength: 20},
			{Name: "blocked", Type: "Enum", Members: []string{"_x0020_", "Ship", "G_x002F_L_x0020_Only"}},
			{Name: "creditLimit", Type: "Decimal"},
			{Name: "balanceDue", Type: "Decimal", ReadOnly: true},
			{Name: "since", Type: "Date"},
			{Name: "currencyId", Type: "Guid"},
			{Name: "lastModifiedDateTime", Type: "DateTimeOffset", Stamp: true, ReadOnly: true},
		}},
		{Name: "salesOrders", Key: []string{"id"}, Lines: "salesOrderLines", Parent: "documentId", Properties: []Property{
			id,
			{Name: "number", MaxLength: 20, Code: isCentral, Unique: true, Series: "SO"},
			{Name: "externalDocumentNumber", MaxLength: 35, Code: isCentral},
			{Name: "customerId", Type: "Guid"},
		}},
		{Name: "salesOrderLines", Key: []string{"id"}, Properties: []Property{
			id, {Name: "documentId", Type: "Guid"}, {Name: "sequence", Type: "Int32"}, {Name: "description", MaxLength: 100},
		}},
	}
}

func (s *Set) property(name string) *Property {
	i := slices.IndexFunc(s.Properties, func(p Property) bool { return p.Name == name })
	if i < 0 {
		return nil
	}
	return &s.Properties[i]
}

func (c *Config) namespace() string {
	return map[Product]string{Standard: "Example", BusinessCentral: "Microsoft.NAV", Finance: "Microsoft.Dynamics.DataEntities"}[c.Product]
}

// metadata says as much as the product's own would.
func (c *Config) metadata() []byte {
	var types, sets, contained strings.Builder
	ns := c.namespace()
	for _, s := range c.Sets {
		fmt.Fprintf(&types, `<EntityType Name="%sType"><Key>`, s.Name)
		for _, name := range s.Key {
			fmt.Fprintf(&types, `<PropertyRef Name=%q/>`, name)
		}
		types.WriteString("</Key>")
		for _, p := range s.Properties {
			types.WriteString(c.declare(p))
		}
		if s.Lines != "" {
			fmt.Fprintf(&types, `<NavigationProperty Name=%q Type="Collection(%s.%[1]sType)" ContainsTarget="%[3]t"/>`, s.Lines, ns, c.Product == BusinessCentral)
		}
		types.WriteString("</EntityType>")
		for _, p := range s.Properties {
			if p.Members != nil {
				fmt.Fprintf(&types, `<EnumType Name="%sEnum"><Member Name="%s"/></EnumType>`, p.Name, strings.Join(p.Members, `"/><Member Name="`))
			}
		}
		fmt.Fprintf(&sets, `<EntitySet Name=%q EntityType="%s.%[1]sType"/>`, s.Name, ns)
		fmt.Fprintf(&contained, `<NavigationProperty Name=%q Type="Collection(%s.%[1]sType)" ContainsTarget="true"/>`, s.Name, ns)
	}
	if c.Product == BusinessCentral && !c.UnlistedCompanies {
		fmt.Fprintf(&types, `<EntityType Name="company"><Key><PropertyRef Name="id"/></Key><Property Name="id" Type="Edm.Guid"/>`+
			`<Property Name="name" Type="Edm.String"/>%s</EntityType>`, &contained)
		fmt.Fprintf(&sets, `<EntitySet Name="companies" EntityType="%s.company"/>`, ns)
	}
	return fmt.Appendf(nil, `<?xml version="1.0" encoding="utf-8"?><edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx">`+
		`<edmx:DataServices><Schema Namespace=%q xmlns="http://docs.oasis-open.org/odata/ns/edm">%s`+
		`<EntityContainer Name="default">%s</EntityContainer></Schema></edmx:DataServices></edmx:Edmx>`, ns, &types, &sets)
}

func (c *Config) declare(p Property) string {
	const finance = "Microsoft.Dynamics.OData.Core.V1."
	attributes, annotations := fmt.Sprintf(`Name=%q Type="Edm.%s"`, p.Name, cmp.Or(p.Type, "String")), ""
	if p.Members != nil {
		attributes = fmt.Sprintf(`Name=%q Type="%s.%[1]sEnum"`, p.Name, c.namespace())
	}
	if p.MaxLength > 0 {
		attributes += fmt.Sprintf(` MaxLength="%d"`, p.MaxLength)
	}
	if p.Scale > 0 {
		attributes += fmt.Sprintf(` Scale="%d"`, p.Scale)
	}
	annotate := func(applies bool, term string, value bool) {
		if applies {
			annotations += fmt.Sprintf(`<Annotation Term=%q Bool="%t"/>`, term, value)
		}
	}
	annotate(c.Product == Standard && p.ReadOnly, "Org.OData.Core.V1.Computed", true)
	annotate(c.Product == Standard && p.CreateOnly, "Org.OData.Core.V1.Immutable", true)
	annotate(c.Product == Finance && (p.ReadOnly || p.CreateOnly), finance+"AllowEdit", false)
	annotate(c.Product == Finance && p.ReadOnly, finance+"AllowEditOnCreate", false)
	if p.DateOnly {
		annotations += fmt.Sprintf(`<Annotation Term="%sAXType"><EnumMember>%[1]sAXType/Date</EnumMember></Annotation>`, finance)
	}
	return "<Property " + attributes + ">" + annotations + "</Property>"
}
