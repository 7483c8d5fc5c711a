// Package dataverse loads rows into Microsoft Dataverse through its Web API.
//
// Execution time is what the service rations, so the client asks for as little
// work as it can: it validates against metadata first, finds rows by reading in
// bulk, and writes through the bulk messages, by id.
package dataverse

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/secure"
)

const (
	apiPath        = "/api/data/v9.2/"
	defaultTimeout = 2 * time.Minute
	// maxReply is far above a full page of the widest table.
	maxReply = 1 << 30
)

// Config says where an environment is and how to use it.
type Config struct {
	// URL is dataverse://HOST or, for loopback only, dataverse+http://HOST:PORT.
	URL string
	// Name, if set, stands for the environment in state and messages in place of the URL.
	Name  string
	Users []User
	// Tenant and Authority say where the users sign in.
	Tenant, Authority string

	BypassPlugins, BypassFlows bool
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

// A Client is a connection to one environment.
type Client struct {
	name       string
	origin     string // https://HOST
	timeout    time.Duration
	bypass     http.Header
	http       *http.Client
	users      []*identity
	pacer      *pace.Pacer
	reads      *pace.Lane
	entities   memo.Map[entity]
	tables     memo.Map[*table]
	inbound    memo.Map[[]inbound]
	privileges memo.Map[[]privilege] // by user
	// These hold one answer each: whether the environment ignores accents, and its disabled users.
	collation memo.Map[bool]
	disabled  memo.Map[map[uuid.UUID]bool]
	// session makes reads of an elastic table see this client's writes.
	session atomic.Pointer[string]
	// rotate ends a connection after a refusal, in case it is tied to the web server that refused.
	rotate atomic.Bool
}

// Open signs every user in.
func Open(ctx context.Context, cfg Config) (*Client, error) {
	origin, err := originOf(cfg.URL)
	if err != nil {
		return nil, err
	}
	if cfg.Transport == nil {
		cfg.Transport = newTransport()
	}
	c := &Client{
		name:    cmp.Or(cfg.Name, origin.Host),
		origin:  origin.String(),
		timeout: cmp.Or(cfg.Timeout, defaultTimeout),
		bypass:  http.Header{},
		// With no cookie jar, no affinity cookie ties us to one web server's limits.
		http: &http.Client{Transport: cfg.Transport, CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse
		}},
	}
	// The names keep their documented letter case, which matters inside a $batch.
	if cfg.BypassPlugins {
		c.bypass["MSCRM.BypassBusinessLogicExecution"] = []string{"CustomSync,CustomAsync"}
	}
	if cfg.BypassFlows {
		c.bypass["MSCRM.SuppressCallbackRegistrationExpanderJob"] = []string{"true"}
	}
	for _, u := range cfg.Users {
		id, err := newIdentity(u, cfg, origin, c.http)
		if err != nil {
			return nil, err
		}
		c.users = append(c.users, id)
	}
	c.pacer = pace.New(pace.Config{Users: len(c.users), Parallel: cfg.Parallel, Peers: cfg.Peers, Patience: c.timeout})
	c.reads = c.pacer.Lane(pace.Sizes{})

	g, ctx := errgroup.WithContext(ctx)
	for user := range c.users {
		g.Go(func() error { return c.greet(ctx, user) })
	}
	if err := g.Wait(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func originOf(location string) (*url.URL, error) {
	u, err := url.Parse(location)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, fault.Invalidf(fault.Pos{}, "not the address of an environment").WithFix("write it as dataverse://contoso.crm4.dynamics.com")
	}
	origin := &url.URL{Scheme: "https", Host: strings.ToLower(u.Host)}
	if u.Scheme == "dataverse+http" {
		if !secure.Loopback(u.Hostname()) {
			return nil, fault.Invalidf(fault.Pos{}, "dataverse+http is for loopback only, since it sends tokens in the clear").WithFix("use dataverse://")
		}
		origin.Scheme = "http"
	}
	return origin, nil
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

// greet proves a user's credentials, and learns who it is. A host that has never answered is more
// likely wrong than down, so it gets little patience.
func (c *Client) greet(ctx context.Context, user int) error {
	const tries = 4
	unreached := 0
	return c.reads.Do(ctx, 0, func(int) error {
		got, err := c.call(ctx, user, request{method: http.MethodGet, path: "WhoAmI"})
		if err == nil {
			var who record
			_ = json.Unmarshal(got.body, &who) // a user with no id is the author of no row
			c.users[user].id = strings.ToLower(who.text("UserId"))
		}
		if fault.Is(err, fault.Transient) {
			unreached++
			if unreached == tries {
				e := *fault.As(err)
				e.Class, e.Fix = fault.Fatal, "check the address and the network"
				return &e
			}
		}
		return err
	})
}

// Close implements [endpoint.Store].
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

type request struct {
	method, path string // path is below apiPath, and escaped
	header       http.Header
	contentType  string
	body         []byte
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// call makes one attempt, and fails unless the service reports success.
func (c *Client) call(ctx context.Context, user int, r request) (reply, error) {
	got, err := c.send(ctx, user, r)
	if err == nil {
		err = got.failure()
	}
	return got, err
}

// send makes one attempt, and fails only if no answer comes. A request that is
// refused for its token did nothing, and goes again with a new one.
func (c *Client) send(ctx context.Context, user int, r request) (reply, error) {
	const renewals = 2
	refused := ""
	for try := 0; ; try++ {
		token, err := c.users[user].token(ctx, refused)
		if err != nil {
			return reply{}, err
		}
		got, err := c.roundTrip(ctx, token, r)
		if err != nil || got.status != http.StatusUnauthorized {
			return got, err
		}
		if try == renewals {
			return got, fault.Invalidf(fault.Pos{}, "%s refused the credentials of user %d (HTTP 401)", c.name, user+1).
				WithFix("check that the token has not expired and is for this environment")
		}
		refused = token
	}
}

var errTimeout = errors.New("no answer in time")

func (c *Client) roundTrip(ctx context.Context, token string, r request) (reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, errTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, c.origin+apiPath+r.path, bytes.NewReader(r.body))
	if err != nil {
		return reply{}, err
	}
	req.Close = c.rotate.Swap(false)
	req.Header = http.Header{
		"Authorization": {"Bearer " + token}, "Accept": {"application/json"}, "User-Agent": {"sluice"},
		"Odata-Version": {"4.0"}, "Odata-Maxversion": {"4.0"},
	}
	if r.method == http.MethodGet {
		req.Header.Set("If-None-Match", "null") // so that no cache answers
	}
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	if session := c.session.Load(); session != nil && r.method == http.MethodGet {
		req.Header.Set("MSCRM.SessionToken", *session)
	}
	for name, values := range r.header {
		req.Header.Set(name, values[0])
	}

	answered := pace.Stalling(ctx, pace.NoAnswer(req.URL.Host), pace.SilenceOf(c.timeout))
	defer answered()
	resp, err := c.http.Do(req)
	if err != nil {
		return reply{}, c.lost(ctx, err)
	}
	defer resp.Body.Close()
	var body bytes.Buffer
	if _, err := body.ReadFrom(io.LimitReader(resp.Body, maxReply)); err != nil {
		return reply{}, c.lost(ctx, err)
	}
	if hint, err := strconv.Atoi(resp.Header.Get("X-Ms-Dop-Hint")); err == nil {
		c.pacer.Hint(hint)
	}
	if session := resp.Header.Get("X-Ms-Session-Token"); session != "" {
		c.session.Store(&session)
	}
	if resp.StatusCode == http.StatusTooManyRequests {
		c.rotate.Store(true)
	}
	// A gateway's error page may quote the request's headers.
	if resp.StatusCode >= http.StatusBadRequest && len(token) >= minSecret {
		return reply{resp.StatusCode, resp.Header, bytes.ReplaceAll(body.Bytes(), []byte(token), []byte("[token]"))}, nil
	}
	return reply{resp.StatusCode, resp.Header, body.Bytes()}, nil
}

// get fetches a resource, trying again as long as the pacer allows.
func (c *Client) get(ctx context.Context, path string, header http.Header) (got reply, err error) {
	err = c.reads.Do(ctx, 0, func(user int) (err error) {
		got, err = c.call(ctx, user, request{method: http.MethodGet, path: path, header: header})
		return err
	})
	return got, err
}

// read fetches JSON into v.
func (c *Client) read(ctx context.Context, path string, header http.Header, v any) error {
	got, err := c.get(ctx, path, header)
	if err != nil {
		return err
	}
	return c.decode(got, path, v)
}

// anyText lets an answer hold half a surrogate pair, which is then a fault of its cell alone.
var anyText = jsontext.AllowInvalidUTF8(true)

func (c *Client) decode(got reply, path string, v any) error {
	if err := json.Unmarshal(got.body, v, anyText); err != nil {
		resource, _, _ := strings.Cut(path, "?")
		return fmt.Errorf("%s gave an answer for %s that cannot be read: %w", c.name, resource, err)
	}
	return nil
}

// escape percent-encodes a query value.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// literal returns text as an OData string.
func literal(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
