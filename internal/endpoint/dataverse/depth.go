package dataverse

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// Dataverse leaves the rows that a user may not read out of every answer, without a word.

// CheckKey implements [endpoint.KeyChecker].
func (t *table) CheckKey(ctx context.Context, key []string) error {
	outsideKey := func(name string) bool {
		return !slices.ContainsFunc(key, func(k string) bool { return strings.EqualFold(k, name) })
	}
	withinKey := func(unique []string) bool { return !slices.ContainsFunc(unique, outsideKey) }
	if t.ownRows || slices.ContainsFunc(t.Describe().Unique, withinKey) {
		return nil // Dataverse itself refuses a second row
	}
	limited, err := t.limited.Get(t.LogicalName, func() (bool, error) { return t.readsOnlySome(ctx) })
	if err != nil || !limited {
		return err
	}
	return fault.Invalidf(fault.Pos{}, "the user may read only some rows of %s, so it would create again a row that somebody else owns", t.LogicalName).
		WithFix("give its role Read on that table for the whole organisation, or give the table an alternate key; if the source has no others' rows, set own_rows: true on the connection")
}

// readsOnlySome reports whether Dataverse says that a user's right to read the table stops short of the organisation.
func (t *table) readsOnlySome(ctx context.Context) (bool, error) {
	var definition struct {
		Privileges []struct{ Name, PrivilegeType string }
	}
	err := t.api.Read(ctx, "EntityDefinitions(LogicalName="+webapi.Escape(webapi.Literal(t.LogicalName))+")?$select=Privileges", nil, &definition)
	for _, p := range definition.Privileges {
		if err == nil && p.PrivilegeType == "Read" {
			return t.isLimited(ctx, p.Name)
		}
	}
	if declined(err) {
		return false, nil
	}
	return false, err
}

// isLimited reports whether any of the users holds a privilege, but at no more than a business unit's depth.
// RetrieveUserPrivileges would not do, since it understates what a user holds through a team.
func (c *Client) isLimited(ctx context.Context, privilege string) (bool, error) {
	type grant struct{ Depth string }
	for _, user := range c.userIDs {
		var held struct{ RolePrivileges []grant }
		function := "RetrieveUserPrivilegeByPrivilegeName(PrivilegeName=" + webapi.Escape(webapi.Literal(privilege)) + ")"
		err := c.api.Read(ctx, "systemusers("+webapi.Escape(user)+")/Microsoft.Dynamics.CRM."+function, nil, &held)
		switch {
		case declined(err):
		case err != nil:
			return false, err
		case len(held.RolePrivileges) > 0 && !slices.Contains(held.RolePrivileges, grant{"Global"}):
			return true, nil
		}
	}
	return false, nil
}
