package job

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/internal/fault"
)

// An Environment is one of the places that a job can run against, such as test or production.
type Environment struct {
	Located
	Name string `job:",name"`
	// Connections take the place of the job's own of those names.
	Connections []Connection `job:"connections"`
	Masks       []Mask       `job:"mask"`
	// Protected means that a person must confirm each run that they start.
	Protected bool `job:"protected"`
}

// A Mask puts made-up values into a destination column, which it names as table.column.
type Mask struct {
	Located
	Name string `job:",name"`
	Kind string `job:",short"`
}

// Column returns the table and the column that it masks. The table's name may hold a dot.
func (m Mask) Column() (table, column string) {
	i := strings.LastIndexByte(m.Name, '.')
	return m.Name[:max(i, 0)], m.Name[i+1:]
}

// Covers reports whether it masks that column.
func (m Mask) Covers(table, column string) bool {
	ownTable, ownColumn := m.Column()
	return SameTable(ownTable, table) && strings.EqualFold(ownColumn, strings.TrimSpace(column))
}

var unquoted = strings.NewReplacer(`"`, "", "[", "", "]", "", "`", "").Replace

// SameTable reports whether two names may be one table's, with or without its schema.
func SameTable(a, b string) bool {
	a, b = strings.ToLower(unquoted(a)), strings.ToLower(unquoted(b))
	return a == b || strings.HasSuffix(a, "."+b) || strings.HasSuffix(b, "."+a)
}

// MaskedTable returns what a mask calls the transfer's destination: its table or, for a file, the transfer's name.
func (t *Transfer) MaskedTable() string { return cmp.Or(t.To.Table, t.Name) }

// EnvironmentNames returns the names of the environments, in file order.
func (j *Job) EnvironmentNames() (names []string) {
	for _, e := range j.Environments {
		names = append(names, e.Name)
	}
	return names
}

// inEnvironment reads the environments, and returns the job's keys with the connections of the named one.
// The variables of the others need not be set.
func (d *decoder) inEnvironment(root, environments *yaml.Node, j *Job, name string) *yaml.Node {
	if environments != nil {
		d.lenient = true
		d.value(environments, reflect.ValueOf(&j.Environments).Elem(), "environments")
		d.lenient = false
	}
	if name == "" {
		return root
	}
	i := slices.Index(j.EnvironmentNames(), name)
	if i < 0 {
		d.problems = append(d.problems, fault.NoSuch(fault.Pos{File: d.file}, "the job", "environment", name, j.EnvironmentNames()))
		return root
	}
	chosen := d.get(environments, name)
	if d.mapping(chosen) != nil {
		d.value(chosen, reflect.ValueOf(new(Environment)).Elem(), name) // for its variables
	}
	j.Environment = j.Environments[i]
	connections := d.get(chosen, "connections")
	if d.mapping(connections) == nil {
		return root
	}
	return d.with(root, "connections", d.mergeSection("connections", d.get(root, "connections"), connections))
}

// recogniseEnvironment keeps a job that is given no environment from slipping past the rules of one that has the same connections.
func (d *decoder) recogniseEnvironment(j *Job) {
	for _, e := range j.Environments {
		elsewhere := slices.ContainsFunc(e.Connections, func(c Connection) bool {
			own := j.Connection(c.Name)
			return own == nil || own.URL != c.URL
		})
		switch {
		case elsewhere:
		case e.Masks != nil && e.Connections != nil:
			d.problems = append(d.problems, fault.Invalidf(e.Pos, "the job's own connections are those of environment %s, which masks columns", e.Name).
				WithFix("choose an environment with --env or SLUICE_ENV"))
		case e.Protected:
			j.Environment = Environment{Name: e.Name, Protected: true}
		}
	}
}

// MaskKinds are what a column can be masked as.
var MaskKinds = []string{"email", "name", "phone", "text"}

func (c *Checker) environments() {
	for _, e := range c.job.Environments {
		for _, m := range e.Masks {
			table, column := m.Column()
			switch {
			case table == "" || column == "":
				c.Fail(m.Pos, "a mask names its column as table.column, such as contact.lastname")
			case !slices.Contains(MaskKinds, m.Kind):
				c.Fail(m.Pos, "a column cannot be masked as %q", m.Kind).Fix = fault.Suggest(m.Kind, MaskKinds)
			case e.Name == c.job.Environment.Name && !slices.ContainsFunc(c.job.Transfers, m.mayApplyTo):
				c.Missing(m.Pos, "no transfer loads %s, so the mask would hide nothing", m.Name).WithFix("check its spelling, or remove it")
			}
		}
	}
}

func (m Mask) mayApplyTo(t Transfer) bool {
	table, _ := m.Column()
	return t.Fields == nil && SameTable(table, t.MaskedTable()) ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return m.Covers(t.MaskedTable(), f.Name) })
}

// noConnection is the error for a name that is no connection's, or only one's in an environment.
func (j *Job) noConnection(at fault.Pos, name string) *fault.Error {
	e := fault.NoSuch(at, "the job", "connection", name, j.ConnectionNames())
	if j.Environments != nil && j.Environment.Name == "" {
		e.Fix = "choose an environment with --env or SLUICE_ENV: " + strings.Join(j.EnvironmentNames(), ", ")
	}
	return e
}
