package simulator

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"time"
)

// build returns the row that w makes of old, which is "" for a new one.
func (tx *txn) build(w *write, old row) (row, error) {
	t := w.table
	h := tx.stamp(w.at.id)
	d := draft(tx.cells[:0])
	if old != "" {
		h.id, h.created = old.id(), old.header().created
	}
	if t.Elastic && w.verb == upsert {
		old = "" // it is replaced, not merged with
	}
	if old != "" {
		d.copy(t, old)
	} else if err := d.start(t, w.at); err != nil {
		return "", err
	}
	tx.sign(&d, t, old == "")
	for _, v := range w.cells {
		c := v.column
		switch writable := w.upload || old == "" && !c.NoCreate || old != "" && !c.NoUpdate; {
		case w.identifiers != nil && c == w.identifiers[1].column:
		case !writable && t.quirks.RefuseReadOnly && c != t.state:
			return "", badArgument.errorf("The attribute '%s' cannot be written by this operation.", c.Name)
		case !writable, old != "" && w.at.names(c):
		case c == t.overridden && !v.null:
			// The two swap: createdon takes the value, and this column the real time.
			when, _ := time.Parse(time.RFC3339, v.text)
			if when.After(tx.now) {
				return "", badDate.errorf("The value of '%s' is in the future.", c.Name)
			}
			h.created = when.Unix()
			d.set(cell{column: c, text: timeText(tx.now.Truncate(time.Second))})
		case c == t.state && !slices.ContainsFunc(w.cells, func(v cell) bool { return v.column == t.status }):
			d.set(cell{column: t.status, null: true})
			fallthrough
		default:
			d.set(v)
		}
	}
	for _, v := range w.identifiers {
		d.set(v)
	}
	if err := cmp.Or(d.price(t, w.cells), d.finish(t)); err != nil {
		return "", err
	}
	if t.finish != nil {
		if err := t.finish(tx, t, &d); err != nil {
			return "", err
		}
	}
	if h.id == (guid{}) {
		h.id = tx.store.sequentialID()
	}
	tx.cells, tx.buf = d, h.pack(tx.buf[:0], d)
	return row(tx.buf), nil
}

// sequentialID ends in the version, so that new ids rise in SQL Server's order.
func (s *store) sequentialID() guid {
	id := s.organization
	binary.BigEndian.PutUint64(id[8:], 0x8000<<48|s.version)
	return id
}

// A draft is the values of a row being put together.
type draft []cell

func (d draft) get(c *column) cell {
	for _, v := range d {
		if v.column == c {
			return v
		}
	}
	return cell{column: c, null: true}
}

func (d *draft) set(v cell) {
	for i := range *d {
		if (*d)[i].column == v.column {
			(*d)[i] = v
			return
		}
	}
	*d = append(*d, v)
}

func (d *draft) copy(t *table, old row) {
	for tag, text := range old.fields {
		if c := t.byTag[tag]; c != nil {
			*d = append(*d, cell{column: c, text: text})
		}
	}
}

// start gives a new row its defaults, and the key values that addressed it.
func (d *draft) start(t *table, at address) error {
	for _, c := range t.defaulted {
		*d = append(*d, cell{column: c, text: c.Default})
	}
	if t.state != nil {
		d.set(cell{column: t.state, text: strconv.Itoa(t.firstState())})
	}
	for _, v := range at.values {
		v, err := v.column.accept(v.text)
		if err != nil {
			return err
		}
		d.set(v)
	}
	return nil
}

// finish fills in what follows from the other values, and checks the whole.
func (d *draft) finish(t *table) error {
	for _, c := range t.computed {
		var text string
		for _, part := range c.parts {
			if v := d.get(part); text == "" {
				text = v.text
			} else if v.text != "" {
				text += " " + v.text
			}
		}
		d.set(cell{column: c, text: text, null: text == ""})
	}
	if t.state != nil {
		state, _ := t.state.choice(d.get(t.state).text)
		if v := d.get(t.status); v.null {
			d.set(cell{column: t.status, text: strconv.Itoa(t.defaultStatus(state.Value))})
		} else if status, _ := t.status.choice(v.text); status.State != state.Value {
			return badStatus.errorf("%d is not a valid status code for state code %d on %s.", status.Value, state.Value, t.Name)
		}
	}
	for _, c := range t.required {
		if d.get(c).null {
			return missingValue.errorf("Attribute '%s' cannot be NULL.", c.Name)
		}
	}
	return nil
}
