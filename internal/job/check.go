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
func (j *Job) Check() error { return (&Checker{job: j}).run() }

// A Checker gathers the problems of a job.
type Checker struct {
	job      *Job
	problems []*fault.Error
	// partial is set when some settings could not be read, so absence proves nothing.
	partial bool
}

func (c *Checker) run() error {
	if len(c.job.Transfers)+len(c.job.Syncs) == 0 {
		c.Missing(c.job.Pos, "the job has no transfers")
	}
	if c.job.Named() && (strings.TrimSpace(c.job.Name) == "" || strings.ContainsFunc(c.job.Name, unicode.IsControl)) {
		c.Fail(c.job.At("name"), "a job's name is one line of text")
	}
	if c.job.Hub != nil {
		c.hub(c.job.Hub)
	}
	c.serving()
	c.edi()
	c.environments()
	c.defaults()
	for i := range c.job.Maps {
		c.valueMap(&c.job.Maps[i])
	}
	for i := range c.job.Connections {
		c.connection(&c.job.Connections[i])
	}
	for i := range c.job.Syncs {
		c.sync(&c.job.Syncs[i])
	}
	for i := range c.job.Transfers {
		if t := &c.job.Transfers[i]; t.Sync == nil {
			c.transfer(t)
		}
	}
	c.opposites()
	readers := slices.DeleteFunc(slices.Clone(c.job.Transfers), func(t Transfer) bool { return t.From.File != "-" })
	if len(readers) > 1 {
		c.Fail(readers[1].At("from"), "only one transfer can read standard input")
	}
	for _, v := range c.job.Views {
		if v.Child == "" || v.Parent == "" || len(v.Join) == 0 {
			c.Missing(v.Pos, "view %s needs child, parent and join", v.Name)
		}
	}
	return c.result()
}

// result joins the problems, in the order of their lines.
func (c *Checker) result() error {
	slices.SortStableFunc(c.problems, func(a, b *fault.Error) int { return cmp.Compare(a.Pos.Line, b.Pos.Line) })
	// A fault in a default or an alias is met once for each use.
	var errs []error
	seen := map[string]bool{}
	for _, p := range c.problems {
		if !seen[p.Error()] {
			errs = append(errs, p)
		}
		seen[p.Error()] = true
	}
	return errors.Join(errs...)
}

// Job returns the job that is being checked.
func (c *Checker) Job() *Job { return c.job }

// Add reports a problem that has been put into words already.
func (c *Checker) Add(problem *fault.Error) { c.problems = append(c.problems, problem) }

// Fail reports a problem.
func (c *Checker) Fail(at fault.Pos, format string, args ...any) *fault.Error {
	e := fault.Invalidf(at, format, args...)
	c.problems = append(c.problems, e)
	return e
}

// Missing reports that something is absent, unless it may be among what could not be read.
func (c *Checker) Missing(at fault.Pos, format string, args ...any) *fault.Error {
	if c.partial {
		return new(fault.Error)
	}
	return c.Fail(at, format, args...)
}

// OneOf reports a value that is set and is none of the valid ones.
func (c *Checker) OneOf(in Located, key, value string, valid ...string) {
	if value != "" && !slices.Contains(valid, value) {
		c.Fail(in.At(key), "%s cannot be %q", key, value).Fix = fault.Suggest(value, valid)
	}
}

// onlyFor reports the keys that are set although the part is not what they are for.
func (c *Checker) onlyFor(in Located, what string, set map[string]bool) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if set[key] {
			c.Fail(in.At(key), "%s applies only to %s", key, what)
		}
	}
}

func (c *Checker) connection(conn *Connection) {
	syntax := conn.Syntax()
	switch {
	case conn.URL == "":
		c.Missing(conn.Pos, "connection %s has no url", conn.Name)
		return
	case IsConnectionString(string(conn.URL)):
		c.problems = append(c.problems, notALocation(conn.At("url")))
		return
	case !syntax.Known():
		scheme := Scheme(string(conn.URL))
		named := slices.DeleteFunc(schemes(), func(s string) bool { return s == "" })
		c.Fail(conn.At("url"), "unknown kind of location %q", scheme).Fix = fault.Suggest(scheme, named)
		return
	}
	if syntax.Files {
		c.onlyFor(conn.Located, "databases and Dataverse", map[string]bool{"timeout": conn.Timeout != 0})
	} else {
		c.onlyFor(conn.Located, "files", conn.set())
	}
	foreign := slices.Clone(conn.foreign)
	if conn.Parallel != 0 && !syntax.takes("parallel") {
		foreign = append(foreign, "parallel")
	}
	slices.Sort(foreign)
	for _, key := range foreign {
		c.refuse(conn.Located, key)
	}
	if syntax.Check != nil {
		syntax.Check(c, conn)
	}
}

// refuse reports a key that only other drivers take.
func (c *Checker) refuse(in Located, key string) {
	c.Fail(in.At(key), "%s applies only to %s", key, takersOf(key))
}

// takes reports whether an end's driver takes a key. An end whose connection is
// wrong takes any, since it has an error of its own.
func (c *Checker) takes(e End, key string) bool {
	syntax := c.job.Connection(e.Connection).Syntax()
	return e.File == "" && (!syntax.HasTables() || syntax.takes(key))
}

func (c *Checker) transfer(t *Transfer) {
	c.end(t, "from", t.From.End, "query", t.From.Query)
	c.end(t, "to", t.To.End, "relationship", t.To.Relationship)
	if t.From.Filter != "" && !c.takes(t.From.End, "filter") {
		c.refuse(t.From.Located, "filter")
	} else if t.From.Filter != "" && t.From.Query != "" {
		c.Fail(t.From.At("filter"), "filter goes with a table; FetchXML has filters of its own")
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
		c.onlyFor(t.To.Located, "files", t.To.FileOptions().set())
	}
	if t.To.Relationship != "" && !c.takes(t.To.End, "relationship") {
		c.refuse(t.To.Located, "relationship")
	}
	if t.Parallel != 0 && !c.takes(t.To.End, "parallel") {
		c.refuse(t.Located, "parallel")
	}

	c.OneOf(t.Located, "mode", string(t.Mode), "upsert", "insert", "update", "replace", "append")
	c.sql(t)
	c.messages(t)
	if t.Link != nil {
		c.link(t)
	}
	c.conversion(t)
	for _, declared := range t.Types {
		if _, ok := data.ParseType(declared.Type); !ok {
			c.Fail(declared.Pos, "unknown type %q for %s", declared.Type, declared.Name).Fix = fault.Suggest(declared.Type, data.TypeNames) + typeHint(declared.Type)
		}
	}
	for _, f := range t.Fields {
		for _, r := range f.Options {
			c.reference(t, f, r)
		}
		if f.Value.Text == "" && f.Options == nil {
			c.Missing(f.Pos, "field %s has no value", f.Name).WithFix("name a source column, or write a formula after =")
		}
	}
	if t.Where.Text != "" && !t.Where.Formula {
		c.Fail(t.Where.Pos, "where takes a formula").WithFix("start it with =")
	}
	c.keyed(t)
}

// conversion checks the settings for reading values.
func (c *Checker) conversion(t *Transfer) {
	c.OneOf(t.Located, "too_long", t.TooLong, "reject", "truncate")
	c.OneOf(t.Located, "too_precise", t.TooPrecise, "reject", "round")
	c.OneOf(t.Located, "key_case", t.KeyCase, "ignore")
	c.OneOf(t.Located, "date_order", string(t.DateOrder), string(convert.DayFirst), string(convert.MonthFirst))
	c.OneOf(t.Located, "decimal", t.Decimal, ".", ",")
	if _, err := time.LoadLocation(t.Timezone); err != nil || t.Timezone == "Local" {
		c.Fail(t.At("timezone"), "unknown time zone %q", t.Timezone).WithFix("use a name such as UTC, Europe/Berlin or America/Chicago")
	}
}

func typeHint(name string) string {
	if strings.Contains(name, "(") && !strings.Contains(name, ")") {
		return ` (inside { }, write "decimal(9,2)" in quotes)`
	}
	return ""
}

// keyed checks the settings that depend on having a key, or on having none.
func (c *Checker) keyed(t *Transfer) {
	if len(t.Key) > 0 && t.Link == nil && t.Mode == endpoint.Append {
		c.Fail(t.At("key"), "mode append takes no key").WithFix("use mode insert to add only the keys that are new")
	}
	if t.MaxDeletes != nil && !t.Deletes {
		c.Missing(t.At("max_deletes"), "max_deletes needs deletes: true")
	}
	if t.Cascade != nil && !t.Deletes {
		c.Missing(t.At("cascade"), "cascade needs deletes: true")
	}
	if t.StaleLookups && t.From.Watermark == "" {
		c.Missing(t.At("stale_lookups"), "stale_lookups needs a watermark")
	}
	if t.From.Retention > 0 {
		c.retention(t)
	}
	if t.From.Once && (t.Deletes || t.From.Watermark != "") {
		c.Fail(t.From.At("once"), "once reads only the new files, so it cannot go with deletes or a watermark")
	}
	if t.Deletes && t.To.File != "" {
		c.Fail(t.At("deletes"), "a file cannot carry deletes")
	}
	if len(t.Key) > 0 || t.To.Relationship != "" {
		return
	}
	need := func(at fault.Pos, what string, set bool) {
		if set {
			c.Missing(at, "%s needs a key", what).WithFix("name the destination columns that identify a row")
		}
	}
	need(t.At("mode"), "mode "+string(t.Mode), t.Mode == endpoint.Upsert || t.Mode == endpoint.InsertOnly || t.Mode == endpoint.UpdateOnly)
	need(t.At("newest"), "newest", t.Newest != "")
	need(t.At("deletes"), "deletes", t.Deletes)
	need(t.From.At("watermark"), "watermark", t.From.Watermark != "")
}

// end checks a source or a destination. other is the key that can stand in for its table.
func (c *Checker) end(t *Transfer, side string, e End, other, otherValue string) {
	hasOther := otherValue != ""
	at := t.At(side)
	conn := c.job.Connection(e.Connection)
	switch {
	case e.File == "" && e.Connection == "":
		c.Missing(at, "transfer %s needs %q, with a file or a connection", t.Name, side)
	case e.File != "" && (e.Connection != "" || e.Table != "" || hasOther):
		c.Fail(at, "%s takes a file or a connection's table, not both", side)
	case IsConnectionString(e.File):
		c.problems = append(c.problems, notALocation(e.At("file")))
	case e.File != "":
		if !SyntaxOf(e.File).Files {
			c.Fail(e.At("file"), "a location that starts with %s: is not a file", Scheme(e.File)).
				WithFix("list a database or an environment under connections, and name it here with its table")
		}
	case conn == nil:
		c.problems = append(c.problems, c.job.noConnection(e.At("connection"), e.Connection))
	case conn.Syntax().Files && conn.URL != "":
		c.Fail(e.At("connection"), "connection %s holds files, not tables", conn.Name).WithFix("name one of them here with file")
	case e.Table != "" && hasOther:
		c.Fail(at, "%s takes a table or a %s, not both", side, other)
	case e.Table == "" && !hasOther:
		c.Missing(at, "%s needs a table", side)
	}
}

// Conversion returns the settings for reading values of a transfer that passed Check.
func (t *Transfer) Conversion() convert.Options {
	o := convert.Options{DateOrder: t.DateOrder, ChoiceSeparator: t.ChoiceSeparator}
	if t.Timezone != "" {
		o.Zone, _ = time.LoadLocation(t.Timezone)
	}
	if t.Decimal != "" {
		o.DecimalMark = t.Decimal[0]
	}
	return o
}

// retention makes sure that no chunk is removed which the job has yet to read.
func (c *Checker) retention(t *Transfer) {
	at := t.From.At("retention")
	if !t.From.Once {
		c.Fail(at, "retention removes the chunks that have been taken, so it needs once").WithFix("set once: true")
	}
	for _, other := range c.job.Transfers {
		if other.Name != t.Name && other.From.File != "" && folderOf(other.From.File) == folderOf(t.From.File) {
			c.Fail(at, "retention could remove chunks that %s has yet to read", other.Name).WithFix("give each transfer its own folder of chunks")
		}
	}
}

func folderOf(file string) string { return path.Dir(WithoutQuery(file)) }
