package dialect

import (
	"context"
	"errors"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace/stall"
)

// ConnectTimeout allows for a cloud database that is waking up.
const ConnectTimeout = 30 * time.Second

// ParseURL parses a location, with an error that does not quote it.
func ParseURL(location string) (*url.URL, error) {
	u, err := url.Parse(location)
	if err != nil || u.Opaque != "" || misplacesPassword(u) {
		return nil, fault.Invalidf(fault.Pos{}, "the database's URL cannot be read").
			WithFix("write it as scheme://user:password@host:port/..., and percent-encode any of / ? # %% @ in the password")
	}
	return u, nil
}

// misplacesPassword reports whether part of one would show as the host, the database or the name of a setting.
func misplacesPassword(u *url.URL) bool {
	// An @ past the host is the end of a password that holds a /, a # or a ?.
	firstSetting, _, _ := strings.Cut(u.RawQuery, "=")
	return strings.Contains(u.Path+u.Fragment+firstSetting, "@") || fault.HasSecret(u.Host+u.Path)
}

// LockID returns the number under which loaders lock a name.
func LockID(name string) int64 { return int64(xxh3.HashString("sluice " + strings.ToLower(name))) }

// Try is [Writer.Try], given the statements that set a savepoint, keep what followed it, and undo that.
func Try(run func(sql string) error, f func() error, save, keep, undo string) error {
	if err := run(save); err != nil {
		return err
	}
	err := f()
	switch {
	case err == nil && keep == "":
		return nil
	case err == nil:
		return run(keep)
	case !fault.Is(err, fault.BadRow) && !fault.Is(err, fault.Invalid) || errors.Is(err, ErrRolledBack):
		return err // the transaction is over
	}
	if err := run(undo); err != nil {
		return err
	}
	return err
}

// Screen is [Writer.Screen]. It stages each doubtful column alone, for test to find its bad rows.
func Screen(ctx context.Context, tx Writer, rows Rows, doubtful func(Column) bool, test func(c Column, w string) ([]endpoint.Failure, error)) ([]endpoint.Failure, error) {
	var failed []endpoint.Failure
	bad := map[int]bool{}
	for i, c := range rows.Columns {
		if !doubtful(c) {
			continue
		}
		good := slices.DeleteFunc(slices.Clone(rows.Pick), func(row int) bool { return bad[row] })
		w, err := tx.Stage(ctx, Rows{rows.Columns[i : i+1], rows.Cells[i : i+1], good})
		if err != nil {
			return nil, err
		}
		refused, err := test(c, w)
		if err != nil {
			return nil, err
		}
		for _, f := range refused {
			bad[f.Row], fault.As(f.Err).Column = true, c.Name
		}
		failed = append(failed, refused...)
	}
	return failed, nil
}

// Mend repairs an index if it needs that and it was asked for, and ends the note on it to match.
func Mend(note, done string, needed, asked bool, repair func() error) (string, error) {
	switch {
	case needed && asked:
		if err := repair(); err != nil {
			return note, err
		}
		return note + "; " + done, nil
	case needed:
		return note + "; maintain: repair would mend it", nil
	case asked:
		return note + ", which needs no repair", nil
	}
	return note, nil
}

// Probe returns a [stall.Probe] that runs ask on a session of its own, which connect opens with no Watch.
func Probe[C Conn](connect func(context.Context) (C, error), ask func(context.Context, C) (stall.Report, error)) stall.Probe {
	return func(ctx context.Context) (r stall.Report, err error) {
		c, err := connect(ctx)
		if err == nil {
			defer c.Close()
			r, err = ask(ctx, c)
		}
		if refused := err != nil && ctx.Err() == nil && !IsLost(err); refused {
			return stall.Report{State: stall.Unknown}, nil
		}
		return r, err
	}
}

// LockWait returns the milliseconds after which the server is to give up a wait
// for a lock by itself. A Watch comes first where it can, since it names the holder.
func LockWait(s *stall.Server) int64 {
	return min((s.Timeout + time.Second).Milliseconds(), math.MaxInt32)
}
