package dataverse

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// Dataverse gives a secured column that the user may not read as null, which a load would copy over real values.
// One with a masking rule comes masked, even for an administrator.

// mayRead reports whether a column security profile lets every user read a secured column.
func (c *Client) mayRead(ctx context.Context, secured *column) (bool, error) {
	const allowed = 4
	for _, user := range c.userIDs {
		granted, err := c.privileges.Get(user, func() ([]privilege, error) { return c.readPrivileges(ctx, user) })
		isGranted := slices.ContainsFunc(granted, func(p privilege) bool {
			return strings.EqualFold(p.AttributeID, secured.MetadataID) && p.CanRead == allowed
		})
		if !isGranted {
			return false, err
		}
	}
	return true, nil
}

type privilege struct {
	AttributeID string `json:"AttributeId"`
	CanRead     int
}

func (c *Client) readPrivileges(ctx context.Context, user string) ([]privilege, error) {
	var granted struct{ AttributePrivileges []privilege }
	err := c.api.Read(ctx, "systemusers("+webapi.Escape(user)+")/Microsoft.Dynamics.CRM.RetrievePrincipalAttributePrivileges()", nil, &granted)
	if declined(err) {
		return nil, nil // a user who may not even ask has not been shown to have the right
	}
	return granted.AttributePrivileges, err
}

// checkVisible is called for a secured column that was null in every row, and fails if it is hidden.
func (c *Client) checkVisible(ctx context.Context, secured *column) error {
	visible, err := c.mayRead(ctx, secured)
	if visible || err != nil {
		return err
	}
	return fault.Invalidf(fault.Pos{}, "column %s is secured, and came empty in every row since the user may not read it", secured.Name).
		WithFix("give each user a column security profile that reads it, or leave it out of fields")
}

func (t *table) hasMask(ctx context.Context, secured *column) (bool, error) {
	filter := "entityname eq " + webapi.Literal(t.LogicalName) + " and attributelogicalname eq " + webapi.Literal(secured.Name)
	var p webapi.Page
	err := t.api.Read(ctx, "attributemaskingrules?$select=attributemaskingruleid&$filter="+webapi.Escape(filter), nil, &p)
	if declined(err) {
		return false, nil // not every environment has that table
	}
	return len(p.Rows) > 0, err
}

func (c *column) checkUnmasked() error {
	if c.masked == nil {
		return nil
	}
	masked, err := c.masked()
	if !masked || err != nil {
		return err
	}
	return fault.Invalidf(fault.Pos{}, "column %s has a masking rule, so Dataverse would give masks in place of its values", c.Name).
		WithFix("leave it out of fields, or take the rule off the column while you read it")
}

// hides reports whether a secured column is masked, or is neither granted to the users nor shows them a value.
// If that cannot be found out, the read will.
func (t *table) hides(ctx context.Context, secured *column) bool {
	if fault.Is(secured.checkUnmasked(), fault.Invalid) {
		return true
	}
	visible, err := t.mayRead(ctx, secured)
	if visible || err != nil {
		return false
	}
	var p webapi.Page
	err = t.api.Read(ctx, t.selection([]*column{secured})+"&$top=1&$filter="+webapi.Escape(secured.property+" ne null"), nil, &p)
	if err != nil {
		return declined(err)
	}
	return len(p.Rows) == 0 || secured.parse(p.Rows[0][secured.property]).Absent()
}

// unasked returns readings that no job has named, so that they are left out if their column is hidden.
func (t *table) unasked(ctx context.Context, readings []reading) []reading {
	if c := readings[0].of; c.IsSecured {
		hidden := sync.OnceValue(func() bool { return t.hides(ctx, c) })
		for i := range readings {
			readings[i].Hidden = hidden
		}
	}
	return readings
}
