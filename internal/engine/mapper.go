package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
)

// A mapper turns source rows into the destination's. Batches may be mapped concurrently.
type mapper struct {
	plan     *plan.Transfer
	env      formula.Env
	shard    data.Shard
	columns  []column // replaced, never changed, when a spelling is decided
	mu       sync.Mutex
	resolver *resolver
	// nestedBy is the reference to the parent whose run is reading these rows, or -1.
	nestedBy int
}

// A column converts one field's values.
type column struct {
	declared *convert.Converter // nil unless the value passes through a declared type
	stored   *convert.Converter
	// asIs marks a column that takes any value unchanged.
	asIs          bool
	dropsFraction bool
}

func (c *column) convert(v data.Value) (_ data.Value, err error) {
	if c.declared != nil {
		if v, err = c.declared.Convert(v); err != nil {
			return v, err
		}
	}
	return c.stored.Convert(v)
}

func newMapper(t *Transfer, shard data.Shard) *mapper {
	p := t.Plan
	m := &mapper{plan: p, shard: shard, env: formula.Env{Columns: p.Columns, Share: p.Share, Fetcher: t.Fetcher}, resolver: newResolver(t, t.Deferred), nestedBy: -1}
	for i, f := range p.Fields {
		to := p.Load.Schema[i]
		c := column{stored: convert.New(to, p.Options), asIs: to.Kind == data.Any && to.Check == nil && !to.NotNull && f.Declared == nil}
		c.dropsFraction = to.DropsFraction
		if f.Declared != nil {
			c.declared = convert.New(data.Field{Type: *f.Declared}, p.Options)
		}
		m.columns = append(m.columns, c)
	}
	return m
}

// An outcome is what became of one source row in the mapper.
type outcome struct {
	index int          // in the source batch
	row   []data.Value // converted, and valid until the next outcome
	// keyed is set if the row's key columns hold a usable key, whatever became of the rest.
	keyed bool
	key   data.Key
	rank  data.Rank
	// spelling tells apart the keys that are one only to the destination.
	spelling uint64
	at       cursor
	filtered bool
	reject   *data.Reject
}

// A mapping is one batch on its way through the mapper.
type mapping struct {
	*mapper
	batch     *data.Batch
	evaluated *formula.Result
	columns   []column
	keyer     *data.Keyer
	rest      []int // the columns that are not in the key
	derived
	outcome outcome
	// spelled is set if the outcomes need their spelling.
	spelled bool
	// adjusted counts, by field, the values that lost something on the way. It is nil if none did.
	adjusted []int64
}

// begin evaluates the formulas and references of a batch.
func (m *mapper) begin(ctx context.Context, b *data.Batch) (_ *mapping, err error) {
	load := &m.plan.Load
	m.mu.Lock()
	p := &mapping{mapper: m, batch: b, columns: m.columns, spelled: spelledKey(*load)}
	m.mu.Unlock()
	if len(load.Key) > 0 {
		p.keyer = data.NewKeyer(load.Schema, load.Key)
	}
	for i := range load.Schema {
		if !slices.Contains(load.Key, i) {
			p.rest = append(p.rest, i)
		}
	}
	p.outcome.row = make([]data.Value, len(load.Schema))

	p.evaluated = &formula.Result{}
	if m.plan.Formulas != nil {
		env := m.env
		env.Scan = func(column int) iter.Seq2[*data.Column, error] {
			return endpoint.ReadColumn(ctx, m.plan.Source, column)
		}
		if p.evaluated, err = m.plan.Formulas.Eval(ctx, b, env); err != nil {
			return nil, err
		}
	}
	return p, p.derive(ctx)
}

// whole returns the mapped rows without visiting each, if none needs converting
// or setting aside. Otherwise it returns nil.
func (p *mapping) whole() *data.Batch {
	if len(p.evaluated.Dropped) > 0 {
		return nil
	}
	out := &data.Batch{Origins: p.batch.Origins}
	for f := range p.columns {
		cells, _ := p.cell(f, cursor{fields: p.evaluated.Fields})
		if !p.columns[f].asIs || cells.Has(data.Bad) {
			return nil
		}
		out.Cols = append(out.Cols, *cells)
	}
	return out
}

// each calls visit with the outcome of each of the batch's rows, in order.
func (p *mapping) each(ctx context.Context, visit func(*outcome)) error {
	for i, at := range p.cursors() {
		var err error
		if at.dropped {
			err = p.drop(ctx, i, at, p.evaluated.Why.At(at.row))
		} else {
			err = p.pass(ctx, i, at)
		}
		if err != nil {
			return err
		}
		visit(&p.outcome)
	}
	return nil
}

// A cursor is one row of the formulas' results.
type cursor struct {
	fields  []data.Column
	row     int
	dropped bool
}

// cursors yields each row of the batch, with its place in the formulas' results.
func (p *mapping) cursors() iter.Seq2[int, cursor] {
	return func(yield func(int, cursor) bool) {
		e, dropped := p.evaluated, 0
		for i := range p.batch.Len() {
			at := cursor{e.Fields, i - dropped, false}
			if dropped < len(e.Dropped) && e.Dropped[dropped] == i {
				at = cursor{e.DroppedFields, dropped, true}
				dropped++
			}
			if !yield(i, at) {
				return
			}
		}
	}
}

// input returns the column of a source column or formula, and the place in it of the batch's row i.
func (p *mapping) input(in plan.Input, i int, at cursor) (*data.Column, int) {
	if in.Column >= 0 {
		return &p.batch.Cols[in.Column], i
	}
	return &at.fields[in.Formula], at.row
}

// cell returns a field's column before conversion, and the current row's place in it.
func (p *mapping) cell(field int, at cursor) (*data.Column, int) {
	f := &p.plan.Fields[field]
	if f.Reference != nil || f.ReadsFile {
		return &p.cells[field], p.outcome.index
	}
	return p.input(f.Input, p.outcome.index, at)
}

var (
	errNoKey    = fault.Rowf("the key is null")
	errNoNewest = fault.Rowf("newest is null")
	errNoRank   = &fault.Error{Class: fault.BadRow, Msg: "newest is neither a number nor a time in ISO 8601", Fix: "give the column a type under types"}
)

// pass maps a row that the filter let through.
func (p *mapping) pass(ctx context.Context, index int, at cursor) error {
	o, load := &p.outcome, &p.plan.Load
	if err := p.mapKey(ctx, index, at); err != nil || o.reject != nil || o.keyed && !p.shard.Has(o.key) {
		return err
	}
	if err := p.convert(ctx, p.rest, at); err != nil || o.reject != nil {
		return err
	}
	if check := p.plan.CheckRow; check != nil {
		if column, err := check(o.row); err != nil {
			p.refuse(column, at, err)
			return nil
		}
	}
	if load.Newest < 0 {
		return nil
	}
	var ok bool
	if o.row[load.Newest].Absent() {
		p.refuse(load.Newest, at, errNoNewest)
	} else if o.rank, ok = convert.Rank(o.row[load.Newest]); !ok {
		p.refuse(load.Newest, at, errNoRank)
	}
	return nil
}

// drop accounts for a row that the filter left out, or failed on.
func (p *mapping) drop(ctx context.Context, index int, at cursor, why data.Value) error {
	o := &p.outcome
	if err := p.mapKey(ctx, index, at); err != nil {
		return err
	}
	o.reject, o.filtered = nil, why.Kind() != data.Bad
	if !o.filtered {
		o.reject = new(progress.NewReject(p.batch.Origins[index], p.keyText(at), "", why, fault.Rowf("where: %s", why.Reason())))
	}
	return nil
}

func (p *mapping) mapKey(ctx context.Context, index int, at cursor) error {
	o, key := &p.outcome, p.plan.Load.Key
	*o = outcome{index: index, row: o.row, at: at}
	if err := p.convert(ctx, key, at); err != nil || o.reject != nil || p.keyer == nil {
		return err
	}
	for _, k := range key {
		if o.row[k].Absent() {
			p.refuse(k, at, errNoKey)
			return nil
		}
	}
	o.keyed, o.key = true, p.keyer.Key(o.row)
	if p.spelled {
		o.spelling = p.spelling()
	}
	return nil
}

// convert fills in those fields of the outcome's row, or rejects it.
func (p *mapping) convert(ctx context.Context, fields []int, at cursor) error {
	for _, f := range fields {
		cells, row := p.cell(f, at)
		v := cells.At(row)
		c := &p.columns[f]
		if c.asIs && v.Kind() != data.Bad {
			p.outcome.row[f] = v
			continue
		}
		converted, err := c.convert(v)
		if err == convert.ErrUndecided {
			if err := p.decide(ctx, f, cells, v); err != nil {
				return p.stop(f, err)
			}
			converted, err = p.columns[f].convert(v)
		}
		if err == convert.ErrNoZone && !anyConverts(c, cells) {
			return p.stop(f, fault.Invalidf(fault.Pos{}, "%s", convert.ErrNoZone.Msg).WithFix("%s", convert.ErrNoZone.Fix))
		}
		if err != nil {
			p.refuse(f, at, err)
			return nil
		}
		p.outcome.row[f] = converted
		if c.dropsFraction && fractionOf(v) != "" {
			p.countAdjusted(f)
		}
	}
	return nil
}

// anyConverts tells a stray value from a column that is all of one sort.
func anyConverts(c *column, cells *data.Column) bool {
	for i := range cells.Len() {
		if v, err := c.convert(cells.At(i)); err == nil && !v.Absent() {
			return true
		}
	}
	return false
}

// decide settles how a field's text is spelled, once for the whole run.
func (p *mapping) decide(ctx context.Context, field int, cells *data.Column, doubtful data.Value) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.columns = slices.Clone(p.mapper.columns)
	c := &p.columns[field]
	if _, err := c.convert(doubtful); err != convert.ErrUndecided {
		return nil // another batch got here first
	}
	parts := func(yield func(*data.Column, error) bool) { yield(cells, nil) }
	commaLikely := false
	if f := p.plan.Fields[field]; f.Column >= 0 && !f.ReadsFile {
		source := p.plan.Columns[f.Column]
		parts, commaLikely = endpoint.ReadColumn(ctx, p.plan.Source, source), p.plan.Source.Schema()[source].CommaLikely
	}
	reader := &c.stored
	if c.declared != nil {
		reader = &c.declared
	}
	decided := **reader
	if err := decided.Decide(doubtful.Raw(), commaLikely, parts); err != nil {
		return err
	}
	*reader, p.mapper.columns = &decided, p.columns
	return nil
}

// stop places an error that ends the run at the current row.
func (p *mapping) stop(field int, err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Class == fault.Invalid && e.Pos.File == "" {
		e.Msg = fmt.Sprintf("%s: %s: %s", p.batch.Origins[p.outcome.index], p.plan.Load.Schema[field].Name, e.Msg)
	}
	return err
}

func (p *mapping) refuse(field int, at cursor, err error) {
	cells, row := p.cell(field, at)
	p.outcome.reject = new(progress.NewReject(p.batch.Origins[p.outcome.index], p.keyText(at), p.plan.Load.Schema[field].Name, cells.At(row), err))
}

// keyText spells the key as the source gave it, since it may not convert.
func (p *mapping) keyText(at cursor) string {
	key := p.plan.Load.Key
	row := make([]data.Value, len(p.columns))
	for _, k := range key {
		cells, i := p.cell(k, at)
		row[k] = cells.At(i)
	}
	return data.KeyText(row, key)
}
