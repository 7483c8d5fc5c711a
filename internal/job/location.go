package job

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/fault"
)

// A Kind is a sort of location.
type Kind int

// The sorts of location.
const (
	Unknown Kind = iota
	File
	Database
	Dataverse
)

var kinds = map[string]Kind{
	"azblob": File,
	"sqlite": Database, "postgres": Database, "postgresql": Database, "sqlserver": Database, "mysql": Database, "connector": Database,
	"dataverse": Dataverse, "dataverse+http": Dataverse, "dataverse+sim": Dataverse,
}

// A scheme has at least two letters, which tells it from a drive.
var schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]+):`)

// Scheme returns a location's scheme in lower case, or "" for a path.
func Scheme(location string) string {
	if m := schemePattern.FindStringSubmatch(location); m != nil {
		return strings.ToLower(m[1])
	}
	return ""
}

// KindOf returns what a location names. A connection string of another tool's
// is Unknown, so that no file is made with a password for its name.
func KindOf(location string) Kind {
	switch scheme := Scheme(location); {
	case IsConnectionString(location):
		return Unknown
	case scheme != "":
		return kinds[scheme]
	}
	return File
}

var (
	pathStart = regexp.MustCompile(`^(\.{0,2}[/\\][^/\\]|[A-Za-z]:[/\\])`)
	// settings are two of them, as in "Server=db;Database=erp". One may be a folder, as in host=web1/part.csv.
	settings = regexp.MustCompile(`(?i)^\s*(host|hostaddr|dbname|server|data source|driver|dsn)\s*=[^/]*[;\s][\w ]+=`)
)

// IsConnectionString reports whether what would be taken for a path is the settings of a connection.
func IsConnectionString(location string) bool {
	switch Scheme(location) {
	case "sqlite":
		return fault.HasSecret(location[len("sqlite:"):])
	case "":
		return !pathStart.MatchString(location) && (fault.HasSecret(location) || settings.MatchString(location))
	}
	return false
}

// notALocation is the error for a connection string. It does not quote it.
func notALocation(at fault.Pos) *fault.Error {
	return fault.Invalidf(at, "the location is neither a URL nor a path, but looks like a connection string").
		WithFix("write postgres://user:password@host/database, sqlserver://user:password@host?database=name, " +
			"mysql://user:password@host/database or sqlite:PATH; if it is a file, start it with ./")
}

// Kind returns what the connection leads to.
func (c *Connection) Kind() Kind { return KindOf(string(c.URL)) }

// Path returns a path of the job as an absolute one. "-" and a blob's stay as they are.
func (j *Job) Path(path string) string {
	if path == "-" || filepath.IsAbs(path) || Scheme(path) != "" {
		return path
	}
	return filepath.Join(j.Dir, filepath.FromSlash(path))
}

// Location returns the connection's URL, with any path in it made absolute.
func (j *Job) Location(c *Connection) string {
	location := string(c.URL)
	scheme := Scheme(location)
	switch rest := location[len(scheme):]; scheme {
	case "":
		return j.Path(location)
	case "sqlite":
		return "sqlite:" + j.Path(strings.TrimPrefix(rest[len(":"):], "//"))
	case "sqlserver":
		return scheme + windowsNames(rest)
	default:
		return scheme + rest
	}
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

// Address names an end without connecting to it, and holds no secret.
func (j *Job) Address(e End) string {
	c := j.Connection(e.Connection)
	if c == nil {
		return j.Path(WithoutQuery(e.File))
	}
	location := j.Location(c)
	if strings.Contains(location, "://") {
		u, err := url.Parse(location)
		if err != nil {
			u = &url.URL{Scheme: Scheme(location)}
		}
		location = u.Scheme + "://" + path.Join(u.Host, u.Path, u.Query().Get("database"))
	}
	location, _, _ = strings.Cut(location, "?")
	return e.Table + " in " + location
}

// Describe names an end as the job does.
func (j *Job) Describe(e End) string {
	switch {
	case e.File != "":
		return WithoutQuery(e.File)
	case j.File == "":
		return strings.TrimPrefix(j.Address(e), " in ")
	case e.Table == "":
		return "a query on " + e.Connection
	}
	return e.Table + " in " + e.Connection
}

// WithoutQuery returns a file's location without the settings that a blob's
// may end in, which could hold a signature.
func WithoutQuery(location string) string {
	if i := strings.LastIndexByte(location, '?'); i >= 0 && Scheme(location) != "" && strings.Contains(location[i:], "=") {
		return location[:i]
	}
	return location
}
