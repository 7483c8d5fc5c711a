package dataverse

import (
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
)

const listEntity = "list"

// memberTable returns the table whose rows the relationship makes members of marketing lists, or "".
func (r manyToMany) memberTable() string {
	ends := []string{r.Entity1LogicalName, r.Entity2LogicalName}
	for _, member := range []string{"account", "contact", "lead"} {
		if r.SchemaName == listEntity+member+"_association" && slices.Contains(ends, listEntity) {
			return member
		}
	}
	return ""
}

// ownPairs returns the condition for the relationship's rows in its intersect
// table, or "". The members of all three kinds share one.
func (r manyToMany) ownPairs(pairs *table) string {
	const kind = "entitytype"
	if r.memberTable() == "" || !pairs.has(kind) {
		return ""
	}
	return kind + " eq " + webapi.Literal(r.memberTable())
}

// memberCall adds a member to a list or removes it, given the ids at the relationship's two ends.
func (l *links) memberCall(op endpoint.Op, first, second string) webapi.Call {
	list, member := first, second
	if l.Entity2LogicalName == listEntity {
		list, member = second, first
	}
	path := l.pairs.setOf(listEntity) + "(" + list + ")/Microsoft.Dynamics.CRM."
	if op == endpoint.Delete {
		// Despite its name, listmemberid takes the id of the account, contact or lead.
		return webapi.Call{Method: http.MethodPost, Path: path + "RemoveMemberList", Body: []byte(`{"ListMember":{"listmemberid":"` + member + `"}}`)}
	}
	return webapi.Call{Method: http.MethodPost, Path: path + "AddMemberList", Body: []byte(`{"EntityId":"` + member + `"}`)}
}
