package loads

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// loadsBook lists the loads of a table. The rows of each are a book of their own, under its id.
var loadsBook = uuid.MustParse("5d1c6f0e-7c0b-4b53-9f55-6c6f61647331")

// A Book is the loads of one table, as one shard of one transfer sees them.
type Book struct {
	ledger endpoint.Ledger
	Reader
	// byFile has them oldest first. Those of whole sources are under the empty name.
	byFile   map[string][]*Load
	last     int
	covering []*Load
}

// A Reader is who opens a Book.
type Reader struct {
	Author
	Shard data.Shard
	// Siblings are the job's other transfers, whose loads are never this one's.
	Siblings []string
}

// Open reads a table's loads.
func Open(ctx context.Context, ledger endpoint.Ledger, r Reader) (*Book, error) {
	parts := map[uuid.UUID]map[uuid.UUID]*Load{}
	err := ledger.Records(ctx, loadsBook, func(record endpoint.Record) error {
		l := new(Load)
		if err := json.Unmarshal([]byte(record.Value), l); err != nil {
			return fmt.Errorf("the ledger's record %s cannot be read: %w", record.Name, err)
		}
		if parts[l.ID] == nil {
			parts[l.ID] = map[uuid.UUID]*Load{}
		}
		parts[l.ID][record.Name] = l
		return nil
	})
	b := &Book{ledger: ledger, Reader: r, byFile: map[string][]*Load{}}
	for _, of := range parts {
		b.add(join(of, r.Shard))
	}
	for _, loads := range b.byFile {
		slices.SortFunc(loads, func(x, y *Load) int { return cmp.Or(x.Number-y.Number, x.Began.Compare(y.Began)) })
	}
	return b, err
}

func (b *Book) add(l *Load) {
	b.byFile[l.File.Name] = append(b.byFile[l.File.Name], l)
	b.last = max(b.last, l.Number)
	if l.Covers && b.IsOwn(l) {
		b.covering = append(b.covering, l)
	}
}

// join makes one load of the records that its shards have stored.
func join(parts map[uuid.UUID]*Load, shard data.Shard) *Load {
	all := slices.Collect(maps.Values(parts))
	l := *slices.MaxFunc(all, func(x, y *Load) int { return cmp.Or(x.Revision-y.Revision, int(x.Stage-y.Stage)) })
	l.records = slices.Collect(maps.Keys(parts))
	l.Shard = shard
	if l.Stage == Void {
		return &l
	}
	l.Stage = Started
	stages := map[int][]Stage{} // by the count of shards
	for _, part := range all {
		l.Joined = l.Joined || part.Shard == shard || part.Shard.Count != shard.Count
		l.Added, l.Found, l.Forgotten = l.Added || part.Added, l.Found || part.Found, l.Forgotten || part.Forgotten
		l.Covers = l.Covers || part.Covers
		if part.Revision != l.Revision {
			continue
		}
		stages[part.Shard.Count] = append(stages[part.Shard.Count], part.Stage)
		if part.Shard == shard {
			l.Stage = max(l.Stage, part.Stage)
		}
	}
	for count, reached := range stages {
		if len(reached) == count {
			l.Stage, l.Clean = max(l.Stage, slices.Min(reached)), l.Clean || slices.Min(reached) == Done
		}
	}
	return &l
}

// All returns every load that is not void, whoever made it.
func (b *Book) All() (loads []*Load) {
	for _, of := range b.byFile {
		loads = append(loads, of...)
	}
	return slices.DeleteFunc(loads, func(l *Load) bool { return l.Stage == Void })
}

func (b *Book) isSiblings(l *Load) bool {
	return l.By.Stream != b.Stream && l.By.Job == b.Job && slices.Contains(b.Siblings, l.By.Transfer)
}

// IsOwn reports whether the reader made a load, under this state or another.
func (b *Book) IsOwn(l *Load) bool {
	by := l.By
	if by.Stream == b.Stream {
		return true
	}
	sameName, sameSource, sameRules := by.Job == b.Job && by.Transfer == b.Transfer, by.Source == b.Source, by.Rules == b.Rules
	return !b.isSiblings(l) && (sameName && (sameSource || sameRules) || sameRules && (sameSource || l.File.Name != ""))
}

// HasOwn reports whether the reader has made any load.
func (b *Book) HasOwn() bool { return slices.ContainsFunc(b.All(), b.IsOwn) }

// A Lineage is the loads of one file, or of whole sources.
type Lineage struct {
	// Current is the reader's last, or nil. Own are all the reader's, oldest first.
	Current *Load
	Own     []*Load
	// Others are those of transfers that the job does not have.
	Others []*Load
}

// Lineage returns the loads of a file or, with no name, of whole sources.
func (b *Book) Lineage(file string) (line Lineage) {
	for _, l := range b.byFile[file] {
		switch {
		case l.Stage == Void, b.isSiblings(l):
		case !b.IsOwn(l):
			line.Others = append(line.Others, l)
		default:
			line.Own = append(line.Own, l)
			// A namesake at another site may be loading the same table.
			if line.Current == nil || line.Current.By.Stream != b.Stream || l.By.Stream == b.Stream {
				line.Current = l
			}
		}
	}
	return line
}

// Begin returns a new load, which Save makes last. Shards that begin the same one give it the same id.
func (b *Book) Begin(run string, file File, source Content) *Load {
	var previous uuid.UUID
	for _, l := range b.byFile[file.Name] {
		if l.By.Stream == b.Stream {
			previous = l.ID
		}
	}
	id := uuid.NewSHA1(b.Stream, fmt.Appendf(nil, "%s %q %s %d", previous, file.Name, file.Digest, source))
	return b.Adopt(&Load{ID: id, Run: run, File: file, Source: source})
}

// Adopt makes a load that is not in the book its latest, and the reader's.
func (b *Book) Adopt(l *Load) *Load {
	l.Number, l.By, l.Began, l.Shard = b.last+1, b.Author, time.Now().UTC().Truncate(time.Millisecond), b.Shard
	b.add(l)
	return l
}

// Revise starts another version of a load, as the reader's latest.
func (b *Book) Revise(l *Load) {
	b.last++
	l.Number, l.Revision, l.By, l.Stage, l.Clean = b.last, l.Revision+1, b.Author, Started, false
}

// Find returns the load with that id and file, or nil.
func (b *Book) Find(file string, id uuid.UUID) *Load {
	if i := slices.IndexFunc(b.byFile[file], func(l *Load) bool { return l.ID == id }); i >= 0 {
		return b.byFile[file][i]
	}
	return nil
}

// maxPast is how many sources before the last are recognised.
const maxPast = 10_000

// Save stores this shard's part in the loads, and drops the lists of rows that are no longer wanted.
func (b *Book) Save(ctx context.Context, loads ...*Load) error {
	var a endpoint.Amendment
	for _, l := range loads {
		encoded, err := json.Marshal(l)
		if err != nil {
			return err
		}
		name := uuid.NewSHA1(l.ID, []byte(l.Shard.String()))
		a.Put = append(a.Put, endpoint.Record{Book: loadsBook, Name: name, Value: string(encoded)})
		if (l.Forgotten || l.Stage == Void) && l.Append {
			a.Drop = append(a.Drop, l.ID)
		}
		if old := b.byFile[l.File.Name]; len(old) > maxPast+1 && b.IsOwn(old[0]) {
			a.Drop, b.byFile[l.File.Name] = append(a.Drop, old[0].ID), old[1:]
			for _, name := range old[0].records {
				a.Put = append(a.Put, endpoint.Record{Book: loadsBook, Name: name})
			}
		}
	}
	if a.Put == nil {
		return nil
	}
	// A record that was just put must not be put twice.
	slices.SortStableFunc(a.Put, func(x, y endpoint.Record) int { return bytes.Compare(x.Name[:], y.Name[:]) })
	a.Put = slices.CompactFunc(a.Put, func(x, y endpoint.Record) bool { return x.Name == y.Name })
	return b.ledger.Amend(ctx, a)
}

// Covering returns the reader's loads that stood for others when the book was opened.
func (b *Book) Covering() []*Load { return b.covering }

// Remove drops loads that were in the ledger when the book was opened, and whose rows are not listed.
func (b *Book) Remove(ctx context.Context, loads []*Load) error {
	var a endpoint.Amendment
	for _, l := range loads {
		b.byFile[l.File.Name] = slices.DeleteFunc(b.byFile[l.File.Name], func(other *Load) bool { return other == l })
		for _, name := range l.records {
			a.Put = append(a.Put, endpoint.Record{Book: loadsBook, Name: name})
		}
	}
	if a.Put == nil {
		return nil
	}
	return b.ledger.Amend(ctx, a)
}

// Landed calls visit with the key of each row that the ledger lists for a load.
func (b *Book) Landed(ctx context.Context, l *Load, visit func(data.Key) error) error {
	var keys []byte
	return b.ledger.Records(ctx, l.ID, func(r endpoint.Record) (err error) {
		keys, err = base64.StdEncoding.AppendDecode(keys[:0], []byte(r.Value))
		if err != nil || len(keys)%endpoint.KeySize != 0 {
			return fmt.Errorf("the ledger's record %s is damaged", r.Name)
		}
		for key := range slices.Chunk(keys, endpoint.KeySize) {
			if err := visit(data.Key{Hi: binary.LittleEndian.Uint64(key), Lo: binary.LittleEndian.Uint64(key[8:])}); err != nil {
				return err
			}
		}
		return nil
	})
}

// AppendKey spells a row's key for an [endpoint.Receipt].
func AppendKey(b []byte, k data.Key) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, k.Hi), k.Lo)
}
