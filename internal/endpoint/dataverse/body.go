package dataverse

import (
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/format/jsonl"
)

// appendComma starts another member or item, in an object or array that b has begun.
func appendComma(b []byte) []byte {
	if last := b[len(b)-1]; last == '{' || last == '[' {
		return b
	}
	return append(b, ',')
}

// appendName starts a member. A name from metadata needs no escaping.
func appendName(b []byte, name string) []byte {
	return append(append(append(appendComma(b), '"'), name...), `":`...)
}

func (c *Client) appendBind(b []byte, property, table, id string) []byte {
	return append(appendName(b, property+"@odata.bind"), `"/`+c.setOf(table)+"("+id+`)"`...)
}

func (s *sink) appendID(b []byte, id uuid.UUID) []byte {
	return jsonl.AppendValue(appendName(b, s.PrimaryIdAttribute), data.Borrow(data.UUID, id[:]))
}

// appendRow adds row i of the write, its status and its children to an object that b has begun.
func (a *attempt) appendRow(b []byte, i int) []byte {
	p, held, creating := a.passages[i], a.current[a.w.IDs[i]], a.w.Op == endpoint.Create
	if p.edit {
		b = a.appendCells(b, a.w.Rows, i, creating, held)
	}
	if p.reopen != nil {
		b = a.appendOutcome(b, i, held)
	}
	if p.with != nil && creating {
		b = appendReason(b, *p.with)
	} else if p.with != nil {
		b = appendStatus(b, *p.with)
	}
	for _, c := range a.w.Children {
		if c.Rows[i].Len() > 0 {
			b = c.Sink.(*sink).appendNested(b, a.LogicalName, c, i)
		}
	}
	return b
}

// appendNested adds the rows that are created with row i of a write to another table.
func (s *sink) appendNested(b []byte, parent string, c endpoint.Children, i int) []byte {
	rows := c.Rows[i]
	b = append(appendName(b, s.loaded[c.Column].via[parent].ReferencedEntityNavigationPropertyName), '[')
	for k := range rows.Len() {
		b = s.appendCells(s.appendID(append(appendComma(b), '{'), c.IDs[i][k]), rows, k, true, nil)
		if reason := s.cell(rows, k, statusColumn); !reason.Absent() {
			b = appendReason(b, status{reason: reason.Int()})
		}
		if s.LogicalName == attachmentEntity {
			b = s.appendObjectType(b, rows, k, parent)
		}
		b = append(b, '}')
	}
	return append(b, ']')
}

func appendReason(b []byte, s status) []byte {
	return strconv.AppendInt(appendName(b, statusColumn), s.reason, 10)
}

func appendStatus(b []byte, s status) []byte {
	return appendReason(strconv.AppendInt(appendName(b, stateColumn), s.state, 10), s)
}

// appendCells adds the cells of row i. held has the present target of each lookup that it clears.
func (s *sink) appendCells(b []byte, rows *data.Batch, i int, creating bool, held cells) []byte {
	var parties []byte
	for k, c := range s.loaded {
		switch v := rows.Cols[k].At(i); {
		case v.Kind() == data.Unset, !c.inBody:
		case c.isParties():
			if parties == nil {
				parties = []byte{'['}
			}
			parties = s.appendParties(parties, partyRoles[c.Name], v)
		case c.via == nil:
			b = jsonl.AppendValue(appendName(b, c.Name), respell(v))
		case v.Kind() == data.UUID:
			b = s.appendBind(b, c.via[v.Table()].ReferencingEntityNavigationPropertyName, v.Table(), v.String())
			if s.LogicalName == attachmentEntity && c.Name == "objectid" {
				b = s.appendObjectType(b, rows, i, v.Table())
			}
		case !creating: // whether a create takes a null here is not documented
			b = c.appendCleared(b, held[targetOf+c.Name].Raw())
		}
	}
	if parties != nil {
		b = append(append(appendName(b, s.parties.collection), parties...), ']')
	}
	return b
}

// appendCleared clears a lookup through the navigation property of the table that
// it points to. Users report that a null @odata.bind is ignored, or fails.
func (c *column) appendCleared(b []byte, target string) []byte {
	r, known := c.via[target]
	if !known {
		r = c.via[c.Targets[0]]
	}
	return append(appendName(b, r.ReferencingEntityNavigationPropertyName), "null"...)
}

// appendObjectType names the table that an e-mail's attachment belongs to, unless the row does.
func (s *sink) appendObjectType(b []byte, rows *data.Batch, i int, table string) []byte {
	const column = "objecttypecode"
	if s.cell(rows, i, column).Kind() != data.Unset {
		return b
	}
	return jsonl.AppendValue(appendName(b, column), data.TextValue(table))
}

// appendOutcome puts back what reopening row i may have cleared, and its cells do not set.
// A row that stays open gets back only the columns that the load has.
func (a *attempt) appendOutcome(b []byte, i int, held cells) []byte {
	closesAgain := a.life.locks(*a.endStatus(i))
	for _, name := range a.outcomeColumns() {
		_, loaded := a.index[name]
		if a.cell(a.w.Rows, i, name).Kind() == data.Unset && !held[name].Absent() && (closesAgain || loaded) {
			b = jsonl.AppendValue(appendName(b, name), respell(held[name]))
		}
	}
	return b
}

// closingBody returns the parameters of the message that closes row i. What its
// activity holds overwrites the row's outcome, so it holds what the row is to have.
func (a *attempt) closingBody(i int, to status) []byte {
	id := a.w.IDs[i]
	b := append(appendName([]byte{'{'}, a.life.activity), '{')
	b = a.appendBind(b, a.life.link, a.LogicalName, id.String())
	for _, name := range a.outcomeColumns() {
		v := a.cell(a.w.Rows, i, name)
		if v.Kind() == data.Unset {
			v = a.current[id][name]
		}
		if v.Kind() == data.Date { // noon is the same day in the zone of nearly every user
			v = data.TimeValue(data.Instant, v.Time().Add(12*time.Hour))
		}
		if !v.Absent() {
			b = jsonl.AppendValue(appendName(b, a.life.outcome[name]), respell(v))
		}
	}
	b = strconv.AppendInt(appendName(append(b, '}'), "Status"), to.reason, 10)
	return append(b, '}')
}

// cell returns a row's value in a column, which is unset if the load lacks the column.
func (s *sink) cell(rows *data.Batch, i int, name string) data.Value {
	if k, ok := s.index[name]; ok {
		return rows.Cols[k].At(i)
	}
	return data.UnsetValue()
}

// respell returns a value in the form that the service wants.
func respell(v data.Value) data.Value {
	switch v.Kind() {
	case data.DateTime: // the service keeps the wall clock, and the Z means nothing
		return data.TimeValue(data.Instant, v.Time())
	case data.Float: // never with an exponent
		return data.DecimalValue(strconv.FormatFloat(v.Float(), 'f', -1, 64))
	}
	return v
}
