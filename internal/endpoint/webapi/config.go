package webapi

import (
	"cmp"
	"os"

	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/job"
)

// Configure returns what a job says of a connection that has those settings.
func Configure(env driver.Env, c *job.Connection, s signin.Settings) Config {
	cfg := Config{
		Tenant:    cmp.Or(s.Tenant, os.Getenv("AZURE_TENANT_ID")),
		Authority: cmp.Or(s.Authority, os.Getenv("AZURE_AUTHORITY_HOST")),
		Timeout:   c.Timeout,
		Parallel:  c.Parallel,
		Peers:     func() int { return env.Peers(c.Name) },
		Transport: env.Transport,
		Prompt:    env.Prompt,
	}
	// A connection has one pacer, so a transfer that pins it does so for all.
	for _, t := range env.Transfers {
		if t.To.Connection == c.Name && c.Parallel == 0 {
			cfg.Parallel = max(cfg.Parallel, t.Parallel)
		}
	}
	for _, u := range s.Users {
		if u.Certificate != "" {
			u.Certificate = env.Job.Path(u.Certificate)
		}
		cfg.Users = append(cfg.Users, u)
	}
	return cfg
}
