package mapper

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/plan"
)

// derived holds the cells that a batch's references and files came to, by row of the batch.
type derived struct {
	cells []data.Column // by field
	// waiting has, for a row with references that must wait, each one's field and inputs, encoded.
	waiting map[int][]byte
	// parents has the keys of the rows in the same table that a row refers to.
	parents map[int][]Parent
}

// A Parent is the row of the same table that one field refers to.
type Parent struct {
	Field int
	Key   data.Key
}

// derive fills in the fields that are neither a source column nor a formula.
func (p *Mapping) derive(ctx context.Context) error {
	for field, f := range p.plan.Fields {
		if f.Reference == nil && !f.ReadsFile {
			continue
		}
		if p.cells == nil {
			p.derived = derived{make([]data.Column, len(p.plan.Fields)), map[int][]byte{}, map[int][]Parent{}}
		}
		if f.ReadsFile {
			for _, path := range p.inputs(field, []plan.Input{f.Input}) {
				p.cells[field].Append(readAttachment(p.plan.Dir, path[0]))
			}
		} else if err := p.refer(ctx, field, p.inputs(field, f.Reference.Inputs)); err != nil {
			return err
		}
	}
	return nil
}

// inputs returns some values of each row. They are null for a filtered row, unless the field is in the key.
func (p *Mapping) inputs(field int, inputs []plan.Input) [][]data.Value {
	isKey := slices.Contains(p.plan.Load.Key, field)
	rows, values := make([][]data.Value, p.batch.Len()), make([]data.Value, p.batch.Len()*len(inputs))
	for i, at := range p.cursors() {
		rows[i] = values[i*len(inputs):][:len(inputs)]
		for k := 0; k < len(inputs) && (isKey || !at.dropped); k++ {
			cells, row := p.input(inputs[k], i, at)
			rows[i][k] = cells.At(row)
		}
	}
	return rows
}

func (p *Mapping) refer(ctx context.Context, field int, rows [][]data.Value) error {
	ref := p.plan.Fields[field].Reference
	if field == p.nestedBy {
		// The parent does not exist yet. Its key stands in for its id.
		keyOf := p.keyReader(ref.Options[0])
		for _, row := range rows {
			var standIn data.Value
			if key, ok := keyOf(row); ok {
				standIn = data.UUIDValue(KeyAsID(key))
			}
			p.cells[field].Append(standIn)
		}
		return nil
	}

	answers, err := p.resolver.Resolve(ctx, field, rows)
	if err != nil {
		return err
	}
	for i, a := range answers {
		p.cells[field].Append(a.Value)
		if p.tracing {
			p.addStep(i, a.steps...)
		}
		for m := 0; m < len(a.Misses) && !a.waits; m++ { // the second pass has the last word on those that wait
			p.missed = append(p.missed, rowMiss{a.Misses[m], i})
		}
		if a.waits {
			p.waiting[i] = data.AppendValue(p.waiting[i], data.IntValue(int64(field)))
			for _, v := range rows[i] {
				p.waiting[i] = data.AppendValue(p.waiting[i], v)
			}
		}
	}
	own := p.plan.Destination.Describe().Place
	for _, o := range ref.Options {
		byOwnKey := slices.Equal(p.plan.Lookups[o.Group].Keys.Names(), p.plan.Load.Schema.Project(p.plan.Load.Key).Names())
		if o.Place != own || !byOwnKey || o.Default || ref.Cycles || ref.List != nil {
			continue
		}
		keyOf := p.keyReader(o)
		for i, row := range rows {
			// A row of another table may have answered under the same key.
			if key, ok := keyOf(row); ok && (!ref.Typed || answers[i].waits || answers[i].Value.Kind() == data.UUID && answers[i].Value.Table() == own.Table) {
				p.parents[i] = append(p.parents[i], Parent{field, key})
			}
		}
	}
	return nil
}

// EachWaiting decodes the Waiting of an [outcome], as bytes: each field with its inputs.
func EachWaiting(p *plan.Transfer, waiting data.Value, visit func(field int, inputs []data.Value)) {
	for b := []byte(waiting.Raw()); len(b) > 0; {
		var field [1]data.Value
		b, _ = data.DecodeRow(field[:], b) // this run encoded it
		inputs := make([]data.Value, len(p.Fields[field[0].Int()].Reference.Inputs))
		b, _ = data.DecodeRow(inputs, b)
		visit(int(field[0].Int()), inputs)
	}
}

// Derived returns what a reference came to in the current row, before conversion.
func (p *Mapping) Derived(field int) data.Value { return p.cells[field].At(p.outcome.Index) }

// keyReader returns what gives the key under which the option's row is loaded.
func (p *Mapping) keyReader(o plan.Option) func(inputs []data.Value) (data.Key, bool) {
	columns := p.plan.Lookups[o.Group].Keys
	keyer := data.NewKeyer(columns, data.Span(0, len(columns)))
	converters := make([]*convert.Converter, len(columns))
	for i, c := range columns {
		converters[i] = convert.New(c, p.plan.Options)
	}
	return func(inputs []data.Value) (data.Key, bool) {
		key := sought(o, new(Answer).keyFor(o, inputs))
		for i := range key {
			var err error
			if key[i], err = converters[i].Convert(key[i]); err != nil {
				return data.Key{}, false
			}
		}
		if key == nil {
			return data.Key{}, false
		}
		return keyer.Key(key), true
	}
}

// KeyAsID returns what stands in for the id of a row that does not exist yet.
func KeyAsID(k data.Key) (id uuid.UUID) {
	binary.LittleEndian.PutUint64(id[:], k.Hi)
	binary.LittleEndian.PutUint64(id[8:], k.Lo)
	return id
}

// maxAttachment is the most that Dataverse can be set to take.
const maxAttachment = 128 << 20

// readAttachment reads a file that a source row names. The row cannot reach outside the job's folder.
func readAttachment(dir string, path data.Value) data.Value {
	if path.Absent() || path.Kind() == data.Bad {
		return path
	}
	f, err := os.OpenInRoot(dir, filepath.FromSlash(path.String()))
	var content []byte
	if err == nil {
		defer f.Close()
		content, err = io.ReadAll(io.LimitReader(f, maxAttachment+1))
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	switch {
	case err != nil:
		return data.BadValue("cannot read the file in the job's folder: "+err.Error(), path.String())
	case len(content) > maxAttachment:
		return data.BadValue(fmt.Sprintf("the file is larger than the limit of %d MB", maxAttachment>>20), path.String())
	}
	return data.Borrow(data.Bytes, content)
}
