package signin

import (
	"os"

	"github.com/sluice/sluice/internal/job"
)

// Settings are the keys of a connection that say who signs in.
type Settings struct {
	Tenant    string `job:"tenant" help:"The Entra tenant that the users sign in to. The default is AZURE_TENANT_ID."`
	Authority string `job:"authority" help:"The login host. The default is AZURE_AUTHORITY_HOST, or the usual one for the cloud."`
	Users     []User `job:"users" help:"Who to sign in as. Each application user brings its own allowance."`
}

// A User is one way to sign in. Only the way that it names is tried. The zero User does not sign in.
type User struct {
	job.Located
	ClientID            string     `job:"client_id" help:"The id of the app or the managed identity."`
	ClientSecret        job.Secret `job:"client_secret" help:"The app's secret. Take it from the environment with ${NAME}."`
	Certificate         string     `job:"certificate" help:"The path of a PKCS #12 or unencrypted PEM file with the app's certificate and key."`
	CertificatePassword job.Secret `job:"certificate_password" help:"The password of that file."`
	Token               job.Secret `job:"token" help:"A bearer token. It cannot be renewed."`
	AzureCLI            bool       `job:"azure_cli" help:"Sign in as whoever ran az login."`
	ManagedIdentity     bool       `job:"managed_identity" help:"Sign in as the machine's managed identity. A user-assigned one needs client_id too."`
	DeviceCode          bool       `job:"device_code" help:"Have a person sign in with a code."`
	Name                string     `job:"user" help:"A user name, for an OData service that takes one with a password."`
	Password            job.Secret `job:"password" help:"That user's password or web service access key."`
}

// ways counts the ways to sign in that it names.
func (u User) ways() (n int) {
	for _, given := range []bool{u.ClientSecret != "", u.Certificate != "", u.Token != "", u.AzureCLI, u.ManagedIdentity, u.DeviceCode, u.Name != ""} {
		if given {
			n++
		}
	}
	return n
}

// Check reports what is wrong with the users, of a service that takes passwords or not.
func (s Settings) Check(check *job.Checker, takesPasswords bool) {
	choices := "client_secret, certificate, token, azure_cli, managed_identity and device_code"
	if takesPasswords {
		choices = "user, " + choices
	}
	for _, u := range s.Users {
		switch {
		case !takesPasswords && (u.Name != "" || u.Password != ""):
			check.Fail(u.Pos, "user and password apply only to OData").WithFix("use one of %s", choices)
		case (u.Name == "") != (u.Password == ""):
			check.Missing(u.Pos, "user and password go together")
		case u.ways() == 0:
			check.Missing(u.Pos, "a user needs one of %s", choices)
		case u.ways() > 1:
			check.Fail(u.Pos, "a user takes only one of %s", choices)
		case u.ClientID == "" && (u.ClientSecret != "" || u.Certificate != ""):
			check.Missing(u.Pos, "a user with a secret or a certificate needs client_id")
		}
	}
}

// Certificates returns the users' files, and what they are to the connection.
func (s Settings) Certificates(j *job.Job, c *job.Connection) (paths []string, use string) {
	for _, u := range s.Users {
		if u.Certificate != "" {
			paths = append(paths, j.Path(u.Certificate))
		}
	}
	return paths, "a certificate of connection " + c.Name
}

// FromEnvironment returns the user that the environment's variables give: a token under that name, or an app.
func FromEnvironment(tokenVariable string) (_ User, found bool) {
	token, id, secret := os.Getenv(tokenVariable), os.Getenv("AZURE_CLIENT_ID"), os.Getenv("AZURE_CLIENT_SECRET")
	switch {
	case token != "":
		return User{Token: job.Secret(token)}, true
	case id != "" && secret != "":
		return User{ClientID: id, ClientSecret: job.Secret(secret)}, true
	}
	return User{}, false
}
