package edi

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice/sluice/internal/edi/interchange"
)

// A Problem is a fault in an envelope or a message, as users see it.
type Problem struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Message is the reference in UNH, and Segment counts from UNH as 1. For an envelope they are empty and 0.
	Message   string `json:"message"`
	Segment   int    `json:"segment"`
	Tag       string `json:"tag,omitempty"`
	Element   int    `json:"element,omitempty"`
	Component int    `json:"component,omitempty"`
	Code      int    `json:"code"`
	Reason    string `json:"reason"`
	// Tolerated is set if leniency let it through.
	Tolerated bool `json:"tolerated,omitempty"`

	place string
}

func (f *file) problem(x interchange.Fault, tolerated bool) Problem {
	return Problem{
		File: f.name, Line: x.Line, Message: x.Message, Segment: x.Segment, Tag: x.Tag, Element: x.Element,
		Component: x.Component, Code: x.Number(), Reason: x.Reason(), Tolerated: tolerated, place: x.Place(),
	}
}

func (p Problem) String() string {
	return fmt.Sprintf("%s:%d: %s (%s)", p.File, p.Line, p.Reason, p.place)
}

// A Tally counts what some files held.
type Tally struct {
	Interchanges int `json:"interchanges"`
	Messages     int `json:"messages"`
	Segments     int `json:"segments"`
	// Rejected counts the messages that have faults of their own, or that a map failed on.
	Rejected int `json:"rejected"`
	// Refused counts the files that deliver nothing, for a fault in an envelope.
	Refused int `json:"refused_files"`
}

// Faulty reports whether anything was rejected or refused.
func (t Tally) Faulty() bool { return t.Rejected+t.Refused > 0 }

// add counts a file, reports the faults in its envelopes, and returns whether it is refused.
func (t *Tally) add(f *file, s interchange.Summary, report func(Problem)) bool {
	t.Interchanges += s.Interchanges
	t.Messages += s.Messages
	t.Segments += s.Segments
	if s.Refused {
		t.Refused++
	}
	for _, x := range s.Faults {
		report(f.problem(x, !s.Refused))
	}
	return s.Refused
}

// A verdict is what became of one message.
type verdict struct {
	faults      []interchange.Fault
	rejected    bool
	mislabelled bool
	said        []string // by the map
	// failed ends the reading, for a cause that is not the message's own.
	failed error
}

func judge(m *interchange.Message) verdict {
	return verdict{faults: m.Faults, rejected: m.Rejected(), mislabelled: m.Mislabelled()}
}

// reject rejects a message for a cause that lies outside its syntax.
func (v *verdict) reject(m *interchange.Message, cause, detail string) {
	f := interchange.Fault{Code: interchange.Unspecified, Standard: m.Kind.Standard, Line: m.Line, Message: m.Reference, Segment: 1, Cause: cause, Detail: detail}
	v.rejected, v.faults = true, append([]interchange.Fault{f}, v.faults...)
}

// A result is a verdict, with whatever was made of the message.
type result[T any] struct {
	verdict
	made T
}

// each works on a file's messages in parallel, and passes on their warnings.
func each[T any](ctx context.Context, r *Reader, f *file, newWorker func() func(*interchange.Message, *result[T]), emit func(*result[T]) error) (s interchange.Summary, err error) {
	warned := false
	err = f.read(func(in io.Reader) error {
		s, err = interchange.Each(ctx, in, r.read, newWorker, func(x *result[T]) error {
			if x.failed != nil {
				return x.failed
			}
			if x.mislabelled && !warned {
				warned = true
				r.warn("%s looks like UTF-8, but was read in the character set that UNB declares; if accents come out wrong, give utf-8 as the encoding", f.name)
			}
			for _, said := range x.said {
				r.warn("%s: %s", f.name, said)
			}
			return emit(x)
		})
		return err
	})
	return s, err
}

// count tallies a verdict, and reports its faults.
func (t *Tally) count(f *file, v verdict, report func(Problem)) {
	if v.rejected {
		t.Rejected++
	}
	for _, x := range v.faults {
		report(f.problem(x, !v.rejected))
	}
}

// Check validates every envelope and message, and reports each fault.
func (r *Reader) Check(ctx context.Context, report func(Problem)) (t Tally, err error) {
	type checked = result[struct{}]
	check := func(m *interchange.Message, out *checked) { out.verdict = judge(m) }
	summaries := make([]interchange.Summary, len(r.files))
	for i, f := range r.files {
		summaries[i], err = each(ctx, r, f, func() func(*interchange.Message, *checked) { return check }, func(x *checked) error {
			t.count(f, x.verdict, report)
			return nil
		})
		if err != nil {
			return t, err
		}
		t.add(f, summaries[i], report)
	}
	r.warnOfDefinitions(definitionsOf(summaries))
	return t, nil
}
