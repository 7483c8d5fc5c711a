// Package job reads a job file into typed settings.
//
// It reports every problem at once, each with its line. It checks what the
// file alone can show; package plan checks the job against its tables.
package job

import (
	"time"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A Job is a set of transfers and the connections that they use.
type Job struct {
	Located
	// File is the absolute path of the job file, or empty for a job made in code.
	File string
	// Name is what its state and runs are kept under. By default it is the file's name, less its extension.
	Name string `job:"name"`
	// Dir is what the job's paths are relative to.
	Dir string

	// Include names the files whose keys it takes over. Included has the paths of all of them, at any depth.
	Include  []string `job:"include"`
	Included []string
	// Defaults have been given to the transfers by the time that the job is read.
	Defaults     Defaults      `job:"defaults"`
	Maps         []ValueMap    `job:"maps"`
	Environments []Environment `job:"environments"`
	// Environment is the one in use, whose connections are among the job's. Without one it is zero.
	Environment Environment

	Connections []Connection `job:"connections"`
	Transfers   []Transfer   `job:"transfers"`
	Syncs       []Sync       `job:"syncs" help:"Pairs of tables to keep alike, although both are edited, by name."`
	Views       []View       `job:"views"`
	Hub         *Hub         `job:"hub"`
	EDI         EDI          `job:"edi" help:"Who we are to our trading partners, and who they are."`

	// For serve.
	Schedule string        `job:"schedule"`
	Overdue  time.Duration `job:"overdue"`
	Webhook  Secret        `job:"webhook"`
	// MaxBacklog is in megabytes.
	MaxBacklog int `job:"max_backlog_mb" help:"How many megabytes of log a replication slot may hold back before serve reports it. The default is 1024."`
	// WebhookSecret signs the alerts.
	WebhookSecret Secret `job:"webhook_secret"`
}

// A Connection is a database, an environment, or a file or folder to look values up in.
type Connection struct {
	Located
	Name string `job:",name"`
	URL  Secret `job:"url,short"`
	FileOptions
	Pacing

	Timeout time.Duration `job:"timeout"`

	// Settings is a value of its driver's struct. It is exported so that fmt hides the secrets in it.
	Settings any
	// foreign has the keys that were set although they are another driver's.
	foreign []string
}

// Pacing pins what the pacer would otherwise find by itself.
type Pacing struct {
	BatchSize int `job:"batch_size"`
	Parallel  int `job:"parallel"`
}

// A Transfer moves rows from one place to another.
type Transfer struct {
	Located
	Name string `job:",name"`
	From From   `job:"from"`
	To   To     `job:"to"`
	// Sync is set if it stands for what that sync writes to one of its sides.
	Sync *Sync

	Key          []string      `job:"key"`
	Link         *Link         `job:"link"`
	Newest       string        `job:"newest"`
	OnCreate     []string      `job:"on_create"`
	Mode         endpoint.Mode `job:"mode"`
	Where        Expression    `job:"where"`
	Fields       []Field       `job:"fields"`
	Types        []Type        `job:"types"`
	Mirror       *bool         `job:"mirror"`
	Deletes      bool          `job:"deletes"`
	MaxDeletes   *int          `job:"max_deletes"`
	Cascade      []string      `job:"cascade"`
	KeyCase      string        `job:"key_case"`
	StaleLookups bool          `job:"stale_lookups"`
	NewColumns   string        `job:"new_columns"`
	Maintain     string        `job:"maintain"`
	Shards       int           `job:"shards"`

	Timezone  string            `job:"timezone"`
	DateOrder convert.DateOrder `job:"date_order"`
	Decimal   string            `job:"decimal"`

	TooLong         string `job:"too_long"`
	TooPrecise      string `job:"too_precise"`
	ChoiceSeparator string `job:"choice_separator"`
	Pacing
}

// An End is a file, or a table of a connection.
type End struct {
	Located
	File       string `job:"file,short"`
	Connection string `job:"connection"`
	Table      string `job:"table"`
}

// From is a transfer's source.
type From struct {
	End
	FileOptions
	Query     string `job:"query"`
	Filter    string `job:"filter"`
	Watermark string `job:"watermark"`
	Once      bool   `job:"once"`
	// Retention, unless it is 0, is how long a chunk stays in its folder once it has been taken.
	Retention time.Duration `job:"retention"`

	Nest Nests `job:"nest" help:"The rows of other tables that belong to each row, for a message to a partner."`

	// Transfer names the one whose own source it is, once it is being opened.
	Transfer string

	// For EDIFACT and X12.
	Type         []string `job:"type" help:"The types of EDI message to take. Without it, a transfer that meets a second type stops and asks. = ORDERS 850 any"`
	Test         bool     `job:"test" help:"Load the interchanges that are marked as tests too."`
	Schema       string   `job:"schema"`
	Map          string   `job:"map"`
	Lenient      bool     `job:"lenient"`
	DecimalPoint bool     `job:"decimal_point"`
}

// To is a transfer's destination.
type To struct {
	End
	Relationship string `job:"relationship"`
	Format       string `job:"format"`
	Delimiter    string `job:"delimiter"`
	Sheet        string `job:"sheet"`
	ChunkRows    int    `job:"chunk_rows"`

	// For messages to a partner.
	Partner string `job:"partner" help:"The partner who is sent a message for each new key."`
	Map     string `job:"map" help:"The XSLT map that makes a message of each row."`
	Schema  string `job:"schema" help:"A BizTalk XSD or a file of X12 loops, or a folder of those, to validate the messages by."`
}

// A Field gives a destination column its value.
type Field struct {
	Located
	Name  string     `job:",name"`
	Value Expression `job:",short"`
	// Options take the place of Value. They are tried in order.
	Options []Reference `job:",long"`
}

// A Reference finds the row that a field points to or, with File, reads a file into it.
type Reference struct {
	Located
	// Ref names the transfer that loads the row. Otherwise it is the row of Table whose Match columns fit.
	Ref   string       `job:"ref"`
	Table string       `job:"table"`
	Match []string     `job:"match"`
	Key   []Expression `job:"key"`
	// Gives is the column of that row that the field takes, where it is not the row's id.
	Gives string     `job:"gives"`
	When  Expression `job:"when"`

	Missing string       `job:"missing"`
	Default []Expression `job:"default"`
	// Ambiguous is what a key with several matches comes to.
	Ambiguous string `job:"ambiguous"`
	// Split separates several keys in one value, for a list of parties.
	Split string `job:"split"`
	// Cycles lets rows of one table refer to each other in a ring.
	Cycles bool `job:"cycles"`
	// Together creates a new parent and its children in one transaction.
	Together bool `job:"together"`

	File Expression `job:"file"`
}

// An Expression is a source column or, after "=", a formula.
type Expression struct {
	Text    string // without the "="
	Formula bool
	Pos     fault.Pos // of the first character of Text
	// Comment is what YAML took for a comment at the end of an unquoted formula.
	Comment string
}

// A Type declares the type of a destination column.
type Type struct {
	Located
	Name string `job:",name"`
	Type string `job:",short"`
}

// A View joins a child table to its parent.
type View struct {
	Located
	Name    string   `job:",name"`
	Child   string   `job:"child"`
	Parent  string   `job:"parent"`
	Join    []string `job:"join"`
	Columns []Column `job:"columns"`
}

// Named reports whether the file gives the job a name.
func (j *Job) Named() bool { return j.At("name") != j.Pos }

// Connection returns the connection of that name, or nil.
func (j *Job) Connection(name string) *Connection {
	for i := range j.Connections {
		if j.Connections[i].Name == name {
			return &j.Connections[i]
		}
	}
	return nil
}

// Transfer returns the transfer of that name, or nil.
func (j *Job) Transfer(name string) *Transfer {
	for i := range j.Transfers {
		if j.Transfers[i].Name == name {
			return &j.Transfers[i]
		}
	}
	return nil
}

// ConnectionNames returns the names of the connections, in file order.
func (j *Job) ConnectionNames() (names []string) {
	for _, c := range j.Connections {
		names = append(names, c.Name)
	}
	return names
}

// TransferNames returns the names of the transfers, in file order.
func (j *Job) TransferNames() (names []string) {
	for _, t := range j.Transfers {
		names = append(names, t.Name)
	}
	return names
}

// Located remembers where a part of the job, and each of its keys, was written.
type Located struct {
	Pos  fault.Pos
	keys map[string]fault.Pos
}

// At returns the place of a key's value, or of the whole part if it lacks the key.
func (l Located) At(key string) fault.Pos {
	if pos, ok := l.keys[key]; ok {
		return pos
	}
	return l.Pos
}

// A Secret is text that may hold a credential. It does not print.
type Secret string

func (Secret) String() string { return "[secret]" }

// GoString keeps %#v from printing it.
func (s Secret) GoString() string { return s.String() }
