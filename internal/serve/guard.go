package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/secure"
)

// checkAddress refuses to let the network in without a token.
func checkAddress(listen, token string) (*net.TCPAddr, error) {
	host, _, err := net.SplitHostPort(listen)
	if err == nil && !secure.Loopback(host) && token == "" {
		return nil, fault.Invalidf(fault.Pos{}, "%s is not a loopback address, so it needs a token", listen).
			WithFix("set SLUICE_TOKEN to a long random text, or listen on 127.0.0.1")
	}
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil || listen == "" {
		return nil, fault.Invalidf(fault.Pos{}, "%q is not an address to listen on", listen).WithFix("write it as HOST:PORT, such as 127.0.0.1:8080")
	}
	return address, nil
}

func listen(address *net.TCPAddr) (net.Listener, error) {
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, &fault.Error{Err: err, Fix: "--listen names another address"}
	}
	return listener, nil
}

// guard lets in only the console's own users.
//
// With no token, that is anyone on this machine, but not a page in their browser
// whose own name has been pointed at loopback. With a token, such a page has no
// way to sign in. A page of another site cannot act in either case.
func guard(token string, next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case token == "" && !secure.Loopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "Without SLUICE_TOKEN, the console answers only as localhost or a loopback address.", http.StatusForbidden)
		case token != "" && !bears(r, token):
			if r.Header.Get("X-Requested-With") == "" { // a page that refreshes itself must not bring up the browser's dialogue
				w.Header().Set("WWW-Authenticate", `Basic realm="Sluice", charset="UTF-8"`)
			}
			http.Error(w, "Give the token as a bearer token, or as the password with any user name.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func bears(r *http.Request, token string) bool {
	_, given, _ := r.BasicAuth()
	if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = rest
	}
	// Hashes have one length, so the time taken does not give the token's away.
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
