package dataverse

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

const callerHeader = "MSCRMCallerID"

// author returns the user on whose behalf the write creates all its rows, if there is one.
func (a *attempt) author() string {
	if a.w.Op != endpoint.Create {
		return ""
	}
	if author := a.cell(a.w.Rows, 0, authorColumn); !author.Absent() {
		return author.String()
	}
	return ""
}

func (c *Client) writeHeader(author string) http.Header {
	header := c.bypass.Clone()
	if author != "" {
		header[callerHeader] = []string{author}
	}
	return header
}

// disabledUsers returns their ids, or none if the list is refused.
func (c *Client) disabledUsers(ctx context.Context) (map[uuid.UUID]bool, error) {
	return c.disabled.Get("users", func() (map[uuid.UUID]bool, error) {
		ids := map[uuid.UUID]bool{}
		for p, err := range c.api.Pages(ctx, "systemusers?$select=systemuserid&$filter="+webapi.Escape("isdisabled eq true"), pageHeader) {
			if err != nil && !declined(err) {
				return nil, err
			}
			for _, r := range p.Rows {
				ids[r.ID("systemuserid")] = true
			}
		}
		return ids, nil
	})
}

// Screen implements [endpoint.Screener]: nobody can act for a disabled user.
func (t *table) Screen(ctx context.Context, columns data.Schema) (func(endpoint.Write) error, error) {
	k := columns.Index(authorColumn)
	if k < 0 {
		return func(endpoint.Write) error { return nil }, nil
	}
	disabled, err := t.disabledUsers(ctx)
	return func(w endpoint.Write) error {
		if w.Op != endpoint.Create || !disabled[w.Rows.Cols[k].At(0).UUID()] {
			return nil
		}
		return &fault.Error{
			Class: fault.BadRow, Msg: known[codeUserDisabled].Msg, Column: authorColumn,
			Fix: "enable the user, or match on isdisabled too, so that the reference's default applies",
		}
	}, err
}

// blameUser puts a denial down to the rows from one index up to another, if it
// concerns their author or owner. One that concerns our own user stops the run.
func (a *attempt) blameUser(err error, from, to int) error {
	e, r := fault.As(err), webapi.Refused(err)
	aboutUser := isAboutUser(err) || r.Code == codeOwnerCannotRead
	if r.Status != http.StatusForbidden && !aboutUser {
		return err
	}
	words := strings.ToLower(e.Detail)
	hasOthers := false
	for _, column := range []string{ownerColumn, authorColumn} {
		for i := from; i < to && (column == ownerColumn || a.w.Op == endpoint.Create); i++ {
			user := a.cell(a.w.Rows, i, column)
			if user.Absent() || a.isUser(user.String()) {
				continue
			}
			if strings.Contains(words, user.String()) {
				e.Class, e.Column, e.Fix = fault.BadRow, column, ""
				return err
			}
			hasOthers = true
		}
	}
	namesUs := slices.ContainsFunc(a.userIDs, func(id string) bool { return id != "" && strings.Contains(words, id) })
	if aboutUser && hasOthers && !namesUs {
		e.Class, e.Fix = fault.BadRow, ""
	}
	return err
}

// isAboutUser reports whether a user may do nothing at all.
func isAboutUser(err error) bool {
	code := webapi.Refused(err).Code
	return code == codeUserDisabled || code == codeNoRoles
}

// failAll rejects every row of a write, which spares the search for the one at fault.
func failAll(w endpoint.Write, err error) (result endpoint.Result) {
	for i := range w.Rows.Len() {
		result.Failed = append(result.Failed, endpoint.Failure{Row: i, Err: err})
	}
	return result
}
