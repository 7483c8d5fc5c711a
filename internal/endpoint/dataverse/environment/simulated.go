package environment

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/endpoint/dataverse"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/simulator"
)

// simulatedUser has a token that only a simulator takes.
func simulatedUser(n int) signin.User {
	return signin.User{Token: job.Secret("simulated-user-" + strconv.Itoa(n+1))}
}

const (
	// simulatedSpeed lets a rehearsal meet the limits within seconds.
	simulatedSpeed   = "100"
	simulatedTimeout = 10 * time.Second
)

var simulatorName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

// simulated is a client that owns its simulator.
type simulated struct {
	*dataverse.Client
	server *simulator.Server
}

func (s simulated) Close() error { return errors.Join(s.Client.Close(), s.server.Close()) }

// openSimulated starts the built-in simulator. Nobody signs in to it, so that a
// rehearsal of a real job needs no network.
func openSimulated(ctx context.Context, env driver.Env, location string, cfg dataverse.Config) (*driver.Connection, error) {
	name, query, _ := strings.Cut(location, "?")
	values, err := url.ParseQuery(query)
	if err != nil || !simulatorName.MatchString(name) {
		return nil, fault.Invalidf(fault.Pos{}, "not the address of a simulator").WithFix("write it as dataverse+sim:NAME or dataverse+sim:NAME?speed=10")
	}
	options := map[string]string{"speed": simulatedSpeed}
	for option := range values {
		options[option] = values.Get(option)
	}
	if options["metadata"] != "" {
		options["metadata"] = env.Job.Path(options["metadata"])
	}
	config, err := simulator.ParseOptions(options)
	if err != nil {
		return nil, &fault.Error{Class: fault.Invalid, Err: err}
	}
	config.Dir = filepath.Join(env.Dir, "simulators", name)
	_, err = os.Stat(config.Dir)
	if env.Inspecting || env.Rehearsing && err != nil {
		config.Dir = ""
	}
	server, err := simulator.New(config)
	if err != nil {
		return nil, err
	}

	if !values.Has("speed") {
		cfg.Timeout = cmp.Or(cfg.Timeout, simulatedTimeout)
	}
	cfg.URL, cfg.Name, cfg.Transport = "dataverse+http://localhost", "dataverse+sim:"+name, server.Transport()
	cfg.Users = make([]signin.User, max(len(cfg.Users), 1))
	for i := range cfg.Users {
		cfg.Users[i] = simulatedUser(i)
	}
	client, err := dataverse.Open(ctx, cfg)
	if err != nil {
		return nil, errors.Join(err, server.Close())
	}
	opened := connectionTo(client)
	opened.Store = simulated{client, server}
	return opened, nil
}
