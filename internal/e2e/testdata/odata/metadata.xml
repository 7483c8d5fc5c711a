<?xml version="1.0" encoding="utf-8"?>
<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx">
  <edmx:Reference Uri="Org.OData.Core.V1.xml">
    <edmx:Include Alias="Core" Namespace="Org.OData.Core.V1"/>
  </edmx:Reference>
  <edmx:DataServices>
    <Schema Namespace="Shop" xmlns="http://docs.oasis-open.org/odata/ns/edm">
      <EntityType Name="Product">
        <Key><PropertyRef Name="Code"/></Key>
        <Property Name="Code" Type="Edm.String" MaxLength="20" Nullable="false"/>
        <Property Name="Name" Type="Edm.String" MaxLength="50"/>
        <Property Name="Price" Type="Edm.Decimal" Precision="10" Scale="2"/>
        <Property Name="Since" Type="Edm.Date"/>
        <Property Name="Active" Type="Edm.Boolean"/>
      </EntityType>
      <EntityType Name="Order">
        <Key><PropertyRef Name="ID"/></Key>
        <Property Name="ID" Type="Edm.Guid" Nullable="false"/>
        <Property Name="Reference" Type="Edm.String"/>
        <NavigationProperty Name="Lines" Type="Collection(Shop.Line)" Partner="Order"/>
      </EntityType>
      <EntityType Name="Line">
        <Key><PropertyRef Name="OrderID"/><PropertyRef Name="Position"/></Key>
        <Property Name="OrderID" Type="Edm.Guid" Nullable="false"/>
        <Property Name="Position" Type="Edm.Int32" Nullable="false"/>
        <Property Name="Product" Type="Edm.String"/>
        <NavigationProperty Name="Order" Type="Shop.Order" Partner="Lines">
          <ReferentialConstraint Property="OrderID" ReferencedProperty="ID"/>
        </NavigationProperty>
      </EntityType>
      <EntityContainer Name="Container">
        <EntitySet Name="Products" EntityType="Shop.Product"/>
        <EntitySet Name="Orders" EntityType="Shop.Order"><NavigationPropertyBinding Path="Lines" Target="Lines"/></EntitySet>
        <EntitySet Name="Lines" EntityType="Shop.Line"><NavigationPropertyBinding Path="Order" Target="Orders"/></EntitySet>
      </EntityContainer>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>
