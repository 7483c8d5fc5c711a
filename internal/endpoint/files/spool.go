package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

const (
	defaultChunkRows = 100_000
	// maxChunkBytes ends a chunk early, since its rows are gathered in memory.
	maxChunkBytes = 256 << 20
	// A chunk is named as chunk-1798785439000123-1a2b3c4d.csv: a number that
	// rises, and its producer's tag.
	chunkPrefix = "chunk-"
	chunkDigits = 16
)

// chunkNumber returns the number in the name of a chunk, or 0 for any other file.
func chunkNumber(file string) int64 {
	rest, isChunk := strings.CutPrefix(path.Base(file), chunkPrefix)
	digits, _, tagged := strings.Cut(rest, "-")
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil && isChunk && tagged && len(digits) == chunkDigits {
		return n
	}
	return 0
}

// A spool is a folder in which each write becomes one chunk.
type spool struct {
	target
	extension string
	rows      int
	full      bool
}

func newSpool(t target, format string, f File) *spool {
	if t.gzip {
		format += ".gz"
	}
	return &spool{target: t, extension: format, rows: cmp.Or(f.ChunkRows, defaultChunkRows), full: f.Full}
}

func (s *spool) Describe() endpoint.Description {
	return endpoint.Description{
		Place: endpoint.Place{Store: s.store.Address(strings.TrimSuffix(s.path, "/"))},
		Modes: []endpoint.Mode{endpoint.Append, endpoint.Upsert},
	}
}

func (s *spool) Features() endpoint.Features {
	return endpoint.Features{Finder: s, Register: s}
}

// Empty goes by the ledgers, so that taking the chunks away does not bring them back.
func (s *spool) Empty(ctx context.Context) (bool, error) {
	ledgers, err := s.store.Glob(ctx, ledgerPath(s.path, "*"))
	return len(ledgers) == 0, err
}

func (s *spool) Find(context.Context, []string, *data.Batch, []string) (endpoint.Matches, error) {
	return endpoint.Matches{}, fmt.Errorf("a folder of chunks cannot be searched: %w", errors.ErrUnsupported)
}

func (s *spool) Open(ctx context.Context, l endpoint.Load) (endpoint.Sink, error) {
	ledger, err := openLedger(ctx, s.store, s.path, l)
	if err != nil {
		return nil, err
	}
	// Another producer's clock may be ahead of ours.
	chunks, err := s.store.Glob(ctx, path.Join(s.path, chunkPrefix+"*"))
	for _, c := range chunks {
		ledger.Number = max(ledger.Number, chunkNumber(c.Path))
	}
	sink := &spoolSink{spool: s, load: l, ledger: ledger, route: inOrder(s.rows, maxChunkBytes)}
	sink.route.Drafts = true
	if l.Mode == endpoint.Upsert && !s.full {
		sink.earlier = ledger.Sent
	}
	return sink, err
}

// A spoolSink publishes no write twice. An append's writes are known by their
// tokens. Those of a load with a key are known by their content: no key comes
// twice in a load, so a chunk that equals one of the last load's has nothing new to say.
type spoolSink struct {
	*spool
	load   endpoint.Load
	ledger *ledger
	route  endpoint.Route
	// earlier has the chunks of the last load with a key, and current those of this one.
	earlier, current []uuid.UUID
}

func (s *spoolSink) Route(endpoint.Op) endpoint.Route { return s.route }
func (s *spoolSink) Deferred() bool                   { return false }

func (s *spoolSink) Deduper() endpoint.Deduper { return s }
func (s *spoolSink) Close() error              { return nil }

func (s *spoolSink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	if w.Op != endpoint.Merge {
		return endpoint.Result{}, fault.Invalidf(fault.Pos{}, "a folder of chunks cannot carry deletes").WithFix("remove deletes from the transfer")
	}
	created := endpoint.Result{Created: w.Rows.Len()}
	if s.load.Mode == endpoint.Append {
		if landed, _, err := s.Landed(ctx, w.Token); landed || err != nil {
			return created, err
		}
		return created, s.publish(ctx, w, append(slices.Clip(s.ledger.Sent), w.Token))
	}
	id := s.fingerprint(w.Rows)
	s.current = append(s.current, id)
	if slices.Contains(s.earlier, id) {
		return endpoint.Result{Unchanged: w.Rows.Len()}, nil
	}
	return created, s.publish(ctx, w, s.current)
}

func (s *spoolSink) fingerprint(rows *data.Batch) uuid.UUID {
	hash, buf := xxh3.New(), fmt.Appendf(nil, "%q %q %q", s.extension, s.options.Delimiter, s.load.Schema.Names())
	for c := range rows.Cols {
		for i := range rows.Len() {
			buf = data.AppendValue(buf, rows.Cols[c].At(i))
		}
		hash.Write(buf)
		buf = buf[:0]
	}
	return hash.Sum128().Bytes()
}

// publish adds a chunk. sent is what the ledger lists from then on, ending with this chunk.
func (s *spoolSink) publish(ctx context.Context, write endpoint.Write, sent []uuid.UUID) error {
	// Going by the clock keeps names fresh even if the whole folder is removed.
	number := max(time.Now().UnixMicro(), s.ledger.Number+1)
	name := fmt.Sprintf("%s%0*d-%s.%s", chunkPrefix, chunkDigits, number, tagOf(s.load), s.extension)
	draft, w, err := s.create(ctx, path.Join(s.path, name), s.load)
	if err != nil {
		return err
	}
	defer w.Close()
	var receipt string
	err = w.Write(write.Rows)
	if err == nil {
		err = w.Finish()
	}
	if err == nil {
		receipt, err = draft.Finish()
	}
	if err == nil && write.Cleared != nil {
		err = write.Cleared()
	}
	if err != nil {
		draft.Discard()
		return err
	}
	return s.ledger.add(ctx, entries{Number: number, Sent: sent, Pending: &pending{Name: name, Receipt: receipt}})
}

func (s *spoolSink) Commit(ctx context.Context) ([]string, error) {
	if s.load.Mode == endpoint.Upsert && len(s.current) > 0 {
		s.ledger.Sent = s.current
	}
	return nil, s.ledger.save(ctx)
}

// Landed implements [endpoint.Deduper].
func (s *spoolSink) Landed(ctx context.Context, token uuid.UUID) (bool, []int, error) {
	err := s.ledger.settle(ctx)
	return slices.Contains(s.ledger.Sent, token), nil, err
}

// Forget implements [endpoint.Deduper].
func (s *spoolSink) Forget(ctx context.Context) error {
	s.ledger.Sent = nil
	return s.ledger.save(ctx)
}
