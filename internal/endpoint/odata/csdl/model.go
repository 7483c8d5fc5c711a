// Package csdl reads the $metadata of an OData v4 service.
//
// The document may be tens of megabytes, so it is read as it arrives, and only
// what decides how rows are read and written is kept.
package csdl

import "slices"

// A Model is what a service offers.
type Model struct {
	// Namespaces are those of its schemas.
	Namespaces []string
	Sets       []*Set
}

// A Set is an entity set.
type Set struct {
	Name string
	Type *Type
	// NoInsert, NoUpdate and NoDelete are what it refuses.
	NoInsert, NoUpdate, NoDelete bool
	// NotInserted and NotUpdated are the properties that those writes may not have.
	NotInserted, NotUpdated []string
	AlternateKeys           [][]string
	// Bindings has the set that a link leads to, by the link's name.
	Bindings map[string]string
}

// A Type is an entity type, with all that it inherits.
type Type struct {
	Name          string // qualified
	Key           []string
	AlternateKeys [][]string
	Properties    []Property
	Links         []Link
	ReadOnly      bool
}

// Property returns the one of that name, or nil.
func (t *Type) Property(name string) *Property {
	i := slices.IndexFunc(t.Properties, func(p Property) bool { return p.Name == name })
	if i < 0 {
		return nil
	}
	return &t.Properties[i]
}

// Unstated is a facet that the metadata leaves out, or gives no number for.
const Unstated = -1

// A Property holds a value.
type Property struct {
	Name string
	// Type is a primitive such as Edm.String, or else the name of an enum, a complex type or a collection.
	Type string
	Enum *Enum
	Facets
	NotNull bool
	// NoCreate and NoUpdate say when it cannot be written.
	NoCreate, NoUpdate bool
	// DateOnly marks a timestamp that stands for a date.
	DateOnly bool
}

// Facets bound a value. Each may be [Unstated].
type Facets struct{ MaxLength, Precision, Scale int }

// A Link is a navigation property.
type Link struct {
	Name string
	// To is nil if the metadata does not describe it.
	To              *Type
	Many, Contained bool
	// From are the properties that hold the values of Referenced in the row that it leads to.
	From, Referenced []string

	typeName string
}

// An Enum is a type with named values.
type Enum struct {
	Name    string // qualified
	Members []Member
	// Flags means that a value is any number of members.
	Flags bool
}

// A Member is one value of an enum.
type Member struct {
	Name  string
	Value int64
}
