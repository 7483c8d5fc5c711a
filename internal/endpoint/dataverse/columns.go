package dataverse

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// maxDigits is more than any Dataverse number has. Its range is what bounds it.
const maxDigits = 38

var (
	earliest = time.Date(1753, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

// A column is an attribute as the client reads and writes it.
type column struct {
	data.Field
	endpoint.ColumnRule
	attribute
	// property is its name in a query and in the answer.
	property string
	// via has the relationship that leads to each of a lookup's targets.
	via map[string]relationship
	// reader takes what the service holds, even if it could no longer be written.
	reader *convert.Converter
	// inBody is set if it is written as a property of its row.
	inBody bool
	// masked, in a secured column, asks whether it has a masking rule.
	masked func() (bool, error)
	// nameOf is the file column whose name it holds, if any.
	nameOf string
	// derived is set in place of all the rest where the column is not an attribute.
	derived *derived
}

// Columns that are written in a way of their own.
const (
	authorColumn    = "createdby"
	ownerColumn     = "ownerid"
	stateColumn     = "statecode"
	statusColumn    = "statuscode"
	partitionColumn = "partitionid"
)

// attachmentEntity is the table of e-mails' attachments.
const attachmentEntity = "activitymimeattachment"

func (c *column) isState() bool { return c.Name == stateColumn || c.Name == statusColumn }

func newColumn(e entity, a attribute, relationships []relationship) column {
	c := column{attribute: a, property: a.LogicalName, Field: data.Field{
		Name: a.LogicalName, Type: typeOf(e, a),
		NotNull:    a.RequiredLevel.Value == "SystemRequired",
		CreateOnly: !a.IsValidForUpdate,
		UpdateOnly: !a.IsValidForCreate && a.IsValidForUpdate,
		Locates:    a.LogicalName == partitionColumn && e.elastic(),
	}}
	c.inBody = !c.isState() && !c.isFile() && c.Name != authorColumn && c.Name != e.PrimaryIdAttribute
	c.Reduced = !a.selectable() && (a.IsValidForCreate || a.IsValidForUpdate) // it can only be written
	life := e.lifeCycle()
	switch {
	case c.isFile(): // it is uploaded once its row exists
		c.CreateOnly, c.UpdateOnly = false, true
		c.Reduced = a.typeName() == "Image" && !a.detail.CanStoreFullImage
	case c.Name == authorColumn: // the row is created on the author's behalf
		c.Uniform, c.NotNull = true, false
	case c.Kind == data.Any:
		c.ReadOnly = "Sluice does not write columns of type " + a.typeName()
	case !a.inOData():
		c.ReadOnly = "the Web API does not have it"
	case c.Name == "createdon":
		c.ReadOnly = "Dataverse sets it; write the original date to overriddencreatedon"
	case !a.IsValidForCreate && !a.IsValidForUpdate:
		c.ReadOnly = "Dataverse sets it"
	}
	switch {
	case a.isLookup():
		c.property = lookupProperty(c.Name)
		c.attach(relationships)
	case a.typeName() == "PartyList":
		c.Targets, c.List = append([]string{}, a.detail.Targets...), partyList{}
		// The lists of a campaign response all have the customer's role, so they cannot be told apart.
		if partyRoles[c.Name] == 0 || e.LogicalName == "campaignresponse" {
			c.ReadOnly = "Sluice does not know the role of these parties"
		}
	case c.Name == stateColumn: // the sink creates a row without it
		c.UpdateOnly, c.Waits = false, func(v data.Value) bool { return life.waits(v.Int()) }
	case c.Name == statusColumn:
		c.Waits = func(v data.Value) bool { return !v.Absent() && life.waits(c.option(v.Int()).State) }
	case c.UpdateOnly:
		c.Waits = func(v data.Value) bool { return !v.Absent() }
	case life.outcomeWaits && life.outcome[c.Name] != "":
		c.Waits = func(data.Value) bool { return false }
	}

	stored := data.Type{Kind: c.Kind, EmptyIsNull: true, DropsFraction: true}
	if a.typeName() == "File" {
		stored.Kind = data.Text // a query gives its id
	}
	if c.Kind == data.Text {
		stored.Choices = c.Choices // puts a multi-select choice in order
	}
	c.reader = convert.New(data.Field{Type: stored}, convert.Options{DecimalMark: '.', Zone: time.UTC})
	return c
}

// lookupProperty returns the name under which a lookup is read.
func lookupProperty(name string) string { return "_" + name + "_value" }

// option returns a choice's option with that number.
func (c *column) option(number int64) option {
	for _, o := range c.detail.OptionSet.Options {
		if o.Value == number {
			return o
		}
	}
	return option{}
}

func typeOf(e entity, a attribute) data.Type {
	d := a.detail
	switch a.typeName() {
	case "Lookup", "Customer", "Owner":
		return data.Type{Kind: data.UUID}
	case "PartyList":
		return data.Type{Kind: data.Text}
	case "File", "Image":
		return fileType(a)
	case "String", "Memo", "EntityName":
		if a.LogicalName == "documentbody" || a.LogicalName == "body" && e.LogicalName == attachmentEntity {
			return attachmentType(a)
		}
		return data.Type{Kind: data.Text, Length: d.MaxLength, UTF16: true, EmptyIsNull: true, FoldsCase: true, PadsSpace: true, Check: checkText}
	case "Integer":
		t := data.IntType(32)
		t.Min, t.Max = bound(d.MinValue, t.Kind, t.Min), bound(d.MaxValue, t.Kind, t.Max)
		return t
	case "BigInt":
		return data.Type{Kind: data.Int}
	case "Decimal", "Money":
		return numberType(data.Decimal, d)
	case "Double":
		return numberType(data.Float, d)
	case "Boolean":
		return data.Type{Kind: data.Bool, Choices: choicesOf(d)}
	case "Picklist", "State", "Status":
		return data.Type{Kind: data.Int, Choices: choicesOf(d)}
	case "MultiSelectPicklist":
		return data.Type{Kind: data.Text, Choices: choicesOf(d)}
	case "Uniqueidentifier":
		return data.Type{Kind: data.UUID}
	case "DateTime":
		// The behaviour decides what is stored. The format only says how it is shown.
		kind := data.Instant
		switch d.DateTimeBehavior.Value {
		case "DateOnly":
			kind = data.Date
		case "TimeZoneIndependent":
			kind = data.DateTime
		}
		return data.Type{Kind: kind, Min: data.TimeValue(kind, earliest), Max: data.TimeValue(kind, latest), DropsFraction: true}
	}
	return data.Type{Kind: data.Any}
}

var errZeroByte = fault.Rowf("the text holds a zero byte, which Dataverse cannot store")

func checkText(v data.Value) (data.Value, error) {
	if strings.IndexByte(v.Raw(), 0) >= 0 {
		return v, errZeroByte
	}
	return v, nil
}

func numberType(kind data.Kind, d detail) data.Type {
	t := data.Type{Kind: kind, Min: bound(d.MinValue, data.Decimal, data.Value{}), Max: bound(d.MaxValue, data.Decimal, data.Value{})}
	if d.Precision != nil {
		t.Precision, t.Scale = maxDigits, *d.Precision
	}
	return t
}

// bound reads a limit from metadata, or returns otherwise if there is none.
func bound(number jsontext.Value, kind data.Kind, otherwise data.Value) data.Value {
	v, err := convert.New(data.Field{Type: data.Type{Kind: kind}}, convert.Options{DecimalMark: '.'}).Convert(data.TextValue(string(number)))
	if err != nil || v.Absent() {
		return otherwise
	}
	return v
}

func choicesOf(d detail) []data.Choice {
	options := d.OptionSet.Options
	if yes, no := d.OptionSet.TrueOption, d.OptionSet.FalseOption; yes != nil && no != nil {
		options = []option{*no, *yes}
	}
	choices := []data.Choice{}
	for _, o := range options {
		choices = append(choices, data.Choice{Number: o.Value, Labels: o.Label.texts()})
	}
	return choices
}

// halfCharacter stands for text with one half of a surrogate pair, as cutting an emoji in two leaves.
func halfCharacter(text []byte) data.Value {
	return data.BadValue("the text in Dataverse holds half a character, which no other system can store", string(text))
}

// parse returns the value of one property of a row that was read.
func (c *column) parse(raw jsontext.Value) data.Value {
	text := []byte(raw)
	switch raw.Kind() {
	case jsontext.KindNull, jsontext.KindInvalid:
		return data.Value{}
	case jsontext.KindString:
		var err error
		text, err = jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw)
		if err != nil {
			return halfCharacter(text)
		}
	}
	v, err := c.reader.Convert(data.Borrow(data.Text, text))
	switch {
	case err != nil:
		return data.BadValue("Dataverse holds a value that cannot be read", string(text))
	case v.Kind() == data.Decimal:
		return data.DecimalValue(data.TrimZeros(v.Raw()))
	}
	return v
}
