// Package environment is the driver for Dataverse. It turns a job's connection
// into a client of a real environment, or of the built-in simulator.
package environment

import (
	"cmp"
	"context"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/dataverse"
	"github.com/sluice/sluice/internal/endpoint/driver"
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
		cfg.Users = []dataverse.User{user}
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
	return &driver.Connection{Store: client, SaveMetadata: save}
}

func clientConfig(env driver.Env, c *job.Connection) dataverse.Config {
	settings := job.SettingsOf[Settings](c)
	cfg := dataverse.Config{
		URL:           env.Job.Location(c),
		Tenant:        cmp.Or(settings.Tenant, os.Getenv("AZURE_TENANT_ID")),
		Authority:     cmp.Or(settings.Authority, os.Getenv("AZURE_AUTHORITY_HOST")),
		BypassPlugins: slices.Contains(settings.Bypass, "plugins"),
		BypassFlows:   slices.Contains(settings.Bypass, "flows"),
		Timeout:       c.Timeout,
		Parallel:      c.Parallel,
		Peers:         func() int { return env.Peers(c.Name) },
		Transport:     env.Transport,
		Prompt:        env.Prompt,
	}
	// A connection has one pacer, so a transfer that pins it does so for all.
	for _, t := range env.Transfers {
		if t.To.Connection == c.Name && c.Parallel == 0 {
			cfg.Parallel = max(cfg.Parallel, t.Parallel)
		}
	}
	for _, u := range settings.Users {
		user := dataverse.User{
			ClientID: u.ClientID, Secret: string(u.ClientSecret), CertificatePassword: string(u.CertificatePassword), Token: string(u.Token),
			AzureCLI: u.AzureCLI, ManagedIdentity: u.ManagedIdentity, DeviceCode: u.DeviceCode,
		}
		if u.Certificate != "" {
			user.Certificate = env.Job.Path(u.Certificate)
		}
		cfg.Users = append(cfg.Users, user)
	}
	return cfg
}

func userFromEnvironment(loopback bool) (dataverse.User, error) {
	token, id, secret := os.Getenv("DATAVERSE_TOKEN"), os.Getenv("AZURE_CLIENT_ID"), os.Getenv("AZURE_CLIENT_SECRET")
	switch {
	case token != "":
		return dataverse.User{Token: token}, nil
	case id != "" && secret != "":
		return dataverse.User{ClientID: id, Secret: secret}, nil
	case loopback:
		return simulatedUser(0), nil
	}
	return dataverse.User{}, fault.Invalidf(fault.Pos{}, "there is no user to sign in to Dataverse as").
		WithFix("list one under users in the job file, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or DATAVERSE_TOKEN")
}
