package sqldb

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// The ledger is a table beside those that are loaded. Each row is a record: its
// owner is a book of one table, its token its name, and its result its value.
const ledgerName = "sluice_ledger"

var ledgerFields = data.Schema{
	{Name: "owner", Type: data.Type{Kind: data.UUID}},
	{Name: "token", Type: data.Type{Kind: data.UUID}},
	{Name: "result", Type: data.Type{Kind: data.Text}},
}

// A ledger is that table, as it serves one other.
type ledger struct {
	store *Store
	table *dialect.Table
	// of is the name of the table that it serves.
	of string
}

// openLedger returns the ledger of a table. It is nil if it is missing and not to be created.
func (s *Store) openLedger(ctx context.Context, of *dialect.Table, create bool) (*ledger, error) {
	t, err := s.describe(ctx, dialect.JoinName(of.Schema, ledgerName))
	if err == nil && t.Missing && create {
		t, err = s.create(ctx, t, ledgerFields, []int{0, 1})
	}
	if err != nil || t.Missing {
		return nil, err
	}
	t.Columns, err = columnsOf(t, ledgerFields.Names())
	return &ledger{store: s, table: t, of: of.Local}, err
}

// lock is shared by the writes that add records along with their rows.
func (l *ledger) lock() string { return l.table.SQL + " of " + l.of }

func (l *ledger) owner(book uuid.UUID) uuid.UUID { return uuid.NewSHA1(book, []byte(l.of)) }

// rows returns the records as the first columns of the ledger's rows.
func (l *ledger) rows(columns int, records ...endpoint.Record) dialect.Rows {
	b := data.NewBatch(len(ledgerFields))
	for _, r := range records {
		b.Append(data.Origin{}, []data.Value{data.UUIDValue(r.Book), data.UUIDValue(r.Name), data.TextValue(r.Value)})
	}
	return dialect.Rows{Columns: l.table.Columns[:columns], Cells: b.Cols[:columns], Pick: upTo(len(records))}
}

// owned returns the records as they are stored: under their owners, and in the order of the index, so that many are written sooner.
func (l *ledger) owned(records []endpoint.Record) []endpoint.Record {
	records = slices.Clone(records)
	for i := range records {
		records[i].Book = l.owner(records[i].Book)
	}
	slices.SortFunc(records, func(a, b endpoint.Record) int { return compareIDs(a.Name, b.Name) })
	return records
}

func compareIDs(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) }

func (l *ledger) insert(ctx context.Context, tx dialect.Writer, stored []endpoint.Record) error {
	if len(stored) == 0 {
		return nil
	}
	return tx.Append(ctx, l.table, l.rows(len(ledgerFields), stored...))
}

// where returns the condition for the records of an owner or, given names, for those of them, and its parameters.
func (l *ledger) where(owner uuid.UUID, names []uuid.UUID) (condition string, args []data.Value) {
	db, columns := l.store.db, l.table.Columns
	condition, args = " WHERE "+db.Quote(columns[0].Name)+" = "+db.Param(columns[0], 1), []data.Value{data.UUIDValue(owner)}
	var params []string
	for _, name := range names {
		args = append(args, data.UUIDValue(name))
		params = append(params, db.Param(columns[1], len(args)))
	}
	if params != nil {
		condition += " AND " + db.Quote(columns[1].Name) + " IN (" + strings.Join(params, ", ") + ")"
	}
	return condition, args
}

func (l *ledger) remove(ctx context.Context, tx dialect.Writer, owner uuid.UUID, names ...uuid.UUID) error {
	condition, args := l.where(owner, names)
	_, err := tx.Exec(ctx, "DELETE FROM "+l.table.SQL+condition, args...)
	return err
}

func (l *ledger) read(ctx context.Context, c dialect.Conn, visit func(name uuid.UUID, value string) error, owner uuid.UUID, names ...uuid.UUID) (err error) {
	condition, args := l.where(owner, names)
	q := dialect.Query{Columns: l.table.Columns[1:], Args: args}
	q.SQL = "SELECT " + selectList(l.store.db, q.Columns) + " FROM " + l.table.SQL + " t" + condition
	queryErr := c.Query(ctx, q, func(row []data.Value) bool {
		var name uuid.UUID
		name, err = uuid.Parse(row[0].String())
		if err == nil {
			err = visit(name, string(row[1].AppendText(nil)))
		}
		return err == nil
	})
	return cmp.Or(err, queryErr)
}

func (d *destination) openLedger(ctx context.Context, create bool) (l *ledger, err error) {
	l = d.ledger.Load()
	if l != nil {
		return l, nil
	}
	l, err = d.store.openLedger(ctx, d.found, create)
	if err == nil {
		d.ledger.Store(l)
	}
	return l, err
}

// Records implements [endpoint.Ledger].
func (d *destination) Records(ctx context.Context, book uuid.UUID, visit func(endpoint.Record) error) error {
	if !d.store.writable() {
		return d.store.readOnly()
	}
	l, err := d.openLedger(ctx, false)
	if l == nil || err != nil {
		return err
	}
	if !d.awaited.Load() {
		if err := d.store.awaitWrites(ctx, l.lock()); err != nil {
			return err
		}
		d.awaited.Store(true)
	}
	return d.store.read(ctx, func(c dialect.Conn) error {
		return l.read(ctx, c, func(name uuid.UUID, value string) error {
			return visit(endpoint.Record{Book: book, Name: name, Value: value})
		}, l.owner(book))
	})
}

// Amend implements [endpoint.Ledger].
func (d *destination) Amend(ctx context.Context, a endpoint.Amendment) error {
	if err := d.checkWritable(); err != nil {
		return err
	}
	l, err := d.openLedger(ctx, true)
	if err != nil {
		return err
	}
	const namesAtOnce = 500
	put, replaced := l.owned(a.Put), map[uuid.UUID][]uuid.UUID{}
	for _, r := range put {
		replaced[r.Book] = append(replaced[r.Book], r.Name)
	}
	return d.store.locked(ctx, l.lock(), func(tx dialect.Writer) error {
		for _, book := range a.Drop {
			if err := l.remove(ctx, tx, l.owner(book)); err != nil {
				return err
			}
		}
		for owner, names := range replaced {
			for some := range slices.Chunk(names, namesAtOnce) {
				if err := l.remove(ctx, tx, owner, some...); err != nil {
					return err
				}
			}
		}
		return l.insert(ctx, tx, slices.DeleteFunc(slices.Clone(put), func(r endpoint.Record) bool { return r.Value == "" }))
	})
}
