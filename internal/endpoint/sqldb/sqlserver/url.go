package sqlserver

import (
	"fmt"
	"maps"
	"net/url"
	"runtime"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// The driver ignores a setting that it does not know, and takes a path for an
// instance's name. Either way the session would open the login's default
// database, which is usually master.

// driverSettings are those that the driver knows, each with its names in .NET, JDBC and ODBC.
var driverSettings = map[string][]string{
	"database": {"initial catalog", "databasename", "dbname"}, "user id": {"user", "uid", "username"}, "password": {"pwd"},
	"port": {"portnumber"}, "app name": {"application name", "app"}, "workstation id": {"wsid"},
	"connection timeout": {"connect timeout"}, "dial timeout": nil, "keepalive": nil, "packet size": nil,
	"encrypt": nil, "trustservercertificate": nil, "certificate": nil, "servercertificate": nil, "hostnameincertificate": nil, "tlsmin": nil,
	"applicationintent": nil, "multisubnetfailover": nil, "failoverpartner": nil, "failoverport": nil, "failoverpartnerspn": nil,
	"authenticator": nil, "serverspn": nil, "epa enabled": nil, "change password": nil,
	"protocol": nil, "pipe": nil, "log": nil, "disableretry": nil, "notraceid": nil, "columnencryption": {"column encryption setting"},
	"fedauth": {"authentication"}, "applicationclientid": nil, "clientcertpath": nil, "resource id": nil, "clientassertion": nil,
	"userassertion": nil, "systemtoken": nil, "serviceconnectionid": nil, "tokenfilepath": nil,
	"additionallyallowedtenants": nil, "disableinstancediscovery": nil, "sendcertificatechain": nil,
	// These are read here, and never reach it.
	instance: {"instancename"}, integrated: {"trusted_connection"}, "guid conversion": nil, "timezone": nil,
}

const instance, integrated = "instance", "integrated security"

// settingNamed returns the driver's name for a setting, or "". Letter case and spaces do not matter.
func settingNamed(written string) string {
	same := func(name string) bool {
		return strings.EqualFold(strings.ReplaceAll(name, " ", ""), strings.ReplaceAll(written, " ", ""))
	}
	for name, others := range driverSettings {
		if same(name) || slices.ContainsFunc(others, same) {
			return name
		}
	}
	return ""
}

const urlForm = "sqlserver://user:password@host:1433?database=name&encrypt=true"

// parseURL returns the URL for the driver.
func parseURL(location string) (*url.URL, error) {
	if strings.Contains(location[strings.LastIndexByte(location, '@')+1:], ";") {
		return nil, errSemicolon()
	}
	u, err := dialect.ParseURL(location)
	if err != nil {
		return nil, err
	}
	params, err := readSettings(u.RawQuery)
	if err != nil {
		return nil, err
	}
	if err := readPath(u, params); err != nil {
		return nil, err
	}
	if err := checkSignIn(u, params, runtime.GOOS); err != nil {
		return nil, err
	}
	// The last two would change what the values that we send and read mean.
	for _, name := range []string{instance, integrated, "guid conversion", "timezone"} {
		params.Del(name)
	}
	u.RawQuery = params.Encode()
	return u, nil
}

func errSemicolon() error {
	return fault.Invalidf(fault.Pos{}, "the settings of a SQL Server URL cannot be separated by semicolons").
		WithFix("write it as %s, and a semicolon in a value as %%3B", urlForm)
}

// readSettings adds the defaults. Left to itself the driver would encrypt only the login, and accept any certificate.
func readSettings(query string) (url.Values, error) {
	if strings.Contains(query, ";") {
		return nil, errSemicolon()
	}
	params := url.Values{}
	for pair := range strings.SplitSeq(query, "&") {
		setting, err := url.ParseQuery(pair)
		if err != nil {
			return nil, fault.Invalidf(fault.Pos{}, "a setting of the SQL Server URL cannot be read").WithFix("write a %% in a value as %%25")
		}
		for written, values := range setting {
			switch name := settingNamed(written); {
			case name == "" && params.Has("password"): // it may be the rest of that
				return nil, fault.Invalidf(fault.Pos{}, "the SQL Server URL has an unknown setting after its password").WithFix("write an & in a value as %%26")
			case name == "":
				return nil, fault.NoSuch(fault.Pos{}, "a SQL Server URL", "setting", written, slices.Sorted(maps.Keys(driverSettings)))
			case params.Has(name):
				return nil, fault.Invalidf(fault.Pos{}, "the SQL Server URL sets %s twice", name)
			default:
				params[name] = values
			}
		}
	}
	for name, value := range map[string]string{
		"encrypt": "true", "app name": "sluice", "packet size": "16383", "dial timeout": fmt.Sprint(dialect.ConnectTimeout.Seconds()),
	} {
		if !params.Has(name) {
			params.Set(name, value)
		}
	}
	return params, nil
}

// readPath leaves only an instance in the path. A port needs no instance, and
// Azure SQL has none, so there a lone name is the database, as in other URLs.
func readPath(u *url.URL, params url.Values) error {
	names := strings.FieldsFunc(u.Path, func(r rune) bool { return r == '/' })
	if named := params.Get(instance); named != "" {
		names = slices.Insert(names, 0, named)
	}
	needsNoInstance := u.Port() != "" || params.Has("port") || strings.HasSuffix(strings.ToLower(u.Hostname()), ".database.windows.net")
	if len(names) == 1 && needsNoInstance && !params.Has(instance) && params.Get("database") == "" {
		names = []string{"", names[0]}
	}
	switch {
	case len(names) > 2 || len(names) == 2 && params.Get("database") != "":
		return fault.Invalidf(fault.Pos{}, "the SQL Server URL names more than one instance or database").WithFix("write sqlserver://host/INSTANCE?database=name")
	case len(names) == 2:
		params.Set("database", names[1])
	}
	u.Path, u.RawPath = "", ""
	if len(names) > 0 && names[0] != "" {
		u.Path = "/" + names[0]
	}
	return nil
}

// checkSignIn refuses a way to sign in that cannot work on that system, or not safely.
func checkSignIn(u *url.URL, params url.Values, system string) error {
	method := strings.ToLower(strings.ReplaceAll(params.Get("fedauth"), " ", ""))
	encrypt := strings.ToLower(params.Get("encrypt"))
	user := u.User.Username() + params.Get("user id")
	windows := slices.Contains([]string{"true", "yes", "sspi"}, strings.ToLower(params.Get(integrated)))
	switch {
	case strings.HasSuffix(method, "interactive"), strings.Contains(method, "devicecode"):
		return fault.Invalidf(fault.Pos{}, "that fedauth would ask a person to sign in for every connection").
			WithFix("run az login, and use fedauth=ActiveDirectoryAzCli")
	case method != "" && !slices.Contains([]string{"true", "strict", "mandatory", "yes"}, encrypt):
		return fault.Invalidf(fault.Pos{}, "signing in with Entra needs an encrypted connection").WithFix("set encrypt=true")
	case windows && user == "" && system != "windows":
		return fault.Invalidf(fault.Pos{}, "the SQL Server URL names no user, and only on Windows can Sluice sign in as the account that runs it").
			WithFix(`write sqlserver://DOMAIN\user:password@host for a Windows account, or user:password@host for a SQL login`)
	case windows && user != "" && !strings.Contains(user, `\`):
		return fault.Invalidf(fault.Pos{}, "Windows sign-in needs the user's domain").WithFix(`write DOMAIN\user or, on Windows, leave the user out`)
	}
	return nil
}

// placeOf names the database, with no credentials.
func placeOf(u *url.URL) string {
	place := url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix(strings.ToLower(u.Host), ":1433"), Path: u.Path}
	if database := u.Query().Get("database"); database != "" {
		place.RawQuery = url.Values{"database": {database}}.Encode()
	}
	return place.String()
}

// unreachable returns advice for a named instance that does not answer, or nothing.
func unreachable(u *url.URL) string {
	if u.Path == "" || u.Port() != "" {
		return ""
	}
	return "the name after the host is an instance, which needs TCP/IP enabled and the SQL Server Browser on UDP port 1434; " +
		"give its port in place of its name, and a database as ?database=name"
}

// redact hides the URL's secrets in a message of the driver's.
func redact(u *url.URL, message string) string {
	password, _ := u.User.Password()
	secrets := []string{password}
	for _, name := range []string{"password", "change password", "clientassertion", "userassertion", "systemtoken"} {
		secrets = append(secrets, u.Query()[name]...)
	}
	for _, secret := range secrets {
		if secret != "" {
			message = strings.NewReplacer(secret, "[secret]", url.QueryEscape(secret), "[secret]").Replace(message)
		}
	}
	return message
}
