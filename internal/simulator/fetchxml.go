package simulator

import (
	"cmp"
	"encoding/xml"
	"slices"
	"strconv"
	"strings"
)

const maxLinks = 15

// These types are the elements of FetchXML.
type (
	fetchXML struct {
		XMLName   xml.Name    `xml:"fetch"`
		Top       *int        `xml:"top,attr"`
		Count     *int        `xml:"count,attr"`
		Page      *int        `xml:"page,attr"`
		Cookie    string      `xml:"paging-cookie,attr"`
		Distinct  bool        `xml:"distinct,attr"`
		Aggregate bool        `xml:"aggregate,attr"`
		Entities  []entityXML `xml:"entity"`
		Unknown   []anyXML    `xml:",any"`
	}

	// An entityXML is an entity or a link-entity.
	entityXML struct {
		Name       string         `xml:"name,attr"`
		Alias      string         `xml:"alias,attr"`
		From       string         `xml:"from,attr"`
		To         string         `xml:"to,attr"`
		LinkType   string         `xml:"link-type,attr"`
		All        *struct{}      `xml:"all-attributes"`
		Attributes []attributeXML `xml:"attribute"`
		Orders     []orderXML     `xml:"order"`
		Filters    []filterXML    `xml:"filter"`
		Links      []entityXML    `xml:"link-entity"`
		Unknown    []anyXML       `xml:",any"`
		Text       string         `xml:",innerxml"`
	}

	attributeXML struct {
		Name  string `xml:"name,attr"`
		Alias string `xml:"alias,attr"`
	}

	orderXML struct {
		Entity     string `xml:"entityname,attr"`
		Attribute  string `xml:"attribute,attr"`
		Descending bool   `xml:"descending,attr"`
	}

	filterXML struct {
		Type       string         `xml:"type,attr"`
		Conditions []conditionXML `xml:"condition"`
		Filters    []filterXML    `xml:"filter"`
		Unknown    []anyXML       `xml:",any"`
	}

	conditionXML struct {
		Entity    string   `xml:"entityname,attr"`
		Attribute string   `xml:"attribute,attr"`
		Operator  string   `xml:"operator,attr"`
		Value     *string  `xml:"value,attr"`
		Values    []string `xml:"value"`
	}

	anyXML struct {
		XMLName    xml.Name
		Attributes []xml.Attr `xml:",any,attr"`
	}
)

func refuseUnknown(elements []anyXML) error {
	if len(elements) > 0 {
		return badFetch.errorf("Invalid FetchXML: the element '%s' is not expected there.", elements[0].XMLName.Local)
	}
	return nil
}

// A fetch is a FetchXML query made ready to run.
type fetch struct {
	style
	context  string
	sources  []*source // the entity, and then each link-entity before those inside it
	fields   []field
	orders   []sourceOrdering
	distinct bool
	paging

	conditions int
	owners     map[*expr]int // the source that each condition tests
}

// A source is one table's part in a fetch.
type source struct {
	entityXML
	*matcher
	passes func(tuple) bool

	// For a link-entity.
	parent   int
	from, to *column
}

// A tuple is a row from each source, or "" where an outer join found none.
type tuple []row

// A field is one member of the rows that a fetch returns.
type field struct {
	name    string
	source  int
	column  *column
	aliased bool
}

type sourceOrdering struct {
	source int
	ordering
}

func (s *store) planFetch(op *operation, t *table) error {
	r := op.request
	if err := r.options.allow("fetchXml"); err != nil {
		return err
	}
	var doc fetchXML
	if err := xml.Unmarshal([]byte(r.options["fetchXml"]), &doc); err != nil {
		return badFetch.errorf("Invalid XML: %v.", err)
	}
	switch {
	case len(doc.Entities) != 1 || doc.Entities[0].Name != t.Name:
		return badFetch.errorf("Invalid FetchXML: it must hold one entity, which for %s is %s.", t.Set, t.Name)
	case doc.Aggregate:
		return badFetch.errorf("The simulator does not compute aggregates.")
	}
	f := &fetch{style: newStyle(r), context: r.root + "$metadata#" + t.Set, distinct: doc.Distinct, owners: map[*expr]int{}}
	if err := cmp.Or(refuseUnknown(doc.Unknown), f.addSource(s, doc.Entities[0], 0)); err != nil {
		return err
	}
	for i := range f.sources {
		if err := cmp.Or(f.addFields(i), f.addOrders(i), f.addFilters(i)); err != nil {
			return err
		}
	}
	op.answer = f.answer
	return f.parsePaging(&doc)
}

func (f *fetch) addSource(s *store, e entityXML, parent int) (err error) {
	t, i := s.byName[e.Name], len(f.sources)
	switch {
	case t == nil:
		return unknownEntity.errorf("The entity with a name = '%s' was not found in the MetadataCache.", e.Name)
	case i > maxLinks:
		return tooManyLinks.errorf("Number of link entities in query exceeded maximum limit.")
	case !slices.Contains([]string{"", "inner", "outer"}, e.LinkType):
		return badFetch.errorf("The simulator has no link-type '%s'.", e.LinkType)
	}
	src := &source{entityXML: e, matcher: &matcher{table: t, sought: map[*expr][]cell{}}, parent: parent}
	if i > 0 {
		src.Alias = cmp.Or(e.Alias, e.Name+strconv.Itoa(i))
		if slices.ContainsFunc(f.sources, func(o *source) bool { return o.Alias == src.Alias }) {
			return badFetch.errorf("Table %s is not unique amongst all top-level table and join aliases.", src.Alias)
		}
		if src.from, err = t.logical(e.From); err != nil {
			return err
		}
		if src.to, err = f.sources[parent].table.logical(e.To); err != nil {
			return err
		}
		if src.from.form != src.to.form {
			return badFetch.errorf("The columns '%s' and '%s' cannot be joined: their types differ.", e.From, e.To)
		}
	}
	f.sources = append(f.sources, src)
	for _, link := range e.Links {
		if err := f.addSource(s, link, i); err != nil {
			return err
		}
	}
	return refuseUnknown(e.Unknown)
}

// logical finds a column by its logical name, as FetchXML does.
func (t *table) logical(name string) (*column, error) {
	if c := t.byName[name]; c != nil {
		return c, nil
	}
	return nil, unknownAttribute.errorf("'%s' entity doesn't contain attribute with Name = '%s'.", t.Name, name)
}

// column finds what an element of source i names, perhaps in another source.
func (f *fetch) column(i int, entity, attribute string) (int, *column, error) {
	if entity != "" {
		named := slices.IndexFunc(f.sources, func(s *source) bool { return s.Alias == entity })
		if named < 0 {
			named = slices.IndexFunc(f.sources, func(s *source) bool { return s.Name == entity })
		}
		if named < 0 || i > 0 {
			return 0, nil, badFetch.errorf("The entityname '%s' is not a link-entity of this element.", entity)
		}
		i = named
	}
	c, err := f.sources[i].table.logical(attribute)
	return i, c, err
}

func (f *fetch) addFields(i int) error {
	src := f.sources[i]
	attributes := slices.Clone(src.Attributes)
	if src.All != nil || i == 0 && attributes == nil {
		for _, c := range src.table.listed() {
			attributes = append(attributes, attributeXML{Name: c.Name})
		}
	} else if i == 0 && !f.distinct {
		attributes = append(attributes, attributeXML{Name: src.table.ID})
	}
	for _, a := range attributes {
		c, err := src.table.logical(a.Name)
		if err != nil {
			return err
		}
		next := field{name: a.Alias, source: i, column: c, aliased: a.Alias != "" || i > 0}
		if i == 0 {
			next.name = cmp.Or(next.name, c.property)
		} else {
			next.name = cmp.Or(next.name, src.Alias+"."+c.Name)
		}
		switch taken := slices.IndexFunc(f.fields, func(o field) bool { return o.name == next.name }); {
		case strings.Contains(a.Alias, "@"), taken >= 0 && f.fields[taken] != next:
			return badFetch.errorf("%s is not a valid and unique alias.", next.name)
		case taken < 0:
			f.fields = append(f.fields, next)
		}
	}
	return nil
}

func (f *fetch) addOrders(i int) error {
	for _, o := range f.sources[i].Orders {
		source, c, err := f.column(i, o.Entity, o.Attribute)
		if err != nil {
			return err
		}
		f.orders = append(f.orders, sourceOrdering{source, ordering{c, o.Descending}})
	}
	return nil
}
