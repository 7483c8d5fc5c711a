// Package odatatest is a small OData service for tests, with the traps of Business
// Central and of Finance & Operations as they are documented or reported.
//
// It shares no code with the client, so a misreading has to be made twice to go unnoticed.
package odatatest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Product is what the server stands in for.
type Product string

// The products. Standard has nothing but OData 4.0.
const (
	Standard        Product = "standard"
	BusinessCentral Product = "Business Central"
	Finance         Product = "Finance & Operations"
)

// The two companies of either product. A connection names the first, and Finance & Operations defaults to the other.
const (
	Company      = "usmf"
	OtherCompany = "dat"
)

// Config says how a server behaves.
type Config struct {
	Product Product
	// Sets are added to the product's own. See [Sets].
	Sets     []Set
	PageSize int
	// Token, if set, is the only bearer token that it takes.
	Token string
	// Fault, if set, is asked for each request that writes, counted from 1.
	Fault func(request int) Fault
	Quirks
	Costs
}

// Quirks are behaviours that the documents leave open.
type Quirks struct {
	// NoBatch answers $batch with 404, and MaxCalls refuses one with more calls.
	NoBatch  bool
	MaxCalls int
	// StopsAtError ignores continue-on-error. RollsBack also undoes the earlier calls, and still reports them as done.
	StopsAtError, RollsBack bool
	// Shuffles gives the parts of a JSON answer in reverse.
	Shuffles bool
	// Minimal sends no row back from a write.
	Minimal bool
	// QuotesNumbers sends decimals and 64-bit integers as strings.
	QuotesNumbers bool
	// NoSorting refuses $orderby, and UnlistedCompanies leaves their set out of the metadata.
	NoSorting, UnlistedCompanies bool
	// MaxURL is the longest address that it takes, if that is not the product's.
	MaxURL int
	// IgnoresUpdates and IgnoresNested report success for what they do not store.
	IgnoresUpdates, IgnoresNested bool
}

// A Fault is what goes wrong with one request.
type Fault int

// The faults.
const (
	None Fault = iota
	// LoseReply applies the request and breaks the connection. LoseRequest only breaks it.
	LoseReply
	LoseRequest
	// LandLate answers 504 at once, and applies the request after [Lateness].
	LandLate
	// FailAfter applies the request and answers 500. Unavailable only answers 503, and Throttle 429.
	FailAfter
	Unavailable
	Throttle
	// CutAnswer applies a whole $batch, and leaves the last part out of its answer.
	CutAnswer
)

// Lateness is how long a request that lands late takes.
const Lateness = 300 * time.Millisecond

// A Call is one read or write that the server has been asked for, alone or in a $batch.
type Call struct{ Method, URL, IfMatch, Body string }

// A Server is an [http.Handler] and an [http.RoundTripper].
type Server struct {
	Config
	// URL is the location for a job, once [Start] has set it.
	URL string

	limits *limits
	late   sync.WaitGroup

	mu sync.Mutex
	store
	writes, requests int
	calls            []Call
	// BeforeCall, if set, is told of each call before it is carried out. It may use the server's methods.
	BeforeCall func(Call)
}

// New returns a server that listens nowhere.
func New(c Config) *Server {
	c.Product = cmp.Or(c.Product, Standard)
	c.Sets = append(Sets(c.Product), c.Sets...)
	s := &Server{Config: c, limits: newLimits(c)}
	s.store = newStore(&s.Config)
	return s
}

// Start returns a server that listens on loopback until the test ends.
func Start(t testing.TB, c Config) *Server {
	s := New(c)
	listener := httptest.NewServer(s)
	t.Cleanup(func() {
		listener.Close()
		s.Wait()
	})
	s.URL = "odata+" + listener.URL + s.Root()
	if s.Product != Standard {
		s.URL += "?company=" + Company
	}
	return s
}

// Root returns the path of the service.
func (s *Server) Root() string {
	return map[Product]string{Standard: "/service", BusinessCentral: "/BC/api/v2.0", Finance: "/data"}[s.Product]
}

// Wait returns once every late request has landed.
func (s *Server) Wait() { s.late.Wait() }

// Requests counts the HTTP requests so far.
func (s *Server) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// TakeCalls returns the calls with that method since it was last asked, and forgets all.
func (s *Server) TakeCalls(method string) (calls []Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.calls {
		if c.Method == method {
			calls = append(calls, c)
		}
	}
	s.calls = nil
	return calls
}

var errBroken = errors.New("connection reset")

// RoundTrip answers in the same process, and so works in virtual time.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	r = r.Clone(r.Context())
	r.Host = r.URL.Host
	if !s.serve(w, r) {
		return nil, errBroken
	}
	return w.Result(), context.Cause(r.Context())
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.serve(w, r) {
		panic(http.ErrAbortHandler)
	}
}

// serve reports whether the client is to get an answer.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) (answered bool) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return false
	}
	call := request{method: r.Method, url: r.URL.RequestURI(), header: r.Header, body: body, host: r.Host}
	var got response
	switch fault := s.nextFault(r.Method); {
	case s.Token != "" && r.Header.Get("Authorization") != "Bearer "+s.Token:
		got = s.failure(http.StatusUnauthorized, "Authentication_InvalidCredentials", "The token is not valid.")
	case fault == LoseRequest:
		return false
	case fault == Unavailable:
		got = response{status: http.StatusServiceUnavailable}
	case fault == Throttle:
		got = response{status: http.StatusTooManyRequests, header: http.Header{"Retry-After": {"0.01"}}}
	case fault == LandLate:
		s.late.Go(func() {
			time.Sleep(Lateness)
			s.answer(call)
		})
		got = response{status: http.StatusGatewayTimeout}
	default:
		call.cut = fault == CutAnswer
		got = s.limits.run(func() response { return s.answer(call) })
		if fault == LoseReply {
			return false
		} else if fault == FailAfter {
			got = s.failure(http.StatusInternalServerError, "Internal_ServerError", "Something went wrong.")
		}
	}
	maps.Copy(w.Header(), got.header)
	w.WriteHeader(got.status)
	_, err = io.Copy(w, bytes.NewReader(got.body))
	return err == nil
}

func (s *Server) nextFault(method string) Fault {
	s.mu.Lock()
	s.requests++
	if method != http.MethodGet {
		s.writes++
	}
	n := s.writes
	s.mu.Unlock()
	if method == http.MethodGet || s.Fault == nil {
		return None
	}
	return s.Fault(n)
}

func (s *Server) answer(r request) response {
	longest := cmp.Or(s.MaxURL, 8099)
	path, _, _ := strings.Cut(r.url, "?")
	switch {
	case len(r.url) > longest:
		return response{status: http.StatusRequestURITooLong}
	case path == s.Root()+"/$metadata":
		return response{status: http.StatusOK, header: http.Header{"Content-Type": {"application/xml"}}, body: s.metadata()}
	case path == s.Root()+"/":
		return jsonResponse(http.StatusOK, map[string]any{"value": []any{}})
	case path == s.Root()+"/$batch" && !s.NoBatch:
		return s.batch(r)
	}
	return s.transaction([]request{r})[0]
}
