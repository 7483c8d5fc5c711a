// Package webapi speaks OData v4 over HTTP, for Dataverse and for any other
// service: requests under the pacer, pages, $batch and filters.
//
// Every request goes to the service's own host. No redirect is followed, and a
// link is followed but for its host, so a credential never goes anywhere else.
package webapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/secure"
)

const (
	defaultTimeout = 2 * time.Minute
	// maxReply is far above a full page of the widest table.
	maxReply = 1 << 30
)

// Config says who uses a service, and how.
type Config struct {
	Users []signin.User
	// Tenant and Authority say where the users sign in.
	Tenant, Authority string
	// Timeout bounds one request, and so how long a lost one may still land.
	Timeout time.Duration
	// Parallel pins the requests in flight for each user, unless it is 0.
	Parallel int
	// Peers, if set, returns how many processes share the users' allowances now.
	Peers func() int
	// Transport, if set, carries every request in place of the network.
	Transport http.RoundTripper
	// Prompt shows the instructions of a device code sign-in.
	Prompt func(string)
}

// A Service is what a client must know of the server that it speaks to.
type Service struct {
	// Name stands for it in messages.
	Name string
	// Root is what paths are relative to. It ends in a slash, and its query goes with every request.
	Root *url.URL
	// Scope is what a token is asked for, unless that is the root's host.
	Scope string
	// Failure classifies a reply that is no success.
	Failure func(Reply) *fault.Error
	// Before and After, if set, see each request and the headers of each reply.
	Before func(*http.Request)
	After  func(http.Header)
}

// A Client is a connection to one service.
type Client struct {
	Service
	Timeout time.Duration
	Pacer   *pace.Pacer

	http  *http.Client
	users []*signin.Identity
	reads *pace.Lane
	// rotate ends a connection after a refusal, in case it is tied to the web server that refused.
	rotate atomic.Bool
}

// Origin returns the scheme and host of a location such as odata://HOST/PATH.
// One whose scheme ends in +http must stay on this machine.
func Origin(location *url.URL) (*url.URL, error) {
	origin := &url.URL{Scheme: "https", Host: strings.ToLower(location.Host)}
	encrypted, isPlain := strings.CutSuffix(location.Scheme, "+http")
	if !isPlain {
		return origin, nil
	}
	if !secure.Loopback(location.Hostname()) {
		return nil, fault.Invalidf(fault.Pos{}, "%s is for loopback only, since it sends tokens in the clear", location.Scheme).WithFix("use %s://", encrypted)
	}
	origin.Scheme = "http"
	return origin, nil
}

// New returns a client. It sends nothing yet.
func New(s Service, cfg Config) (*Client, error) {
	if cfg.Transport == nil {
		cfg.Transport = newTransport()
	}
	c := &Client{Service: s, Timeout: cmp.Or(cfg.Timeout, defaultTimeout)}
	// With no cookie jar, no affinity cookie ties us to one web server's limits.
	c.http = &http.Client{Transport: cfg.Transport, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
	for _, u := range cfg.Users {
		id, err := signin.New(u, signin.Config{
			Tenant: cfg.Tenant, Authority: cfg.Authority, Resource: s.Root, Scope: s.Scope,
			Timeout: c.Timeout, HTTP: c.http, Prompt: cfg.Prompt,
		})
		if err != nil {
			return nil, err
		}
		c.users = append(c.users, id)
	}
	c.Pacer = pace.New(pace.Config{Users: len(c.users), Parallel: cfg.Parallel, Peers: cfg.Peers, Patience: c.Timeout})
	c.reads = c.Pacer.Lane(pace.Sizes{})
	return c, nil
}

// newTransport uses many HTTP/1.1 connections, which spread over the web
// servers however the service routes.
func newTransport() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	t.TLSClientConfig = nil // the default's offers HTTP/2
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, 1024
	t.WriteBufferSize = 32 << 10
	return t
}

// Close drops the connections that are idle.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Lane returns a lane for writes. It keeps a request to a quarter of the timeout, which leaves it room to be slowed down.
func (c *Client) Lane(start, most, pinned int) *pace.Lane {
	return c.Pacer.Lane(pace.Sizes{Start: start, Max: most, Pinned: pinned, Longest: c.Timeout / 4})
}

// Greet makes each user's first request, which proves its credentials. A host that has
// never answered is more likely wrong than down, so it gets little patience.
func (c *Client) Greet(ctx context.Context, first func(ctx context.Context, user int) error) error {
	const tries = 4
	g, ctx := errgroup.WithContext(ctx)
	for user := range c.users {
		unreached := 0
		attempt := func(int) error {
			err := first(ctx, user)
			if !fault.Is(err, fault.Transient) {
				return err
			}
			unreached++
			if unreached < tries {
				return err
			}
			e := *fault.As(err)
			e.Class, e.Fix = fault.Fatal, "check the address and the network"
			return &e
		}
		g.Go(func() error { return c.reads.Do(ctx, 0, attempt) })
	}
	return g.Wait()
}

// A Request is one HTTP request.
type Request struct {
	Method string
	// Path is escaped. It is below the root, unless it starts with a slash.
	Path        string
	Header      http.Header
	ContentType string
	Body        []byte
	// Consume, if set, reads the body of a success as it arrives, and the reply has none.
	Consume func(io.Reader) error
}

// Call makes one attempt, and fails unless the service reports success.
func (c *Client) Call(ctx context.Context, user int, r Request) (Reply, error) {
	got, err := c.Send(ctx, user, r)
	if err == nil && !got.OK() {
		err = c.Failure(got)
	}
	return got, err
}

// Send makes one attempt, and fails only if no answer comes. A request that is
// refused for its token did nothing, and goes again with a new one.
func (c *Client) Send(ctx context.Context, user int, r Request) (Reply, error) {
	id, refused := c.users[user], ""
	for try := 0; ; try++ {
		authorization, err := id.Authorization(ctx, refused)
		if err != nil {
			return Reply{}, err
		}
		got, err := c.roundTrip(ctx, authorization, r)
		if got.Status >= http.StatusBadRequest { // a gateway's error page may quote the request's headers
			got.Body = []byte(id.Mask(string(got.Body), authorization))
		}
		if err != nil || got.Status != http.StatusUnauthorized {
			return got, err
		}
		if try == id.Renewals() {
			return got, fault.Invalidf(fault.Pos{}, "%s refused the credentials of user %d (HTTP 401)", c.Name, user+1).WithFix("%s", id.Advice())
		}
		refused = authorization
	}
}

// URL returns the whole address of a path.
func (c *Client) URL(path string) string {
	if !strings.HasPrefix(path, "/") {
		path = c.Root.EscapedPath() + path
	}
	_, query, _ := strings.Cut(path, "?")
	if !strings.Contains(query, c.Root.RawQuery) {
		path = WithOption(path, c.Root.RawQuery)
	}
	return c.Root.Scheme + "://" + c.Root.Host + path
}

var errTimeout = errors.New("no answer in time")

func (c *Client) roundTrip(ctx context.Context, authorization string, r Request) (Reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, errTimeout)
	defer cancel()
	req, err := c.newRequest(ctx, authorization, r)
	if err != nil {
		return Reply{}, err
	}
	answered := pace.Stalling(ctx, pace.NoAnswer(req.URL.Host), pace.SilenceOf(c.Timeout))
	defer answered()
	resp, err := c.http.Do(req)
	if err != nil {
		return Reply{}, c.lost(ctx, err)
	}
	defer resp.Body.Close()

	got := Reply{Status: resp.StatusCode, Header: resp.Header}
	body := &watchedReader{Reader: io.LimitReader(resp.Body, maxReply)}
	if r.Consume != nil && got.OK() {
		err = r.Consume(body)
	} else {
		var whole bytes.Buffer
		_, err = whole.ReadFrom(body)
		got.Body = whole.Bytes()
	}
	if body.broke != nil {
		return Reply{}, c.lost(ctx, body.broke)
	}
	if c.After != nil {
		c.After(resp.Header)
	}
	if got.Status == http.StatusTooManyRequests {
		c.rotate.Store(true)
	}
	return got, err
}

func (c *Client) newRequest(ctx context.Context, authorization string, r Request) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, c.URL(r.Path), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	req.Close = c.rotate.Swap(false)
	req.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"sluice"}, "Odata-Version": {"4.0"}, "Odata-Maxversion": {"4.0"}}
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	if r.ContentType != "" {
		req.Header.Set("Content-Type", r.ContentType)
	}
	for name, values := range r.Header {
		req.Header.Set(name, values[0])
	}
	if c.Before != nil {
		c.Before(req)
	}
	return req, nil
}

// A watchedReader tells a connection that broke from a body that its consumer refused.
type watchedReader struct {
	io.Reader
	broke error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && err != io.EOF {
		w.broke = err
	}
	return n, err
}
