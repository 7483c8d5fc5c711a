package dataverse

import (
	"context"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format/jsonl"
)

// partyRoles gives the participation type of each list of parties.
var partyRoles = map[string]int{
	"from": 1, "to": 2, "cc": 3, "bcc": 4, "requiredattendees": 5, "optionalattendees": 6,
	"organizer": 7, "resources": 10, "customers": 11,
}

const (
	partyEntity     = "activityparty"
	labelAnnotation = "@OData.Community.Display.V1.FormattedValue"
	tableAnnotation = "@Microsoft.Dynamics.CRM.lookuplogicalname"
)

// A partyTable is the way from an activity to its parties, all of whose lists are one collection.
type partyTable struct {
	collection string
	// bind has the navigation property from a party to each table that it can be a row of.
	bind map[string]string
}

func (c *Client) readParties(ctx context.Context, activity string) (*partyTable, error) {
	var relationships list[relationship]
	if err := c.readRelationships(ctx, partyEntity, "ManyToOne", &relationships); err != nil {
		return nil, err
	}
	p := &partyTable{bind: map[string]string{}}
	for _, r := range relationships.Value {
		switch {
		case r.ReferencingAttribute == "partyid":
			p.bind[r.ReferencedEntity] = r.ReferencingEntityNavigationPropertyName
		case r.ReferencingAttribute == "activityid" && r.ReferencedEntity == activity:
			p.collection = r.ReferencedEntityNavigationPropertyName
		}
	}
	if p.collection == "" {
		return nil, fault.Invalidf(fault.Pos{}, "the metadata gives table %s no relationship to its parties", activity)
	}
	return p, nil
}

func (p *partyTable) expand() string {
	return "&$expand=" + p.collection + "($select=_partyid_value,participationtypemask,addressused)"
}

// value returns the parties in one role, of a row that was read with expand and annotations.
func (p *partyTable) value(row webapi.Record, role int) data.Value {
	var all []webapi.Record
	if err := json.Unmarshal(row[p.collection], &all, webapi.AnyText); err != nil {
		return data.BadValue("Dataverse gave parties that cannot be read", "")
	}
	var parties []party
	for _, r := range all {
		switch id := r.Text("_partyid_value"); {
		case string(r["participationtypemask"]) != strconv.Itoa(role):
		case id == "":
			parties = append(parties, party{ID: r.Text("addressused")})
		default:
			parties = append(parties, party{Table: r.Text("_partyid_value" + tableAnnotation), ID: id})
		}
	}
	return partiesCell(parties)
}

// appendParties adds the parties in one cell to an array that b has begun.
func (t *table) appendParties(b []byte, role int, cell data.Value) []byte {
	for _, party := range partiesIn(cell) {
		b = strconv.AppendInt(append(appendComma(b), `{"participationtypemask":`...), int64(role), 10)
		if party.Table == "" {
			b = jsonl.AppendValue(appendName(b, "addressused"), data.TextValue(party.ID))
		} else {
			b = t.appendBind(b, t.parties.bind[party.Table], party.Table, party.ID)
		}
		b = append(b, '}')
	}
	return b
}
