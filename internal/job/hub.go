package job

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/secure"
)

// A Hub is where a job's connectors dial in.
type Hub struct {
	Located
	Listen     string        `job:"listen"`
	Cert       string        `job:"cert"`
	Key        string        `job:"key"`
	Connectors []Admission   `job:"connectors"`
	Wait       time.Duration `job:"wait"`
}

// An Admission names a connector, and the tokens that it may prove itself with. It has two while one replaces the other.
type Admission struct {
	Located
	Name   string   `job:",name"`
	Tokens []Secret `job:",short"`
}

// defaultWait is twice the longest that a connector pauses between attempts.
const defaultWait = 30 * time.Second

// Patience returns how long a command waits for a connector that is not there.
func (h *Hub) Patience() time.Duration { return cmp.Or(h.Wait, defaultWait) }

// Equal reports whether two hubs, either of which may be nil, admit the same connectors in the same way.
func (h *Hub) Equal(other *Hub) bool {
	if h == nil || other == nil {
		return h == other
	}
	return h.Listen == other.Listen && h.Cert == other.Cert && h.Key == other.Key &&
		slices.EqualFunc(h.Connectors, other.Connectors, func(a, b Admission) bool { return a.Name == b.Name && slices.Equal(a.Tokens, b.Tokens) })
}

// Tokens returns those of the named connector.
func (h *Hub) Tokens(name string) []Secret {
	if i := slices.IndexFunc(h.Connectors, func(a Admission) bool { return a.Name == name }); i >= 0 {
		return h.Connectors[i].Tokens
	}
	return nil
}

// A connector's name and its token travel in HTTP headers.
var (
	namePattern  = regexp.MustCompile(`^[\w.-]{1,100}$`)
	tokenPattern = regexp.MustCompile(`^[!-~]([ -~]*[!-~])?$`)
)

func (c *Checker) hub(h *Hub) {
	host, _, err := net.SplitHostPort(h.Listen)
	switch {
	case h.Listen == "":
		c.Missing(h.Pos, "the hub needs listen").WithFix("give an address such as 0.0.0.0:8443")
	case err != nil:
		c.Fail(h.At("listen"), "listen takes a host and a port, such as 0.0.0.0:8443")
	case (h.Cert == "") != (h.Key == ""):
		c.Missing(h.Pos, "the hub needs both cert and key")
	case h.Cert == "" && !secure.Loopback(host):
		c.Missing(h.At("listen"), "a hub that other machines can reach needs TLS").WithFix("give it cert and key, or listen on 127.0.0.1")
	}
	if len(h.Connectors) == 0 {
		c.Missing(h.Pos, "the hub has no connectors").WithFix(`list each with its token, as in connectors: {plant: "${PLANT_TOKEN}"}`)
	}
	for _, a := range h.Connectors {
		c.credentials(a.Pos, a.Name, a.Pos, a.Tokens...)
	}
}

func (c *Checker) credentials(nameAt fault.Pos, name string, tokenAt fault.Pos, tokens ...Secret) {
	switch {
	case name == "":
		c.Missing(nameAt, "the connector has no name")
	case !namePattern.MatchString(name):
		c.Fail(nameAt, "a connector's name takes only ASCII letters, digits, dots, dashes and underscores")
	}
	switch {
	case len(tokens) == 0 || slices.Contains(tokens, ""):
		c.Missing(tokenAt, "the connector has no token").WithFix("make one with: openssl rand -hex 32")
	case slices.ContainsFunc(tokens, func(t Secret) bool { return !tokenPattern.MatchString(string(t)) }):
		c.Fail(tokenAt, "a token takes only printable ASCII, with no space at either end")
	}
}

// IsConnectorName reports whether a connector may have that name.
func IsConnectorName(name string) bool { return namePattern.MatchString(name) }
