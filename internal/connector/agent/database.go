package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// A database is an open connection. Every way to a table or a query leads
// through this file, which holds the hub to what the offer allows.
type database struct {
	host  *host
	visit *visit
	offer *job.Offer
	store *sqldb.Store
	// identity is what the hub knows it by.
	identity string

	mu     sync.Mutex
	tables map[string]table // by the name in the offer

	opening sync.Mutex // guards sinks
	sinks   map[uuid.UUID]*sink
}

// A table is all that a SQL destination is.
type table interface {
	endpoint.Destination
	endpoint.Finder
	endpoint.Reader
	endpoint.Normalizer
	endpoint.Widener
	endpoint.Cascader
	endpoint.Ledger
	Cascades() bool
}

func (d *database) close() {
	for _, s := range d.sinks {
		s.Close()
	}
	d.store.Close()
}

func (d *database) enter(context.Context, wire.None) (wire.Entered, error) {
	return wire.Entered{Writable: d.offer.Write, Database: d.identity}, nil
}

func (d *database) location() string { return d.host.location(d.offer.Name) }

// masked returns text without the database's address or the login's name.
func (d *database) masked(text string) string {
	place := d.store.Place()
	hidden := []string{place, d.location(), strings.TrimPrefix(place, "sqlite:"), d.location()}
	if u, err := url.Parse(string(d.offer.URL)); err == nil && u.User.Username() != "" {
		for _, quote := range []string{`"`, `'`} { // as each of the servers writes it
			hidden = append(hidden, quote+u.User.Username()+quote, "[the connector's login]")
		}
	}
	return strings.NewReplacer(hidden...).Replace(text)
}

// place returns a place as the hub keeps state for it. It does not say where the
// database is, but changes if the connection is pointed at another.
func (d *database) place(real endpoint.Place) endpoint.Place {
	digest := sha256.Sum256([]byte(real.Store))
	return endpoint.Place{Store: fmt.Sprintf("%s#%x", d.location(), digest[:4]), Table: real.Table}
}

// listed returns a table's name as the offer spells it.
func (d *database) listed(name string) (string, error) {
	listed, ok := d.offer.Table(name)
	if !ok {
		return "", fault.Invalidf(fault.Pos{}, "%s does not serve table %q", d.location(), name).
			WithFix("add it to tables in the connector's file, which has %s", cmp.Or(strings.Join(d.offer.Tables, ", "), "none"))
	}
	return listed, nil
}

// checkServed is listed for a name as a Place spells it, which the offer may spell otherwise.
func (d *database) checkServed(ctx context.Context, name string) error {
	_, refusal := d.listed(name)
	if refusal == nil {
		return nil
	}
	for _, listed := range d.offer.Tables {
		t, err := d.table(ctx, listed)
		if err == nil && t.Describe().Place.Table == name {
			return nil
		}
	}
	return refusal
}

// checkJoins keeps a hub from learning the types of a table that is not listed.
func (d *database) checkJoins(columns data.Schema) error {
	for _, f := range columns {
		if f.Join == nil || f.Join.Parent == "" {
			continue
		}
		listed, err := d.listed(f.Join.Parent)
		if err != nil {
			return err
		}
		f.Join.Parent = listed
	}
	return nil
}

// discreet drops the advice of an error about a table, which may name tables that are not listed.
func (d *database) discreet(err error) error {
	if e := fault.As(err); e.Class == fault.Invalid && !slices.Contains(d.offer.Tables, job.AllTables) {
		e.Fix = ""
	}
	return err
}

func (d *database) checkWritable() error {
	if !d.offer.Write {
		return fault.Invalidf(fault.Pos{}, "%s can only be read", d.location()).WithFix("set write: true in the connector's file")
	}
	return nil
}

func (d *database) source(ctx context.Context, ref wire.Source) (source endpoint.Source, err error) {
	switch {
	case ref.Table != "":
		ref.Table, err = d.listed(ref.Table)
		if err == nil {
			source, err = d.store.Source(ctx, ref.Table, "")
			err = d.discreet(err)
		}
	case d.offer.Queries:
		source, err = d.store.Source(ctx, "", ref.Query)
	default:
		err = fault.Invalidf(fault.Pos{}, "%s takes no queries", d.location()).
			WithFix("make the query a view and list it under tables, or set queries: true in the connector's file")
	}
	if err == nil && ref.Columns != nil && !slices.Equal(ref.Columns, source.Schema().Names()) {
		return nil, &fault.Error{Msg: "the source's columns have changed since the run began", Fix: "run again"}
	}
	if err == nil && ref.Nulls != nil {
		source = source.Features().NullReader.WithNulls(ref.Nulls)
	}
	return source, err
}

// table returns a table as it was last described.
func (d *database) table(ctx context.Context, name string) (table, error) {
	listed, err := d.listed(name)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	t := d.tables[listed]
	d.mu.Unlock()
	if t != nil {
		return t, nil
	}
	return d.freshTable(ctx, listed)
}

func (d *database) freshTable(ctx context.Context, name string) (table, error) {
	listed, err := d.listed(name)
	if err != nil {
		return nil, err
	}
	found, err := d.store.Destination(ctx, listed)
	if err != nil {
		return nil, d.discreet(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tables[listed] = found.(table)
	return d.tables[listed], nil
}

// view returns a view in the offer's spelling. It is a write, and shows both of its tables.
func (d *database) view(v endpoint.View) (_ endpoint.View, err error) {
	err = d.checkWritable()
	for _, name := range []*string{&v.Name, &v.Child, &v.Parent} {
		if err == nil {
			*name, err = d.listed(*name)
		}
	}
	return v, err
}

func (d *database) checkView(ctx context.Context, v endpoint.View) (none wire.None, err error) {
	if v, err = d.view(v); err != nil {
		return none, err
	}
	return none, d.store.CheckView(ctx, v)
}

func (d *database) ensureView(ctx context.Context, v endpoint.View) (exists bool, err error) {
	if v, err = d.view(v); err != nil {
		return false, err
	}
	return d.store.EnsureView(ctx, v)
}

func (d *database) waiting(ctx context.Context, v endpoint.View) (children int64, err error) {
	if v, err = d.view(v); err != nil {
		return 0, err
	}
	return d.store.Waiting(ctx, v)
}
