package sqldb

import (
	"context"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/job"
)

// Driver opens the databases that are reached directly.
var Driver = driver.Driver{
	Syntax: job.Syntax{
		Name:        "SQL databases",
		Schemes:     []string{"sqlite", "postgres", "postgresql", "sqlserver", "mysql"},
		PathSchemes: []string{"sqlite"},
		Takes:       []string{"nulls", "new_columns"},
		SQL:         true,
		Locate:      respell,
		LocalFiles:  localFiles,
	},
	Open: openConnection,
}

func openConnection(ctx context.Context, env driver.Env, c *job.Connection) (*driver.Connection, error) {
	store, err := Open(ctx, env.Job.Location(c), c.Timeout)
	if err != nil {
		return nil, err
	}
	return &driver.Connection{Store: store, Views: store, ChangeLog: store.ChangeLog()}, nil
}

// respell turns a location as people write it into one that [Open] takes.
func respell(j *job.Job, location string) string {
	scheme, rest, _ := strings.Cut(location, ":")
	switch scheme {
	case "sqlite":
		return "sqlite:" + j.Path(strings.TrimPrefix(rest, "//"))
	case "sqlserver":
		return scheme + windowsNames(":"+rest)
	}
	return location
}

// authority matches DOMAIN\user:password@HOST\INSTANCE,PORT, of which only the host is needed.
var authority = regexp.MustCompile(`^://([^/?#]*@)?([\w.-]+|\(local\)|\[[\w:.]+\])(?:\\([\w$-]+))?(?:[:,](\d+))?([/?].*)?$`)

// windowsNames respells the backslashes and the comma that SQL Server's own tools take, as a URL needs them.
func windowsNames(rest string) string {
	m := authority.FindStringSubmatch(rest)
	if m == nil {
		return rest
	}
	login, host, instance, port, tail := m[1], m[2], m[3], m[4], m[5]
	if host == "." || host == "(local)" {
		host = "localhost"
	}
	switch {
	case port != "": // which finds the instance by itself
		host += ":" + port
	case instance != "":
		host += "/" + instance
	}
	return "://" + strings.ReplaceAll(login, `\`, "%5C") + host + tail
}

func localFiles(j *job.Job, c *job.Connection) (paths []string, use string) {
	location, _, _ := strings.Cut(j.Location(c), "?")
	file, isSQLite := strings.CutPrefix(location, "sqlite:")
	if !isSQLite {
		return nil, ""
	}
	return []string{file, file + "-wal", file + "-shm", file + "-journal"}, "a SQLite database"
}
