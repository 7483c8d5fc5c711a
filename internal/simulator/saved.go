package simulator

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// savedTable is a table in the file that "sluice metadata" writes.
type savedTable struct {
	Definition struct {
		LogicalName, EntitySetName, PrimaryIdAttribute, TableType string
		ChangeTrackingEnabled                                     bool
	}
	Labels                 []string
	HasBulkMessages        bool
	Attributes             []savedColumn
	Keys                   [][]string
	ManyToOneRelationships []struct {
		SchemaName, ReferencingAttribute, ReferencedEntity                              string
		ReferencingEntityNavigationPropertyName, ReferencedEntityNavigationPropertyName string
		IsHierarchical                                                                  bool
		CascadeConfiguration                                                            struct{ Delete Action }
	}
	ManyToManyRelationships []struct {
		SchemaName, IntersectEntityName, Entity1LogicalName, Entity2LogicalName string
		Entity1NavigationPropertyName, Entity2NavigationPropertyName            string
	}
	Rows []map[string]jsontext.Value
}

type savedColumn struct {
	Definition struct {
		LogicalName                                   string
		AttributeTypeName, RequiredLevel              struct{ Value string }
		IsValidForCreate, IsValidForUpdate, IsSecured bool
		IsValidForRead, IsValidODataAttribute         *bool
	}
	Detail struct {
		MaxLength, Precision, PrecisionSource, MaxSizeInKB int
		CanStoreFullImage                                  bool
		MinValue, MaxValue                                 jsontext.Value
		DateTimeBehavior                                   struct{ Value Behavior }
		Targets                                            []string
		OptionSet                                          struct {
			Options                 []savedOption
			FalseOption, TrueOption *savedOption
		}
	}
	Labels []string
}

type savedOption struct {
	Value, State, DefaultStatus int
	Label                       struct {
		LocalizedLabels    []struct{ Label string }
		UserLocalizedLabel struct{ Label string }
	}
}

func (o savedOption) choice() Choice {
	return Choice{Value: o.Value, State: o.State, Label: cmp.Or(o.Label.UserLocalizedLabel.Label, first(o.Label.LocalizedLabels).Label)}
}

func first[T any](items []T) (zero T) { return append(slices.Clip(items), zero)[0] }

// setMetadata gives the environment the tables of a saved one, beside the built-in tables that it does not replace.
func setMetadata(c *Config, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var file struct {
		SluiceMetadata int
		Tables         []savedTable
	}
	if err := json.Unmarshal(text, &file); err != nil || file.SluiceMetadata != 1 {
		return errors.New("want a file that this version of sluice metadata has written")
	}
	tables := map[string]*Table{}
	for _, t := range BuiltinTables() {
		tables[t.Name] = &t
	}
	for _, s := range file.Tables {
		tables[s.Definition.LogicalName] = cmp.Or(tables[s.Definition.LogicalName], new(Table))
	}
	for _, s := range file.Tables {
		s.define(tables)
	}
	for _, s := range file.Tables {
		for _, m := range s.ManyToManyRelationships {
			t := tables[m.Entity1LogicalName]
			if t != nil && tables[m.Entity2LogicalName] != nil && !slices.ContainsFunc(t.ManyToMany, func(o ManyToMany) bool { return o.Name == m.SchemaName }) {
				t.ManyToMany = append(t.ManyToMany, ManyToMany{
					Name: m.SchemaName, Other: m.Entity2LogicalName, Intersect: m.IntersectEntityName,
					Navigation: m.Entity1NavigationPropertyName, OtherNavigation: m.Entity2NavigationPropertyName,
				})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		c.Tables = append(c.Tables, *tables[name])
	}
	return nil
}

// define replaces the table. What metadata does not tell, such as a default or
// how a row is closed, stays as the built-in table of that name has it.
func (s savedTable) define(tables map[string]*Table) {
	d := s.Definition
	t := tables[d.LogicalName]
	known := slices.Concat(t.Columns, ownedColumns(), email().Columns, phoneCall().Columns, appointment().Columns)
	t.Name, t.Set, t.ID, t.Label, t.NoBulk = d.LogicalName, d.EntitySetName, d.PrimaryIdAttribute, first(s.Labels), !s.HasBulkMessages
	t.Elastic, t.Columns, t.Keys, t.Relationships = d.TableType == "Elastic", nil, nil, nil
	t.TrackChanges = d.ChangeTrackingEnabled && !t.Elastic

	added := []string{t.ID, "createdon", "modifiedon", "versionnumber", "overriddencreatedon"}
	if t.Elastic {
		for _, c := range partitioned(Table{}).Columns {
			added = append(added, c.Name)
		}
	}
	for _, saved := range s.Attributes {
		if c, ok := saved.column(known, tables); ok && !slices.Contains(added, c.Name) {
			t.Columns, t.Activity = append(t.Columns, c), t.Activity || c.Type == PartyList
		}
	}
	column := func(name string) *Column {
		if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
			return &t.Columns[i]
		}
		return nil
	}
	missing := func(name string) bool { return column(name) == nil }
	for i := range t.Columns {
		if c := &t.Columns[i]; slices.ContainsFunc(c.Joins, missing) {
			c.Joins = nil
		}
	}
	for i, key := range s.Keys {
		if !t.Elastic && !slices.ContainsFunc(key, missing) {
			t.Keys = append(t.Keys, Key{fmt.Sprint(t.Name, "_key", i+1), key})
		}
	}
	for _, r := range s.ManyToOneRelationships {
		if c := column(r.ReferencingAttribute); c != nil && !c.NoOData && (c.Type == Owner) == (r.ReferencedEntity == principal) && (c.Type == Owner || slices.Contains(c.Targets, r.ReferencedEntity)) {
			t.Relationships = append(t.Relationships, Relationship{
				c.Name, r.ReferencedEntity, r.SchemaName, r.ReferencingEntityNavigationPropertyName, r.ReferencedEntityNavigationPropertyName,
				r.IsHierarchical, r.CascadeConfiguration.Delete,
			})
		}
	}
	s.addRows(t, column)
}

// column reports false for a type that is not simulated, and for a lookup to tables that are not there.
func (s savedColumn) column(known []Column, tables map[string]*Table) (c Column, ok bool) {
	d, detail := s.Definition, s.Detail
	c = Column{
		Name: d.LogicalName, Label: first(s.Labels), Type: Type(strings.TrimSuffix(d.AttributeTypeName.Value, "Type")),
		Required: Level(d.RequiredLevel.Value), NoCreate: !d.IsValidForCreate, NoUpdate: !d.IsValidForUpdate,
		MaxLength: detail.MaxLength, Precision: detail.Precision, ByCurrency: detail.PrecisionSource == 2, Behavior: detail.DateTimeBehavior.Value,
		Secured: d.IsSecured, NoRead: isFalse(d.IsValidForRead), MaxKB: detail.MaxSizeInKB, FullImage: detail.CanStoreFullImage,
		Min: plainNumber(detail.MinValue), Max: plainNumber(detail.MaxValue),
		Targets: slices.DeleteFunc(detail.Targets, func(name string) bool { return tables[name] == nil }),
	}
	c.NoOData = isFalse(d.IsValidODataAttribute) && c.Type != PartyList
	if i := slices.IndexFunc(known, func(k Column) bool { return k.Name == c.Name && k.Type == c.Type }); i >= 0 {
		c.Hidden = c.Secured && known[i].Hidden
		c.Default, c.Joins, c.Participation = known[i].Default, known[i].Joins, known[i].Participation
		if c.Type == Owner {
			c.Targets = known[i].Targets
		}
	}
	if c.NoCreate && c.Default == "" && c.Type != State {
		c.Required = "" // the real service would fill it in
	}
	options := detail.OptionSet.Options
	if no, yes := detail.OptionSet.FalseOption, detail.OptionSet.TrueOption; no != nil && yes != nil {
		options = []savedOption{*no, *yes}
	}
	for _, o := range options {
		c.Choices = append(c.Choices, o.choice())
	}
	_, ok = types[c.Type]
	isLookup := c.Type == Lookup || c.Type == Customer || c.Type == Owner
	return c, ok && !(isLookup && len(c.Targets) == 0) && !(c.Type == PartyList && c.Participation == 0)
}

func isFalse(b *bool) bool { return b != nil && !*b }

// plainNumber spells a bound without an exponent, or is empty if there is none.
func plainNumber(v jsontext.Value) string {
	if v.Kind() != '0' {
		return ""
	}
	if f, err := strconv.ParseFloat(string(v), 64); err == nil && bytes.ContainsAny(v, "eE") {
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return string(v)
}

// addRows keeps the built-in rows too, which defaults refer to, unless they are currencies.
func (s savedTable) addRows(t *Table, column func(string) *Column) {
	currencies := t.Name == currency().Name && s.Rows != nil
	if currencies {
		t.Rows = nil
	}
	hasBase := false
	for _, saved := range s.Rows {
		row := map[string]any{}
		for name, v := range saved {
			row[name] = v
		}
		if rate, _ := strconv.ParseFloat(string(saved["exchangerate"]), 64); currencies && rate == 1 && !hasBase {
			row[t.ID], hasBase = baseCurrency, true
		}
		t.Rows = slices.DeleteFunc(t.Rows, func(builtIn map[string]any) bool { return fmt.Sprintf("%q", builtIn[t.ID]) == string(saved[t.ID]) })
		t.Rows = append(t.Rows, row)
	}
	for _, row := range t.Rows {
		maps.DeleteFunc(row, func(name string, _ any) bool {
			c := column(name)
			return name != t.ID && (c == nil || c.Joins != nil || c.Type == State || c.Type == Status)
		})
	}
	for i := range t.Columns {
		if t.Rows != nil && t.Columns[i].Type != State && t.Columns[i].Default == "" {
			t.Columns[i].Required = "" // the rows come without their lookups
		}
	}
}
