package dataverse

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// Error codes that the client acts on beyond their class.
const (
	codeNotFound        = "0x80040217"
	codeStale           = "0x80060882"
	codeDuplicate       = "0x80040237"
	codeExpired         = "0x80044352"
	codeUnsupported     = "0x80040800"
	codeNoSegment       = "0x8006088a"
	codeBadStatus       = "0x80048408"
	codeUserDisabled    = "0x80040225"
	codeNoRoles         = "0x80042f09"
	codeOwnerCannotRead = "0x80040299"
)

// known says what each error code means. The code decides before the status,
// which differs between environments.
var known = map[string]fault.Error{
	"0x80072322": {Class: fault.Throttled, Limit: fault.LimitRequests},
	"0x80072321": {Class: fault.Throttled, Limit: fault.LimitTime},
	"0x80072326": {Class: fault.Throttled, Limit: fault.LimitConcurrency},
	"0x80072323": {Class: fault.Throttled, Limit: fault.LimitConcurrency},
	"0x80072324": {Class: fault.Throttled, Limit: fault.LimitConcurrency},
	"429":        {Class: fault.Throttled, Limit: fault.LimitTime},

	"0x80044150": {Class: fault.Contended, Msg: "Dataverse's database failed on the row"},
	"0x80040255": {Class: fault.Contended, Msg: "Dataverse's transaction ended early"},
	"0x80048105": {Class: fault.Contended, Msg: "another request is changing the row"},
	"0x80060882": {Class: fault.Contended, Msg: "the row keeps being changed by others"},
	"0x80044151": {Class: fault.TimedOut, Msg: "Dataverse's database timed out"},

	"0x80040251":        {Class: fault.BadRow, Msg: "a plug-in hid an error"},
	"0x80040265":        {Class: fault.BadRow, Msg: "a plug-in refused the row"},
	codeDuplicate:       {Class: fault.BadRow, Msg: "a row with this id exists"},
	"0x80060892":        {Class: fault.BadRow, Msg: "a row with this alternate key exists"},
	"0x80040333":        {Class: fault.BadRow, Msg: "a duplicate detection rule matched"},
	codeNotFound:        {Class: fault.BadRow, Msg: "the row, or one that it refers to, no longer exists"},
	"0x80044331":        {Class: fault.BadRow, Msg: "the text is too long"},
	"0x8004432f":        {Class: fault.BadRow, Msg: "the number is out of range"},
	"0x80044330":        {Class: fault.BadRow, Msg: "the number is out of range"},
	"0x8004431a":        {Class: fault.BadRow, Msg: "not a choice of the column"},
	"0x80040239":        {Class: fault.BadRow, Msg: "not a valid date"},
	codeBadStatus:       {Class: fault.BadRow, Msg: "the status reason does not belong to the state"},
	"0x80040200":        {Class: fault.BadRow, Msg: "a required column is missing"},
	"0x80040227":        {Class: fault.BadRow, Msg: "related rows block the delete"},
	"0x80048306":        {Class: fault.BadRow, Msg: "the user has no access to the row"},
	"0x8004022e":        {Class: fault.BadRow, Msg: "the row, or the one that it belongs to, is closed"},
	"0x80044a02":        {Class: fault.BadRow, Msg: "the file is larger than the environment allows"},
	"0x80072553":        {Class: fault.BadRow, Msg: "Dataverse cannot process the image"},
	codeOwnerCannotRead: {Class: fault.BadRow, Msg: "the owner has no security role that reads the table"},

	"0x0":           {Msg: "Dataverse did not understand the request", Fix: "if the table was just changed, run again in a minute"},
	"0x80072325":    {Msg: "the environment's database is full", Fix: "free some storage or add capacity, and run again"},
	codeNoSegment:   {Msg: "Dataverse does not know the table or message"},
	"0x80060888":    {Msg: "Dataverse did not understand the address or query"},
	codeUnsupported: {Msg: "the table does not support the message"},
	"0x80040220": {
		Class: fault.Invalid, Msg: "the user lacks a privilege",
		Fix: "give its security role that privilege; bypass needs prvBypassCustomBusinessLogic",
	},
	codeUserDisabled: {Class: fault.Invalid, Msg: "the user is disabled", Fix: "enable it"},
	codeNoRoles:      {Class: fault.Invalid, Msg: "the user has no security role", Fix: "give it one"},
	"0x80072560": {
		Class: fault.Invalid, Msg: "the app is not a user of this environment",
		Fix: "add it as an application user, with a security role",
	},
}

// failure classifies a reply. It is nil for a success.
func failure(r webapi.Reply) error {
	if r.OK() {
		return nil
	}
	return classify(r)
}

func classify(r webapi.Reply) *fault.Error {
	var body struct {
		Error struct {
			Code    string `json:"code"`
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = r.Decode(&body) // a gateway sends HTML or nothing, and the status must do
	code := strings.ToLower(body.Error.Code)

	e, ok := known[code]
	if !ok || code == "0x0" && r.Status != http.StatusBadRequest {
		e = byStatus(r.Status, code)
	}
	e.Detail, e.Wait = body.Error.Message, r.RetryAfter()
	e.Err = &webapi.Refusal{Status: r.Status, Code: code, RequestID: cmp.Or(r.Header.Get("X-Ms-Service-Request-Id"), r.Header.Get("Req_id"))}
	return &e
}

func byStatus(status int, code string) fault.Error {
	switch {
	case status == http.StatusTooManyRequests:
		return known["429"]
	case status == http.StatusRequestEntityTooLarge:
		return fault.Error{Class: fault.TooLarge, Msg: "the request is too large for Dataverse"}
	case status >= 500, status == http.StatusRequestTimeout:
		return fault.Error{Class: fault.Unknown, Msg: "Dataverse or its gateway failed"}
	case status == http.StatusUnauthorized:
		return fault.Error{Class: fault.Transient, Msg: "the token expired inside a $batch"}
	case status == http.StatusForbidden:
		return fault.Error{Class: fault.Invalid, Msg: "Dataverse denied access", Fix: "check the user's security role"}
	case status >= 400 && code != "":
		// Business rules have thousands of codes. One that refuses every row stops the run.
		return fault.Error{Class: fault.BadRow, Msg: "Dataverse refused the request with code " + code}
	}
	return fault.Error{Msg: "Dataverse gave an unexpected answer", Fix: "check that the address is that of the environment"}
}
