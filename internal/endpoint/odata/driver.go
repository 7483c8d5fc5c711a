package odata

import (
	"context"
	"net/url"
	"reflect"

	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/job"
)

// Settings are the keys of a connection to an OData service.
type Settings struct {
	signin.Settings
	User     string     `job:"user" help:"A user name, for an OData service that takes one with a password."`
	Password job.Secret `job:"password" help:"The password of an OData or SFTP user or, with private_key, that key's passphrase."`
	Scope    string     `job:"scope" help:"What an OData service's token is asked for, if not https://HOST/.default."`
	Company  string     `job:"company" help:"The company: its name or id in Business Central, its dataAreaId in Finance & Operations."`
}

// Driver opens OData services.
var Driver = driver.Driver{
	Syntax: job.Syntax{
		Name:     "OData",
		Schemes:  []string{"odata", "odata+http"},
		Settings: reflect.TypeFor[Settings](),
		Takes:    []string{"filter", "parallel"},
		Check:    func(check *job.Checker, c *job.Connection) { users(c).Check(check, true) },
		LocalFiles: func(j *job.Job, c *job.Connection) ([]string, string) {
			return users(c).Certificates(j, c)
		},
	},
	Open: open,
}

// users counts a user and password on the connection itself as one of its users.
func users(c *job.Connection) signin.Settings {
	s := job.SettingsOf[Settings](c)
	if s.User != "" || s.Password != "" {
		s.Users = append([]signin.User{{Located: c.Located, Name: s.User, Password: s.Password}}, s.Users...)
	}
	return s.Settings
}

func open(ctx context.Context, env driver.Env, c *job.Connection) (*driver.Connection, error) {
	settings := job.SettingsOf[Settings](c)
	cfg := Config{URL: env.Job.Location(c), Company: settings.Company, Scope: settings.Scope, Config: webapi.Configure(env, c, users(c))}
	if cfg.Users == nil {
		cfg.Users = []signin.User{defaultUser(cfg)}
	}
	client, err := Open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return &driver.Connection{Store: client}, nil
}

// defaultUser returns the environment's, or one that does not sign in. The environment's
// app may be there for Dataverse, so it serves only a service that is known to take Entra's tokens.
func defaultUser(cfg Config) signin.User {
	user, _ := signin.FromEnvironment("ODATA_TOKEN")
	location, err := url.Parse(cfg.URL)
	if user.Token != "" || cfg.Scope != "" || err == nil && isOnline(location.Hostname()) {
		return user
	}
	return signin.User{}
}
