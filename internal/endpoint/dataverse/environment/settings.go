package environment

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/job"
)

// Settings are the keys that only a connection to Dataverse has.
type Settings struct {
	Tenant    string   `job:"tenant" help:"The Entra tenant that the users sign in to."`
	Authority string   `job:"authority" help:"The login host, where it is not the usual one for the cloud."`
	Users     []User   `job:"users" help:"Who to sign in as. Each application user brings its own allowance."`
	Bypass    []string `job:"bypass" help:"The custom logic to skip. = plugins flows"`
	UndoDays  *int     `job:"undo_days" help:"How long what a run overwrites is kept for undo. 0 keeps nothing."`
}

// A User is one way to sign in to Dataverse.
type User struct {
	job.Located
	ClientID            string     `job:"client_id" help:"The id of the app or the managed identity."`
	ClientSecret        job.Secret `job:"client_secret" help:"The app's secret. Take it from the environment with ${NAME}."`
	Certificate         string     `job:"certificate" help:"The path of a PEM or PKCS #12 file with its key."`
	CertificatePassword job.Secret `job:"certificate_password" help:"The password of that file."`
	Token               job.Secret `job:"token" help:"A bearer token."`
	AzureCLI            bool       `job:"azure_cli" help:"Sign in as the Azure CLI has."`
	ManagedIdentity     bool       `job:"managed_identity" help:"Sign in as the machine's managed identity."`
	DeviceCode          bool       `job:"device_code" help:"Have a person sign in with a code."`
}

func checkConnection(check *job.Checker, c *job.Connection) {
	settings := job.SettingsOf[Settings](c)
	for _, name := range settings.Bypass {
		check.OneOf(c.Located, "bypass", name, "plugins", "flows")
	}
	for _, u := range settings.Users {
		checkUser(check, u)
	}
}

func checkUser(check *job.Checker, u User) {
	ways := 0
	for _, given := range []bool{u.ClientSecret != "", u.Certificate != "", u.Token != "", u.AzureCLI, u.ManagedIdentity, u.DeviceCode} {
		if given {
			ways++
		}
	}
	const choices = "client_secret, certificate, token, azure_cli, managed_identity and device_code"
	switch {
	case ways == 0:
		check.Missing(u.Pos, "a user needs one of %s", choices)
	case ways > 1:
		check.Fail(u.Pos, "a user takes only one of %s", choices)
	case u.ClientID == "" && (u.ClientSecret != "" || u.Certificate != ""):
		check.Missing(u.Pos, "a user with a secret or a certificate needs client_id")
	}
}

// defaultUndoDays outlasts the first month's end after a cutover.
const defaultUndoDays = 35

func undoFor(c *job.Connection) time.Duration {
	const century = 36500 // well within a Duration
	days := cmp.Or(job.SettingsOf[Settings](c).UndoDays, new(defaultUndoDays))
	return time.Duration(min(*days, century)) * 24 * time.Hour
}

func certificates(j *job.Job, c *job.Connection) (paths []string, use string) {
	for _, u := range job.SettingsOf[Settings](c).Users {
		if u.Certificate != "" {
			paths = append(paths, j.Path(u.Certificate))
		}
	}
	return paths, "a certificate of connection " + c.Name
}
