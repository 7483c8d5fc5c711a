package job

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a zone means the same on every machine
	"unicode"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// Check reports every problem that shows without opening a connection.
func (j *Job) Check() error { return (&checker{job: j}).run() }

type checker struct {
	job      *Job
	problems []*fault.Error
	// partial is set when some settings could not be read, so absence proves nothing.
	partial bool
}

func (c *checker) run() error {
	if len(c.job.Transfers) == 0 {
		c.missing(c.job.Pos, "the job has no transfers")
	}
	if c.job.Named() && (strings.TrimSpace(c.job.Name) == "" || strings.ContainsFunc(c.job.Name, unicode.IsControl)) {
		c.fail(c.job.At("name"), "a job's name is one line of text")
	}
	if c.job.Hub != nil {
		c.hub(c.job.Hub)
	}
	c.serving()
	for i := range c.job.Connections {
		c.connection(&c.job.Connections[i])
	}
	for i := range c.job.Transfers {
		c.transfer(&c.job.Transfers[i])
	}
	readers := slices.DeleteFunc(slices.Clone(c.job.Transfers), func(t Transfer) bool { return t.From.File != "-" })
	if len(readers) > 1 {
		c.fail(readers[1].At("from"), "only one transfer can read standard input")
	}
	for _, v := range c.job.Views {
		if v.Child == "" || v.Parent == "" || len(v.Join) == 0 {
			c.missing(v.Pos, "view %s needs child, parent and join", v.Name)
		}
	}
	return c.result()
}

// result joins the problems, in the order of their lines.
func (c *checker) result() error {
	slices.SortStableFunc(c.problems, func(a, b *fault.Error) int { return cmp.Compare(a.Pos.Line, b.Pos.Line) })
	errs := make([]error, len(c.problems))
	for i, p := range c.problems {
		errs[i] = p
	}
	return errors.Join(errs...)
}

func (c *checker) fail(at fault.Pos, format string, args ...any) *fault.Error {
	e := fault.Invalidf(at, format, args...)
	c.problems = append(c.problems, e)
	return e
}

func (c *checker) missing(at fault.Pos, format string, args ...any) *fault.Error {
	if c.partial {
		return new(fault.Error)
	}
	return c.fail(at, format, args...)
}

func (c *checker) oneOf(in Located, key, value string, valid ...string) {
	if value != "" && !slices.Contains(valid, value) {
		c.fail(in.At(key), "%s cannot be %q", key, value).Fix = fault.Suggest(value, valid)
	}
}

// onlyFor reports the keys that are set although the part is not what they are for.
func (c *checker) onlyFor(in Located, what string, set map[string]bool) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if set[key] {
			c.fail(in.At(key), "%s applies only to %s", key, what)
		}
	}
}

func (c *checker) connection(conn *Connection) {
	kind := conn.Kind()
	switch {
	case conn.URL == "":
		c.missing(conn.Pos, "connection %s has no url", conn.Name)
		return
	case IsConnectionString(string(conn.URL)):
		c.problems = append(c.problems, notALocation(conn.At("url")))
		return
	case kind == Unknown:
		scheme := Scheme(string(conn.URL))
		c.fail(conn.At("url"), "unknown kind of location %q", scheme).Fix = fault.Suggest(scheme, slices.Sorted(maps.Keys(kinds)))
		return
	}
	if kind != File {
		c.onlyFor(conn.Located, "files", conn.set())
	} else {
		c.onlyFor(conn.Located, "databases and Dataverse", map[string]bool{"timeout": conn.Timeout != 0})
	}
	if kind != Dataverse {
		c.onlyFor(conn.Located, "Dataverse", map[string]bool{
			"tenant": conn.Tenant != "", "authority": conn.Authority != "", "users": conn.Users != nil,
			"bypass": conn.Bypass != nil, "parallel": conn.Parallel != 0, "undo_days": conn.UndoDays != nil,
		})
	}
	c.remote(conn)
	for _, name := range conn.Bypass {
		c.oneOf(conn.Located, "bypass", name, "plugins", "flows")
	}
	for _, u := range conn.Users {
		c.user(u)
	}
}

func (c *checker) user(u User) {
	ways := 0
	for _, given := range []bool{u.ClientSecret != "", u.Certificate != "", u.Token != "", u.AzureCLI, u.ManagedIdentity, u.DeviceCode} {
		if given {
			ways++
		}
	}
	const choices = "client_secret, certificate, token, azure_cli, managed_identity and device_code"
	switch {
	case ways == 0:
		c.missing(u.Pos, "a user needs one of %s", choices)
	case ways > 1:
		c.fail(u.Pos, "a user takes only one of %s", choices)
	case u.ClientID == "" && (u.ClientSecret != "" || u.Certificate != ""):
		c.missing(u.Pos, "a user with a secret or a certificate needs client_id")
	}
}

// isDataverse also holds for an end whose connection is wrong, which has an error of its own.
func (c *checker) isDataverse(e End) bool {
	conn := c.job.Connection(e.Connection)
	return e.File == "" && (conn == nil || conn.Kind() != Database)
}

func (c *checker) transfer(t *Transfer) {
	c.end(t, "from", t.From.End, "query", t.From.Query)
	c.end(t, "to", t.To.End, "relationship", t.To.Relationship)
	if !c.isDataverse(t.From.End) {
		c.onlyFor(t.From.Located, "Dataverse", map[string]bool{"filter": t.From.Filter != ""})
	} else if t.From.Filter != "" && t.From.Query != "" {
		c.fail(t.From.At("filter"), "filter goes with a table; FetchXML has filters of its own")
	}
	if t.From.Connection != "" {
		c.fileOptions(t.From)
	}
	if t.From.Connection != "" || t.From.File == "-" {
		c.onlyFor(t.From.Located, "files", map[string]bool{"once": t.From.Once})
	}
	if !strings.HasSuffix(WithoutQuery(t.To.File), "/") {
		c.onlyFor(t.To.Located, "a folder, which ends in /", map[string]bool{"chunk_rows": t.To.ChunkRows != 0})
	}
	if t.To.Connection != "" {
		c.onlyFor(t.To.Located, "files", FileOptions{Format: t.To.Format, Delimiter: t.To.Delimiter, Sheet: t.To.Sheet}.set())
	}
	if !c.isDataverse(t.To.End) {
		c.onlyFor(t.To.Located, "Dataverse", map[string]bool{"relationship": t.To.Relationship != ""})
		c.onlyFor(t.Located, "Dataverse", map[string]bool{"parallel": t.Parallel != 0})
	}

	c.oneOf(t.Located, "mode", string(t.Mode), "upsert", "insert", "update", "replace", "append")
	c.sql(t)
	c.oneOf(t.Located, "key_case", t.KeyCase, "ignore")
	c.oneOf(t.Located, "date_order", string(t.DateOrder), string(convert.DayFirst), string(convert.MonthFirst))
	c.oneOf(t.Located, "decimal", t.Decimal, ".", ",")
	if _, err := time.LoadLocation(t.Timezone); err != nil || t.Timezone == "Local" {
		c.fail(t.At("timezone"), "unknown time zone %q", t.Timezone).WithFix("use a name such as UTC, Europe/Berlin or America/Chicago")
	}
	for _, declared := range t.Types {
		if _, ok := data.ParseType(declared.Type); !ok {
			c.fail(declared.Pos, "unknown type %q for %s", declared.Type, declared.Name).Fix = fault.Suggest(declared.Type, data.TypeNames) + typeHint(declared.Type)
		}
	}
	for _, f := range t.Fields {
		for _, r := range f.Options {
			c.reference(t, f, r)
		}
		if f.Value.Text == "" && f.Options == nil {
			c.missing(f.Pos, "field %s has no value", f.Name).WithFix("name a source column, or write a formula after =")
		}
	}
	if t.Where.Text != "" && !t.Where.Formula {
		c.fail(t.Where.Pos, "where takes a formula").WithFix("start it with =")
	}
	c.keyed(t)
}

func typeHint(name string) string {
	if strings.Contains(name, "(") && !strings.Contains(name, ")") {
		return ` (inside { }, write "decimal(9,2)" in quotes)`
	}
	return ""
}

// keyed checks the settings that depend on having a key, or on having none.
func (c *checker) keyed(t *Transfer) {
	if len(t.Key) > 0 && t.Mode == endpoint.Append {
		c.fail(t.At("key"), "mode append takes no key").WithFix("use mode insert to add only the keys that are new")
	}
	if t.MaxDeletes != nil && !t.Deletes {
		c.missing(t.At("max_deletes"), "max_deletes needs deletes: true")
	}
	if t.Cascade != nil && !t.Deletes {
		c.missing(t.At("cascade"), "cascade needs deletes: true")
	}
	if t.StaleLookups && t.From.Watermark == "" {
		c.missing(t.At("stale_lookups"), "stale_lookups needs a watermark")
	}
	if t.From.Retention > 0 {
		c.retention(t)
	}
	if t.From.Once && (t.Deletes || t.From.Watermark != "") {
		c.fail(t.From.At("once"), "once reads only the new files, so it cannot go with deletes or a watermark")
	}
	if t.Deletes && t.To.File != "" {
		c.fail(t.At("deletes"), "a file cannot carry deletes")
	}
	if len(t.Key) > 0 || t.To.Relationship != "" {
		return
	}
	need := func(at fault.Pos, what string, set bool) {
		if set {
			c.missing(at, "%s needs a key", what).WithFix("name the destination columns that identify a row")
		}
	}
	need(t.At("mode"), "mode "+string(t.Mode), t.Mode == endpoint.Upsert || t.Mode == endpoint.InsertOnly || t.Mode == endpoint.UpdateOnly)
	need(t.At("newest"), "newest", t.Newest != "")
	need(t.At("deletes"), "deletes", t.Deletes)
	need(t.From.At("watermark"), "watermark", t.From.Watermark != "")
}

// end checks a source or a destination. other is the key that can stand in for its table.
func (c *checker) end(t *Transfer, side string, e End, other, otherValue string) {
	hasOther := otherValue != ""
	at := t.At(side)
	conn := c.job.Connection(e.Connection)
	switch {
	case e.File == "" && e.Connection == "":
		c.missing(at, "transfer %s needs %q, with a file or a connection", t.Name, side)
	case e.File != "" && (e.Connection != "" || e.Table != "" || hasOther):
		c.fail(at, "%s takes a file or a connection's table, not both", side)
	case IsConnectionString(e.File):
		c.problems = append(c.problems, notALocation(e.At("file")))
	case e.File != "":
		if KindOf(e.File) != File {
			c.fail(e.At("file"), "a location that starts with %s: is not a file", Scheme(e.File)).
				WithFix("list a database or an environment under connections, and name it here with its table")
		}
	case conn == nil:
		c.problems = append(c.problems, fault.NoSuch(e.At("connection"), "the job", "connection", e.Connection, c.job.ConnectionNames()))
	case conn.Kind() == File && conn.URL != "":
		c.fail(e.At("connection"), "connection %s is a file, for lookups", conn.Name).WithFix("name a file here with file")
	case e.Table != "" && hasOther:
		c.fail(at, "%s takes a table or a %s, not both", side, other)
	case e.Table == "" && !hasOther:
		c.missing(at, "%s needs a table", side)
	}
}

// Conversion returns the settings for reading values of a transfer that passed Check.
func (t *Transfer) Conversion() convert.Options {
	o := convert.Options{DateOrder: t.DateOrder}
	if t.Timezone != "" {
		o.Zone, _ = time.LoadLocation(t.Timezone)
	}
	if t.Decimal != "" {
		o.DecimalMark = t.Decimal[0]
	}
	return o
}

// retention makes sure that no chunk is removed which the job has yet to read.
func (c *checker) retention(t *Transfer) {
	at := t.From.At("retention")
	if !t.From.Once {
		c.fail(at, "retention removes the chunks that have been taken, so it needs once").WithFix("set once: true")
	}
	for _, other := range c.job.Transfers {
		if other.Name != t.Name && other.From.File != "" && folderOf(other.From.File) == folderOf(t.From.File) {
			c.fail(at, "retention could remove chunks that %s has yet to read", other.Name).WithFix("give each transfer its own folder of chunks")
		}
	}
}

func folderOf(file string) string { return path.Dir(WithoutQuery(file)) }
