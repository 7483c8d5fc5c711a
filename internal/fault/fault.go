// Package fault says what went wrong, what that means for the data, and what
// to do next.
//
// The code that knows the cause picks the [Class] and writes the advice. The
// code above it acts on the class alone, and never on an error's text.
package fault

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Class tells the caller how to respond to an error.
type Class uint8

const (
	// Fatal stops the run and keeps the state. Any unclassified error is Fatal.
	Fatal Class = iota
	// Invalid means that the command or the job is wrong.
	Invalid
	// Busy means that the transfer has another owner.
	Busy
	// Throttled was not applied. Wait, adapt and resend.
	Throttled
	// Transient was certainly not applied. Back off and resend.
	Transient
	// Unknown may have been applied, or may yet be. Resend the same payload.
	Unknown
	// Contended lost a race for a lock and was not applied. If it keeps
	// happening, a row is to blame.
	Contended
	// TooLarge was not applied because of its size. Split it.
	TooLarge
	// TimedOut is Unknown with size as the likely cause. Split it.
	TimedOut
	// BadRow was not applied because of a row's content.
	BadRow
	// Partial is BadRow from a destination that may have applied the other rows.
	Partial
	// Rerouted was not applied because the destination cannot be written in
	// that way. Ask for the route again.
	Rerouted
)

// A Limit is the allowance that a Throttled request ran into.
type Limit uint8

const (
	// LimitTime is the server's working time within a window.
	LimitTime Limit = iota
	// LimitRequests is the number of requests within a window.
	LimitRequests
	// LimitConcurrency is the number of requests in flight.
	LimitConcurrency
)

func (l Limit) String() string {
	return [...]string{"execution time limit", "request limit", "concurrency limit"}[l]
}

// An Error is a failure with its place, class and advice.
type Error struct {
	Class Class
	Pos   Pos
	// Msg is the cause. For a BadRow it holds nothing particular to the row,
	// so that rejects can be grouped by it.
	Msg string
	// Detail is what is particular to this occurrence, such as a server's words.
	Detail string
	Fix    string
	Column string        // for BadRow, where known
	Wait   time.Duration // how long the server asked us to stay away
	Limit  Limit         // for Throttled
	// Over, for Unknown, means that the server has finished with the request, so it cannot land later.
	Over bool
	Err  error // the underlying error, if any
}

func (e *Error) Error() string {
	parts := []string{e.Pos.String(), e.Msg, e.Detail}
	if e.Err != nil {
		parts = append(parts, e.Err.Error())
	}
	var b strings.Builder
	for _, p := range parts {
		if p != "" && b.Len() > 0 {
			b.WriteString(": ")
		}
		b.WriteString(p)
	}
	if e.Fix != "" {
		return Redact(b.String()) + "; " + e.Fix
	}
	return Redact(b.String())
}

func (e *Error) Unwrap() error { return e.Err }

// WithFix sets the advice and returns e.
func (e *Error) WithFix(format string, args ...any) *Error {
	e.Fix = fmt.Sprintf(format, args...)
	return e
}

// Invalidf reports a mistake in the command or the job.
func Invalidf(at Pos, format string, args ...any) *Error {
	return &Error{Class: Invalid, Pos: at, Msg: fmt.Sprintf(format, args...)}
}

// Rowf reports why one row cannot be loaded.
func Rowf(format string, args ...any) *Error {
	return &Error{Class: BadRow, Msg: fmt.Sprintf(format, args...)}
}

// As returns the first *Error in err's tree, or else err as a Fatal one.
func As(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Err: err}
}

// Is reports whether err is an error of the class.
func Is(err error, class Class) bool { return err != nil && As(err).Class == class }

// Brief returns the text of err without the details in it, which may quote a row.
func Brief(err error) string {
	text := err.Error()
	for _, cause := range tree(err) {
		if e, ok := cause.(*Error); ok && e.Detail != "" {
			plain := *e
			plain.Detail = ""
			text = strings.ReplaceAll(text, e.Error(), plain.Error())
		}
	}
	return text
}

// Passing reports whether err came of a failure that may be over by now, such as a lost connection.
func Passing(err error) bool {
	return slices.ContainsFunc(tree(err), func(cause error) bool {
		e, classified := cause.(*Error)
		_, network := cause.(*net.OpError)
		return network || classified && (e.Class == Transient || e.Class == Unknown)
	})
}

// tree returns err and all that it wraps, each before its causes.
func tree(err error) []error {
	all := []error{err}
	switch wrapper := err.(type) {
	case interface{ Unwrap() error }:
		all = append(all, tree(wrapper.Unwrap())...)
	case interface{ Unwrap() []error }:
		for _, cause := range wrapper.Unwrap() {
			all = append(all, tree(cause)...)
		}
	}
	return all
}

// At gives a place in the job file to an Invalid error that has none.
func At(at Pos, err error) error {
	if e, ok := errors.AsType[*Error](err); ok && e.Class == Invalid && e.Pos == (Pos{}) {
		e.Pos = at
	}
	return err
}

// A Pos is a place in a file. Line and Col count from 1, and are 0 if unknown.
type Pos struct {
	File      string
	Line, Col int
}

// String returns the place as contacts.yaml:14:3.
func (p Pos) String() string {
	s := p.File
	if p.Line > 0 {
		s += ":" + strconv.Itoa(p.Line)
	}
	if p.Col > 0 {
		s += ":" + strconv.Itoa(p.Col)
	}
	return s
}
