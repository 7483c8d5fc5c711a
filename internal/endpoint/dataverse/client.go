// Package dataverse loads rows into Microsoft Dataverse through its Web API.
//
// Execution time is what the service rations, so the client asks for as little
// work as it can: it validates against metadata first, finds rows by reading in
// bulk, and writes through the bulk messages, by id.
package dataverse

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/pace"
)

const apiPath = "/api/data/v9.2/"

// Config says where an environment is and how to use it.
type Config struct {
	// URL is dataverse://HOST or, for loopback only, dataverse+http://HOST:PORT.
	URL string
	// Name, if set, stands for the environment in state and messages in place of the URL.
	Name string
	webapi.Config
	BypassPlugins, BypassFlows bool
	// OwnRows means that a key need be matched only among the rows that the users may read.
	OwnRows bool
}

// A Client is a connection to one environment.
type Client struct {
	api    *webapi.Client
	bypass http.Header
	// userIDs has each user's row of systemuser.
	userIDs    []string
	speed      float64
	entities   memo.Map[entity]
	tables     memo.Map[*table]
	inbound    memo.Map[[]inbound]
	privileges memo.Map[[]privilege] // by user
	ownRows    bool
	limited    memo.Map[bool] // by table: whether a user may read only some of its rows
	// These hold one answer each: whether the environment ignores accents, and its disabled users.
	collation memo.Map[bool]
	disabled  memo.Map[map[uuid.UUID]bool]
	// session makes reads of an elastic table see this client's writes.
	session atomic.Pointer[string]
}

// Open signs every user in.
func Open(ctx context.Context, cfg Config) (*Client, error) {
	root, err := rootOf(cfg.URL)
	if err != nil {
		return nil, err
	}
	c := &Client{bypass: http.Header{}, userIDs: make([]string, len(cfg.Users)), ownRows: cfg.OwnRows}
	// The names keep their documented letter case, which matters inside a $batch.
	if cfg.BypassPlugins {
		c.bypass["MSCRM.BypassBusinessLogicExecution"] = []string{"CustomSync,CustomAsync"}
	}
	if cfg.BypassFlows {
		c.bypass["MSCRM.SuppressCallbackRegistrationExpanderJob"] = []string{"true"}
	}
	service := webapi.Service{Name: cmp.Or(cfg.Name, root.Host), Root: root, Failure: classify, Before: c.before, After: c.after}
	c.api, err = webapi.New(service, cfg.Config)
	if err != nil {
		return nil, err
	}
	err = c.api.Greet(ctx, c.identify)
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func rootOf(location string) (*url.URL, error) {
	u, err := url.Parse(location)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, fault.Invalidf(fault.Pos{}, "not the address of an environment").WithFix("write it as dataverse://contoso.crm4.dynamics.com")
	}
	root, err := webapi.Origin(u)
	if err != nil {
		return nil, err
	}
	root.Path = apiPath
	return root, nil
}

// identify learns who a user is.
func (c *Client) identify(ctx context.Context, user int) error {
	got, err := c.api.Get(pace.InSlot(ctx, user), "WhoAmI", nil)
	var who webapi.Record
	_ = got.Decode(&who) // a user with no id is the author of no row
	c.userIDs[user] = strings.ToLower(who.Text("UserId"))
	if user == 0 {
		c.speed, _ = strconv.ParseFloat(who.Text("@Sluice.speed"), 64) // only the simulator says
	}
	return err
}

// Users counts those that it signs in as.
func (c *Client) Users() int { return len(c.userIDs) }

// Speed returns how many times faster than real time a simulator runs, or 0 if it is none or runs at real speed.
func (c *Client) Speed() float64 { return c.speed }

// Close implements [endpoint.Store].
func (c *Client) Close() error {
	c.api.Close()
	return nil
}

func (c *Client) before(r *http.Request) {
	if r.Method != http.MethodGet {
		return
	}
	r.Header.Set("If-None-Match", "null") // so that no cache answers
	if session := c.session.Load(); session != nil {
		r.Header.Set("MSCRM.SessionToken", *session)
	}
}

func (c *Client) after(h http.Header) {
	hint, err := strconv.Atoi(h.Get("X-Ms-Dop-Hint"))
	if err == nil {
		c.api.Pacer.Hint(hint)
	}
	if session := h.Get("X-Ms-Session-Token"); session != "" {
		c.session.Store(&session)
	}
}
