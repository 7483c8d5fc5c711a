// Package agent is the connector that runs beside a database. It dials out to
// its hubs and answers their calls, as far as its own file allows.
package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/coder/websocket"
	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
)

const (
	// A hub listens only while a command runs, and that command waits for the
	// next attempt. So the pauses stay short unless the hub has said no.
	firstPause, longestPause, refusedPause = 50 * time.Millisecond, 750 * time.Millisecond, 10 * time.Second
	dialTimeout                            = 15 * time.Second
)

// An Agent is a connector.
type Agent struct {
	file   *job.Connector
	log    *slog.Logger
	client *http.Client
}

// New returns the connector that a file describes. Its errors are Invalid.
func New(file *job.Connector, log *slog.Logger) (*Agent, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}, DisableKeepAlives: true}
	if file.Proxy != "" {
		proxy, _ := url.Parse(string(file.Proxy)) // the file has been checked
		transport.Proxy = http.ProxyURL(proxy)
	}
	if file.CA != "" {
		pem, err := os.ReadFile(file.Path(file.CA))
		if err != nil {
			return nil, fault.Invalidf(file.At("ca"), "cannot read ca: %v", err)
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fault.Invalidf(file.At("ca"), "%s holds no certificate in PEM", file.CA)
		}
	}
	// The token goes to the hub that the file names, and nowhere else.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Agent{file, log, &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

// Run serves each of the hubs whenever it is there, until ctx ends.
func (a *Agent) Run(ctx context.Context) {
	var hubs sync.WaitGroup
	for _, hub := range a.file.Hubs {
		hubs.Go(func() { a.attend(ctx, hub) })
	}
	hubs.Wait()
}

func (a *Agent) attend(ctx context.Context, hub string) {
	log := a.log.With("hub", job.WithoutQuery(hub))
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2, RandomizationFactor: 0.3}
	// A hub may be away for days, so only a change is logged.
	said := ""
	for ctx.Err() == nil {
		pauses.MaxInterval = longestPause
		session, err := a.dial(ctx, hub)
		why, refused := errors.AsType[refusal](err)
		switch {
		case err == nil:
			log.Info("connected")
			began := time.Now()
			if err := a.serve(ctx, session, log); errors.Is(err, wire.ErrMalformed) {
				log.Error("hung up on the hub", "why", err)
			} else {
				log.Info("disconnected") // as at the end of every command
			}
			said = ""
			if time.Since(began) > longestPause {
				pauses.Reset()
			}
		case refused:
			pauses.MaxInterval = refusedPause
			if said != string(why) {
				log.Error("refused; trying again", "why", why)
			}
			said = string(why)
		case ctx.Err() == nil && said != sortOf(err):
			log.Info("waiting for the hub", "why", err)
			said = sortOf(err)
		}
		_ = pace.Sleep(ctx, pauses.NextBackOff()) // the loop looks at ctx
	}
}

// sortOf names an error without what differs from one attempt to the next, such as a port.
func sortOf(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Sprintf("%T", err)
}

// A refusal comes from a hub that is there.
type refusal string

func (r refusal) Error() string { return string(r) }

func (a *Agent) dial(ctx context.Context, hub string) (*wire.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, answer, err := websocket.Dial(ctx, hub, &websocket.DialOptions{HTTPClient: a.client, HTTPHeader: http.Header{
		"Authorization": {"Bearer " + string(a.file.Token)}, wire.NameHeader: {a.file.Name}, wire.VersionHeader: {strconv.Itoa(wire.Version)},
	}})
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, refusal(untrusted.Err.Error() + "; name the hub's certificate, or its authority's, under ca")
	}
	if answer == nil {
		return nil, err
	}
	switch version, unstated := strconv.Atoi(answer.Header.Get(wire.VersionHeader)); {
	case answer.StatusCode == http.StatusUnauthorized:
		err = refusal("the hub does not know this name and token; give both ends the same")
	case answer.StatusCode == http.StatusConflict:
		err = refusal("the hub has a connector of this name already; give each its own name")
	case unstated == nil && version != wire.Version:
		err = refusal(wire.Mismatch(version, wire.Version))
	case err == nil:
		return wire.NewSession(socket, true), nil
	}
	if socket != nil {
		socket.CloseNow()
	}
	return nil, err
}

// serve returns once nothing that the session began is under way, so that a
// write of the next one cannot overtake it.
func (a *Agent) serve(ctx context.Context, session *wire.Session, log *slog.Logger) error {
	h := &host{file: a.file, log: log, visits: map[uuid.UUID]*visit{}}
	defer h.close()
	return session.Serve(ctx, h.handlers(), h.explain)
}
