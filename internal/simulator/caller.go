package simulator

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json"
)

// userID is the id of the application user that sent a request.
func (s *store) userID(r *request) string {
	return namedGUID(s.organization.String(), "user", r.user).String()
}

// subject returns whom a JSON Web Token was issued to, so that a renewed one
// is the same user. Any other token stands for itself.
func subject(token string) string {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return token
	}
	var claims struct {
		Object      string `json:"oid"`
		Application string `json:"appid"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return token
	}
	return cmp.Or(claims.Object, claims.Application, token)
}

// impersonate makes tx act for the user that a request names, or else for the caller.
func (tx *txn) impersonate(r *request) error {
	tx.caller, tx.actingFor = tx.store.userID(r), ""
	users := tx.store.byName["systemuser"]
	name, c := "CallerObjectId", users.byName["azureactivedirectoryobjectid"]
	if r.header.Get(name) == "" {
		name, c = "MSCRMCallerID", users.id
	}
	value := r.header.Get(name)
	if value == "" || users.quirks.Defects.IgnoreAuthors {
		return nil
	}
	id, ok := parseGUID(value)
	if !ok || c == nil {
		return badArgument.errorf("'%s' is not a valid value for %s.", value, name)
	}
	found := users.having(cell{column: c, text: id.String()})
	if len(found) == 0 {
		return users.notFound(address{id: id})
	}
	if users.isDisabled(found[0]) {
		return userDisabled.errorf("The user with SystemUserId=%s is disabled.", found[0].id())
	}
	if tx.store.lacksRole(users, found[0]) {
		return userLacksRole.errorf("The user with SystemUserId=%s has not been assigned any roles.", found[0].id())
	}
	tx.actingFor = found[0].id().String()
	return nil
}

// sign records who is writing a row, before its own values are laid over it.
func (tx *txn) sign(d *draft, t *table, created bool) {
	user, delegate := cmp.Or(tx.caller, administrator), ""
	if tx.actingFor != "" {
		user, delegate = tx.actingFor, user
	}
	set := func(name, id string) {
		if c := t.byName[name]; c != nil && c.isLookup() {
			d.set(cell{column: c, text: id, null: id == ""})
		}
	}
	set("modifiedby", user)
	set("modifiedonbehalfby", delegate)
	if created {
		set("createdby", user)
		set("createdonbehalfby", delegate)
		set("ownerid", cmp.Or(tx.actingFor, administrator))
	}
}
