package dataverse

import (
	"context"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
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

// emptied returns a list that the update empties in row i, and that has parties in held, or "".
func (a *attempt) emptied(i int, held map[uuid.UUID]cells) string {
	for k, c := range a.loaded {
		if c.isParties() && a.w.Rows.Cols[k].At(i).Kind() == data.Null && !held[a.w.IDs[i]][c.Name].Absent() {
			return c.Name
		}
	}
	return ""
}

// refuseEmptying fails a write that empties a list, once the environment is known to keep its parties.
func (a *attempt) refuseEmptying() error {
	for i := 0; a.keepsParties.Load() && a.current != nil && i < a.w.Rows.Len(); i++ {
		if list := a.emptied(i, a.current); list != "" {
			return &fault.Error{
				Class: fault.BadRow, Column: list, Msg: "Dataverse keeps the parties of a list that an update empties",
				Fix: "remove them from the activity by hand",
			}
		}
	}
	return nil
}

// checkEmptied reads back the lists that a write has emptied, since Microsoft does not say
// what an update does to a list that it leaves out. If one has stayed, the write is repeated, and refused.
func (a *attempt) checkEmptied(ctx context.Context, result endpoint.Result) error {
	var rows []int
	var ids []uuid.UUID
	for i := 0; a.current != nil && i < a.w.Rows.Len(); i++ {
		failed := func(f endpoint.Failure) bool { return f.Row == i }
		if a.emptied(i, a.current) != "" && !slices.ContainsFunc(result.Failed, failed) {
			rows, ids = append(rows, i), append(ids, a.w.IDs[i])
		}
	}
	if rows == nil {
		return nil
	}
	held, err := a.byID(ctx, ids, a.decidingColumns())
	if err != nil {
		return &fault.Error{Class: fault.Unknown, Msg: "the parties could not be read back", Err: err}
	}
	if !slices.ContainsFunc(rows, func(i int) bool { return a.emptied(i, held) != "" }) {
		return nil
	}
	a.keepsParties.Store(true)
	return &fault.Error{Class: fault.Unknown, Msg: "a list of parties was not emptied"}
}
