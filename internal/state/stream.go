package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// A Claim asks for one shard of one transfer into one destination.
type Claim struct {
	Name
	Shard data.Shard
	// Reshard gives up on unfinished shards of another count, unless they are running.
	Reshard bool
	// Visit asks for the whole transfer without beginning a run of it, and so leaves its shards as they are.
	Visit bool
}

// A Stream is the state of a transfer, held by the one owner of a shard.
type Stream struct {
	tenure
	id      int64
	name    Name
	shard   data.Shard
	owner   uuid.UUID
	attempt int64
}

// sweep is which shards have finished, of the count last used.
type sweep struct{ Done []bool }

// Claim takes ownership, or fails with a Busy error.
func (s *Store) Claim(ctx context.Context, c Claim) (*Stream, error) {
	st := &Stream{tenure: tenure{store: s}, name: c.Name, shard: data.Shard{Index: c.Shard.Index, Count: c.Shard.Of()}}
	err := st.acquire(ctx, func(tx querier) (err error) {
		if st.id, err = c.find(tx); err != nil {
			return err
		}
		err = tx.QueryRow("UPDATE streams SET address = ?1, source = ?2, attempts = attempts + 1 WHERE id = ?3 RETURNING owner, attempts",
			c.Address, c.Source, st.id).Scan(&st.owner, &st.attempt)
		if err != nil {
			return err
		}
		if st.lease, err = st.take(tx, st.shard, c.Transfer); err != nil {
			return err
		}
		var sw sweep
		return st.change(tx, "sweep", &sw, func() error {
			if c.Visit {
				return st.checkIdle(tx, sw, c)
			}
			if !st.shard.Whole() { // a visitor may hold the whole
				if err := st.checkIdle(tx, sweep{Done: []bool{false}}, c); err != nil {
					return err
				}
			}
			if len(sw.Done) != st.shard.Count {
				if err := st.checkReshard(tx, sw, c); err != nil {
					return err
				}
				sw.Done = make([]bool, st.shard.Count)
			}
			sw.Done[st.shard.Index] = false
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return st, nil
}

// unowned returns a stream that covers every shard, and holds no lease.
func (s *Store) unowned() *Stream {
	return &Stream{tenure: tenure{store: s, lease: noLease{}, turn: make(chan struct{}, 1)}, shard: data.Shard{Count: 1}}
}

type noLease struct{}

func (noLease) confirm(querier, string) (bool, error) { return false, nil }
func (noLease) release(querier)                       {}

func (st *Stream) take(tx querier, shard data.Shard, transfer string) (lease, error) {
	l, err := st.store.owners.take(tx, st.id, shard)
	if err != nil || l != nil {
		return l, err
	}
	what := "transfer " + transfer
	if !shard.Whole() {
		what = fmt.Sprintf("shard %s of %s", shard, what)
	}
	return nil, &fault.Error{Class: fault.Busy, Msg: what + " is already running in another process", Fix: "wait for it to end"}
}

// checkIdle fails if a shard of another count has an owner.
func (st *Stream) checkIdle(tx querier, old sweep, c Claim) error {
	for i := 0; i < len(old.Done) && len(old.Done) != st.shard.Count; i++ {
		l, err := st.take(tx, data.Shard{Index: i, Count: len(old.Done)}, c.Transfer)
		if err != nil {
			return err
		}
		l.release(tx)
	}
	return nil
}

// checkReshard refuses a new count of shards while the old ones might still write.
func (st *Stream) checkReshard(tx querier, old sweep, c Claim) error {
	if err := st.checkIdle(tx, old, c); err != nil {
		return err
	}
	if i := slices.Index(old.Done, false); i >= 0 && len(old.Done) > 1 && !c.Reshard {
		return &fault.Error{
			Class: fault.Busy,
			Msg:   fmt.Sprintf("transfer %s was started in %d shards, and shard %d/%[2]d has not finished", c.Transfer, len(old.Done), i),
			Fix:   "finish the shards first, or start over with --full",
		}
	}
	return nil
}

// Contested reports whether another process can take the shard from an owner that is still alive.
func (st *Stream) Contested() bool { return st.store.shared }

// Confirm fails if another process has taken the shard over.
func (st *Stream) Confirm(ctx context.Context) error {
	return st.transact(ctx, func(querier) error { return nil })
}

// Restart begins another attempt, whose rejects replace those of this one.
func (st *Stream) Restart(ctx context.Context) error {
	return st.transact(ctx, func(tx querier) error {
		return tx.QueryRow("UPDATE streams SET attempts = attempts + 1 WHERE id = ?1 RETURNING attempts", st.id).Scan(&st.attempt)
	})
}

// Shard returns the shard that is owned.
func (st *Stream) Shard() data.Shard { return st.shard }

// Location says where the state is.
func (st *Stream) Location() string { return st.store.name }

// Attempt returns a number that rises with each claim.
func (st *Stream) Attempt() int64 { return st.attempt }

// Name returns whose the stream is.
func (st *Stream) Name() Name { return st.name }

// ID returns an id that the transfer keeps through renames, and that copies of the state share.
func (st *Stream) ID() uuid.UUID { return st.owner }

// Owner returns an id that is the same for every run of this shard, and for no other.
func (st *Stream) Owner() uuid.UUID { return uuid.NewSHA1(st.owner, []byte(st.shard.String())) }

// Dir returns a folder for working data.
func (st *Stream) Dir() string { return st.store.dir }

// Finish records that the shard has run to its end. retried reports whether it
// read the row of an earlier run's reject again, which closes that reject.
func (st *Stream) Finish(ctx context.Context, retried func(data.Reject) bool) error {
	return st.transact(ctx, func(tx querier) error {
		var sw sweep
		err := st.change(tx, "sweep", &sw, func() error {
			sw.Done[st.shard.Index] = true
			return nil
		})
		if err != nil {
			return err
		}
		return st.closeRejects(tx, retried, !slices.Contains(sw.Done, false))
	})
}

// Fact fills v with what is stored under the name, or with its zero value if nothing is.
func (st *Stream) Fact(ctx context.Context, name string, v any) error {
	return st.store.read(ctx, func(q querier) error {
		_, err := st.fact(q, name, v)
		return err
	})
}

func (st *Stream) fact(q querier, name string, v any) (stored []byte, err error) {
	reflect.ValueOf(v).Elem().SetZero()
	err = q.QueryRow("SELECT value FROM facts WHERE stream = ?1 AND name = ?2", st.id, name).Scan(&stored)
	if err == sql.ErrNoRows {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return stored, json.Unmarshal(stored, v)
}

// Forget says what a change of fact does to the log, for every shard.
type Forget int

// What to forget.
const (
	Nothing Forget = iota
	Settled        // writes in doubt may yet land, and are kept
	Everything
)

// Change fills v as Fact does, calls edit, and stores v, with no other process in between.
func (st *Stream) Change(ctx context.Context, name string, v any, edit func() (Forget, error)) error {
	return st.transact(ctx, func(tx querier) error {
		return st.change(tx, name, v, func() error {
			forget, err := edit()
			if err == nil && forget != Nothing {
				_, err = tx.Exec("DELETE FROM blocks WHERE stream = ?1 AND (?2 OR NOT pending)", st.id, forget == Everything)
			}
			return err
		})
	})
}

// SetFact stores v under the name.
func (st *Stream) SetFact(ctx context.Context, name string, v any) error {
	encoded, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return st.exec(ctx, setFact, st.id, name, string(encoded))
}

const setFact = `INSERT INTO facts (stream, name, value) VALUES (?1, ?2, ?3)
	ON CONFLICT (stream, name) DO UPDATE SET value = excluded.value`

func (st *Stream) change(tx querier, name string, v any, edit func() error) error {
	if err := tx.lock(fmt.Sprint("stream ", st.id)); err != nil {
		return err
	}
	before, err := st.fact(tx, name, v)
	if err == nil {
		err = edit()
	}
	if err != nil {
		return err
	}
	after, err := json.Marshal(v)
	if err != nil || slices.Equal(before, after) {
		return err
	}
	_, err = tx.Exec(setFact, st.id, name, string(after))
	return err
}
