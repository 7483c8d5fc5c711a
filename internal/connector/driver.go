package connector

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// Driver opens the databases that are behind a connector.
var Driver = driver.Driver{
	Syntax: job.Syntax{
		Name:     "a connector",
		Schemes:  []string{"connector"},
		Settings: reflect.TypeFor[settings](),
		Takes:    []string{"nulls", "new_columns"},
		SQL:      true,
		Remote:   true,
		Check:    checkConnection,
	},
	Open: openConnection,
}

type settings struct {
	Formulas string `job:"formulas" help:"Where the formulas run that need only this connector's connections. The default is connector. = connector central"`
}

// splitLocation returns the connector that a connection leads through, and the connection's name there.
func splitLocation(c *job.Connection) (connector, connection string) {
	_, rest, _ := strings.Cut(string(c.URL), "://")
	connector, connection, _ = strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	return connector, connection
}

func checkConnection(check *job.Checker, c *job.Connection) {
	check.OneOf(c.Located, "formulas", job.SettingsOf[settings](c).Formulas, "connector", "central")
	at := c.At("url")
	name, connection := splitLocation(c)
	if !job.IsConnectorName(name) || connection == "" {
		check.Fail(at, "the location must name a connector and one of its connections").WithFix("write connector://NAME/CONNECTION")
		return
	}
	hub := check.Job().Hub
	if hub == nil {
		check.Missing(at, "a connector needs a hub to dial in to").WithFix("use a job file that has a hub, with listen and connectors")
		return
	}
	var names []string
	for _, a := range hub.Connectors {
		names = append(names, a.Name)
	}
	if names != nil && !slices.Contains(names, name) {
		check.Add(fault.NoSuch(at, "the hub", "connector", name, names))
	}
}

func openConnection(ctx context.Context, env driver.Env, c *job.Connection) (*driver.Connection, error) {
	hubs := driver.Shared(env.Resources, NewHubs)
	store, err := hubs.Open(ctx, env.Job, c)
	if err != nil {
		return nil, err
	}
	opened := &driver.Connection{
		Store:     store,
		Views:     store,
		ChangeLog: changeLog{store},
		// A name and a token can be copied to a connector in front of a test database.
		Identity: &driver.Identity{Location: store.Location(), Database: store.Database()},
	}
	if !store.Writable() {
		opened.ReadOnly = fault.Invalidf(fault.Pos{}, "the connector of %s lets it be read but not written", c.Name).
			WithFix("set write: true in the connector's file")
	}
	return opened, nil
}
