package agent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"os"
	"runtime"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/secure"
)

// identify returns what a hub knows a database by. The address alone would not
// do, since a test machine has a localhost too. Nor would the server's own
// number, which a copy made from a backup shares.
func identify(ctx context.Context, store *sqldb.Store) (string, error) {
	origin, err := store.Origin(ctx)
	digest := sha256.Sum256([]byte(anchored(store.Place(), machine()) + "\x00" + origin))
	return hex.EncodeToString(digest[:12]), err
}

// anchored returns a place with the machine's name where it only says "here".
func anchored(place, machine string) string {
	u, err := url.Parse(place)
	switch {
	case err != nil || u.Hostname() == "" || strings.Contains(u.Host, "/"): // a file or a socket
		return machine + " " + place
	case secure.Loopback(u.Hostname()):
		u.Host = "localhost:" + u.Port()
		return machine + " " + u.String()
	}
	return place
}

// machine names this one. On Linux that is not its host name, which a container changes at every start.
func machine() string {
	if runtime.GOOS != "linux" {
		name, _ := os.Hostname() // with none, the rest has to do
		return name
	}
	id, _ := os.ReadFile("/etc/machine-id") // likewise
	return strings.TrimSpace(string(id))
}
