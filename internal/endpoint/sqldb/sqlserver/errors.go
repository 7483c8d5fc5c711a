package sqlserver

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	mssql "github.com/microsoft/go-mssqldb"

	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace/stall"
)

const (
	cannotOpenDatabase = 4060
	constraintConflict = 547
	lockTimedOut       = 1222
	// Numbers from here up are raised by the user's own code.
	firstUserError = 50_000
	// ignoredDuplicate is the one that we raise.
	ignoredDuplicate = 502_601
)

// classes sort the errors that are no row's fault.
var classes = map[fault.Class][]int32{
	// A failover; a database that is briefly away, recovering, being upgraded or not yet the primary; a snapshot's conflict.
	fault.Transient: {40197, 40613, cannotOpenDatabase, 4221, 615, 926, 40143, 40540, 6005, 596, 976, 983, 922, 18401, 3960},
	fault.Throttled: {40501, 10928, 10929, 10936, 49918, 49919, 49920},
	// Killed for the transaction's length, or its use of locks, tempdb, the log or memory.
	fault.TooLarge: {40549, 40550, 40551, 40552, 40553, 9002, 1204},
	// A deadlock; a row of a temporal table that a later transaction changed first.
	fault.Contended: {1205, 13535},
	// The login, the firewall, a permission, a name, the syntax.
	fault.Invalid: {18456, 40615, 4063, 911, 916, 229, 230, 262, 297, 300, 1088, 2760, 207, 208, 102, 156, 3906},
}

var causes = map[string][]int32{
	dialect.Duplicate:  {2601, 2627, ignoredDuplicate},
	dialect.Unchecked:  {constraintConflict, 550},
	dialect.NullColumn: {515},
	dialect.Triggered:  {3609},
	// Too long, overflowing, not convertible, too wide for a row or an index, or not XML or spatial.
	dialect.Unfit: {2628, 8152, 8115, 220, 232, 241, 242, 245, 8114, 8134, 511, 1946, 6522},
}

func (d *database) classify(err error) error {
	timedOut := func(e mssql.Error) bool { return e.Number == lockTimedOut }
	if e, ok := errors.AsType[mssql.Error](err); ok && (timedOut(e) || slices.ContainsFunc(e.All, timedOut)) {
		return d.lockExpired()
	}
	return classify(err, d.url, d.reached.Load())
}

// lockExpired is the error for a wait that the server gave up, as the session's settings told it to.
func (d *database) lockExpired() error { return d.server.Expired(stall.Report{State: stall.Locked}) }

// classify sorts an error of the driver's. reached says that the database has been opened before.
func classify(err error, u *url.URL, reached bool) error {
	e, ok := errors.AsType[mssql.Error](err)
	if _, severed := errors.AsType[mssql.ServerError](err); severed {
		return dialect.Lost(e)
	}
	if ok {
		return classifyServer(e, reached)
	}
	words := redact(u, err.Error())
	_, refused := errors.AsType[*azidentity.AuthenticationFailedError](err)
	switch {
	case refused && !reached:
		return dialect.Mistake("Entra refused the sign-in", words)
	// The driver flattens the errors of a handshake into text.
	case strings.Contains(words, "x509: "), strings.Contains(words, "does not support encryption"):
		return dialect.Mistake("the connection to SQL Server cannot be secured", words).
			WithFix("name the server's certificate authority with certificate=FILE, or accept any with TrustServerCertificate=true")
	}
	return dialect.Lost(errors.New(words))
}

// classifyServer goes by the first error that it knows, since the last is often only "the statement has been terminated".
func classifyServer(last mssql.Error, reached bool) *fault.Error {
	chain := last.All
	if len(chain) == 0 {
		chain = []mssql.Error{last}
	}
	for _, e := range chain {
		if cause := causeOf(e); cause != "" {
			return dialect.Refused(cause, blamed(e.Message), e.Message)
		}
		for class, numbers := range classes {
			if !slices.Contains(numbers, e.Number) {
				continue
			}
			found := answered(class, e)
			if e.Number == cannotOpenDatabase && !reached {
				found.Class = fault.Invalid // far more likely its name than a failover
			}
			if class == fault.Throttled {
				found.Wait, found.Limit = 10*time.Second, fault.LimitConcurrency
			}
			return found
		}
	}
	return answered(fault.Fatal, chain[0])
}

func answered(class fault.Class, e mssql.Error) *fault.Error {
	return &fault.Error{Class: class, Msg: fmt.Sprint("SQL Server answered ", e.Number), Detail: e.Message}
}

func causeOf(e mssql.Error) string {
	switch n := e.Number; {
	case n == constraintConflict && (strings.Contains(strings.ToUpper(e.Message), "FOREIGN KEY") || strings.Contains(e.Message, "REFERENCE")):
		return dialect.Orphan // the keywords are the same in every language
	case n >= 9400 && n < 9500, n >= 6900 && n < 7000: // XML that is malformed, or does not fit its schema
		return dialect.Unfit
	case n >= firstUserError && n != ignoredDuplicate:
		return dialect.Triggered
	}
	for cause, numbers := range causes {
		if slices.Contains(numbers, e.Number) {
			return cause
		}
	}
	return ""
}

var columnInMessage = regexp.MustCompile(`\bcolumn '([^']+)'`)

// blamed returns the column that a message names, if it is in English and is
// not about another table's.
func blamed(message string) string {
	if m := columnInMessage.FindStringSubmatch(message); m != nil && !strings.Contains(message, "FOREIGN KEY") && !strings.Contains(message, "REFERENCE") {
		return m[1]
	}
	return ""
}
