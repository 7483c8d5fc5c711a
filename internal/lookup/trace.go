package lookup

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/formula"
)

// A Tracer follows lookups backwards, from the rows of a table to the source rows that look them up.
// Each level costs one bulk query, and nothing is stored.
//
// It asks the tables as they are now. That misses no row: of the lookups in a row's
// chain that now answer differently, the first still has the key that it had.
type Tracer struct {
	Program *formula.Program
	Tables  map[formula.Table]Table
	// Source finds the source's rows, and Want names the columns to return of them.
	Source endpoint.Finder
	Want   []string
}

// ErrUntraceable is the error for a lookup whose key is computed, or is not the one that names the changed rows.
var ErrUntraceable = errors.New("the lookup cannot be followed backwards")

// Trace returns the source rows that depend on a table's changed rows. It may return one several times.
func (t *Tracer) Trace(ctx context.Context, table formula.Table, changes endpoint.TableChanges) (found [][]data.Value, err error) {
	if changes.All {
		return nil, ErrUntraceable
	}
	rows := slices.Concat(changes.Written, changes.Deleted)
	for _, s := range t.Program.Searches() {
		group := t.Program.Groups()[s.Group]
		if group.Table != table || len(rows) == 0 {
			continue
		}
		places := make([]int, len(group.Keys))
		for i, key := range group.Keys {
			places[i] = slices.Index(changes.Key, key.Name)
		}
		if slices.Contains(places, -1) {
			return nil, ErrUntraceable
		}
		some, err := t.searchers(ctx, s, rows, places)
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	return found, nil
}

// searchers returns the source rows for which a search has the key of one of the rows. places says where that lies in them.
func (t *Tracer) searchers(ctx context.Context, s *formula.Search, rows [][]data.Value, places []int) ([][]data.Value, error) {
	if slices.Contains(s.Keys, formula.KeyOrigin{}) {
		return nil, ErrUntraceable
	}
	// Where the key has several origins, one is enough: the rows that it gives too many are unchanged.
	var from *formula.Search
	for _, origin := range s.Keys {
		from = cmp.Or(from, origin.From)
	}
	finder, schema, want := t.Source, t.Program.Spec().Source, t.Want
	if from != nil {
		earlier := t.Program.Groups()[from.Group]
		finder, schema, want = t.Tables[earlier.Table].Finder, t.Program.Tables()[earlier.Table], earlier.Keys.Names()
	}
	var by data.Schema
	var taken []int
	for i, origin := range s.Keys {
		if origin.Constant || origin.From != from {
			continue
		}
		column := schema[schema.Index(origin.Column)]
		if !reversible(column.Type, t.Program.Groups()[s.Group].Keys[i].Type) {
			return nil, ErrUntraceable
		}
		by, taken = append(by, column), append(taken, places[i])
	}
	if by == nil || len(want) == 0 {
		return nil, ErrUntraceable
	}
	found, err := find(ctx, finder, by, keysOf(rows, taken, by), want)
	if err != nil || from == nil {
		return found, err
	}
	return t.searchers(ctx, from, found, data.Span(0, len(want)))
}

// reversible reports whether a search of a column finds every value of it that would match a key.
func reversible(column, key data.Type) bool {
	switch column.Kind {
	case data.Int:
		return key.Kind == data.Int || key.Kind == data.Decimal || key.Kind == data.Text
	case data.Text:
		laxer := key.FoldsCase && !column.FoldsCase || key.FoldsAccents && !column.FoldsAccents || key.PadsSpace && !column.PadsSpace
		return key.Kind == data.Text && !laxer
	case data.Decimal:
		return key.Kind == data.Int || key.Kind == data.Decimal
	case data.UUID, data.Date, data.Bool, data.Bytes:
		return key.Kind == column.Kind
	}
	return false
}

// keysOf returns the distinct values in some places of the rows, as the columns would hold them. It leaves out what they cannot.
func keysOf(rows [][]data.Value, places []int, columns data.Schema) *data.Batch {
	converters := make([]*convert.Converter, len(columns))
	for i, c := range columns {
		converters[i] = convert.New(data.Field{Type: c.Type}, convert.Options{})
	}
	keys, key, all := data.NewBatch(len(columns)), make([]data.Value, len(columns)), data.Span(0, len(columns))
	seen := map[string]bool{}
	for _, row := range rows {
		usable := true
		for i, place := range places {
			var err error
			key[i], err = converters[i].Convert(row[place])
			usable = usable && err == nil && !key[i].Absent()
		}
		if encoded := data.EncodeKey(key, all); usable && !seen[encoded] {
			seen[encoded] = true
			keys.Append(data.Origin{}, key)
		}
	}
	return keys
}

func find(ctx context.Context, finder endpoint.Finder, by data.Schema, keys *data.Batch, want []string) (rows [][]data.Value, err error) {
	if keys.Len() == 0 {
		return nil, nil
	}
	matches, err := finder.Find(ctx, by.Names(), keys, want)
	if len(matches.Keys) > endpoint.MaxChanges {
		return nil, ErrUntraceable
	}
	for i := range matches.Keys {
		rows = append(rows, matches.Rows.Row(i, nil))
	}
	return rows, err
}
