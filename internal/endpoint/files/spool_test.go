package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
)

func (f folder) openSink(file File, l endpoint.Load) endpoint.Sink {
	f.Helper()
	d, err := NewDestination(file, nil)
	f.must(err)
	l.Schema = data.Schema{{Name: "id", Type: data.Type{Kind: data.Text}}}
	sink, err := d.Open(f.Context(), l)
	f.must(err)
	return sink
}

func write(ids ...string) endpoint.Write {
	rows := data.NewBatch(1)
	for _, id := range ids {
		rows.Append(data.Origin{}, []data.Value{data.TextValue(id)})
	}
	return endpoint.Write{Rows: rows, Token: uuid.New()}
}

// values returns the first column of the files, in order.
func (f folder) values(pattern string) string {
	f.Helper()
	if f.list(pattern, false) == nil {
		return ""
	}
	rows, err := read(f.Context(), f.file(pattern))
	f.must(err)
	var values []string
	for i := range rows.Len() {
		values = append(values, rows.Cols[0].At(i).String())
	}
	return strings.Join(values, " ")
}

// take reads the chunks and removes them, as a loader that tidies up would.
func (f folder) take() (values string, names []string) {
	f.Helper()
	values, names = f.values("spool/"), f.list("spool/", true)
	for _, name := range names {
		container, path, _ := strings.Cut(strings.TrimPrefix(f.file(name).Path, "azblob://"), "/")
		if storage.IsLocal(f.location) {
			f.must(os.Remove(f.file(name).Path))
			continue
		}
		client, err := blob.NewClientFromConnectionString(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), container, path, nil)
		f.must(err)
		_, err = client.Delete(f.Context(), nil)
		f.must(err)
	}
	return values, names
}

var errKilled = errors.New("killed")

// A mortal is a spool whose process dies at one of the steps of publishing:
// from then on, nothing that it asks of the store is done.
type mortal struct {
	folder
	storage.Store
	stepsLeft int // negative for one that lives
	dead      bool
}

func (m *mortal) Destination(context.Context, string) (endpoint.Destination, error) {
	file := m.file("spool/")
	file.ChunkRows = 2
	d, err := NewDestination(file, nil)
	m.must(err)
	s := d.(*spool)
	m.Store, s.store = s.store, m
	return s, nil
}

func (m *mortal) Features() endpoint.StoreFeatures {
	return endpoint.StoreFeatures{}
}

func (m *mortal) step() error {
	m.dead = m.dead || m.stepsLeft == 0
	if m.dead {
		return errKilled
	}
	m.stepsLeft--
	return nil
}

func (m *mortal) Publish(ctx context.Context, path, receipt string, replace bool) error {
	if err := m.step(); err != nil {
		return err
	}
	if err := m.Store.Publish(ctx, path, receipt, replace); err != nil {
		return err
	}
	return m.step()
}

func TestAKilledProducerNeitherLosesNorRepeatsARow(t *testing.T) {
	rows := endpointtest.Rows{{"id"}, {"a"}, {"b"}, {"c"}, {"d"}, {"e"}}
	for name, transfer := range map[string]job.Transfer{
		"append": {Mode: endpoint.Append},
		"key":    {Key: []string{"id"}},
		"mirror": {Key: []string{"id"}, Mirror: new(true)},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(root folder) {
				for steps, died := 0, true; died; steps++ {
					f := folder{root.T, fmt.Sprint(root.location, "/", steps)}
					m := &mortal{folder: f, stepsLeft: steps}
					producer := endpointtest.NewLoader(f, m, "spool")
					_, err := producer.Run(f.Context(), rows, transfer, engine.Options{})
					died = m.dead
					if died != (err != nil) {
						f.Fatalf("after %d steps: %v", steps, err)
					}
					before, early := f.take()

					m.dead, m.stepsLeft = false, -1
					for range 2 {
						_, err = producer.Run(f.Context(), rows, transfer, engine.Options{})
						f.must(err)
					}
					after, late := f.take()
					if got := strings.TrimSpace(before + " " + after); got != "a b c d e" || !slices.IsSorted(append(early, late...)) {
						f.Fatalf("killed after %d steps: %q, then %q, in %v and %v", steps, before, after, early, late)
					}
					if drafts, _ := filepath.Glob(f.location + "/spool/.*.part"); drafts != nil {
						f.Errorf("drafts are left: %v", drafts)
					}
				}
			})
		})
	}
}

func TestAKeyedLoadPublishesWhatDiffersFromTheLast(t *testing.T) {
	f := onDisk(t)
	load := func(full bool, chunks ...string) string {
		file := f.file("spool/")
		file.Full = full
		sink := f.openSink(file, endpoint.Load{Mode: endpoint.Upsert})
		defer sink.Close()
		for _, id := range chunks {
			_, err := sink.Write(t.Context(), write(id))
			f.must(err)
		}
		_, err := sink.Commit(t.Context())
		f.must(err)
		values, _ := f.take()
		return values
	}
	got := []string{load(false, "a", "b"), load(false, "a", "b"), load(false, "A", "b"), load(false, "a", "b"), load(true, "a", "b")}
	if want := []string{"a b", "", "A", "a", "a b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProducersShareAFolder(t *testing.T) {
	everywhere(t, func(f folder) {
		f.put("spool/chunk-9000000000000000-clockfwd.csv", "id\nahead\n")
		first := f.openSink(f.file("spool/"), endpoint.Load{Mode: endpoint.Append, Owner: uuid.MustParse("11111111-0000-0000-0000-000000000000")})
		second := f.openSink(f.file("spool/"), endpoint.Load{Mode: endpoint.Append, Owner: uuid.MustParse("22222222-0000-0000-0000-000000000000")})
		again := write("d")
		for i, w := range []endpoint.Write{write("a"), write("b"), write("c"), again, write("e"), again} {
			_, err := []endpoint.Sink{first, second}[i%2].Write(f.Context(), w)
			f.must(err)
		}
		if got := f.values("spool/*.csv"); got != "ahead a b c d e" {
			f.Errorf("the spool holds %q", got)
		}
	})
}

func (*mortal) Close() error { return nil }

func TestAChunkAppearsOnlyOnceItsWriteIsCleared(t *testing.T) {
	f := onDisk(t)
	sink := f.openSink(f.file("spool/"), endpoint.Load{Mode: endpoint.Append, Owner: uuid.New()})
	w := write("a")
	w.Cleared = func() error { return errKilled }
	_, err := sink.Write(t.Context(), w)
	landed, _, _ := sink.Deduper().Landed(t.Context(), w.Token)
	if !errors.Is(err, errKilled) || landed || f.values("spool/") != "" {
		t.Fatalf("a write that was not cleared gave %v, and left %q", err, f.values("spool/"))
	}
	w.Cleared = func() error {
		if early := f.values("spool/"); early != "" {
			t.Errorf("%q appeared too soon", early)
		}
		return nil
	}
	if _, err := sink.Write(t.Context(), w); err != nil || f.values("spool/") != "a" {
		t.Errorf("once cleared, it gave %v and left %q", err, f.values("spool/"))
	}
}
