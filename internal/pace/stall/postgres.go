package stall

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
)

// WatchPostgres has each session of config watched, with its notices going to ctx.
func (s *Server) WatchPostgres(ctx context.Context, config *pgconn.Config) {
	plain := config.Copy()
	config.DialFunc = func(dialing context.Context, network, address string) (net.Conn, error) {
		return s.Watch(ctx).DialContext(dialing, network, address)
	}
	config.AfterConnect = func(ctx context.Context, pg *pgconn.PgConn) error {
		result := pg.ExecParams(ctx, "SELECT pg_backend_pid(), "+startTime, nil, nil, nil, nil).Read()
		if result.Err != nil {
			return result.Err
		}
		b := backend{config: plain, pid: result.Rows[0][0], started: result.Rows[0][1], local: isLocal(pg.Conn().RemoteAddr())}
		// A pooler gives a number of its own, and may send each transaction to another backend.
		b.pooled = string(b.pid) != strconv.FormatUint(uint64(pg.PID()), 10)
		OfPostgres(pg).SignedIn(b.probe)
		return nil
	}
}

// OfPostgres returns the Watch of a session whose config is watched.
func OfPostgres(pg *pgconn.PgConn) *Watch {
	conn := pg.Conn()
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return conn.(*socket).watch
}

// A backend is the server's process for one session.
type backend struct {
	config        *pgconn.Config
	pid, started  []byte
	local, pooled bool
}

const (
	// startTime tells one server from another behind the same address.
	startTime = "extract(epoch FROM pg_postmaster_start_time())::text"

	// A user may see all of this for its own sessions.
	activityQuery = `
		SELECT ` + startTime + ` = $2, a.pid, a.wait_event_type, a.wait_event,
			(SELECT 'session ' || h.pid || coalesce(' (' || nullif(h.application_name, '') || ')', '')
				FROM pg_stat_activity h WHERE h.pid = ANY (pg_blocking_pids(a.pid)) ORDER BY h.xact_start, h.pid LIMIT 1)
		FROM (SELECT) one LEFT JOIN pg_stat_activity a ON a.pid = $1::int`
)

func (b backend) probe(ctx context.Context) (Report, error) {
	row, err := b.activity(ctx)
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		return Report{State: Unknown}, nil
	}
	if err != nil {
		return Report{}, err
	}
	sameServer, exists, waitType, wait, holder := string(row[0]) == "t", row[1] != nil, string(row[2]), string(row[3]), string(row[4])
	switch {
	case b.pooled || !sameServer:
		return Report{State: Unknown}, nil
	case !exists || waitType == "Client" || b.frozen():
		return Report{State: Silent}, nil
	case waitType == "Lock" || waitType == "BufferPin":
		return Report{Locked, holder}, nil
	case wait == "SyncRep":
		return Report{Locked, "a standby that has not confirmed the commit"}, nil
	}
	return Report{State: Working}, nil
}

func (b backend) activity(ctx context.Context) ([][]byte, error) {
	pg, err := pgconn.ConnectConfig(ctx, b.config)
	if err != nil {
		return nil, err
	}
	defer pg.Close(ctx)
	result := pg.ExecParams(ctx, activityQuery, [][]byte{b.pid, b.started}, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, result.Err
	}
	return result.Rows[0], nil
}

// frozen reports whether the process has been stopped. The server goes on
// showing what it did last, so only its own machine can tell, and only Linux does.
func (b backend) frozen() bool {
	if !b.local {
		return false
	}
	pid, err := strconv.Atoi(string(b.pid))
	if err != nil {
		return false
	}
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat") // with no such file, nothing is known
	_, state, _ := bytes.Cut(stat, []byte(" (postgres) "))
	return len(state) > 0 && (state[0] == 'T' || state[0] == 't')
}

func isLocal(address net.Addr) bool {
	tcp, isTCP := address.(*net.TCPAddr)
	return !isTCP || tcp.IP.IsLoopback()
}
