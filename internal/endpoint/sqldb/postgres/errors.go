package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// causes are why a row is refused, by SQLSTATE or by its class.
var causes = map[string]string{
	"23505": dialect.Duplicate, "23P01": dialect.Duplicate, "23503": dialect.Orphan, "23001": dialect.Orphan,
	"23502": dialect.NullColumn, "23": dialect.Unchecked, "44": dialect.Unchecked, "22": dialect.Unfit, "54000": dialect.Unfit,
}

// classes sort the errors that are no row's fault. A code in neither table was
// made up by a trigger.
var classes = map[string]fault.Class{
	"40P01": fault.Contended, "40": fault.Transient, "08": fault.Transient, "57P04": fault.Fatal, "57": fault.Transient,
	"53300": fault.Transient, "53": fault.Fatal, lockNotAvailable: fault.Transient, "55": fault.Fatal, "57014": fault.TimedOut,
	"28": fault.Invalid, "3D": fault.Invalid, "3F": fault.Invalid, "42": fault.Invalid, "0A": fault.Invalid, "2B": fault.Invalid,
	"25006": fault.Invalid, "25": fault.Fatal, "08P01": fault.Fatal, "21": fault.Fatal, "26": fault.Fatal, "34": fault.Fatal,
	"3B": fault.Fatal, "54": fault.Fatal, "58": fault.Fatal, "72": fault.Fatal, "F0": fault.Fatal, "HV": fault.Fatal, "XX": fault.Fatal,
}

const (
	// notAllowed is the code both for a privilege that is missing and for a row that row security refuses.
	notAllowed       = "42501"
	lockNotAvailable = "55P03"
)

func classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return classifyServer(e)
	}
	if stalled, ok := errors.AsType[*fault.Error](err); ok {
		return stalled
	}
	return dialect.Lost(err)
}

func classifyServer(e *pgconn.PgError) *fault.Error {
	words := e.Message
	if e.Detail != "" {
		words += ": " + strings.TrimSuffix(e.Detail, ".")
	}
	if e.Code == notAllowed && e.Routine == "ExecWithCheckOptions" {
		return dialect.Refused(dialect.Forbidden, "", words)
	}
	for _, code := range []string{e.Code, e.Code[:min(2, len(e.Code))]} {
		if cause, ok := causes[code]; ok {
			if e.ConstraintName != "" {
				cause += " (" + e.ConstraintName + ")"
			}
			return dialect.Refused(cause, blamed(e), words)
		}
		if class, ok := classes[code]; ok {
			return &fault.Error{Class: class, Msg: "PostgreSQL answered " + e.Code, Detail: words}
		}
	}
	return dialect.Refused(dialect.Triggered, e.ColumnName, words)
}

// blamed returns the column that an error is about. For a key, the server
// names it only in the detail, as (column)=(value) in every language.
func blamed(e *pgconn.PgError) string {
	before, _, isKey := strings.Cut(e.Detail, ")=(")
	_, column, _ := strings.Cut(before, "(")
	if e.ColumnName != "" || !isKey || e.Code == "23514" || strings.ContainsAny(column, ",(") {
		return e.ColumnName
	}
	return strings.Trim(column, `"`)
}
