package connector

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/coder/websocket"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
)

// While serve has a hub's address, a command on the same machine is its guest:
// serve passes the command's calls on to the connectors.
//
// A connector's token alone must not let anybody make calls, and a proxy makes
// every caller look local. So the hub's address only tells a guest where the
// door is, and the door listens on loopback.
const (
	// guestHeader names the connector that a guest wants, and doorHeader the door's port.
	guestHeader = "Sluice-Guest"
	doorHeader  = "Sluice-Door"
)

// A door is where a hub takes guests.
type door struct {
	hub    *hub
	server *http.Server
	port   int
}

func openDoor(h *hub) (*door, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("the hub cannot listen for commands: %w", err)
	}
	d := &door{hub: h, port: listener.Addr().(*net.TCPAddr).Port}
	d.server = serve(listener, d)
	return d, nil
}

func (d *door) show(w http.ResponseWriter) {
	w.Header().Set(wire.VersionHeader, strconv.Itoa(wire.Version))
	w.Header().Set(doorHeader, strconv.Itoa(d.port))
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l := d.hub.find(r.Header.Get(guestHeader), tokenOf(r))
	if l == nil {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	connector := l.current()
	if connector == nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil { // it has answered
		return
	}
	l.log.Info("a command is using the connector")
	// To the guest, this end is the connector.
	wire.NewSession(socket, true).Relay(connector)
}

// A host is the server that has a hub's address, as its guest sees it.
type host struct {
	url    string
	client *http.Client
	// visit lasts until leave is called.
	visit context.Context
	leave context.CancelFunc
}

// findHost returns the server that has the address and admits the job's connectors, or nil.
func findHost(settings *job.Hub, c certificate) *host {
	name, port, _ := net.SplitHostPort(settings.Listen) // the job has been checked
	if name == "" || net.ParseIP(name).IsUnspecified() {
		name = "127.0.0.1"
	}
	address := url.URL{Scheme: "http", Host: net.JoinHostPort(name, port)}
	transport := &http.Transport{DisableKeepAlives: true}
	if c != (certificate{}) {
		address.Scheme = "https"
		// The certificate is not for a loopback address, so it is compared in place of being verified.
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true, VerifyConnection: c.isPeers, MinVersion: tls.VersionTLS12}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	h := &host{url: address.String(), client: &http.Client{Transport: transport, CheckRedirect: stay}}
	h.visit, h.leave = context.WithCancel(context.Background())
	for _, a := range settings.Connectors {
		if _, _, found := h.findDoor(a); found {
			return h
		}
	}
	h.leave()
	return nil
}

// isPeers fails unless the other end has this very certificate.
func (c certificate) isPeers(peer tls.ConnectionState) error {
	own, err := c.load(nil)
	if err == nil && !bytes.Equal(own.Certificate[0], peer.PeerCertificates[0].Raw) {
		return errors.New("the address is held with another certificate")
	}
	return err
}

func guestHeaders(connector string, token job.Secret) http.Header {
	return http.Header{"Authorization": {"Bearer " + string(token)}, guestHeader: {connector}}
}

// findDoor returns the door's address, and the token that opens it.
func (h *host) findDoor(a job.Admission) (address string, token job.Secret, found bool) {
	ctx, cancel := context.WithTimeout(h.visit, greeting)
	defer cancel()
	for _, token := range a.Tokens {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.url, nil)
		if err != nil {
			break
		}
		request.Header = guestHeaders(a.Name, token)
		answer, err := h.client.Do(request)
		if err != nil {
			break
		}
		answer.Body.Close()
		port, err := strconv.Atoi(answer.Header.Get(doorHeader))
		if err == nil && answer.Header.Get(wire.VersionHeader) == strconv.Itoa(wire.Version) {
			return fmt.Sprintf("ws://127.0.0.1:%d", port), token, true
		}
	}
	return "", "", false
}

// attend gives the link a session whenever the host has one, until the guest leaves.
func (h *host) attend(l *link, a job.Admission) {
	const pause = 250 * time.Millisecond
	for h.visit.Err() == nil {
		if address, token, found := h.findDoor(a); found {
			socket, _, err := websocket.Dial(h.visit, address, &websocket.DialOptions{HTTPClient: h.client, HTTPHeader: guestHeaders(a.Name, token)})
			if err == nil {
				l.hold(wire.NewSession(socket, false), digestOf(string(token)), address)
			}
		}
		_ = pace.Sleep(h.visit, pause) // the loop looks at visit
	}
}
