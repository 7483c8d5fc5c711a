package engine

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/loads"
)

// Dataverse keeps no ledger. An appended row's id is derived from its load and
// its content, so that the row itself shows, to any state, that it has landed.

// An idSeeder chooses what the ids of each load are derived from, and looks for those rows in the destination.
type idSeeder struct{ *intake }

// derivedID returns the id of a load's row. The last six bytes, by which SQL
// Server orders ids, are the same for the whole load, so its rows lie together.
func derivedID(seed uuid.UUID, row data.Key) uuid.UUID {
	id := uuid.NewSHA1(seed, binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, row.Hi), row.Lo))
	copy(id[10:], seed[10:])
	return id
}

var seedSpace = uuid.MustParse("5d1c6f0e-7c0b-4b53-9f55-736565647331")

// seeds returns what the ids of an arrival's rows may have been derived from.
// The last is for an arrival that has not been added.
func (in idSeeder) seeds(a *arrival) []uuid.UUID {
	name := in.place().Table
	if in.SharesSource {
		name += fmt.Sprint(" ", in.book.Rules)
	}
	seed := func(source any) uuid.UUID { return uuid.NewSHA1(seedSpace, fmt.Appendf(nil, "%q %v", name, source)) }
	if in.Once == nil {
		return []uuid.UUID{seed(a.content)}
	}
	// The first file of a name goes by that alone, so that it is still known when it has grown.
	version := seed([]any{a.file.Name, a.content})
	if a.Current != nil {
		return []uuid.UUID{version}
	}
	return []uuid.UUID{version, seed(a.file.Name)}
}

// probeRows is how many of an arrival's first rows are looked for.
const probeRows = 48

// A probe is the first rows of an arrival, less their fields that are not plain.
type probe struct {
	*arrival
	keys []data.Key
	rows *data.Batch
}

func (p *probe) ids(seed uuid.UUID) []uuid.UUID {
	ids := make([]uuid.UUID, len(p.keys))
	for i, k := range p.keys {
		ids[i] = derivedID(seed, k)
	}
	return ids
}

// beginAdded begins a load for each arrival that a later state has added as one, and returns the others.
func (in appendIntake) beginAdded(ctx context.Context, arrivals []*arrival, rows *rowFile) ([]*arrival, error) {
	if in.Plan.ID == "" || in.empty {
		return arrivals, nil
	}
	probes, err := idSeeder(in).probes(slices.DeleteFunc(slices.Clone(arrivals), func(a *arrival) bool { return a.load != nil }), rows)
	if err != nil {
		return nil, err
	}
	for _, p := range probes {
		seed := idSeeder(in).seeds(p.arrival)[0]
		_, at, err := in.LookByID(ctx, p.ids(seed), nil)
		if err != nil {
			return nil, err
		}
		if slices.Max(at) >= 0 && seed != p.Current.Seed {
			in.begin(p.arrival)
		}
	}
	return slices.DeleteFunc(arrivals, func(a *arrival) bool { return a.isNew }), nil
}

// lost reports whether the destination has none of the first rows that an earlier load of the arrival added.
// The audit cannot tell, since the log has no entries of a load that another has followed, or that another transfer made.
func (in idSeeder) lost(ctx context.Context, a *arrival, l *loads.Load, rows *rowFile) (bool, error) {
	if l.Seed == uuid.Nil || a.passed < 2 { // a person may have deleted one row
		return false, nil
	}
	probes, err := in.probes([]*arrival{a}, rows)
	if err != nil {
		return false, err
	}
	_, at, err := in.LookByID(ctx, probes[0].ids(l.Seed), nil)
	return err == nil && slices.Max(at) < 0, err
}

// seedIDs gives each new load its seed, and finds out whether it has been added under a state that is gone.
func (in idSeeder) seedIDs(ctx context.Context, arrivals []*arrival, rows *rowFile, hadOwn bool) error {
	if in.assigned() && !hadOwn {
		return in.refuseRepeats(ctx, arrivals, rows)
	}
	if in.Plan.ID == "" {
		return nil
	}
	arrivals = slices.DeleteFunc(slices.Clone(arrivals), func(a *arrival) bool { return a.load.Seed != uuid.Nil })
	for _, a := range arrivals {
		seeds := in.seeds(a)
		a.load.Seed, a.changed = seeds[len(seeds)-1], append(a.changed, a.load)
	}
	if in.empty {
		return nil
	}
	probes, err := in.probes(arrivals, rows)
	for i := 0; i < len(probes) && err == nil; i++ {
		err = in.probe(ctx, probes[i], hadOwn)
	}
	return err
}

func (in idSeeder) probes(arrivals []*arrival, rows *rowFile) (probes []*probe, _ error) {
	plain, wanted := in.Plan.Plain(), map[int]*probe{}
	for _, a := range arrivals {
		p := &probe{arrival: a, rows: data.NewBatch(len(plain))}
		for n := range min(a.passed, probeRows) {
			wanted[a.first+n] = p
		}
		if a.passed > 0 {
			probes = append(probes, p)
		}
	}
	for row, err := range rows.rows(func(n int) bool { return wanted[n] != nil }) {
		if err != nil {
			return nil, err
		}
		p, values := wanted[row.Number], make([]data.Value, len(plain))
		for i, c := range plain {
			values[i] = row.Values[c]
		}
		p.keys = append(p.keys, row.Key)
		p.rows.Append(row.Origin, values)
		delete(wanted, row.Number)
		if len(wanted) == 0 {
			break
		}
	}
	return probes, nil
}

func (in idSeeder) probe(ctx context.Context, p *probe, hadOwn bool) error {
	l := p.load
	columns := in.load.Schema.Project(in.Plan.Plain())
	unfound := data.Span(0, len(p.keys))
	for _, seed := range in.seeds(p.arrival) {
		held, at, err := in.LookByID(ctx, p.ids(seed), columns.Names())
		if err != nil {
			return err
		}
		if slices.Max(at) < 0 {
			continue
		}
		if l.Again {
			l.Seed = uuid.NewSHA1(seed, l.ID[:])
			return nil
		}
		alike := slices.ContainsFunc(unfound, func(i int) bool { return at[i] >= 0 && sameCells(p.rows.Row(i, nil), held.Row(at[i], nil)) })
		if !alike && !in.Resume {
			return in.stop("%s has been appended to %s before, with other values", p.what(), in.place()).WithFix(resumeOrFull)
		}
		l.Seed, l.Found = seed, true
		unfound = slices.DeleteFunc(unfound, func(i int) bool { return at[i] >= 0 })
		break
	}
	trustsState := hadOwn && !in.rewound && !l.Found
	if trustsState || l.Again || !p.isNew || in.Plan.Guarded && !hadOwn && !l.Found {
		return nil
	}
	// Rows that came with another version of the source have other ids. Those that repeat a row which was found do not count.
	unfound = slices.DeleteFunc(unfound, func(i int) bool { return l.Found && slices.Index(p.keys, p.keys[i]) != i })
	there, err := in.holdsAny(ctx, columns, p.rows.Take(unfound))
	if there {
		return in.stop("%s holds rows like those of %s, which this user added under a state that is gone", in.place(), p.what()).
			WithFix("set key (--key for copy); or run with --full to add every row again")
	}
	return err
}

func sameCells(row, held []data.Value) bool {
	return slices.EqualFunc(row, held[:len(row)], func(v, held data.Value) bool { return v.Kind() == data.Unset || v.Equal(held) })
}

// searchable returns a few columns that all the rows can be looked for by.
func searchable(columns data.Schema, rows *data.Batch) (by []int) {
	const longest = 400 // of a value that is searched for
	for c, f := range columns {
		usable := f.Kind != data.Bytes && f.Kind != data.Float && (f.Kind != data.Text || f.Choices == nil)
		for i := range rows.Len() {
			v := rows.Cols[c].At(i)
			usable = usable && !v.Absent() && len(v.Raw()) <= longest
		}
		if usable && len(by) < 3 {
			by = append(by, c)
		}
	}
	return by
}

// holdsAny reports whether the connection's user has created a row with the values of one of those.
func (in idSeeder) holdsAny(ctx context.Context, columns data.Schema, rows *data.Batch) (bool, error) {
	by := searchable(columns, rows)
	if by == nil || rows.Len() == 0 {
		return false, nil
	}
	found, err := in.Destination.Find(ctx, columns.Project(by).Names(), rows.Project(by), append(columns.Names(), endpoint.CreatedByUs))
	for i, k := range found.Keys {
		if held := found.Rows.Row(i, nil); held[len(columns)].Bool() && sameCells(rows.Row(k, nil), held) {
			return true, err
		}
	}
	return false, err
}

// Receipts implements [write.Appender].
func (in appendIntake) Receipts(p *write.Batch) (receipts []endpoint.Receipt) {
	if in.ledger == nil {
		return nil
	}
	var last *loads.Load
	for i, origin := range p.Rows.Origins {
		if i == 0 || origin.File != p.Rows.Origins[i-1].File {
			if l := in.loadOf(origin.File); l != last {
				last, receipts = l, append(receipts, endpoint.Receipt{Book: l.ID})
			}
		}
		receipt := &receipts[len(receipts)-1]
		receipt.Keys = loads.AppendKey(receipt.Keys, p.States[i].Key)
	}
	return receipts
}

// ID implements [write.Appender].
func (in appendIntake) ID(origin data.Origin, key data.Key) uuid.UUID {
	return derivedID(in.loadOf(origin.File).Seed, key)
}

// MayBeThere implements [write.Appender].
func (in appendIntake) MayBeThere() bool { return in.found }
