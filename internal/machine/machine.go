// Package machine keeps what all the runs on one machine share, whatever their
// states and users: who is loading a table, and the generation of each state.
//
// None of it is needed to be right after a restart of the machine.
package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A Folder is where the machine keeps it.
type Folder struct {
	dir string
	id  uuid.UUID
}

// Variable names another folder, such as one that containers share.
const Variable = "SLUICE_RUNS"

// Default returns the folder. It does not follow TMPDIR, which differs from user to user.
func Default() string {
	if dir := os.Getenv(Variable); dir != "" {
		return dir
	}
	if runtime.GOOS == "windows" {
		return filepath.Join(cmp.Or(os.Getenv("ProgramData"), os.TempDir()), "sluice", "runs")
	}
	return "/tmp/sluice-runs"
}

// Open returns the folder, which it creates if need be.
func Open(dir string) (*Folder, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return nil, err
		}
		_ = os.Chmod(dir, 0o777|fs.ModeSticky) // if it fails, another user has made the folder
	}
	host, err := os.Hostname()
	return &Folder{dir: dir, id: uuid.NewSHA1(uuid.NameSpaceDNS, []byte(host))}, err
}

// ID tells the machine from others that share a state with it.
func (f *Folder) ID() uuid.UUID { return f.id }

// path has the user in it, since nobody may replace another's file.
func (f *Folder) path(book uuid.UUID) string {
	return filepath.Join(f.dir, fmt.Sprintf("%s-%d", book, os.Getuid()))
}

// Records implements [endpoint.Ledger], for books of one record that is named as its book.
func (f *Folder) Records(_ context.Context, book uuid.UUID, visit func(endpoint.Record) error) error {
	value, err := os.ReadFile(f.path(book))
	if err != nil {
		return nil // there is no record to go by
	}
	return visit(endpoint.Record{Book: book, Name: book, Value: string(value)})
}

// Amend implements [endpoint.Ledger].
func (f *Folder) Amend(_ context.Context, a endpoint.Amendment) error {
	for _, r := range a.Put {
		if err := f.put(r); err != nil {
			os.Remove(f.path(r.Book))
			return fault.Invalidf(fault.Pos{}, "cannot write to %s: %v", f.dir, err)
		}
	}
	return nil
}

func (f *Folder) put(r endpoint.Record) error {
	draft, err := os.CreateTemp(f.dir, "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(r.Value)
	// After a power cut, the earlier token would pass for a restored state.
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), f.path(r.Book))
}
