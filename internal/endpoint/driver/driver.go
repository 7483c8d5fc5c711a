// Package driver is the contract between a job and its endpoints. A driver says
// how its connections are written and checked, and opens them. Package all lists the drivers.
package driver

import (
	"context"
	"io"
	"net/http"

	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// A Driver is one kind of endpoint.
type Driver struct {
	job.Syntax
	// Open opens a connection to a database or a service.
	Open func(ctx context.Context, env Env, c *job.Connection) (*Connection, error)
	// OpenFiles is set by the one driver that reads and writes files.
	OpenFiles func(env Env) Files
}

// A Connection is an open store, with what it offers beyond its tables. All but the Store may be left out.
type Connection struct {
	endpoint.Store
	// ReadOnly is the error for a transfer that would write to it.
	ReadOnly *fault.Error
	// Identity is set if the location could come to lead to another database unnoticed.
	Identity *Identity
	Views    endpoint.Viewer
	// Users counts those that it signs in as, where each has an allowance of its own.
	Users int
	// Speed is how many times faster than the real service a simulator runs.
	Speed float64
	// ChangeLog is set if the store may keep something for those who read its changes.
	ChangeLog endpoint.ChangeLog
	// SaveMetadata writes the definitions of the tables that were opened, and of those listed.
	SaveMetadata func(ctx context.Context, w io.Writer, tables, withRows []string) error
}

// An Identity tells the Database behind a Location from any other. The state remembers it.
type Identity struct{ Location, Database string }

// An Env is what a run gives its drivers.
type Env struct {
	Job *job.Job
	// Transfers are those of the job that take part.
	Transfers []*job.Transfer
	// Dir is a folder on this machine in which a driver may keep data from run to run.
	Dir string
	// Inspecting is set if rows will be neither read nor written, and Rehearsing if they will only be read.
	Inspecting, Rehearsing bool
	// Full asks that rows be written even if they are as they were last time.
	Full bool
	// Resume takes again what was set aside, and Adopting counts rows as sent to a partner without sending them.
	Resume, Adopting bool
	// Interchanges is the record of those received and sent. It is nil where there is no job to keep one for.
	Interchanges *ledger.Ledger
	// Peers returns how many processes are writing to a connection.
	Peers     func(connection string) int
	Resources *Resources

	Stdin  io.Reader
	Stdout io.Writer
	// Prompt shows a message that a person must act on.
	Prompt func(string)
	// Transport, if set, carries requests in place of the network.
	Transport http.RoundTripper
}

var drivers []*Driver

// Register adds a driver. It is for use while the program starts.
func Register(d Driver) {
	job.Register(&d.Syntax)
	drivers = append(drivers, &d)
}

// Open opens a connection with the driver of its scheme.
func Open(ctx context.Context, env Env, c *job.Connection) (*Connection, error) {
	syntax := c.Syntax()
	for _, d := range drivers {
		if &d.Syntax == syntax && d.Open != nil {
			return d.Open(ctx, env, c)
		}
	}
	return nil, fault.Invalidf(fault.Pos{}, "the location is not that of a database").
		WithFix("start it with sqlite:, postgres://, sqlserver:// or mysql://")
}

// OpenFiles returns the way to a job's files.
func OpenFiles(env Env) Files {
	for _, d := range drivers {
		if d.OpenFiles != nil {
			return d.OpenFiles(env)
		}
	}
	panic("no driver reads files: import endpoint/all")
}
