package job

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fault"
)

// A scheme has at least two letters, which tells it from a drive.
var schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]+):`)

// Scheme returns a location's scheme in lower case, or "" for a path.
func Scheme(location string) string {
	if m := schemePattern.FindStringSubmatch(location); m != nil {
		return strings.ToLower(m[1])
	}
	return ""
}

var (
	pathStart = regexp.MustCompile(`^(\.{0,2}[/\\][^/\\]|[A-Za-z]:[/\\])`)
	// settings are two of them, as in "Server=db;Database=erp". One may be a folder, as in host=web1/part.csv.
	settings = regexp.MustCompile(`(?i)^\s*(host|hostaddr|dbname|server|data source|driver|dsn)\s*=[^/]*[;\s][\w ]+=`)
)

// IsConnectionString reports whether what would be taken for a path is the settings of a connection.
func IsConnectionString(location string) bool {
	scheme := Scheme(location)
	if scheme == "" {
		return !pathStart.MatchString(location) && (fault.HasSecret(location) || settings.MatchString(location))
	}
	return slices.Contains(syntaxFor(scheme).PathSchemes, scheme) && fault.HasSecret(location[len(scheme+":"):])
}

// notALocation is the error for a connection string. It does not quote it.
func notALocation(at fault.Pos) *fault.Error {
	return fault.Invalidf(at, "the location is neither a URL nor a path, but looks like a connection string").
		WithFix("write postgres://user:password@host/database, sqlserver://user:password@host?database=name, " +
			"mysql://user:password@host/database or sqlite:PATH; if it is a file, start it with ./")
}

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
	if scheme == "" {
		return j.Path(location)
	}
	location = scheme + location[len(scheme):]
	locate := syntaxFor(scheme).Locate
	if locate == nil {
		return location
	}
	return locate(j, location)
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
