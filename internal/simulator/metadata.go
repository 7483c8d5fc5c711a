package simulator

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// describe builds what the environment says about itself.
func (s *Server) describe(tables []*table) catalog {
	definitions, filters := &collection{}, &collection{}
	for i, t := range tables {
		definitions.entries = append(definitions.entries, t.definition(i+1))
		messages := []string{"Retrieve", "RetrieveMultiple"}
		if !t.ReadOnly {
			messages = append(messages, "Create", "Update", "Delete")
		}
		if s.hasBulk(t) {
			// As on the real service, UpsertMultiple is not listed.
			messages = append(messages, "CreateMultiple", "UpdateMultiple")
			if t.Elastic {
				messages = append(messages, "DeleteMultiple")
			}
		}
		for _, message := range messages {
			filters.entries = append(filters.entries, &entry{
				typeName: "sdkmessagefilter",
				id:       "sdkmessagefilterid",
				common:   properties{"sdkmessagefilterid": namedGUID(t.Name, message).String(), "primaryobjecttypecode": t.Name},
				links: map[string]*collection{"sdkmessageid": one(&entry{
					typeName: "sdkmessage",
					id:       "sdkmessageid",
					common:   properties{"sdkmessageid": namedGUID(message).String(), "name": message},
				})},
			})
		}
	}
	return catalog{"EntityDefinitions": definitions, "RelationshipDefinitions": relationshipDefinitions(tables), "sdkmessagefilters": filters}
}

// metadata starts an entry with what every kind of metadata has.
func (t *table) metadata(typeName, name, label string, common properties) *entry {
	maps.Copy(common, properties{
		"MetadataId":  t.metadataID(typeName, name),
		"LogicalName": name,
		"SchemaName":  name,
		"DisplayName": t.label(label),
	})
	return &entry{typeName: typeName, id: "MetadataId", common: common}
}

func (t *table) metadataID(typeName, name string) string {
	return namedGUID(t.Name, typeName, name).String()
}

func isCustom(name string) bool { return strings.HasPrefix(name, "new_") }

func (t *table) label(text string) properties {
	localized := properties{"Label": text, "LanguageCode": 1033}
	switch {
	case text == "":
		return properties{"LocalizedLabels": []any{}, "UserLocalizedLabel": nil}
	case t.quirks.NullLabels:
		return properties{"LocalizedLabels": []any{localized}, "UserLocalizedLabel": nil}
	}
	return properties{"LocalizedLabels": []any{localized}, "UserLocalizedLabel": localized}
}

func (t *table) definition(typeCode int) *entry {
	e := t.metadata("EntityMetadata", t.Name, t.Label, properties{
		"EntitySetName":                  t.Set,
		"LogicalCollectionName":          t.Set,
		"ObjectTypeCode":                 typeCode,
		"PrimaryIdAttribute":             t.ID,
		"PrimaryNameAttribute":           t.PrimaryName,
		"TableType":                      "Standard",
		"OwnershipType":                  "BusinessOwned",
		"IsActivity":                     t.Activity,
		"IsIntersect":                    t.joins != nil,
		"IsPrivate":                      false,
		"IsCustomEntity":                 isCustom(t.Name),
		"ChangeTrackingEnabled":          t.TrackChanges,
		"IsOptimisticConcurrencyEnabled": true,
		"Privileges":                     []properties{{"Name": t.readPrivilege(), "PrivilegeType": "Read"}},
	})
	if t.Elastic {
		e.common["TableType"] = "Elastic"
	}
	attributes, keys := &collection{}, &collection{}
	for _, c := range slices.Concat(t.columns, t.partyLists, t.private) {
		attributes.entries = append(attributes.entries, t.attribute(c))
		if c.Choices != nil || c.isLookup() {
			attributes.entries = append(attributes.entries, t.nameAttribute(c))
		}
		if c.Type == Owner {
			e.common["OwnershipType"] = "UserOwned"
		}
	}
	for _, k := range t.Keys {
		keys.entries = append(keys.entries, t.metadata("EntityKeyMetadata", k.Name, k.Name, properties{
			"EntityLogicalName":    t.Name,
			"KeyAttributes":        k.Columns,
			"EntityKeyIndexStatus": "Active",
		}))
	}
	manyToOne, oneToMany, manyToMany := t.relationshipLists()
	e.links = map[string]*collection{
		"Attributes": attributes, "Keys": keys,
		"ManyToOneRelationships": manyToOne, "OneToManyRelationships": oneToMany, "ManyToManyRelationships": manyToMany,
	}
	return e
}

func (t *table) attribute(c *column) *entry {
	e := t.metadata("AttributeMetadata", c.Name, c.Label, properties{
		"EntityLogicalName":     t.Name,
		"AttributeType":         string(c.Type),
		"AttributeTypeName":     properties{"Value": string(c.Type) + "Type"},
		"AttributeOf":           nil,
		"IsValidForCreate":      !c.NoCreate,
		"IsValidForUpdate":      !c.NoUpdate,
		"IsValidForRead":        !c.NoRead,
		"IsValidODataAttribute": !c.NoOData && c.Type != PartyList,
		"IsSecured":             c.Secured,
		"IsLogical":             false,
		"IsCustomAttribute":     isCustom(c.Name),
		"IsPrimaryId":           c == t.id,
		"IsPrimaryName":         c.Name == t.PrimaryName,
		"RequiredLevel":         properties{"Value": string(cmp.Or(c.Required, "None"))},
		"SourceType":            0,
	})
	e.subtype = string(c.Type) + "AttributeMetadata"
	bounds := properties{"MinValue": jsontext.Value(c.Min), "MaxValue": jsontext.Value(c.Max)}
	if c.attributeOf != "" {
		e.common["AttributeOf"] = c.attributeOf
	}
	switch c.Type {
	case EntityName:
	case File:
		e.common["AttributeType"], e.own = "Virtual", properties{"MaxSizeInKB": c.MaxKB}
	case Image:
		e.common["AttributeType"], e.common["AttributeOf"] = "Virtual", c.Name+"id"
		e.own = properties{"MaxSizeInKB": c.MaxKB, "CanStoreFullImage": c.FullImage}
	case Text, Memo:
		e.own = properties{"MaxLength": c.MaxLength, "Format": "Text"}
	case Integer, BigInt:
		e.own = bounds
	case Money:
		bounds["PrecisionSource"] = 0 // the column's own
		if c.ByCurrency {
			bounds["PrecisionSource"] = 2
		}
		fallthrough
	case Decimal, Float:
		e.own, bounds["Precision"] = bounds, c.Precision
	case DateTime:
		e.own = properties{"DateTimeBehavior": properties{"Value": string(c.Behavior)}, "Format": "DateAndTime"}
		if c.Behavior == DateOnly {
			e.own["Format"] = "DateOnly"
		}
	case Lookup, Customer, Owner, PartyList:
		e.subtype, e.own = "LookupAttributeMetadata", properties{"Targets": c.Targets}
	case GUID:
		e.subtype = "UniqueIdentifierAttributeMetadata"
	case MultiSelect:
		e.common["AttributeType"] = "Virtual"
		fallthrough
	default:
		e.links = map[string]*collection{"OptionSet": one(t.optionSet(c)), "GlobalOptionSet": one()}
		if t.quirks.GlobalChoices && (c.Type == Picklist || c.Type == MultiSelect) {
			e.links["OptionSet"], e.links["GlobalOptionSet"] = e.links["GlobalOptionSet"], e.links["OptionSet"]
		}
	}
	return e
}

// nameAttribute is the phantom column that the service lists beside each choice
// and lookup. It can be neither read nor written over the Web API.
func (t *table) nameAttribute(c *column) *entry {
	e := t.attribute(&column{Column: Column{Name: c.Name + "name", Type: Text, NoCreate: true, NoUpdate: true}})
	e.subtype, e.own = "", nil
	maps.Copy(e.common, properties{
		"AttributeType":         "Virtual",
		"AttributeTypeName":     properties{"Value": "VirtualType"},
		"AttributeOf":           c.Name,
		"IsValidODataAttribute": false,
		"IsLogical":             true,
	})
	return e
}

func (t *table) optionSet(c *column) *entry {
	name := t.Name + "_" + c.Name
	e := &entry{typeName: "OptionSetMetadata", id: "MetadataId", common: properties{
		"MetadataId": namedGUID(name).String(), "Name": name, "IsGlobal": false,
	}}
	option := func(choice Choice) properties {
		o := properties{"Value": choice.Value, "Label": t.label(choice.Label)}
		switch c.Type {
		case State:
			o["DefaultStatus"] = t.defaultStatus(choice.Value)
		case Status:
			o["State"] = choice.State
		}
		return o
	}
	if c.Type == Boolean {
		no, _ := c.choice("0")
		yes, _ := c.choice("1")
		e.typeName = "BooleanOptionSetMetadata"
		e.common["FalseOption"] = option(Choice{Value: 0, Label: cmp.Or(no.Label, "No")})
		e.common["TrueOption"] = option(Choice{Value: 1, Label: cmp.Or(yes.Label, "Yes")})
		return e
	}
	list := make([]properties, len(c.Choices))
	for i, choice := range c.Choices {
		list[i] = option(choice)
	}
	e.common["Options"] = list
	return e
}
