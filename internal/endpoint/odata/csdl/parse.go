package csdl

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unique"
)

// A parser gathers declarations, which may refer to later ones.
type parser struct {
	model   Model
	aliases map[string]string
	types   map[string]*Type
	enums   map[string]*Enum
	// definitions are the types that are a primitive under another name.
	definitions map[string]Property
	bases       map[*Type]string
	setTypes    map[*Set]string
	// external are the annotations that name their target.
	external []*element
}

// Parse reads a whole document.
func Parse(r io.Reader) (*Model, error) {
	p := &parser{
		aliases: map[string]string{}, types: map[string]*Type{}, enums: map[string]*Enum{},
		definitions: map[string]Property{}, bases: map[*Type]string{}, setTypes: map[*Set]string{},
	}
	in := xml.NewDecoder(r)
	root, err := next(in, &element{})
	switch {
	case err != nil || root == nil || root.name != "Edmx":
		return nil, errors.New("it is not an EDMX document")
	case !strings.HasPrefix(root.attribute("Version"), "4."):
		return nil, errors.New("it is of an OData version before 4")
	}
	err = root.each(in, func(part *element) error {
		if part.name != "DataServices" {
			return part.fill(in, 0)
		}
		return part.each(in, func(schema *element) error { return p.schema(in, schema) })
	})
	if err == nil {
		err = p.resolve()
	}
	if err != nil {
		return nil, err
	}
	return &p.model, nil
}

func (p *parser) schema(in *xml.Decoder, schema *element) error {
	namespace := schema.attribute("Namespace")
	p.model.Namespaces = append(p.model.Namespaces, namespace)
	if alias := schema.attribute("Alias"); alias != "" {
		p.aliases[alias] = namespace
	}
	return schema.each(in, func(e *element) error {
		err := e.fill(in, 0)
		name := namespace + "." + e.attribute("Name")
		switch e.name {
		case "EntityType":
			p.types[name] = entityType(name, e)
			if base := e.attribute("BaseType"); base != "" {
				p.bases[p.types[name]] = base
			}
		case "EnumType":
			p.enums[name] = enum(name, e)
		case "TypeDefinition":
			p.definitions[name] = Property{Type: e.attribute("UnderlyingType"), Facets: e.facets()}
		case "EntityContainer":
			p.container(e)
		case "Annotations":
			if e.attribute("Qualifier") == "" {
				p.external = append(p.external, e)
			}
		}
		return err
	})
}

func entityType(name string, e *element) *Type {
	properties := e.all("Property")
	t := &Type{Name: name, Properties: make([]Property, len(properties))}
	t.annotate(e)
	for _, part := range e.all("Key", "PropertyRef") {
		t.Key = append(t.Key, part.attribute("Name"))
	}
	for i, declared := range properties {
		t.Properties[i] = Property{
			Name: declared.attribute("Name"), Type: unique.Make(declared.attribute("Type")).Value(),
			Facets: declared.facets(), NotNull: declared.attribute("Nullable") == "false",
		}
		t.Properties[i].annotate(declared)
	}
	for _, declared := range e.all("NavigationProperty") {
		link := Link{Name: declared.attribute("Name"), Contained: declared.attribute("ContainsTarget") == "true"}
		link.typeName, link.Many = strings.CutPrefix(strings.TrimSuffix(declared.attribute("Type"), ")"), "Collection(")
		for _, constraint := range declared.all("ReferentialConstraint") {
			link.From = append(link.From, constraint.attribute("Property"))
			link.Referenced = append(link.Referenced, constraint.attribute("ReferencedProperty"))
		}
		t.Links = append(t.Links, link)
	}
	return t
}

func enum(name string, e *element) *Enum {
	made := &Enum{Name: name, Flags: e.attribute("IsFlags") == "true"}
	for i, member := range e.all("Member") {
		value, err := strconv.ParseInt(member.attribute("Value"), 10, 64)
		if err != nil {
			value = int64(i)
		}
		made.Members = append(made.Members, Member{member.attribute("Name"), value})
	}
	return made
}

func (p *parser) container(e *element) {
	for _, declared := range e.all("EntitySet") {
		s := &Set{Name: declared.attribute("Name"), Bindings: map[string]string{}}
		s.annotate(declared)
		for _, binding := range declared.all("NavigationPropertyBinding") {
			target := binding.attribute("Target")
			s.Bindings[binding.attribute("Path")] = target[strings.LastIndexByte(target, '/')+1:]
		}
		p.model.Sets, p.setTypes[s] = append(p.model.Sets, s), declared.attribute("EntityType")
	}
}

// qualify replaces a schema's alias in a name with its namespace.
func (p *parser) qualify(name string) string {
	alias, rest, _ := strings.Cut(name, ".")
	if namespace := p.aliases[alias]; namespace != "" && !strings.Contains(rest, ".") {
		return namespace + "." + rest
	}
	return name
}

// resolve joins the declarations to those that they name.
func (p *parser) resolve() error {
	sets := map[string]*Set{}
	for _, s := range p.model.Sets {
		s.Type, sets[s.Name] = p.types[p.qualify(p.setTypes[s])], s
	}
	for _, e := range p.external {
		p.annotateTarget(e, sets)
	}
	for _, t := range p.types {
		for i := range t.Properties {
			p.resolveType(&t.Properties[i])
		}
		for i := range t.Links {
			t.Links[i].To = p.types[p.qualify(t.Links[i].typeName)]
		}
	}
	for _, t := range p.types {
		if err := p.inherit(t, 0); err != nil {
			return err
		}
	}
	// A type may be described in another document, which is not fetched.
	p.model.Sets = slices.DeleteFunc(p.model.Sets, func(s *Set) bool { return s.Type == nil })
	return nil
}

func (p *parser) annotateTarget(e *element, sets map[string]*Set) {
	owner, member, _ := strings.Cut(e.attribute("Target"), "/")
	t := p.types[p.qualify(owner)]
	switch {
	case t == nil && sets[member] != nil:
		sets[member].annotate(e)
	case t != nil && member == "":
		t.annotate(e)
	case t != nil && t.Property(member) != nil:
		t.Property(member).annotate(e)
	}
}

func (p *parser) resolveType(property *Property) {
	if strings.HasPrefix(property.Type, "Edm.") {
		return
	}
	name := p.qualify(property.Type)
	property.Enum = p.enums[name]
	if defined, ok := p.definitions[name]; ok {
		property.Type = defined.Type
		property.Facets = Facets{max(property.MaxLength, defined.MaxLength), max(property.Precision, defined.Precision), max(property.Scale, defined.Scale)}
	}
}

// inherit gives a type what its base has, once.
func (p *parser) inherit(t *Type, depth int) error {
	base := p.types[p.qualify(p.bases[t])]
	if base == nil {
		return nil
	}
	if depth > maxDepth {
		return fmt.Errorf("type %s derives from itself", t.Name)
	}
	if err := p.inherit(base, depth+1); err != nil {
		return err
	}
	delete(p.bases, t)
	t.Key, t.AlternateKeys = slices.Concat(base.Key, t.Key), slices.Concat(base.AlternateKeys, t.AlternateKeys)
	t.Properties, t.Links = slices.Concat(base.Properties, t.Properties), slices.Concat(base.Links, t.Links)
	return nil
}
