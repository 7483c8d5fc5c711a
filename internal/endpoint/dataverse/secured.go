package dataverse

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fault"
)

// checkVisible fails if a secured column is hidden from one of the users.
// Dataverse gives such a column as null, which a load would copy over real values.
func (c *Client) checkVisible(ctx context.Context, secured *column) error {
	type privilege struct {
		AttributeID string `json:"AttributeId"`
		CanRead     int
	}
	const allowed = 4
	for _, user := range c.users {
		var granted struct{ AttributePrivileges []privilege }
		err := c.read(ctx, "systemusers("+escape(user.id)+")/Microsoft.Dynamics.CRM.RetrievePrincipalAttributePrivileges()", nil, &granted)
		if err != nil && !declined(err) {
			return err
		}
		// A user who may not even ask has not been shown to have the right.
		if !slices.ContainsFunc(granted.AttributePrivileges, func(p privilege) bool {
			return strings.EqualFold(p.AttributeID, secured.MetadataID) && p.CanRead == allowed
		}) {
			return fault.Invalidf(fault.Pos{}, "column %s is secured, and came empty in every row since the user may not read it", secured.Name).
				WithFix("give each user a column security profile that reads it, or leave it out of fields")
		}
	}
	return nil
}
