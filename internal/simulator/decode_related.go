package simulator

import (
	"slices"
	"strings"
)

// related reads the value of a navigation property, or of its @odata.bind.
func (d *decoder) related(p *payload, t *table, member string) error {
	name, bound := strings.CutSuffix(member, "@odata.bind")
	n := t.navigations[name]
	if n == nil {
		return badPayload.errorf("An undeclared property '%s' was found in the payload: %s has no such navigation property.", name, t.Name)
	}
	if n.many {
		f, err := d.family(n, bound)
		p.families = append(p.families, f)
		return err
	}
	b := bind{column: n.column}
	var err error
	isNull := d.json.PeekKind() == 'n'
	if isNull {
		err = d.expect('n')
	} else {
		b.to, err = d.reference(n, bound)
	}
	if isNull && t.quirks.ClearByTarget {
		b.only = n.to
	}
	switch {
	case isNull && bound && t.quirks.IgnoreNullBinds, d.inBulk && t.quirks.Defects.BulkNoLookups:
	case isNull: // it goes first, so as not to undo a row given for another target
		p.binds = slices.Insert(p.binds, 0, b)
	case b.to.at.key != nil && t.quirks.RefuseKeyBinds:
		return badPayload.errorf("The bind of '%s' must name its row by id.", name)
	default:
		p.binds = append(p.binds, b)
	}
	return err
}

func (d *decoder) family(n *navigation, bound bool) (family, error) {
	f := family{via: n}
	if bound {
		if err := n.from.checkLinkable(); err != nil {
			return f, err
		}
	}
	err := d.array(func() error {
		ref, err := d.reference(n, bound)
		f.rows = append(f.rows, ref)
		return err
	})
	return f, err
}

// reference reads the URL of a row if bound, or else a row to create.
func (d *decoder) reference(n *navigation, bound bool) (reference, error) {
	if bound {
		kind, text, err := d.next()
		if err != nil {
			return reference{}, err
		}
		if kind != '"' {
			return reference{}, badPayload.errorf("The value of @odata.bind must be a URL, but is %s.", text)
		}
		return d.request.reference(n, text)
	}
	t := n.far()
	switch {
	case n.leadsToParties():
	case d.inBulk && t.quirks.RefuseDeepBulk:
		return reference{}, badArgument.errorf("The targets of a bulk message cannot hold related rows.")
	case t.ReadOnly:
		return reference{}, t.refuse("Create")
	}
	p, err := d.object(t)
	return reference{table: t, write: new(newWrite(t, create, p)), nested: true}, err
}

// lookupByID reads a lookup as Put takes it: the id of a row in any of its targets.
func (d *decoder) lookupByID(p *payload, c *column) error {
	v, err := d.parse(c)
	if err != nil {
		return err
	}
	b := bind{column: c}
	if !v.null {
		b.to.table = c.targets[0]
		b.to.at.id, _ = parseGUID(v.text)
		for _, t := range c.targets {
			if t.get(b.to.at.id) != "" {
				b.to.table = t
				break
			}
		}
	}
	p.binds = append(p.binds, b)
	return nil
}
