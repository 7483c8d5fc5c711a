package sqldb

import (
	"context"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// LoadLikeSQLServer makes the store go about a load as it does for SQL Server,
// and returns the copies and the locks that it then asks for, in order.
func (s *Store) LoadLikeSQLServer() *[]string {
	calls, connect := new([]string), s.db.Connect
	s.dropIdle()
	s.db.Stages, s.db.FailsOver, s.db.Overlaps = true, true, false
	s.db.Connect = func(ctx context.Context, create bool) (dialect.Conn, error) {
		c, err := connect(ctx, create)
		if err != nil {
			return nil, err
		}
		return recorder{c.(dialect.Writer), calls}, nil
	}
	return calls
}

// CountVersions makes the store take bytes for row versions, with the floor that it is given. A null one is a replica's.
func (s *Store) CountVersions(floor *data.Value) {
	connect := s.db.Connect
	s.dropIdle()
	s.db.Connect = func(ctx context.Context, create bool) (dialect.Conn, error) {
		c, err := connect(ctx, create)
		return versioner{c, floor}, err
	}
}

type versioner struct {
	dialect.Conn
	floor *data.Value
}

func (v versioner) Floor(context.Context, *dialect.Table, string, dialect.Column) (data.Value, error) {
	return *v.floor, nil
}

func (v versioner) Activity(context.Context, *dialect.Table, dialect.Column) (dialect.Activity, error) {
	return dialect.Activity{Blind: true}, nil
}

type recorder struct {
	dialect.Writer
	calls *[]string
}

func (r recorder) Lock(ctx context.Context, name string, exclusive bool) error {
	*r.calls = append(*r.calls, "lock")
	return r.Writer.Lock(ctx, name, exclusive)
}

func (r recorder) Stage(ctx context.Context, rows dialect.Rows) (string, error) {
	*r.calls = append(*r.calls, "copy")
	return r.Writer.Stage(ctx, rows)
}

func (r recorder) Tally(ctx context.Context, t *dialect.Table, insert func() (int, error)) (int, error) {
	return r.Writer.(dialect.Tallier).Tally(ctx, t, insert)
}

func (r recorder) Append(ctx context.Context, t *dialect.Table, rows dialect.Rows) error {
	*r.calls = append(*r.calls, "append")
	return r.Writer.Append(ctx, t, rows)
}
