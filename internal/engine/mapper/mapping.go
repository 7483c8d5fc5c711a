package mapper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/mask"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
)

// A Mapping is one batch on its way through the mapper.
type Mapping struct {
	*Mapper
	batch     *data.Batch
	evaluated *formula.Result
	columns   []column
	keyer     *data.Keyer
	rest      []int // the columns that an outcome has besides the key
	// converted has, by field, all its cells as they will be stored, or nil if they must be converted row by row.
	converted []*data.Column
	derived
	outcome Outcome
	// spelled is set if the outcomes need their spelling.
	spelled bool
	// Adjusted counts, by field, the values that lost something on the way. It is nil if none did.
	Adjusted []int64
	// adjusting has the current row's fields that did.
	adjusting []int
	missed    []rowMiss
	// foreign has the rows of other shards.
	foreign map[int]bool
	steps   map[int][]Step
}

// Begin evaluates the formulas and references of a batch.
func (m *Mapper) Begin(ctx context.Context, b *data.Batch) (_ *Mapping, err error) {
	load := &m.plan.Load
	m.mu.Lock()
	p := &Mapping{Mapper: m, batch: b, columns: m.columns, spelled: SpelledKey(*load)}
	m.mu.Unlock()
	if len(load.Key) > 0 {
		p.keyer = data.NewKeyer(load.Schema, load.Key)
	}
	for i := range load.Schema {
		if !slices.Contains(load.Key, i) {
			p.rest = append(p.rest, i)
		}
	}
	p.outcome.Row = make([]data.Value, len(load.Schema))

	p.evaluated = &formula.Result{}
	if m.plan.Formulas != nil {
		env := m.env
		env.Watch, env.WatchHits = p.watch, m.tracing
		env.Scan = func(column int) iter.Seq2[*data.Column, error] {
			return endpoint.ReadColumn(ctx, m.plan.Source, column)
		}
		if p.evaluated, err = m.plan.Formulas.Eval(ctx, b, env); err != nil {
			return nil, err
		}
	}
	if err := p.derive(ctx); err != nil {
		return nil, err
	}
	p.convertColumns()
	return p, nil
}

// convertColumns converts a column at a time, which is much quicker than a row at a time.
// Where only some of the rows are wanted, it takes just the columns that need no work.
func (p *Mapping) convertColumns() {
	p.converted = make([]*data.Column, len(p.columns))
	allWanted := len(p.evaluated.Dropped) == 0 && p.batch.Len() > 0 && (p.keyer == nil || p.shard.Whole())
	for i := range p.plan.Fields {
		switch f, c := &p.plan.Fields[i], &p.columns[i]; {
		case allWanted:
			cells, _ := p.cell(i, cursor{fields: p.evaluated.Fields})
			p.converted[i] = c.convertAll(cells)
		case f.Column >= 0 && f.Reference == nil && !f.ReadsFile && c.keeps(&p.batch.Cols[f.Column]):
			p.converted[i] = &p.batch.Cols[f.Column]
		}
	}
}

// Whole returns the rows of a transfer with no key, which is much quicker than visiting each.
// It returns nil if any row needs more than converting, such as to be set aside.
func (p *Mapping) Whole() *data.Batch {
	if len(p.batch.Rejects) > 0 || len(p.evaluated.Dropped) > 0 || p.plan.CheckRow != nil || p.plan.Load.Newest >= 0 {
		return nil
	}
	out := &data.Batch{Origins: p.batch.Origins, Cols: make([]data.Column, len(p.columns))}
	for f, cells := range p.converted {
		if cells == nil {
			return nil
		}
		out.Cols[f] = *cells
	}
	return out
}

// Each calls visit with the outcome of each of the batch's rows, in order.
func (p *Mapping) Each(ctx context.Context, visit func(*Outcome)) error {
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
		p.account()
		if p.cells != nil {
			p.outcome.Waiting, p.outcome.Parents = p.waiting[i], p.parents[i]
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
func (p *Mapping) cursors() iter.Seq2[int, cursor] {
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
func (p *Mapping) input(in plan.Input, i int, at cursor) (*data.Column, int) {
	if in.Column >= 0 {
		return &p.batch.Cols[in.Column], i
	}
	return &at.fields[in.Formula], at.row
}

// cell returns a field's column before conversion, and the current row's place in it.
func (p *Mapping) cell(field int, at cursor) (*data.Column, int) {
	f := &p.plan.Fields[field]
	if f.Reference != nil || f.ReadsFile {
		return &p.cells[field], p.outcome.Index
	}
	return p.input(f.Input, p.outcome.Index, at)
}

var (
	errNoKey    = fault.Rowf("the key is null")
	errNoNewest = fault.Rowf("newest is null")
	errNoRank   = &fault.Error{Class: fault.BadRow, Msg: "newest is neither a number nor a time in ISO 8601", Fix: "give the column a type under types"}
)

// pass maps a row that the filter let through.
func (p *Mapping) pass(ctx context.Context, index int, at cursor) error {
	o, load := &p.outcome, &p.plan.Load
	if err := p.mapKey(ctx, index, at); err != nil || o.Reject != nil || o.Keyed && !p.shard.Has(o.Key) {
		return err
	}
	if err := p.convert(ctx, p.rest, at); err != nil || o.Reject != nil {
		return err
	}
	if column, err := p.checkRow(); err != nil {
		p.refuse(column, at, err)
		return nil
	}
	if load.Newest < 0 {
		return nil
	}
	var ok bool
	if o.Row[load.Newest].Absent() {
		p.refuse(load.Newest, at, errNoNewest)
	} else if o.Rank, ok = convert.Rank(o.Row[load.Newest]); !ok {
		p.refuse(load.Newest, at, errNoRank)
	}
	return nil
}

// checkRow applies the destination's check of a whole row, which may allow an amount fewer places than its column has.
func (p *Mapping) checkRow() (column int, err error) {
	row := p.outcome.Row
	for tries := 0; p.plan.CheckRow != nil && tries <= len(row); tries++ {
		column, err = p.plan.CheckRow(row)
		excess, tooPrecise := errors.AsType[convert.TooPrecise](err)
		if !tooPrecise || !p.columns[column].Rounds {
			break
		}
		// The source's value is rounded, since rounding twice can give another.
		cells, i := p.cell(column, p.outcome.at)
		c := &p.columns[column]
		row[column], err = c.stored.Convert(cmp.Or(c.declared, c.stored).Round(cells.At(i), excess.Places))
		if err != nil {
			break
		}
		if !slices.Contains(p.adjusting, column) {
			p.adjusting = append(p.adjusting, column)
		}
	}
	return column, err
}

// drop accounts for a row that the filter left out, or failed on.
func (p *Mapping) drop(ctx context.Context, index int, at cursor, why data.Value) error {
	o := &p.outcome
	if err := p.mapKey(ctx, index, at); err != nil {
		return err
	}
	o.Reject, o.Filtered = nil, why.Kind() != data.Bad
	if !o.Filtered {
		o.Reject = new(progress.NewReject(p.batch.Origins[index], p.keyText(), "", why, fault.Rowf("where: %s", why.Reason())))
		if p.plan.IsPersonal(p.plan.Formulas.Where().Columns) {
			hide(o.Reject)
		}
	}
	return nil
}

func (p *Mapping) mapKey(ctx context.Context, index int, at cursor) error {
	o, key := &p.outcome, p.plan.Load.Key
	*o = Outcome{Index: index, Row: o.Row, at: at}
	p.adjusting = p.adjusting[:0]
	if err := p.convert(ctx, key, at); err != nil || o.Reject != nil || p.keyer == nil {
		return err
	}
	for _, k := range key {
		if o.Row[k].Absent() {
			p.refuse(k, at, errNoKey)
			return nil
		}
	}
	o.Keyed, o.Key = true, p.keyer.Key(o.Row)
	if p.spelled {
		o.Spelling = p.spelling()
	}
	return nil
}

// convert fills in those fields of the outcome's row, or rejects it.
func (p *Mapping) convert(ctx context.Context, fields []int, at cursor) error {
	for n, f := range fields {
		if cells := p.converted[f]; cells != nil {
			p.outcome.Row[f] = cells.At(p.outcome.Index)
			continue
		}
		cells, row := p.cell(f, at)
		v := cells.At(row)
		c := &p.columns[f]
		if c.asIs && v.Kind() != data.Bad {
			p.outcome.Row[f] = v
			continue
		}
		converted, adjusted, err := c.convert(v)
		if err == convert.ErrUndecided {
			if err := p.decide(ctx, f, cells, v); err != nil {
				return p.stop(f, err)
			}
			converted, adjusted, err = p.columns[f].convert(v)
		}
		if err == convert.ErrNoZone && !anyConverts(c, cells) {
			return p.stop(f, fault.Invalidf(fault.Pos{}, "%s", convert.ErrNoZone.Msg).WithFix("%s", convert.ErrNoZone.Fix))
		}
		if err != nil {
			p.refuse(f, at, err)
			p.missChoices(fields[n:], at)
			return nil
		}
		p.outcome.Row[f] = converted
		if adjusted {
			p.adjusting = append(p.adjusting, f)
		}
	}
	return nil
}

// anyConverts tells a stray value from a column that is all of one sort.
func anyConverts(c *column, cells *data.Column) bool {
	for i := range cells.Len() {
		if v, _, err := c.convert(cells.At(i)); err == nil && !v.Absent() {
			return true
		}
	}
	return false
}

// decide settles how a field's text is spelled, once for the whole run.
func (p *Mapping) decide(ctx context.Context, field int, cells *data.Column, doubtful data.Value) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.columns = slices.Clone(p.Mapper.columns)
	c := &p.columns[field]
	if _, _, err := c.convert(doubtful); err != convert.ErrUndecided {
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
	*reader, p.Mapper.columns = &decided, p.columns
	return nil
}

// stop places an error that ends the run at the current row.
func (p *Mapping) stop(field int, err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Class == fault.Invalid && e.Pos.File == "" {
		e.Msg = fmt.Sprintf("%s: %s: %s", p.batch.Origins[p.outcome.Index], p.plan.Load.Schema[field].Name, e.Msg)
	}
	return err
}

func (p *Mapping) refuse(field int, at cursor, err error) {
	cells, row := p.cell(field, at)
	p.outcome.Reject = new(progress.NewReject(p.batch.Origins[p.outcome.Index], p.keyText(), p.plan.Load.Schema[field].Name, cells.At(row), err))
	if c := &p.columns[field]; c.Personal && c.Reference == nil {
		hide(p.outcome.Reject)
	}
}

// hide takes out of a reject whatever may show a value that the environment masks.
func hide(r *data.Reject) { r.Value, r.Detail = mask.Hidden, "" }

// keyText spells the key as the source gave it, since it may not convert.
func (p *Mapping) keyText() string {
	key := p.KeyCells(nil)
	return data.KeyText(key, data.Span(0, len(key)))
}

// PartialKey returns the current row's key as the source spells it, and those of its
// cells that can be read. The others are unset. orphan is set if a reference in it finds no row.
func (p *Mapping) PartialKey() (text string, cells []data.Value, orphan bool) {
	at := p.outcome.at
	for _, k := range p.plan.Load.Key {
		column, row := p.cell(k, at)
		v, _, err := p.columns[k].convert(column.At(row))
		if err != nil || v.Absent() {
			v, orphan = data.UnsetValue(), orphan || err != nil && p.plan.Fields[k].Reference != nil
		}
		cells = append(cells, v.Clone())
	}
	return p.keyText(), cells, orphan
}
