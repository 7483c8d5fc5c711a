package odata

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// Error codes that the client acts on beyond their class.
const (
	codeChanged     = "Request_EntityChanged"
	codeDuplicate   = "Internal_EntityWithSameKeyExists"
	codeWriteFailed = "AxODataWriteException"
	codeBadFilter   = "Application_FilterErrorException"
)

// known says what each of Business Central's error codes, and each of Finance & Operations'
// exceptions, means. They decide before the status, which is not documented.
var known = map[string]fault.Error{
	codeChanged:                            {Class: fault.Contended, Msg: "the row keeps being changed by others"},
	codeDuplicate:                          {Class: fault.BadRow, Msg: "a row with this key exists"},
	codeBadFilter:                          {Class: fault.BadRow, Msg: "the value cannot be searched for"},
	"Internal_InvalidTableRelation":        {Class: fault.BadRow, Msg: "a row that it refers to does not exist"},
	"Internal_RecordNotFound":              {Class: fault.BadRow, Msg: "the row, or one that it refers to, does not exist"},
	"Application_DialogException":          {Class: fault.BadRow, Msg: "the service's rules refused the row"},
	"Application_FieldValidationException": {Class: fault.BadRow, Msg: "the service's rules refused the row"},
	"Application_StringExceededLength":     {Class: fault.BadRow, Msg: "the text is too long"},
	"BadRequest_InvalidOperation":          {Class: fault.BadRow, Msg: "the service does not allow the change, as for a read-only property"},
	codeWriteFailed:                        {Class: fault.BadRow, Msg: "the service's rules refused the row"},
	"ODataSecurityException":               {Class: fault.BadRow, Msg: "the service does not allow the change, as for a read-only property"},

	"Internal_TenantUnavailable":        {Class: fault.Transient, Msg: "the environment is not available"},
	"Internal_CompanyNotFound":          {Class: fault.Invalid, Msg: "the company does not exist", Fix: "check company on the connection"},
	"Authentication_InvalidCredentials": {Class: fault.Invalid, Msg: "the service refused the credentials", Fix: "check the user, and that the app is enabled in Business Central"},
}

// shortestOutage is the pause for a service that is not available, and does not say for how long.
const shortestOutage = 250 * time.Millisecond

// A complaint is the body of an error. Finance & Operations nests its reason.
type complaint struct {
	Code     jsontext.Value `json:"code"`
	Message  string         `json:"message"`
	Target   string         `json:"target"`
	Type     string         `json:"type"`
	Inner    *complaint     `json:"innererror"`
	Internal *complaint     `json:"internalexception"`
}

// correlation ends each of Business Central's messages, and differs every time.
var correlation = regexp.MustCompile(`\s*CorrelationId:\s*([0-9a-fA-F-]+)\.?\s*$`)

// classify says what a reply that is no success means.
func classify(r webapi.Reply) *fault.Error {
	var body struct {
		Error complaint `json:"error"`
	}
	_ = r.Decode(&body) // a gateway sends HTML or nothing, and the status must do
	var code, message string
	_ = json.Unmarshal(body.Error.Code, &code) // some give a number, which says no more than the status
	for c := &body.Error; c != nil; c = cmp.Or(c.Inner, c.Internal) {
		message = cmp.Or(c.Message, message)
		exception := c.Type[strings.LastIndexByte(c.Type, '.')+1:]
		if _, ok := known[exception]; ok {
			code = exception
			break
		}
	}
	refusal := &webapi.Refusal{Status: r.Status, Code: code, RequestID: cmp.Or(r.Header.Get("Ms-Dyn-Aid"), r.Header.Get("Request-Id"))}
	if m := correlation.FindStringSubmatch(message); m != nil {
		message, refusal.RequestID = strings.TrimSuffix(message, m[0]), m[1]
	}
	_, reason, isLogged := strings.Cut(message, "Infolog:")
	if isLogged {
		message, code = strings.TrimSpace(reason), codeWriteFailed
	}
	e, ok := known[code]
	if !ok || r.Status == http.StatusTooManyRequests {
		e = byStatus(r.Status, strings.ToLower(message))
	}
	e.Detail, e.Column, e.Wait, e.Err = message, body.Error.Target, cmp.Or(r.RetryAfter(), e.Wait), refusal
	return &e
}

func byStatus(status int, message string) fault.Error {
	switch status {
	case http.StatusTooManyRequests:
		return fault.Error{Class: fault.Throttled, Limit: limitIn(message)}
	case http.StatusRequestEntityTooLarge:
		return fault.Error{Class: fault.TooLarge, Msg: "the request is too large for the service"}
	case http.StatusPreconditionFailed:
		return known[codeChanged]
	case http.StatusUnauthorized:
		return fault.Error{Class: fault.Transient, Msg: "the token expired inside a $batch"}
	case http.StatusForbidden:
		return fault.Error{Class: fault.Invalid, Msg: "the service denied access", Fix: "check the user's permissions"}
	case http.StatusNotImplemented:
		return fault.Error{Class: fault.BadRow, Msg: "the service does not support the request"}
	case http.StatusInternalServerError:
		return fault.Error{Class: fault.Unknown, Over: true, Msg: "the service failed"}
	case http.StatusServiceUnavailable:
		return fault.Error{Class: fault.Unknown, Over: true, Msg: "the service is not available", Wait: shortestOutage}
	}
	switch {
	case status >= 500, status == http.StatusRequestTimeout:
		return fault.Error{Class: fault.Unknown, Msg: "the service or its gateway gave up waiting"}
	case status >= 400:
		return fault.Error{Class: fault.BadRow, Msg: "the service refused the row"}
	case status >= 300:
		return fault.Error{Class: fault.Invalid, Msg: "the service redirects, and Sluice sends its credentials to no other address", Fix: checkRoot}
	}
	return fault.Error{Class: fault.Unknown, Msg: "the service gave an answer with no status"}
}

// limitIn goes by the words of a refusal, since no code tells the limits apart. A wrong guess costs only speed.
func limitIn(message string) fault.Limit {
	switch {
	case strings.Contains(message, "concurren"), strings.Contains(message, "connections"), strings.Contains(message, "queue"):
		return fault.LimitConcurrency
	case strings.Contains(message, "number of requests"), strings.Contains(message, "too many requests"):
		return fault.LimitRequests
	}
	return fault.LimitTime
}

// declined reports whether the service will not answer a query, however often it is asked.
func declined(err error) bool {
	return fault.Is(err, fault.BadRow) || webapi.Refused(err).Status == http.StatusForbidden
}

// changed reports whether a write was refused because its ETag is no longer the row's, or the row is gone.
func changed(err error) bool {
	r := webapi.Refused(err)
	switch r.Status {
	case http.StatusPreconditionFailed, http.StatusNotFound:
		return true
	case http.StatusConflict:
		_, isOther := known[r.Code]
		return !isOther || r.Code == codeChanged
	}
	return r.Code == codeChanged
}
