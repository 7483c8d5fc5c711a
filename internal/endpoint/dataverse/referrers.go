package dataverse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
)

// bookkeeping are the tables whose rows Dataverse makes by itself for a row, or
// that only repeat those of another table.
var bookkeeping = []string{
	"actioncard", "activitypointer", "asyncoperation", "bulkdeletefailure", "duplicaterecord", "fileattachment", "incidentresolution",
	"mailboxtrackingfolder", "opportunityclose", "orderclose", "postregarding", "postrole", "principalobjectattributeaccess",
	"processsession", "quoteclose", "sharepointdocument", "slakpiinstance", "syncerror", "userentityinstancedata",
}

// unlisted are the answers for a table whose rows nobody can list. The last two say that SharePoint is not set up.
var unlisted = []string{codeUnsupported, codeNoSegment, "0x80071017", "0x8006073b"}

// builtInAddresses is how many rows of customeraddress hold a table's own address columns.
var builtInAddresses = map[string]string{"account": "2", "contact": "3", "lead": "2"}

// An inbound is one way in which rows can refer to those of a table.
type inbound struct {
	endpoint.Referrer // its Table and Column
	// holder is the table that holds the reference, in attribute.
	holder, attribute string
	// far, if set, is the attribute that gives the referrer, in place of the holder's id.
	far string
	// filter is a condition that the holder's rows must meet too, and link the relationship whose pairs they are.
	filter string
	link   manyToMany
	// cascades is set if the referrers are deleted with the row.
	cascades bool
}

// inboundOf returns the ways in which rows can refer to those of a table.
func (c *Client) inboundOf(ctx context.Context, table string) ([]inbound, error) {
	return c.inbound.Get(table, func() ([]inbound, error) {
		var direct list[relationship]
		var linked list[manyToMany]
		path := definitionPath(table)
		err := cmp.Or(c.api.Read(ctx, path+"/OneToManyRelationships", nil, &direct), c.api.Read(ctx, path+"/ManyToManyRelationships", nil, &linked))
		return append(inboundLookups(table, direct.Value), inboundLinks(table, linked.Value)...), err
	})
}

func inboundLookups(table string, relationships []relationship) (all []inbound) {
	for _, r := range relationships {
		in := inbound{holder: r.ReferencingEntity, attribute: r.ReferencingAttribute, cascades: r.CascadeConfiguration.Delete == "Cascade"}
		in.Table, in.Column = in.holder, in.attribute
		switch n := builtInAddresses[table]; {
		case slices.Contains(bookkeeping, in.holder):
			continue
		case in.holder == partyEntity: // a party is part of its activity
			in.far, in.cascades = "activityid", false
		case (in.holder == "customeraddress" || in.holder == "leadaddress") && n != "":
			in.filter = "addressnumber gt " + n
		}
		all = append(all, in)
	}
	return all
}

func inboundLinks(table string, relationships []manyToMany) (all []inbound) {
	for _, r := range relationships {
		link := endpoint.Referrer{Table: r.SchemaName}
		one, two := r.Entity1IntersectAttribute, r.Entity2IntersectAttribute
		if r.Entity1LogicalName == table {
			all = append(all, inbound{Referrer: link, holder: r.IntersectEntityName, attribute: one, far: two, link: r})
		}
		if r.Entity2LogicalName == table {
			all = append(all, inbound{Referrer: link, holder: r.IntersectEntityName, attribute: two, far: one, link: r})
		}
	}
	return all
}

// Referrers implements [endpoint.Parent].
func (t *table) Referrers(ctx context.Context, ids []uuid.UUID) ([]endpoint.Referrer, error) {
	return t.referrers(ctx, t.LogicalName, ids, func(inbound) bool { return true })
}

// referrers returns the references to some rows of a table, in the ways that are wanted.
func (c *Client) referrers(ctx context.Context, table string, ids []uuid.UUID, wanted func(inbound) bool) ([]endpoint.Referrer, error) {
	ways, err := c.inboundOf(ctx, table)
	if err != nil {
		return nil, err
	}
	found := make([][]endpoint.Referrer, len(ways))
	g, ctx := errgroup.WithContext(ctx)
	for i, in := range ways {
		if !wanted(in) {
			continue
		}
		g.Go(func() (err error) {
			found[i], err = c.referrersBy(ctx, in, ids)
			if err == nil || slices.Contains(unlisted, webapi.Refused(err).Code) {
				return nil // if nobody can list its rows, they are the system's own
			}
			return fmt.Errorf("looking for rows of %s that refer to %s: %w", in.Table, table, err)
		})
	}
	err = g.Wait()
	return slices.Concat(found...), err
}

func (c *Client) referrersBy(ctx context.Context, in inbound, ids []uuid.UUID) (found []endpoint.Referrer, err error) {
	e, err := c.entity(ctx, in.holder)
	// The rows of a virtual table are kept elsewhere, and no delete reaches them.
	if err != nil || e.EntitySetName == "" || e.TableType == "Virtual" {
		return nil, err
	}
	holder := &table{Client: c, entity: e}
	to, from := lookupProperty(in.attribute), lookupProperty(in.far)
	switch {
	case in.far == "":
		from = e.PrimaryIdAttribute
	case in.Column == "": // only its metadata tells whether an intersect table's columns are lookups
		holder, err = c.table(ctx, in.holder)
		if err != nil {
			return nil, err
		}
		ends, err := holder.named([]string{in.attribute, in.far})
		if err != nil {
			return nil, err
		}
		to, from, in.filter = ends[0].property, ends[1].property, in.link.ownPairs(holder)
	}
	query := e.EntitySetName + "?$select=" + strings.Join(slices.Compact([]string{to, from}), ",")
	if len(ids) > manyParents && holder.hasNone(ctx, query, in.also(to+" ne null")) {
		return nil, nil
	}
	by := data.Schema{{Name: in.attribute}}
	for set := range searchBy(by).Sets(idKeys(ids)) {
		filter := strings.Replace(inFilter(by, set), "=", "="+webapi.Escape(in.also("")), 1)
		err := holder.api.EachRow(ctx, query+filter, pageHeader, func(r webapi.Record) error {
			in.To, in.From = r.ID(to), r.ID(from)
			found = append(found, in.Referrer)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// manyParents is the number of rows above which it pays to ask first whether a way of referring to them is used at all.
const manyParents = 4 * maxKeys

// also returns a condition with the filter, if there is one, put before it.
func (in inbound) also(condition string) string {
	if in.filter == "" {
		return condition
	}
	return in.filter + " and " + condition
}

// hasNone reports whether it is certain that no row of a query meets a condition.
func (t *table) hasNone(ctx context.Context, query, condition string) bool {
	for p, err := range t.api.Pages(ctx, query+"&$top=1&$filter="+webapi.Escape(condition), nil) {
		if err != nil || len(p.Rows) > 0 {
			return false
		}
	}
	return true
}
