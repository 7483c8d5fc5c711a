package simulator

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

const (
	addMember    = namespace + "AddMemberList"
	removeMember = namespace + "RemoveMemberList"
)

// planMember plans the messages that add a row to a marketing list and remove it.
func planMember(op *operation, list reference, message string) error {
	if op.request.method != http.MethodPost {
		return badMethod.errorf("%s is not allowed on an action.", op.request.method)
	}
	var body struct {
		EntityID   string `json:"EntityId"`
		ListMember struct {
			Type string `json:"@odata.type"`
			ID   string `json:"listmemberid"`
		}
	}
	if err := json.Unmarshal([]byte(op.request.body), &body, json.RejectUnknownMembers(true)); err != nil {
		return unreadable(err)
	}
	undo := message == removeMember
	text := body.EntityID
	if undo {
		text = body.ListMember.ID
	}
	id, ok := parseGUID(text)
	if !ok {
		return badPayload.errorf("The payload must name the member by its id.")
	}
	op.name, op.cost = message[len(namespace):], capacity.Single
	// The request does not say which table the member is in.
	op.answer = func(tx *txn) (*reply, error) {
		for _, n := range list.table.navigations {
			if n.leadsToMembers() && n.far().get(id) != "" {
				return noContent(), tx.applyAll([]write{n.link(list, reference{table: n.far(), at: address{id: id}}, undo)})
			}
		}
		return nil, idNotFound.errorf("No account, contact or lead has the id %s.", id)
	}
	op.extraRows = 1
	return nil
}

func (n *navigation) leadsToMembers() bool { return n.onward != nil && n.from.joins.members }
