package postgres

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/sluice/sluice/internal/endpoint"
)

// A commit tells a transaction from any other, even one that a restored server has put in the same place.
type commit struct {
	End  lsn
	Time int64
}

// received is what some transactions did to the watched tables.
type received struct {
	tables []changedRows
	// xids are those of the latest transactions, and last is the commit of the latest.
	xids []uint32
	last commit
	// missed is set while a commit that the reader has had before is yet to come again.
	missed bool
}

// recentCommits is more transactions than can be between their commit and their being seen.
const recentCommits = 1 << 14

// changedRows are those of one table.
type changedRows struct {
	// deleted has the key of each, as the text of its columns with a NUL between them, and whether it was deleted last.
	deleted map[string]bool
	all     bool
}

func (r *changedRows) add(key string, deleted bool) {
	switch {
	case r.all:
	case len(r.deleted) >= endpoint.MaxChanges:
		*r = changedRows{all: true}
	case r.deleted == nil:
		r.deleted = map[string]bool{key: deleted}
	default:
		r.deleted[key] = deleted
	}
}

func (r *received) any() bool {
	return slices.ContainsFunc(r.tables, func(t changedRows) bool { return t.all || len(t.deleted) > 0 })
}

// add appends later changes.
func (r *received) add(later received) {
	if r.tables == nil {
		r.tables = make([]changedRows, len(later.tables))
	}
	for i, rows := range later.tables {
		switch own := &r.tables[i]; {
		case rows.all, own.all, len(own.deleted)+len(rows.deleted) > endpoint.MaxChanges:
			*own = changedRows{all: true}
		case own.deleted == nil:
			*own = rows
		default:
			maps.Copy(own.deleted, rows.deleted)
		}
	}
	r.xids, r.missed = append(r.xids, later.xids...), later.missed
	if later.last != (commit{}) {
		r.last = later.last
	}
}

// A decoder gathers changed keys from the messages of pgoutput.
type decoder struct {
	watched []watched
	// repeats, unless it is zero, is the last commit that the reader has had. The slot begins before it.
	repeats commit
	// keys has, for each relation, where the key of each table that it is part of lies in its rows.
	keys  map[uint32][]keyPlaces
	fresh received
}

type keyPlaces struct {
	table   int
	columns []int
}

func newDecoder(tables []watched, repeats commit) *decoder {
	return &decoder{watched: tables, repeats: repeats, keys: map[uint32][]keyPlaces{}, fresh: received{tables: make([]changedRows, len(tables))}}
}

func (d *decoder) take() received {
	taken := d.fresh
	taken.missed = d.repeats != commit{}
	d.fresh, d.repeats = received{tables: make([]changedRows, len(d.watched))}, commit{}
	return taken
}

var errMalformed = errors.New("the stream of changes has a message that cannot be read")

// parse turns the panic at a message that is cut short into an error.
func parse(message []byte) (m pglogrepl.Message, err error) {
	defer func() {
		if recover() != nil {
			err = errMalformed
		}
	}()
	if overstates(message) {
		return nil, errMalformed
	}
	return pglogrepl.Parse(message)
}

// overstates reports whether a message announces more than it holds. The library would make room for all of it.
func overstates(message []byte) bool {
	const head = 5 // its type, and a relation or the number of them
	switch pglogrepl.MessageType(message[0]) {
	case pglogrepl.MessageTypeTruncate:
		return int64(be.Uint32(message[1:])) > int64(len(message))
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		return tuplesOverstate(message[head:])
	}
	return false
}

func tuplesOverstate(rest []byte) bool {
	for len(rest) > 0 {
		columns := be.Uint16(rest[1:])
		rest = rest[3:]
		for range columns {
			kind := rest[0]
			rest = rest[1:]
			if kind != pglogrepl.TupleDataTypeText && kind != pglogrepl.TupleDataTypeBinary {
				continue
			}
			size := 4 + int64(be.Uint32(rest))
			if size > int64(len(rest)) {
				return true
			}
			rest = rest[size:]
		}
	}
	return false
}

// decode takes in one message. If that ends a transaction, it returns the place after it.
func (d *decoder) decode(message []byte) (committed lsn, err error) {
	parsed, err := parse(message)
	if err != nil {
		return 0, err
	}
	switch m := parsed.(type) {
	case *pglogrepl.BeginMessage:
		if len(d.fresh.xids) == 2*recentCommits {
			d.fresh.xids = slices.Delete(d.fresh.xids, 0, recentCommits)
		}
		d.fresh.xids = append(d.fresh.xids, m.Xid)
	case *pglogrepl.CommitMessage:
		d.fresh.last = commit{m.TransactionEndLSN, m.CommitTime.UnixMicro()}
		if d.fresh.last == d.repeats {
			d.take()
		}
		return m.TransactionEndLSN, nil
	case *pglogrepl.RelationMessage:
		d.describe(m)
	case *pglogrepl.InsertMessage:
		d.change(m.RelationID, nil, m.Tuple)
	case *pglogrepl.UpdateMessage:
		d.change(m.RelationID, m.OldTuple, m.NewTuple)
	case *pglogrepl.DeleteMessage:
		d.change(m.RelationID, m.OldTuple, nil)
	case *pglogrepl.TruncateMessage:
		for _, relation := range m.RelationIDs {
			for _, k := range d.keys[relation] {
				d.fresh.tables[k.table] = changedRows{all: true}
			}
		}
	}
	return 0, nil
}

func (d *decoder) describe(m *pglogrepl.RelationMessage) {
	const partOfIdentity = 1
	delete(d.keys, m.RelationID)
	for i, t := range d.watched {
		if !slices.Contains(t.relations, m.RelationID) {
			continue
		}
		places := keyPlaces{table: i}
		for _, column := range t.key {
			at := slices.IndexFunc(m.Columns, func(c *pglogrepl.RelationMessageColumn) bool {
				return c.Name == column.Name && c.Flags&partOfIdentity != 0
			})
			places.columns = append(places.columns, at)
		}
		d.keys[m.RelationID] = append(d.keys[m.RelationID], places)
	}
}

// change notes a row as it was and as it is. An update has the first only if its key may have changed.
func (d *decoder) change(relation uint32, was, is *pglogrepl.TupleData) {
	for _, k := range d.keys[relation] {
		rows := &d.fresh.tables[k.table]
		if was != nil {
			rows.note(k.columns, was, nil, true)
		}
		if is != nil {
			rows.note(k.columns, is, was, false)
		}
	}
}

// note adds the key of a row. A large value that an update left as it was is only in the former row.
func (r *changedRows) note(columns []int, row, former *pglogrepl.TupleData, deleted bool) {
	texts := make([]string, len(columns))
	for i, at := range columns {
		text, ok := textOf(row, at)
		if !ok {
			text, ok = textOf(former, at)
		}
		if !ok {
			*r = changedRows{all: true}
			return
		}
		texts[i] = text
	}
	r.add(strings.Join(texts, "\x00"), deleted)
}

func textOf(row *pglogrepl.TupleData, column int) (string, bool) {
	if row == nil || column < 0 || column >= len(row.Columns) || row.Columns[column].DataType != pglogrepl.TupleDataTypeText {
		return "", false
	}
	return string(row.Columns[column].Data), true
}
