package agent

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/lookup"
)

// A computer runs the connector's share of a transfer's formulas.
//
// Where it cannot, it passes the rows on as they were read. The hub then runs
// all of the formulas, and so either gets the same result or reports the problem
// in its place in the job. The zero computer does only that.
type computer struct {
	log     *slog.Logger
	work    *wire.Work
	source  endpoint.Source
	columns []int
	share   *formula.Share
	fetcher *lookup.Fetcher
	working atomic.Bool
}

func (d *database) newComputer(ctx context.Context, source endpoint.Source, columns []int, w *wire.Work) (*computer, error) {
	if !wire.Within(len(columns), slices.Concat(w.Passing, w.Every)...) {
		return nil, wire.Malformedf("the scan has no such column")
	}
	c := &computer{log: d.host.log, work: w, source: source, columns: columns}
	c.working.Store(true)
	if err := c.compile(ctx, d); err != nil {
		c.giveUp(err)
	}
	return c, nil
}

var errDiffers = errors.New("this version of Sluice reads them differently from the hub's")

func (c *computer) compile(ctx context.Context, d *database) (err error) {
	w := c.work
	options := convert.Options{DateOrder: w.DateOrder, DecimalMark: w.DecimalMark}
	if w.Zone != "" {
		if options.Zone, err = time.LoadLocation(w.Zone); err != nil {
			return err
		}
	}
	tables := map[formula.Table]lookup.Table{}
	describe := func(name formula.Table) (data.Schema, error) {
		i := slices.IndexFunc(w.Tables, func(t wire.Searched) bool { return t.Table == name })
		if i < 0 {
			return nil, errDiffers
		}
		if !slices.Contains(w.Near, name.Connection) {
			return data.Schema(w.Tables[i].Schema), nil
		}
		in, err := d.host.database(ctx, d.visit, w.Tables[i].In, w.Tables[i].Database)
		if err != nil {
			return nil, err
		}
		t, err := in.table(ctx, name.Name)
		if err != nil {
			return nil, err
		}
		tables[name] = lookup.Table{Finder: t}
		return t.Describe().Schema, nil
	}
	program, err := formula.Compile(formula.Spec{Source: c.source.Schema(), Where: w.Where, Fields: w.Fields, Options: options, Now: w.Now, Describe: describe})
	if err != nil {
		return err
	}
	unread := func(column int) bool { return !slices.Contains(c.columns, column) }
	c.share = program.Divide(w.Near)
	if c.share == nil || program.Digest() != w.Digest || slices.ContainsFunc(program.Columns(), unread) {
		return errDiffers
	}
	c.fetcher = lookup.New(lookup.Config{Groups: program.Groups(), Tables: tables, Options: options})
	return nil
}

func (c *computer) giveUp(why error) {
	if c.working.Swap(false) {
		c.log.Warn("leaving the formulas to the hub", "table", c.source.Place().Table, "why", why)
	}
}

// compute returns the batch with the share's columns added, and without the cells that the hub then has no use for.
func (c *computer) compute(ctx context.Context, b *data.Batch) (*data.Batch, error) {
	if !c.working.Load() {
		return b, nil
	}
	computed, passed, err := c.share.Eval(ctx, b, formula.Env{
		Columns: c.columns, Fetcher: c.fetcher,
		Scan: func(column int) iter.Seq2[*data.Column, error] { return endpoint.ReadColumn(ctx, c.source, column) },
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		c.giveUp(err)
		return b, nil
	}
	out := &data.Batch{Origins: b.Origins}
	for i, column := range b.Cols {
		switch {
		case slices.Contains(c.work.Every, i):
		case slices.Contains(c.work.Passing, i):
			column = column.Take(passed)
			column = column.Spread(passed, b.Len())
		default:
			column = column.Spread(nil, b.Len())
		}
		out.Cols = append(out.Cols, column)
	}
	out.Cols = append(out.Cols, computed...)
	return out, nil
}

// counts returns what the lookups have cost since it was last called.
func (c *computer) counts() []lookup.Counts {
	if c.fetcher == nil {
		return nil
	}
	return c.fetcher.Drain()
}
