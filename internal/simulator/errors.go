package simulator

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

// A problem is one of the service's error codes, with its usual HTTP status.
type problem struct {
	status int
	code   string
}

var (
	noRoute         = problem{404, ""}
	badMethod       = problem{405, ""}
	tooLarge        = problem{413, ""}
	urlTooLong      = problem{414, ""}
	badMediaType    = problem{415, "0x80048d19"}
	badURL          = problem{400, "0x80060888"}
	badPayload      = problem{400, "0x80048d19"}
	unknownProperty = problem{400, "0x0"}
	unknownSegment  = problem{404, "0x8006088a"}
	unknownKey      = problem{400, "0x80060890"}
	unsupported     = problem{400, "0x80040800"}
	tooManyTerms    = problem{400, "0x8004430C"}
	badArgument     = problem{400, "0x80040203"}
	unexpected      = problem{400, "0x80040216"}
	serverFault     = problem{500, "0x80040216"}

	badFetch         = problem{400, "0x80040201"}
	unknownEntity    = problem{400, "0x80041102"}
	unknownAttribute = problem{400, "0x80041103"}
	badCookie        = problem{400, "0x80041129"}
	tooManyLinks     = problem{400, "0x8004430D"}
	trackingDisabled = problem{400, "0x80060888"}
	tokenExpired     = problem{400, "0x80044352"}

	idNotFound   = problem{404, "0x80040217"}
	keyNotFound  = problem{404, "0x80060891"}
	duplicateID  = problem{412, "0x80040237"}
	duplicateKey = problem{412, "0x80060892"}
	staleVersion = problem{412, "0x80060882"}

	textTooLong   = problem{400, "0x80044331"}
	integerRange  = problem{400, "0x8004432f"}
	decimalRange  = problem{400, "0x80044330"}
	badChoice     = problem{400, "0x8004431a"}
	badDate       = problem{400, "0x80040239"}
	badStatus     = problem{400, "0x80048408"}
	missingValue  = problem{400, "0x80040200"}
	pluginRefused = problem{400, "0x80040265"}

	readOnlyRow       = problem{400, "0x8004022e"}
	opportunityClosed = problem{400, "0x80040515"}
	incidentClosed    = problem{400, "0x80044411"}
	attachmentSize    = problem{400, "0x80044a02"}
	userDisabled      = problem{403, "0x80040225"}
	hierarchyLoop     = problem{400, "0x80040507"}
	wrongState        = problem{400, "0x80040233"}
	badImage          = problem{400, "0x80072553"}
	noSharePoint      = problem{400, "0x80071017"}
	userLacksRole     = problem{403, "0x80042f09"}
	ownerCannotRead   = problem{403, "0x80040299"}
	hiddenColumn      = problem{403, "0x8004f507"}
	deleteRestricted  = problem{405, "0x80040227"}

	sqlFault   = problem{500, "0x80044150"}
	sqlTimeout = problem{500, "0x80044151"}

	throttled = map[capacity.Limit]problem{
		capacity.Requests:    {429, "0x80072322"},
		capacity.Execution:   {429, "0x80072321"},
		capacity.Concurrency: {429, "0x80072326"},
	}

	errTooManyConditions = tooManyTerms.errorf("Number of conditions in query exceeded maximum limit.")
	errDeepUpdate        = badPayload.errorf("Deep update is not supported: related rows can be listed only in a create.")
	errDeadlock          = sqlFault.errorf("Generic SQL error. The transaction was chosen as the deadlock victim. Sql ErrorCode: -2146232060 Sql Number: 1205")
	errTimeout           = sqlTimeout.errorf("SQL timeout expired. Sql ErrorCode: -2146232060 Sql Number: -2")
)

// anyBytes lets a message quote a request that was not valid UTF-8.
var anyBytes = jsontext.AllowInvalidUTF8(true)

type apiError struct {
	problem
	message string
}

func (e *apiError) Error() string { return e.message }

func (p problem) errorf(format string, args ...any) error {
	return &apiError{p, fmt.Sprintf(format, args...)}
}

func noProperty(owner, name string) error {
	return unknownProperty.errorf("Could not find a property named '%s' on type '%s%s'.", name, namespace, owner)
}

func noSegment(segment string) error {
	return unknownSegment.errorf("Resource not found for the segment '%s'.", segment)
}

func (s *Server) errorReply(err error) *reply { return s.detailedErrorReply(err, map[string]string{}) }

// detailedErrorReply adds the code and message of err to the members given.
func (s *Server) detailedErrorReply(err error, members map[string]string) *reply {
	e, ok := errors.AsType[*apiError](err)
	if !ok {
		e = &apiError{serverFault, err.Error()}
	}
	p, q := e.problem, &s.config.Quirks
	switch {
	case q.DuplicatesAre400 && (p == duplicateID || p == duplicateKey),
		q.SQLErrorsAre400 && (p == sqlFault || p == sqlTimeout):
		p.status = http.StatusBadRequest
	case q.RowErrorsAre500 && slices.Contains([]problem{integerRange, decimalRange, badChoice, badDate, badStatus, missingValue}, p):
		p.status = http.StatusInternalServerError
	}
	if digits, ok := strings.CutPrefix(p.code, "0x"); ok && q.UpperCaseCodes {
		p.code = "0x" + strings.ToUpper(digits)
	}
	members["code"], members["message"] = p.code, e.message
	return jsonReply(p.status, map[string]any{"error": members})
}
