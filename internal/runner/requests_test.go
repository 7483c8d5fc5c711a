package runner

import (
	"net/http"
	"strings"
	"sync/atomic"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// countRequests counts, from now on, the requests whose path has that ending.
func (w *world) countRequests(ending string) *atomic.Int64 {
	n, next := new(atomic.Int64), w.transport
	w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, ending) {
			n.Add(1)
		}
		return next.RoundTrip(r)
	})
	return n
}
