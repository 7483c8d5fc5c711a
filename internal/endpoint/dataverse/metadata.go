package dataverse

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

type entity struct {
	LogicalName           string
	EntitySetName         string
	PrimaryIdAttribute    string
	PrimaryNameAttribute  string
	TableType             string
	ChangeTrackingEnabled bool
	// alternateKeys has the columns of each key that is in force.
	alternateKeys [][]string
}

func (e entity) elastic() bool { return e.TableType == "Elastic" }

// valued is how metadata wraps an enumeration.
type valued struct{ Value string }

type attribute struct {
	LogicalName           string
	AttributeTypeName     valued
	AttributeOf           string
	RequiredLevel         valued
	IsValidForCreate      bool
	IsValidForUpdate      bool
	IsValidForRead        *bool
	IsValidODataAttribute *bool
	MetadataID            string `json:"MetadataId"`
	IsSecured             bool
	detail                detail
}

// detail is the part of an attribute that depends on its type.
type detail struct {
	LogicalName        string
	MaxLength          int
	MinValue, MaxValue jsontext.Value
	Precision          *int
	PrecisionSource    int
	DateTimeBehavior   valued
	MaxSizeInKB        int
	CanStoreFullImage  bool
	Targets            []string
	OptionSet          optionSet
}

type optionSet struct {
	Options                 []option
	TrueOption, FalseOption *option
}

type option struct {
	Value int64
	// A status reason has a State, and a state a DefaultStatus.
	State, DefaultStatus int64
	Label                labels
}

type label struct{ Label string }

// list is a collection as OData wraps it.
type list[T any] struct {
	Value []T `json:"value"`
}

const (
	selectLength  = "?$select=LogicalName,MaxLength"
	selectNumber  = "?$select=LogicalName,MinValue,MaxValue,Precision"
	expandOptions = "?$select=LogicalName&$expand=OptionSet"
)

// details gives the query for each type of attribute that has more to say.
var details = map[string]string{
	"String": selectLength, "Memo": selectLength,
	"Integer": "?$select=LogicalName,MinValue,MaxValue", "Decimal": selectNumber, "Double": selectNumber, "Money": "",
	"DateTime": "?$select=LogicalName,DateTimeBehavior",
	"Boolean":  expandOptions, "Picklist": expandOptions, "MultiSelectPicklist": expandOptions,
	"Lookup": "?$select=LogicalName,Targets",
	"File":   "?$select=LogicalName,MaxSizeInKB", "Image": "?$select=LogicalName,MaxSizeInKB,CanStoreFullImage",
	"State": expandOptions, "Status": expandOptions,
}

func (a *attribute) typeName() string { return strings.TrimSuffix(a.AttributeTypeName.Value, "Type") }

// cast returns the name under which the attribute's detail is asked for.
func (a *attribute) cast() string {
	if a.isLookup() || a.typeName() == "PartyList" {
		return "Lookup"
	}
	return a.typeName()
}

func (a *attribute) isLookup() bool {
	return a.typeName() == "Lookup" || a.typeName() == "Customer" || a.typeName() == "Owner"
}

// inOData reports whether the Web API has the attribute. Parties and files are reached in other ways than as properties.
func (a *attribute) inOData() bool {
	return a.IsValidODataAttribute == nil || *a.IsValidODataAttribute || a.typeName() == "PartyList" || a.isFile()
}

// selectable reports whether a query can ask for the attribute.
func (a *attribute) selectable() bool {
	return a.inOData() && (a.IsValidForRead == nil || *a.IsValidForRead)
}

func definitionPath(table string) string {
	return "EntityDefinitions(LogicalName='" + webapi.Escape(strings.ReplaceAll(table, "'", "''")) + "')"
}

// A definition is an entity as the service sends it.
type definition struct {
	entity
	Keys []struct {
		KeyAttributes        []string
		EntityKeyIndexStatus string
	}
	Wrapped []definition `json:"value"` // one documented example answers with a list
}

func (d definition) unwrap() entity {
	if len(d.Wrapped) == 1 {
		d = d.Wrapped[0]
	}
	for _, key := range d.Keys {
		if key.EntityKeyIndexStatus == "Active" {
			d.alternateKeys = append(d.alternateKeys, key.KeyAttributes)
		}
	}
	return d.entity
}

func (c *Client) readEntity(ctx context.Context, name string) (entity, error) {
	var answer definition
	query := definitionPath(strings.ToLower(name)) + "?$select=LogicalName,EntitySetName,PrimaryIdAttribute,PrimaryNameAttribute,TableType,ChangeTrackingEnabled"
	err := c.api.Read(ctx, query+"&$expand=Keys($select=KeyAttributes,EntityKeyIndexStatus)", nil, &answer)
	if declined(err) && webapi.Refused(err).Status != http.StatusNotFound {
		err = c.api.Read(ctx, query, nil, &answer)
	}
	if status := webapi.Refused(err).Status; err != nil && status != http.StatusNotFound && status != http.StatusBadRequest {
		return entity{}, err
	}
	if e := answer.unwrap(); err == nil && e.LogicalName != "" {
		return e, nil
	}

	var all list[entity]
	if err := c.api.Read(ctx, "EntityDefinitions?$select=LogicalName", nil, &all); err != nil {
		return entity{}, err
	}
	var names []string
	for _, e := range all.Value {
		names = append(names, e.LogicalName)
	}
	return entity{}, fault.NoSuch(fault.Pos{}, c.api.Name, "table", name, names)
}

// readAttributes returns the table's columns by name, each with its detail.
func (c *Client) readAttributes(ctx context.Context, table string) ([]attribute, error) {
	path := definitionPath(table) + "/Attributes"
	var all list[attribute]
	err := c.api.Read(ctx, path, nil, &all)
	if err != nil {
		return nil, err
	}
	// The rest only spell out another column, as a choice's label does.
	attributes := slices.DeleteFunc(all.Value, func(a attribute) bool { return a.AttributeOf != "" && !a.isLookup() && !a.isFile() })
	slices.SortFunc(attributes, func(a, b attribute) int { return strings.Compare(a.LogicalName, b.LogicalName) })

	var mu sync.Mutex
	found := map[string]detail{}
	g, ctx := errgroup.WithContext(ctx)
	for typeName, query := range details {
		if !slices.ContainsFunc(attributes, func(a attribute) bool { return a.cast() == typeName }) {
			continue
		}
		g.Go(func() error {
			var typed list[detail]
			cast := path + "/Microsoft.Dynamics.CRM." + typeName + "AttributeMetadata"
			err := c.api.Read(ctx, cast+query, nil, &typed)
			if err == nil && strings.HasSuffix(typeName, "Picklist") {
				err = c.readGlobalOptions(ctx, cast, typed.Value)
			}
			if slices.Contains([]string{"Boolean", "Lookup", "File", "Image"}, typeName) && declined(err) {
				return nil // yes and no still do, relationships name their tables, and the service checks sizes
			}
			mu.Lock()
			defer mu.Unlock()
			for _, d := range typed.Value {
				found[d.LogicalName] = d
			}
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	for i := range attributes {
		attributes[i].detail = found[attributes[i].LogicalName]
	}
	return attributes, nil
}

// readGlobalOptions fills in the choices that tables share, whose OptionSet is documented to be null.
func (c *Client) readGlobalOptions(ctx context.Context, cast string, choices []detail) error {
	if !slices.ContainsFunc(choices, func(d detail) bool { return d.OptionSet.Options == nil }) {
		return nil
	}
	var global list[struct {
		LogicalName     string
		GlobalOptionSet optionSet
	}]
	if err := c.api.Read(ctx, cast+"?$select=LogicalName&$expand=GlobalOptionSet", nil, &global); err != nil && !declined(err) {
		return err
	}
	for _, g := range global.Value {
		for i, d := range choices {
			if d.LogicalName == g.LogicalName && d.OptionSet.Options == nil {
				choices[i].OptionSet = g.GlobalOptionSet
			}
		}
	}
	return nil
}

// declined reports whether the service answered that it will not serve a query.
func declined(err error) bool {
	status := webapi.Refused(err).Status
	mayPass := slices.Contains([]fault.Class{fault.Throttled, fault.Unknown, fault.Contended, fault.TimedOut}, fault.As(err).Class)
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError && !mayPass
}

// supports asks whether a table has a bulk message. Where the question is not
// allowed it says yes, and the first write finds out.
func (c *Client) supports(ctx context.Context, table, message string) (bool, error) {
	filter := "sdkmessageid/name eq " + webapi.Literal(message) + " and primaryobjecttypecode eq " + webapi.Literal(table)
	var filters list[struct{}]
	err := c.api.Read(ctx, "sdkmessagefilters?$select=sdkmessagefilterid&$filter="+webapi.Escape(filter), nil, &filters)
	if declined(err) {
		return true, nil
	}
	return len(filters.Value) > 0, err
}
