package webapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/fault"
)

// A Reply is the answer to a request, or to one call of a $batch.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// OK reports whether it is a success.
func (r Reply) OK() bool { return r.Status >= 200 && r.Status < 300 }

// AnyText lets an answer hold half a surrogate pair, which is then a fault of its cell alone.
var AnyText = jsontext.AllowInvalidUTF8(true)

// Decode reads the body as JSON.
func (r Reply) Decode(v any) error { return json.Unmarshal(r.Body, v, AnyText) }

// maxWait bounds a wait that a broken server might make endless.
const maxWait = time.Hour

// RetryAfter returns how long the service asks to be left alone, or 0.
func (r Reply) RetryAfter() time.Duration {
	text := r.Header.Get("Retry-After")
	wait, err := strconv.ParseFloat(text, 64)
	at, dateErr := http.ParseTime(text)
	if err != nil && dateErr == nil {
		wait = time.Until(at).Seconds()
	}
	if !(wait > 0) {
		return 0
	}
	return time.Duration(min(wait, maxWait.Seconds()) * float64(time.Second))
}

// A Refusal is the service's own account of a failure.
type Refusal struct {
	Status          int
	Code, RequestID string
}

func (r *Refusal) Error() string {
	s := fmt.Sprintf("HTTP %d", r.Status)
	if r.Code != "" {
		s += ", code " + r.Code
	}
	if r.RequestID != "" {
		s += ", request " + r.RequestID
	}
	return s
}

// Refused returns the service's account of err, which is zero if it gave none.
func Refused(err error) Refusal {
	r, ok := errors.AsType[*Refusal](err)
	if !ok {
		return Refusal{}
	}
	return *r
}

// Unsent reclassifies the failure of a read that comes before a write.
func Unsent(err error) error {
	if e := fault.As(err); e.Class == fault.Unknown || e.Class == fault.TimedOut || e.Class == fault.Contended {
		e.Class = fault.Transient
	}
	return err
}

// lost classifies a request that got no whole answer.
func (c *Client) lost(ctx context.Context, err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // without the URL, which may hold keys
	}
	op, _ := errors.AsType[*net.OpError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case context.Cause(ctx) == errTimeout:
		return &fault.Error{Class: fault.TimedOut, Msg: fmt.Sprintf("%s did not answer within %v", c.Name, c.Timeout)}
	case badCertificate:
		return &fault.Error{Msg: "cannot trust the certificate of " + c.Name, Err: err}
	case errors.Is(err, http.ErrSchemeMismatch):
		return &fault.Error{Class: fault.Invalid, Msg: c.Name + " does not speak HTTPS", Fix: "check the port; on this machine, add +http to the scheme"}
	case dns != nil, op != nil && (op.Op == "dial" || op.Op == "proxyconnect"):
		return &fault.Error{Class: fault.Transient, Msg: "cannot reach " + c.Name, Err: err}
	}
	return &fault.Error{Class: fault.Unknown, Msg: "the connection to " + c.Name + " broke", Err: err}
}
