package simulator

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// A catalog holds the read-only collections that describe the environment.
type catalog map[string]*collection

type properties map[string]any

// An entry is one piece of metadata. What its subtype adds, links included, can
// be named in a query only after a cast to that subtype.
type entry struct {
	typeName, subtype string
	id                string // the property that always comes back
	common, own       properties
	links             map[string]*collection
}

// A collection is the entries at a URL or behind a link.
type collection struct {
	entries []*entry
	single  bool // it stands for one entry, or for null
	cast    bool
}

func one(e ...*entry) *collection { return &collection{entries: e, single: true} }

// browse answers a GET of anything in the catalog.
func (s *Server) browse(r *request) (*reply, error) {
	if err := r.options.allow("$select", "$filter", "$expand", "LabelLanguages"); err != nil {
		return nil, err
	}
	at := one(&entry{links: s.catalog})
	for _, segment := range r.segments {
		var err error
		if at, err = at.follow(segment); err != nil {
			return nil, err
		}
	}
	items, err := at.render(r.options)
	if err != nil {
		return nil, err
	}
	body := properties{"value": items}
	if wrap := s.config.Quirks.WrapMetadata && len(r.segments) == 1; at.single && len(items) == 1 && !wrap {
		body = items[0]
	}
	body["@odata.context"] = r.root + "$metadata#" + strings.Join(r.segments, "/")
	return jsonReply(http.StatusOK, body), nil
}

// follow takes one step of a path: a cast, or a link with perhaps a key.
func (c *collection) follow(segment string) (*collection, error) {
	if subtype, ok := strings.CutPrefix(segment, namespace); ok {
		kept := c.where(func(e *entry) bool { return e.subtype == subtype })
		kept.cast = true
		if !castable(subtype) || c.single && len(kept.entries) == 0 {
			return nil, noSegment(segment)
		}
		return kept, nil
	}
	name, key, keyed := cutArguments(segment)
	if !c.single || len(c.entries) == 0 || c.link(c.entries[0], name) == nil {
		return nil, noSegment(segment)
	}
	next := c.link(c.entries[0], name)
	if !keyed {
		return next, nil
	}
	property, text, byName := strings.Cut(key, "=")
	if !byName {
		text = key
	}
	want, err := parseLiteral(text)
	if err != nil || want.quoted != byName || byName && property != "LogicalName" && property != "SchemaName" {
		return nil, badURL.errorf("Bad Request - Error in query syntax: '%s' is not a key.", key)
	}
	next = next.where(func(e *entry) bool {
		return byName && e.common[property] == want.text || !byName && e.common[e.id] == want.text
	})
	if len(next.entries) == 0 {
		return nil, idNotFound.errorf("%s With Id = %s does not exist.", name, key)
	}
	return one(next.entries[0]), nil
}

func castable(subtype string) bool {
	if subtype == "OneToManyRelationshipMetadata" || subtype == "ManyToManyRelationshipMetadata" {
		return true
	}
	kind, ok := strings.CutSuffix(subtype, "AttributeMetadata")
	if _, known := types[Type(kind)]; known {
		return ok && !slices.Contains([]Type{Customer, Owner, PartyList, GUID}, Type(kind))
	}
	return ok && kind == "UniqueIdentifier"
}

func (c *collection) where(keep func(*entry) bool) *collection {
	kept := *c
	kept.entries = slices.DeleteFunc(slices.Clone(c.entries), func(e *entry) bool { return !keep(e) })
	return &kept
}

func (c *collection) link(e *entry, name string) *collection {
	if e.subtype != "" && !c.cast {
		return nil
	}
	return e.links[name]
}

// value looks up a property, or a path through complex properties and single links.
func (c *collection) value(e *entry, path string) (any, error) {
	name, rest, nested := strings.Cut(path, "/")
	if next := c.link(e, name); nested && next != nil && next.single && len(next.entries) == 1 {
		return next.value(next.entries[0], rest)
	}
	v, ok := e.common[name]
	if !ok && c.cast {
		v, ok = e.own[name]
	}
	if ok && nested {
		inner, _ := v.(properties)
		v, ok = inner[rest]
	}
	if !ok {
		return nil, noProperty(e.typeName, path)
	}
	return v, nil
}

func (c *collection) render(o options) ([]properties, error) {
	filter, err := parseFilter(o)
	if err != nil {
		return nil, err
	}
	keep, err := compileFilter(filter, c.condition)
	if err != nil {
		return nil, err
	}
	items := []properties{}
	for _, e := range c.where(keep).entries {
		item, err := c.selected(e, o.list("$select"))
		if err != nil {
			return nil, err
		}
		for _, expand := range o.list("$expand") {
			name, nested, _ := cutArguments(expand)
			if item[name], err = c.expand(e, name, nested, o); err != nil {
				return nil, err
			}
		}
		items = append(items, item)
	}
	return items, nil
}

func (c *collection) condition(x *expr) (func(*entry) bool, error) {
	if x.op != "eq" && x.op != "ne" {
		return nil, badURL.errorf("The operator '%s' is not supported on metadata.", x.op)
	}
	passes := map[*entry]bool{}
	for _, e := range c.entries {
		v, err := c.value(e, x.property)
		if err != nil {
			return nil, err
		}
		want := x.values[0]
		passes[e] = (v == nil && want.null() || v != nil && fmt.Sprint(v) == want.text) == (x.op == "eq")
	}
	return func(e *entry) bool { return passes[e] }, nil
}

func (c *collection) selected(e *entry, names []string) (item properties, err error) {
	item = properties{e.id: e.common[e.id]}
	if e.subtype != "" && !c.cast {
		item["@odata.type"] = "#" + namespace + e.subtype
	}
	if names == nil {
		maps.Copy(item, e.common)
		maps.Copy(item, e.own)
	}
	for _, name := range names {
		if item[name], err = c.value(e, name); err != nil {
			return nil, err
		}
	}
	return item, nil
}

func (c *collection) expand(e *entry, name, nested string, outer options) (any, error) {
	next := c.link(e, name)
	if next == nil {
		return nil, noProperty(e.typeName, name)
	}
	o := outer.nested(nested)
	if err := o.allow("$select", "$filter", "$expand"); err != nil {
		return nil, err
	}
	items, err := next.render(o)
	switch {
	case !next.single:
		return items, err
	case len(items) == 0:
		return nil, err
	}
	return items[0], nil
}
