// Package odata reads and writes an OData v4 service, such as Business Central
// or Finance & Operations.
//
// It goes by the standard and by the service's $metadata. What the two products
// do differently is data, in dialect.go. Since little of that is documented, the
// first write of each kind is read back.
//
// The service assigns ids and numbers, so a create cannot be repeated safely. The
// package never repeats one that may have been applied: it says so, and the caller looks for the row.
package odata

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/odata/csdl"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/memo"
)

// Config says where a service is and how to use it.
type Config struct {
	// URL is odata://HOST/PATH or, for loopback only, odata+http://HOST:PORT/PATH.
	URL string
	// Company and Scope may be empty.
	Company, Scope string
	webapi.Config
}

// A Client is a connection to one service, and to one company if it has several.
type Client struct {
	api     *webapi.Client
	model   *csdl.Model
	dialect *dialect
	company company
	tables  memo.Map[*table]
	batcher *batcher
	// maxFilter is the length of a filter that the service has not refused so far.
	maxFilter atomic.Int64
}

// Microsoft's services work on a request for up to ten minutes.
const onlineTimeout = 10 * time.Minute

func isOnline(host string) bool { return strings.HasSuffix(strings.ToLower(host), ".dynamics.com") }

// Open signs in, and reads the service's metadata.
func Open(ctx context.Context, cfg Config) (*Client, error) {
	root, named, err := parseLocation(cfg.URL)
	if err != nil {
		return nil, err
	}
	if isOnline(root.Hostname()) {
		cfg.Timeout = cmp.Or(cfg.Timeout, onlineTimeout)
	}
	c := &Client{}
	c.maxFilter.Store(longestFilter)
	c.api, err = webapi.New(webapi.Service{Name: root.Host, Root: root, Scope: cfg.Scope, Failure: classify}, cfg.Config)
	if err != nil {
		return nil, err
	}
	err = c.api.Greet(ctx, c.greet)
	if err == nil {
		c.dialect = dialectOf(c.model, root.Path)
		if c.dialect.maxWidth > 0 {
			c.api.Pacer.Confine(c.dialect.minWidth, c.dialect.maxWidth)
		}
		c.batcher = &batcher{api: c.api, dialect: c.dialect}
		c.company, err = c.findCompany(ctx, cmp.Or(cfg.Company, named))
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// companySegment ends an address that was copied from Business Central.
var companySegment = regexp.MustCompile(`(?i)/(?:companies|company)\((?:name=|id=)?'?(.*?)'?\)$`)

// parseLocation returns the service's root, and the company that the location names, if any.
func parseLocation(location string) (root *url.URL, company string, err error) {
	u, err := url.Parse(location)
	if err != nil || u.Host == "" || u.User != nil {
		return nil, "", fault.Invalidf(fault.Pos{}, "not the address of an OData service").
			WithFix("write it as odata://HOST/PATH, with any user under users in the job file")
	}
	root, err = webapi.Origin(u)
	if err != nil {
		return nil, "", err
	}
	query, path := u.Query(), strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/$metadata")
	company = query.Get("company")
	query.Del("company")
	if m := companySegment.FindStringSubmatch(path); m != nil {
		path, company = strings.TrimSuffix(path, m[0]), strings.ReplaceAll(m[1], "''", "'")
	}
	root.Path, root.RawQuery = path+"/", strings.ReplaceAll(query.Encode(), "+", "%20")
	return root, company, nil
}

// greet reads the metadata as the first user, and the list of entity sets as each other.
func (c *Client) greet(ctx context.Context, user int) error {
	r := webapi.Request{Method: http.MethodGet}
	if user == 0 {
		r.Path, r.Header, r.Consume = "$metadata", http.Header{"Accept": {"application/xml"}}, c.readModel
	}
	_, err := c.api.Call(ctx, user, r)
	if !fault.Is(err, fault.BadRow) {
		return err
	}
	e := fault.As(err)
	e.Class, e.Msg, e.Fix = fault.Invalid, "there is no OData service at "+c.address(), checkRoot
	if webapi.Refused(err).Status == http.StatusMethodNotAllowed {
		e.Fix = "in Business Central on your own server, enable API services or OData services"
	}
	return e
}

const checkRoot = "give the service's root, which ends in /api/v2.0, /ODataV4 or /data for Microsoft's products"

func (c *Client) readModel(document io.Reader) (err error) {
	c.model, err = csdl.Parse(document)
	if err != nil {
		return &fault.Error{Class: fault.Invalid, Msg: "cannot read the $metadata of " + c.address(), Err: err, Fix: checkRoot}
	}
	return nil
}

// address names the service. Of its query it has only the tenant, since the rest may be a key.
func (c *Client) address() string {
	root := c.api.Root
	name := root.Host + strings.TrimSuffix(root.Path, "/")
	if tenant := root.Query().Get("tenant"); tenant != "" {
		name += ", tenant " + tenant
	}
	return name
}

// Destination implements [endpoint.Store].
func (c *Client) Destination(_ context.Context, name string) (endpoint.Destination, error) {
	t, err := c.table(name)
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Features implements [endpoint.Store].
func (c *Client) Features() endpoint.StoreFeatures {
	return endpoint.StoreFeatures{Catalog: catalog{c}}
}

// Close implements [endpoint.Store].
func (c *Client) Close() error {
	c.api.Close()
	return nil
}

// sets returns the entity sets, and what a company contains beyond them.
func (c *Client) sets() []*csdl.Set { return slices.Concat(c.model.Sets, c.company.contained) }

func (c *Client) table(name string) (*table, error) {
	sets := c.sets()
	i := slices.IndexFunc(sets, func(s *csdl.Set) bool { return s.Name == name })
	if i < 0 {
		i = slices.IndexFunc(sets, func(s *csdl.Set) bool { return strings.EqualFold(s.Name, name) })
	}
	if i >= 0 {
		return c.tables.Get(sets[i].Name, func() (*table, error) { return newTable(c, sets[i]) })
	}
	var names []string
	for _, s := range sets {
		names = append(names, s.Name)
	}
	return nil, fault.NoSuch(fault.Pos{}, c.address(), "entity set", name, names)
}
