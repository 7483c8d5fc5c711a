package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"
)

const pollInterval = 50 * time.Millisecond

// lock returns the lock of that name. Any user can take one that another has created.
func (f *Folder) lock(names ...string) *flock.Flock {
	path := filepath.Join(f.dir, fmt.Sprintf("%x.lock", xxh3.HashString(fmt.Sprintf("%q", names))))
	if created, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o444); err == nil {
		_ = created.Chmod(0o444) // whatever the umask; if it fails, other users are told
		created.Close()
	}
	return flock.New(path, flock.SetFlag(os.O_RDONLY))
}

// TryHold takes a table for a holder, unless another has it. One holder may take it
// in any number of processes. The system lets go for a process that dies.
func (f *Folder) TryHold(ctx context.Context, table, holder string) (release func(), held bool, err error) {
	turn, all, own := f.lock(table, "turn"), f.lock(table), f.lock(table, "holder", holder)
	if _, err := turn.TryLockContext(ctx, pollInterval); err != nil {
		return nil, false, err
	}
	defer turn.Close()
	alone, err := isFree(own)
	held = !alone
	if err == nil && alone {
		held, err = isFree(all)
	}
	if err != nil || !held {
		return nil, false, err
	}
	release = func() {
		all.Close()
		own.Close()
	}
	if err := errors.Join(own.RLock(), all.RLock()); err != nil {
		release()
		return nil, false, err
	}
	return release, true, nil
}

func isFree(l *flock.Flock) (bool, error) {
	defer l.Close()
	return l.TryLock()
}
