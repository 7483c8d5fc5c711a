package simulator

import (
	"net/http"
	"slices"
	"strings"
)

const columnPrivileges = namespace + "RetrievePrincipalAttributePrivileges"

// answerColumnPrivileges lists the secured columns that callers may read.
func (s *store) answerColumnPrivileges(*txn) (*reply, error) {
	const allowed = 4
	granted := []properties{}
	for _, t := range s.byName {
		for _, c := range t.columns {
			if c.Secured && !c.Hidden {
				granted = append(granted, properties{"AttributeId": t.metadataID("AttributeMetadata", c.Name), "CanRead": allowed})
			}
		}
	}
	return jsonReply(http.StatusOK, properties{"AttributePrivileges": granted}), nil
}

const userPrivilege = namespace + "RetrieveUserPrivilegeByPrivilegeName"

func (t *table) readPrivilege() string {
	if t.Activity {
		return "prvReadActivity"
	}
	return "prvRead" + t.Name
}

// planUserPrivilege answers a call that asks at what depth a user holds a table's privilege to read.
func (s *store) planUserPrivilege(op *operation, call string) error {
	for _, t := range s.byName {
		if call != userPrivilege+"(PrivilegeName='"+t.readPrivilege()+"')" {
			continue
		}
		granted := properties{"PrivilegeName": t.readPrivilege(), "Depth": "Global"}
		if s.hidesRowsOf(t) {
			granted["Depth"] = "Basic"
		}
		op.name, op.answer = "Metadata", func(*txn) (*reply, error) {
			return jsonReply(http.StatusOK, properties{"RolePrivileges": []properties{granted}}), nil
		}
		return nil
	}
	return badArgument.errorf("No privilege has the name in %s.", call)
}

func (s *store) hidesRowsOf(t *table) bool {
	return s.readsOwnRows && t.byName["ownerid"] != nil && t.byName["createdby"] != nil
}

// shows reports whether a request's queries may give the row.
func (s *store) shows(r *request, t *table, candidate row) bool {
	return !s.hidesRowsOf(t) || candidate.get(t.byName["createdby"]).text == s.userID(r)
}

// visible returns r's value in c as a caller sees it.
func (r row) visible(c *column) cell {
	if c.Hidden {
		return cell{column: c, null: true}
	}
	return r.get(c)
}

// checkRights refuses a caller's write to a hidden column, and an owner who may not own the row.
func (tx *txn) checkRights(w *write) error {
	if tx.caller == "" {
		return nil
	}
	for _, v := range w.cells {
		if v.column.Hidden {
			return hiddenColumn.errorf("The user may not write the secured column '%s'.", v.column.Name)
		}
	}
	for _, b := range w.binds {
		if b.column.Type != Owner || b.to.table == nil {
			continue
		}
		owner := b.to.table.get(b.to.at.id)
		if tx.store.lacksRole(b.to.table, owner) {
			return ownerCannotRead.errorf("Read Privilege Check For Owner failed: the principal (Id=%s) is missing prvRead%s.", owner.id(), w.table.Name)
		}
		if w.table.quirks.RefuseDisabledOwners && b.to.table.isDisabled(owner) {
			return userDisabled.errorf("The user with SystemUserId=%s is disabled.", owner.id())
		}
	}
	return nil
}

func (t *table) isDisabled(user row) bool {
	c := t.byName["isdisabled"]
	return c != nil && user.get(c).text == "true"
}

// lacksRole reports whether Config.NoRole names a user or a team.
func (s *store) lacksRole(t *table, principal row) bool {
	return slices.ContainsFunc([]string{t.PrimaryName, "internalemailaddress"}, func(name string) bool {
		c := t.byName[name]
		return c != nil && slices.Contains(s.noRole, strings.ToLower(principal.get(c).text))
	})
}
