// Package environment is the driver for Dataverse. It turns a job's connection
// into a client of a real environment, or of the built-in simulator.
package environment

import (
	"context"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/dataverse"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// Driver opens Dataverse environments.
var Driver = driver.Driver{
	Syntax: job.Syntax{
		Name:       "Dataverse",
		Schemes:    []string{"dataverse", "dataverse+http", "dataverse+sim"},
		Settings:   reflect.TypeFor[Settings](),
		Takes:      []string{"filter", "relationship", "parallel"},
		Metered:    true,
		Check:      checkConnection,
		LocalFiles: certificates,
		UndoFor:    undoFor,
	},
	Open: open,
}

func open(ctx context.Context, env driver.Env, c *job.Connection) (*driver.Connection, error) {
	cfg := clientConfig(env, c)
	location, isSimulated := strings.CutPrefix(cfg.URL, "dataverse+sim:")
	if isSimulated {
		return openSimulated(ctx, env, location, cfg)
	}
	if cfg.Users == nil {
		user, err := userFromEnvironment(job.Scheme(cfg.URL) == "dataverse+http")
		if err != nil {
			return nil, err
		}
		cfg.Users = []signin.User{user}
	}
	client, err := dataverse.Open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return connectionTo(client), nil
}

func connectionTo(client *dataverse.Client) *driver.Connection {
	save := func(ctx context.Context, w io.Writer, tables, withRows []string) error {
		return client.SaveMetadata(ctx, w, slices.Concat(client.Described(), tables), withRows)
	}
	return &driver.Connection{Store: client, SaveMetadata: save, Users: client.Users(), Speed: client.Speed()}
}

func clientConfig(env driver.Env, c *job.Connection) dataverse.Config {
	settings := job.SettingsOf[Settings](c)
	return dataverse.Config{
		URL:           env.Job.Location(c),
		Config:        webapi.Configure(env, c, settings.Settings),
		BypassPlugins: slices.Contains(settings.Bypass, "plugins"),
		BypassFlows:   slices.Contains(settings.Bypass, "flows"),
		OwnRows:       settings.OwnRows,
	}
}

func userFromEnvironment(loopback bool) (signin.User, error) {
	user, found := signin.FromEnvironment("DATAVERSE_TOKEN")
	switch {
	case found:
		return user, nil
	case loopback:
		return simulatedUser(0), nil
	}
	return user, fault.Invalidf(fault.Pos{}, "there is no user to sign in to Dataverse as").
		WithFix("list one under users in the job file, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or DATAVERSE_TOKEN")
}
