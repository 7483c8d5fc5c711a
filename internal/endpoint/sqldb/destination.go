package sqldb

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/memo"
)

// A destination is a table to load or to search, or a view to search.
type destination struct {
	store *Store
	found *dialect.Table // as it was when the job was planned

	mu      sync.Mutex
	current *dialect.Table

	ledger atomic.Pointer[ledger] // nil until it is known to exist
	// awaited is set once the writes of earlier runs have ended.
	awaited atomic.Bool

	finders sync.Map // of *finder, by the names of its columns
	// descendants are the tables that its deletes reach, by name.
	descendants memo.Map[*dialect.Table]
}

// Destination describes a table, which need not exist if the database can be written.
func (s *Store) Destination(ctx context.Context, table string) (endpoint.Destination, error) {
	t, err := s.describe(ctx, table)
	if err != nil {
		return nil, err
	}
	if t.Missing && !s.writable() {
		return nil, s.noSuchTable(ctx, table)
	}
	return &destination{store: s, found: t, current: t}, nil
}

func (s *Store) Features() endpoint.StoreFeatures {
	can := endpoint.StoreFeatures{Catalog: s}
	if s.writable() {
		can.Transactor = s
	}
	return can
}

func (s *Store) writable() bool { return s.db.Declare != nil }

func (s *Store) readOnly() error {
	return fault.Invalidf(fault.Pos{}, "%s can only be read", s.db.Place)
}

func (d *destination) Describe() endpoint.Description {
	t := d.found
	desc := endpoint.Description{
		Place:   endpoint.Place{Store: d.store.db.Place, Table: t.Name},
		Parents: slices.DeleteFunc(slices.Clone(t.Parents), func(p string) bool { return p == t.Name }),
	}
	desc.ReusesIDs = t.ReusesIDs
	if !t.Missing {
		desc.Schema = dialect.Fields(t.Columns)
	}
	if len(t.Indexes) > 0 && t.Indexes[0].Unique && len(t.Indexes[0].Columns) == 1 {
		desc.Identity = t.Indexes[0].Columns[0]
	}
	for _, index := range t.Indexes {
		if t.Inherited || slices.Contains(index.Columns, "") {
			continue
		}
		if index.Primary {
			desc.Primary = index.Columns
		}
		if index.Primary || index.Unique {
			desc.Unique = append(desc.Unique, index.Columns)
		}
	}
	if d.store.writable() && !t.View {
		desc.Modes = []endpoint.Mode{endpoint.Upsert, endpoint.InsertOnly, endpoint.UpdateOnly, endpoint.Replace, endpoint.Append}
	}
	return desc
}

func (d *destination) Features() endpoint.Features {
	return endpoint.Features{Finder: d, Reader: d, Lister: d, Ledger: d, Normalizer: d, Cascader: d, Widener: d, Fenced: d.fenced}
}

func (d *destination) Propose(wanted data.Schema, key []int) (data.Schema, error) {
	if err := d.checkWritable(); err != nil {
		return nil, err
	}
	// Planning takes no context. The store's timeout bounds the wait.
	columns, err := d.store.declare(wanted, key, func(name string) (*dialect.Table, error) { return d.store.describe(context.Background(), name) })
	return dialect.Fields(columns), err
}

func (d *destination) checkWritable() error {
	switch {
	case !d.store.writable():
		return d.store.readOnly()
	case d.found.View:
		return fault.Invalidf(fault.Pos{}, "%s is a view", d.found.Name).WithFix("load the table behind it")
	}
	return d.found.Unwritable
}

// table returns the table as it is now known. One that was missing may have been created since.
func (d *destination) table(ctx context.Context) (*dialect.Table, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current.Missing {
		t, err := d.store.describe(ctx, d.found.Name)
		if err != nil {
			return nil, err
		}
		d.current = t
	}
	return d.current, nil
}
