package sqldb

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// A describer returns a table, which may be missing.
type describer func(name string) (*dialect.Table, error)

// declareOne returns a new column. keys is the number of columns in the key if it is one of them, or else 0.
func (s *Store) declareOne(f data.Field, keys int, describe describer) (dialect.Column, error) {
	own := s.db.Declare(f, keys)
	if f.Join == nil {
		return own, nil
	}
	parent := &dialect.Table{Missing: true}
	if f.Join.Parent != "" {
		var err error
		parent, err = describe(f.Join.Parent)
		if err != nil {
			return own, err
		}
	}
	if parent.Missing {
		c := s.db.Declare(f, max(keys, f.Join.Columns))
		c.Join = &data.Join{Columns: f.Join.Columns} // so that it is the same if the parent is made first
		return c, nil
	}
	at := dialect.Fields(parent.Columns).Index(f.Name)
	if at < 0 {
		return own, nil
	}
	c := parent.Columns[at]
	if unbounded := c.Length == 0 && (c.Kind == data.Text || c.Kind == data.Bytes); c.Definition == "" || keys > 0 && unbounded {
		return own, nil
	}
	c.Field, c.Identity = data.Field{Name: own.Name, Type: c.Type, Join: f.Join}, false
	return c, nil
}

// declare returns the columns of a new table, or those to add to one.
func (s *Store) declare(wanted data.Schema, key []int, describe describer) ([]dialect.Column, error) {
	columns := make([]dialect.Column, len(wanted))
	for i, f := range wanted {
		keys := 0
		if slices.Contains(key, i) {
			keys = len(key)
		}
		c, err := s.declareOne(f, keys, describe)
		if err != nil {
			return nil, err
		}
		c.NotNull, c.Needed = keys > 0, keys > 0
		if c.Name != f.Name || f.Name == "" || strings.ContainsRune(f.Name, 0) {
			return nil, fault.Invalidf(fault.Pos{}, "the database cannot give a column the name %q", f.Name).WithFix("rename it under fields")
		}
		for _, earlier := range columns[:i] {
			if strings.EqualFold(earlier.Name, c.Name) {
				return nil, fault.Invalidf(fault.Pos{}, "the columns %q and %q differ only in letter case", earlier.Name, c.Name).WithFix("rename one under fields")
			}
		}
		columns[i] = c
	}
	return columns, nil
}

// ensure returns the named table, which is Fresh if it had to be created. It
// then has no index yet. The caller holds the table's lock, so of two
// processes that found it missing, the second gets the table of the first.
func (s *Store) ensure(ctx context.Context, tx dialect.Writer, name string, fields data.Schema, key []int) (*dialect.Table, error) {
	t, err := tx.Describe(ctx, name)
	if err != nil || !t.Missing {
		return t, err
	}
	t.Columns, err = s.declare(fields, key, func(name string) (*dialect.Table, error) { return tx.Describe(ctx, name) })
	if err != nil {
		return nil, err
	}
	definitions := dialect.List(t.Columns, func(_ int, c dialect.Column) string { return s.definition(c) })
	t.Missing, t.Fresh = false, true
	_, err = tx.Exec(ctx, "CREATE TABLE "+t.SQL+" ("+definitions+")")
	return t, err
}

func (s *Store) definition(c dialect.Column) string {
	definition := strings.TrimSpace(s.db.Quote(c.Name) + " " + cmp.Or(c.Definition, c.SQL) + " " + c.Collation)
	if c.NotNull {
		definition += " NOT NULL"
	}
	return definition
}

// AddColumns implements [endpoint.Widener]. Of two processes that add a column, the second finds it there.
func (d *destination) AddColumns(ctx context.Context, fields data.Schema) error {
	if err := d.checkWritable(); err != nil {
		return err
	}
	s := d.store
	return s.locked(ctx, d.found.SQL, func(tx dialect.Writer) error {
		describe := func(name string) (*dialect.Table, error) { return tx.Describe(ctx, name) }
		t, err := describe(d.found.Name)
		if err != nil {
			return err
		}
		lacking := slices.DeleteFunc(slices.Clone(fields), func(f data.Field) bool { return dialect.Fields(t.Columns).Index(f.Name) >= 0 })
		columns, err := s.declare(lacking, nil, describe)
		if err != nil {
			return err
		}
		for _, c := range columns {
			_, err := tx.Exec(ctx, "ALTER TABLE "+t.SQL+" ADD "+s.definition(c))
			if fault.Is(err, fault.Invalid) {
				return dialect.Mistake("cannot add column "+c.Name+" to "+t.Name, fault.As(err).Detail).WithFix("have the table's owner add it, or set new_columns: ignore")
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// addKey gives a Fresh table its unique index, if it has a key.
func (s *Store) addKey(ctx context.Context, tx dialect.Writer, t *dialect.Table, key []int) error {
	if !t.Fresh || len(key) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, s.db.AddKey(t, dialect.Names(pick(t.Columns, key), s.db.Quote)))
	return err
}

// create makes a table and its key, unless it exists, and returns it as the catalog describes it.
func (s *Store) create(ctx context.Context, missing *dialect.Table, fields data.Schema, key []int) (*dialect.Table, error) {
	err := s.locked(ctx, missing.SQL, func(tx dialect.Writer) error {
		t, err := s.ensure(ctx, tx, missing.Name, fields, key)
		if err != nil {
			return err
		}
		return s.addKey(ctx, tx, t, key)
	})
	if err != nil {
		return nil, err
	}
	return s.describe(ctx, missing.Name)
}
