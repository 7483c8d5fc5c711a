package edi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/edi/rowxml"
	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
)

// An Outbox is a destination that sends a partner one message for each new key.
type Outbox struct {
	*post
	transfer *job.Transfer
	style    interchange.Style
	mapping  *xslt.Map // nil if the rows hold their messages as XML
	drafters *sync.Pool
	// fromDocuments is set if the source gives whole documents.
	fromDocuments bool
}

// OpenOutbox compiles the map, and makes sure that the state knows what the folder has been sent. It writes nothing.
func (d *Desk) OpenOutbox(ctx context.Context, t *job.Transfer, fromDocuments bool, maps xslt.Database) (*Outbox, error) {
	partner := d.Job.EDI.Partner(t.To.Partner)
	o := &Outbox{transfer: t, style: d.Job.EDI.Style(partner), fromDocuments: fromDocuments}
	var options Options
	if t.To.Map != "" {
		options.Map, options.Database = d.Job.Path(t.To.Map), maps
	}
	if t.To.Schema != "" {
		options.Schema = d.Job.Path(t.To.Schema)
	}
	r, err := Open(ctx, options)
	if err != nil {
		return nil, err
	}
	o.mapping, o.style.DecimalComma = r.mapping, r.mapping == nil
	o.drafters = newDrafters(r.read.Catalog, r.mapping, o.style)
	o.post, err = d.postTo(partner, t.To.File)
	if err != nil || d.Adopting {
		return o, err
	}
	// A folder that cannot be reached fails this transfer when it runs, and no other.
	if _, err := o.verify(ctx); fault.Is(err, fault.Invalid) {
		return nil, err
	}
	return o, o.checkIdentity(ctx)
}

// identity spells what tells the transfer's sent rows from new ones.
func (o *Outbox) identity() (fact, value string) {
	return "keys of " + o.transfer.Name, fmt.Sprintf("from %s to %s by %s", o.channel.Us.ID, o.channel.Them.ID, strings.ToLower(strings.Join(o.transfer.Key, ", ")))
}

// checkIdentity stops a transfer to which every row that it has sent would look new.
func (o *Outbox) checkIdentity(ctx context.Context) error {
	fact, now := o.identity()
	was := now
	if err := o.desk.view(ctx, func(tx ledger.Tx) error { return tx.Fact(fact, &was) }); err != nil || was == now {
		return err
	}
	return fault.Invalidf(o.transfer.Pos, "the transfer has sent %s, and would now send %s, so every row would go again", was, now).
		WithFix("run sluice edi adopt to count the rows as sent, or rename the transfer to send them all")
}

// Describe implements [endpoint.Destination].
func (o *Outbox) Describe() endpoint.Description {
	return endpoint.Description{Place: endpoint.Place{Store: o.folder.String()}, Modes: []endpoint.Mode{endpoint.Upsert}}
}

// Features implements [endpoint.Destination].
func (o *Outbox) Features() endpoint.Features { return endpoint.Features{Rehearses: o.desk.Rehearsing} }

// documentIn returns the column that holds a row's XML, or -1 if the row itself is that.
func (o *Outbox) documentIn(columns data.Schema) int {
	if o.fromDocuments || o.mapping == nil {
		return columns.Index(documentColumn)
	}
	return -1
}

// Propose implements [endpoint.Destination].
func (o *Outbox) Propose(wanted data.Schema, _ []int) (data.Schema, error) {
	if o.mapping == nil && o.documentIn(wanted) < 0 {
		return nil, fault.Invalidf(o.transfer.To.Pos, "messages to a partner need a map, or else a column %s that holds their XML", documentColumn)
	}
	columns := slices.Clone(wanted)
	for i := range columns {
		columns[i].KeepsZeros = true
	}
	return columns, nil
}

// Open implements [endpoint.Destination]. It first publishes what a run that was killed has left.
func (o *Outbox) Open(ctx context.Context, l endpoint.Load) (endpoint.Sink, error) {
	const mostMessages = 20_000
	if !o.desk.Adopting {
		_, err := o.verify(ctx)
		if err == nil {
			err = o.deliver(ctx, false)
		}
		if err != nil {
			return nil, err
		}
	}
	rows := mostMessages
	if l.BatchSize > 0 {
		rows = l.BatchSize
	}
	return &outboxSink{
		Outbox: o, load: l, layout: rowxml.NewLayout(l.Schema, o.transfer.From.Nest.Names()), document: o.documentIn(l.Schema),
		lane: pace.New(pace.Config{Parallel: 1}).Lane(pace.Sizes{Pinned: rows}),
	}, nil
}

// An outboxSink makes an interchange of each write.
type outboxSink struct {
	*Outbox
	load     endpoint.Load
	layout   rowxml.Layout
	document int
	lane     *pace.Lane
	notes    []string
}

func (s *outboxSink) Route(endpoint.Op) endpoint.Route {
	return endpoint.Route{Each: s.lane, MaxBytes: 32 << 20}
}

func (s *outboxSink) Deferred() bool { return false }

func (s *outboxSink) Deduper() endpoint.Deduper { return nil }

func (s *outboxSink) Close() error { return nil }

func (s *outboxSink) note(format string, args ...any) {
	const mostNotes = 20
	if note := fmt.Sprintf(format, args...); len(s.notes) < mostNotes && !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

// Commit tells of the interchanges that are overdue or were refused.
func (s *outboxSink) Commit(ctx context.Context) ([]string, error) {
	open, err := s.desk.Outstanding(ctx)
	for _, o := range open {
		if o.Partner == s.partner.Name && o.Trouble() {
			s.note("%s", o.Text)
		}
	}
	if s.desk.Adopting {
		fact, value := s.identity()
		err = errors.Join(err, s.desk.update(ctx, func(tx ledger.Tx) error { return tx.SetFact(fact, value) }))
	}
	return s.notes, err
}
