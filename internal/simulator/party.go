package simulator

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

const partyTable = "activityparty"

// activityParty defines the table that holds the parties of every activity.
func activityParty(definitions []Table) Table {
	t := Table{Name: partyTable, Set: "activityparties", Label: "Activity Party", ReadOnly: true}
	activity, party := lookup("activityid", "Activity"), lookup("partyid", "Party", partyTargets()...)
	for _, def := range definitions {
		if def.Activity {
			activity.Targets = append(activity.Targets, def.Name)
			t.Relationships = append(t.Relationships, Relationship{
				Name: def.Name + "_activity_parties", Column: activity.Name, Target: def.Name, OnDelete: Cascade,
			})
		}
	}
	mask := picklist("participationtypemask", "Participation Type", "Sender", "To Recipient", "CC Recipient", "BCC Recipient",
		"Required attendee", "Optional attendee", "Organizer", "Regarding", "Owner", "Resource", "Customer")
	mask.Required = SystemRequired
	t.Columns = []Column{activity, party, mask, text("addressused", "Address", 320)}
	return t
}

// leadsToParties reports whether n is an activity's collection of parties, which
// alone may be written whole, and in an update.
func (n *navigation) leadsToParties() bool {
	return n.many && n.from.Name == partyTable && n.Column == "activityid"
}

// planParties plans a PUT of an activity's parties.
func planParties(op *operation, activity reference, n *navigation) error {
	if op.request.method != http.MethodPut {
		return badMethod.errorf("%s is not allowed on parties.", op.request.method)
	}
	op.name, op.cost, op.answer = "Update", capacity.Single, answerNothing
	d, err := op.request.decoder(n.from.quirks)
	if err != nil {
		return err
	}
	return d.parameters(func(string) error {
		f, err := d.family(n, false)
		op.writes = []write{{table: activity.table, verb: update, at: activity.at, earlier: activity.write, families: []family{f}}}
		return err
	}, "value")
}

// makeRoom checks the parties listed in w, and deletes those that they replace.
func (tx *txn) makeRoom(w *write, f family) error {
	parties := f.via.from
	mask := parties.byName["participationtypemask"]
	var masks []string
	for _, ref := range f.rows {
		masks = append(masks, draft(ref.write.cells).get(mask).text)
		if err := w.table.checkParty(ref.write, masks[len(masks)-1]); err != nil {
			return err
		}
	}
	for _, old := range f.via.follow(w.table, w.result) {
		if !parties.quirks.KeepUnlistedParties || slices.Contains(masks, old.get(mask).text) {
			tx.set(parties, old.id(), "")
		}
	}
	return nil
}

func (t *table) checkParty(party *write, mask string) error {
	list := slices.IndexFunc(t.partyLists, func(c *column) bool { return strconv.Itoa(c.Participation) == mask })
	if list < 0 {
		return badArgument.errorf("'%s' is not a participationtypemask that %s has.", mask, t.Name)
	}
	c := t.partyLists[list]
	for _, b := range party.binds {
		if b.column.Name != "partyid" || b.to.table == nil {
			continue
		}
		if !slices.Contains(c.Targets, b.to.table.Name) {
			return badArgument.errorf("A %s cannot be a party in '%s'.", b.to.table.Name, c.Name)
		}
		return nil
	}
	if draft(party.cells).get(party.table.byName["addressused"]).text == "" {
		return badArgument.errorf("A party in '%s' needs either a partyid or an addressused.", c.Name)
	}
	return nil
}
