package odata

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/odata/csdl"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// addChildren puts a new row's children in its transaction: inside its body where
// the service takes that, and otherwise as further calls of its changeset.
func (a *attempt) addChildren(c *change) error {
	for _, children := range a.w.Children {
		child, ok := children.Sink.(*sink)
		if !ok {
			return fault.Invalidf(fault.Pos{}, "together cannot go with link on the rows that are created inside %s", a.table.set.Name)
		}
		rows := a.childRows(c, child, children)
		if rows == nil {
			continue
		}
		link, knowsParent := a.table.linkTo(child.table.set), !rows[0][children.Column].Absent()
		switch {
		case link != "" && !a.flat.Load():
			c.nest(link, child, rows)
		case knowsParent:
			c.follow(child.table.path, child, rows)
		case link != "":
			c.follow(webapi.FirstRow+"/"+link, child, rows)
		default:
			return fault.Invalidf(fault.Pos{}, "%s has no navigation property for %s, so they can be created together only if the source gives %s",
				a.table.set.Name, child.table.set.Name, children.Gives).WithFix("give it a value, or remove together")
		}
	}
	return nil
}

// childRows returns the cells of a row's children. Their reference is unset if the service is to assign what it holds.
func (a *attempt) childRows(parent *change, child *sink, children endpoint.Children) (rows [][]data.Value) {
	batch, given := children.Rows[parent.row], a.load.Schema.Index(children.Gives)
	for i := range batch.Len() {
		row := child.newCells(batch.Row(i, nil))
		if given >= 0 && child.loaded[children.Column].ReadOnly == "" {
			row[children.Column] = parent.cells[given]
		}
		rows = append(rows, row)
	}
	return rows
}

// linkTo returns the navigation property that leads to a row's children in a set, or "".
func (t *table) linkTo(children *csdl.Set) string {
	links := slices.DeleteFunc(slices.Clone(t.set.Type.Links), func(l csdl.Link) bool { return !l.Many || l.To != children.Type })
	if len(links) > 1 {
		links = slices.DeleteFunc(links, func(l csdl.Link) bool { return l.Name != children.Name && t.set.Bindings[l.Name] != children.Name })
	}
	if len(links) != 1 {
		return ""
	}
	return links[0].Name
}

func (c *change) nest(link string, child *sink, rows [][]data.Value) {
	body := c.calls[0].Body
	body = append(appendName(body[:len(body)-len("}")], link), '[')
	for i, row := range rows {
		if i > 0 {
			body = append(body, ',')
		}
		body = child.appendNew(body, row)
	}
	c.calls[0].Body = append(body, "]}"...)
	c.nested = append(c.nested, link)
}

func (c *change) follow(path string, child *sink, rows [][]data.Value) {
	for _, row := range rows {
		c.calls = append(c.calls, child.post(path, row))
	}
}
