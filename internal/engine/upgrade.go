package engine

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/loads"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/state"
)

// Version 2 of the state kept appends in the history, files in a table of their
// own, and the rows of both in the log. They are copied to the book of loads,
// and stay where they are in case the destination is restored to before that.

// An upgrader does that copying.
type upgrader struct{ *intake }

// An oldLoad is an append as version 2 kept it.
type oldLoad struct {
	Source loads.Content
	Run    string `json:",omitempty"`
	Clean  bool
}

var upgradesBook = uuid.MustParse("5d1c6f0e-7c0b-4b53-9f55-757067726431")

// oldID returns the id of a load whose rows have that tag in the log.
func (in upgrader) oldID(tag uint64, name string) uuid.UUID {
	id := uuid.NewSHA1(in.book.Stream, []byte(name))
	le.PutUint64(id[:], tag)
	return id
}

// upgrade adds what version 2 kept to the book, unless this shard has done so.
func (in upgrader) upgrade(ctx context.Context) error {
	old, err := in.oldSources(ctx)
	if in.Once != nil {
		old, err = in.oldFiles(ctx)
	}
	if err != nil || old == nil {
		return err
	}
	name, done := uuid.NewSHA1(in.load.Owner, strconv.AppendBool(nil, in.Once != nil)), false
	err = in.records.Records(ctx, upgradesBook, func(record endpoint.Record) error {
		done = done || record.Name == name
		return nil
	})
	if err != nil || done {
		return err
	}
	landed, err := in.copyOldRows(ctx, old)
	if err != nil {
		return err
	}
	var added []*loads.Load
	for _, l := range old {
		l.Added = l.Stage != loads.Started && (l.Source.Rows > 0 || in.Once != nil) || landed[l.Tag()]
		l.Clean, l.Joined = l.Stage == loads.Done, true
		l.Forgotten = l.Forgotten || l.Append && l.Clean && in.Once != nil && !landed[l.Tag()]
		switch known := in.book.Find(l.File.Name, l.ID); {
		case known == nil:
			added = append(added, in.book.Adopt(l))
		case !known.Joined && known.Revision == 0: // another shard came first
			known.Stage, known.Joined, added = l.Stage, true, append(added, known)
		}
	}
	if err := in.book.Save(ctx, added...); err != nil {
		return err
	}
	return in.records.Amend(ctx, endpoint.Amendment{Put: []endpoint.Record{{Book: upgradesBook, Name: name, Value: "2"}}})
}

func (in upgrader) oldSources(ctx context.Context) (old []*loads.Load, _ error) {
	var h history
	if err := in.State.Fact(ctx, historyFact, &h); err != nil || h.Load == nil {
		return nil, err
	}
	for i, was := range append(h.Past, *h.Load) {
		name := fmt.Sprint(h.Generation, i, was.Source)
		l := &loads.Load{ID: in.oldID(1, name), Run: was.Run, Append: true, Source: was.Source}
		if was.Clean {
			l.Stage = loads.Done
		}
		if i < len(h.Past) {
			l.ID, l.Forgotten = in.oldID(xxh3.HashString(name), name), true
		}
		old = append(old, l)
	}
	return old, nil
}

func (in upgrader) oldFiles(ctx context.Context) (old []*loads.Load, _ error) {
	files, err := in.State.Files(ctx)
	first := in.Once[0]
	folder := strings.TrimSuffix(first.Origin, first.Name)
	stages := map[state.Stage]loads.Stage{state.TakenWithRejects: loads.HasRejects, state.Taken: loads.Done}
	for _, f := range files {
		size, _, _ := strings.Cut(f.Version, "@")
		l := &loads.Load{
			ID: in.oldID(xxh3.HashString(f.Name), f.Name), Run: f.Run, Append: in.appending(), Stage: stages[f.Stage],
			File: loads.File{Name: strings.TrimPrefix(f.Name, folder), Label: f.Name, Stamp: f.Version},
		}
		l.File.Size, _ = strconv.ParseInt(size, 10, 64) // a blob's version does not tell
		old = append(old, l)
	}
	return old, err
}

// isOldVersion reports whether version 2, which kept no digest, has taken this version of a file.
// Where an append has no rows to compare, or not all, a file of the same size is taken to have been touched.
func isOldVersion(l *loads.Load, f *File) bool {
	return l.File.Digest == "" && (l.File.Stamp == f.Version || l.File.Size == f.Size && (l.Forgotten || f.Chunk || l.Stage == loads.Started))
}

// copyOldRows gives a ledger that lists rows those of the log. It returns the tags that the log has.
func (in upgrader) copyOldRows(ctx context.Context, old []*loads.Load) (landed map[uint64]bool, err error) {
	const recordKeys = 1 << 16
	landed = map[uint64]bool{}
	if !in.appending() {
		return landed, nil
	}
	books, keys := map[uint64]uuid.UUID{}, map[uint64][]byte{}
	for _, l := range old {
		books[l.Tag()] = l.ID
	}
	flush := func(tag uint64) error {
		record := endpoint.Record{
			Book: books[tag], Name: uuid.NewSHA1(in.load.Owner, fmt.Append(nil, tag, xxh3.Hash(keys[tag]))),
			Value: base64.StdEncoding.EncodeToString(keys[tag]),
		}
		delete(keys, tag)
		return in.records.Amend(ctx, endpoint.Amendment{Put: []endpoint.Record{record}})
	}
	err = mirror.Open(in.State).Replay(ctx, func(_ int, e *mirror.Entry) error {
		landed[e.Hash] = true
		if _, wanted := books[e.Hash]; !wanted || !in.listsRows() || e.Standing != mirror.Known {
			return nil
		}
		keys[e.Hash] = loads.AppendKey(keys[e.Hash], e.Key)
		if len(keys[e.Hash]) < recordKeys*endpoint.KeySize {
			return nil
		}
		return flush(e.Hash)
	})
	for tag := range keys {
		if err == nil {
			err = flush(tag)
		}
	}
	return landed, err
}
