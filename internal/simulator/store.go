package simulator

import (
	"slices"
	"sync"
	"time"
)

// A store holds the tables, and runs transactions on them one at a time.
type store struct {
	organization guid
	byName       map[string]*table
	bySet        map[string]*table
	expiry       *table   // its one mark is renewed when change tokens are made to expire
	noRole       []string // Config.NoRole, in lower case
	readsOwnRows bool

	mu      sync.Mutex
	version uint64   // of the latest write
	journal *journal // nil if the rows live in memory only
}

// A txn is a transaction. It changes the tables in place, and can undo that.
type txn struct {
	store     *store
	now       time.Time
	changes   []change
	caller    string // the id of the user whose request this is; empty for a person at the keyboard
	actingFor string // the id of the user being impersonated, if any
	returned  int    // rows read

	// Reused from row to row.
	cells []cell
	buf   []byte
}

type change struct {
	table         *table
	id            guid
	before, after row
}

func openStore(tables []*table, dir string) (s *store, err error) {
	s = &store{organization: randomGUID(), byName: map[string]*table{}, bySet: map[string]*table{}, expiry: hiddenTable("/expiry")}
	for _, t := range tables {
		s.byName[t.Name], s.bySet[t.Set] = t, t
	}
	if dir != "" {
		s.journal, err = openJournal(dir, s)
	}
	return s, err
}

// everyTable includes the hidden ones.
func (s *store) everyTable() map[string]*table {
	tables := map[string]*table{s.expiry.Name: s.expiry}
	for name, t := range s.byName {
		tables[name] = t
		if t.deleted != nil {
			tables[t.deleted.Name] = t.deleted
		}
	}
	return tables
}

// transact runs f, and commits what it did unless it fails.
func (s *store) transact(f func(*txn) error) (*txn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.journal != nil {
		if err := s.journal.begin(); err != nil {
			return nil, err
		}
		defer s.journal.end()
	}
	tx := &txn{store: s, now: time.Now()}
	start := tx.savepoint()
	err := f(tx)
	if err == nil && s.journal != nil {
		err = s.journal.commit(tx.changes)
	}
	if err != nil {
		tx.rollback(start)
	}
	return tx, err
}

func (s *store) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.journal
	if j == nil {
		return nil
	}
	s.journal = nil // what is in memory can still be inspected
	return j.file.Close()
}

func (tx *txn) set(t *table, id guid, r row) {
	tx.changes = append(tx.changes, change{t, id, t.set(id, r), r})
	switch {
	case t.deleted == nil:
	case r == "":
		tx.mark(t.deleted, id)
	case t.deleted.get(id) != "":
		tx.set(t.deleted, id, "")
	}
}

// stamp returns the header for the next row written.
func (tx *txn) stamp(id guid) header {
	tx.store.version++
	return header{id, tx.store.version, tx.now.Unix(), tx.now.Unix()}
}

// A savepoint is a moment in a transaction.
type savepoint struct {
	changes int
	version uint64
}

func (tx *txn) savepoint() savepoint { return savepoint{len(tx.changes), tx.store.version} }

// rollback takes the version back too, so that a restart never reuses one that a client has seen.
func (tx *txn) rollback(to savepoint) {
	for _, c := range slices.Backward(tx.changes[to.changes:]) {
		c.table.set(c.id, c.before)
	}
	tx.changes, tx.store.version = tx.changes[:to.changes], to.version
}
