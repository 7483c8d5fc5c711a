package job

import (
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/secure"
)

// A Connector is the file that a connector runs from, beside its databases.
type Connector struct {
	Located
	// Dir is what its paths are relative to.
	Dir string

	Hubs        []string `job:"hub"`
	Name        string   `job:"name"`
	Token       Secret   `job:"token"`
	CA          string   `job:"ca"`
	Proxy       Secret   `job:"proxy"`
	Connections []Offer  `job:"connections"`
}

// An Offer is a database that a connector serves, and what a hub may do there.
type Offer struct {
	Located
	Name    string   `job:",name"`
	URL     Secret   `job:"url,short"`
	Tables  []string `job:"tables"`
	Write   bool     `job:"write"`
	Queries bool     `job:"queries"`
}

// AllTables stands in a list of tables for every one that the login can see.
const AllTables = "*"

// LoadConnector reads and checks a connector's file. Its errors are Invalid.
func LoadConnector(path string) (*Connector, error) {
	text, err := readFile(path, "the connector's file")
	if err != nil {
		return nil, err
	}
	return ParseConnector(path, text, os.LookupEnv)
}

// ParseConnector reads and checks the text of the connector's file at path.
func ParseConnector(path string, text []byte, env func(string) (string, bool)) (*Connector, error) {
	root, err := parseYAML(path, text, "give it hub, name, token and connections")
	if err != nil {
		return nil, err
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file := &Connector{Dir: filepath.Dir(abs)}
	d := decoder{file: path, env: env}
	d.value(root, reflect.ValueOf(file).Elem(), "the connector's file")
	c := Checker{problems: d.problems, partial: d.problems != nil}
	c.connectorFile(file)
	return file, c.result()
}

func (c *Checker) connectorFile(file *Connector) {
	if len(file.Hubs) == 0 {
		c.Missing(file.Pos, "the connector has no hub").WithFix("give its address, such as wss://sync.example.com:8443")
	}
	for _, hub := range file.Hubs {
		switch u, err := url.Parse(hub); {
		case err != nil || u.Host == "" || u.User != nil || u.Scheme != "wss" && u.Scheme != "ws":
			c.Missing(file.At("hub"), "hub takes an address such as wss://sync.example.com:8443")
		case u.Scheme == "ws" && !secure.Loopback(u.Hostname()):
			c.Fail(file.At("hub"), "ws:// is not encrypted, so it is only for a hub on this machine").WithFix("use wss://")
		}
	}
	if u, err := url.Parse(string(file.Proxy)); file.Proxy != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		c.Fail(file.At("proxy"), "proxy takes an address such as http://proxy.example.com:3128")
	}
	c.credentials(file.At("name"), file.Name, file.At("token"), file.Token)
	if len(file.Connections) == 0 {
		c.Missing(file.Pos, "the connector has no connections")
	}
	for _, o := range file.Connections {
		switch location := string(o.URL); {
		case location == "":
			c.Missing(o.Pos, "connection %s has no url", o.Name)
		case !SyntaxOf(location).SQL || SyntaxOf(location).Remote:
			c.Fail(o.At("url"), "a connector serves databases only").WithFix("start the url with sqlserver://, postgres://, mysql:// or sqlite:")
		case len(o.Tables) == 0 && !o.Queries:
			c.Missing(o.Pos, "connection %s lists no tables", o.Name).WithFix(`list those that the hub may read under tables, or write tables: "*" for all`)
		}
	}
}

// Path returns a path of the file as an absolute one.
func (c *Connector) Path(path string) string { return (&Job{Dir: c.Dir}).Path(path) }

// Location returns the offer's URL, with any path in it made absolute.
func (c *Connector) Location(o *Offer) string {
	return (&Job{Dir: c.Dir}).Location(&Connection{URL: o.URL})
}

// Table returns the table's name as the offer spells it, if it is listed. A
// table is opened by that spelling, so that no other is reached by its letter case.
func (o *Offer) Table(name string) (listed string, ok bool) {
	if slices.Contains(o.Tables, name) || slices.Contains(o.Tables, AllTables) {
		return name, true
	}
	if i := slices.IndexFunc(o.Tables, func(t string) bool { return strings.EqualFold(t, name) }); i >= 0 {
		return o.Tables[i], true
	}
	return "", false
}
