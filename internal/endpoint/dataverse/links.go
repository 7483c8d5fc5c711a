package dataverse

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

type manyToMany struct {
	SchemaName, IntersectEntityName                              string
	Entity1LogicalName, Entity2LogicalName                       string
	Entity1IntersectAttribute, Entity2IntersectAttribute         string
	Entity1NavigationPropertyName, Entity2NavigationPropertyName string
}

// links is a many-to-many relationship, as a table of pairs.
type links struct {
	manyToMany
	pairs  *table // the intersect table, which can be read but not written
	schema data.Schema
}

const manyToManyCast = "/Microsoft.Dynamics.CRM.ManyToManyRelationshipMetadata"

// Relationship implements [endpoint.Linker].
func (c *Client) Relationship(ctx context.Context, name string) (endpoint.Destination, error) {
	r, err := c.readManyToMany(ctx, name)
	if err != nil {
		return nil, err
	}
	l := &links{manyToMany: r}
	if l.pairs, err = c.table(ctx, r.IntersectEntityName); err != nil {
		return nil, err
	}
	for _, side := range [][2]string{{r.Entity1LogicalName, r.Entity1IntersectAttribute}, {r.Entity2LogicalName, r.Entity2IntersectAttribute}} {
		name := side[0]
		if r.Entity1LogicalName == r.Entity2LogicalName {
			name = side[1] // the table cannot tell the sides apart
		}
		l.schema = append(l.schema, data.Field{Name: name, Type: data.Type{Kind: data.UUID}, Targets: side[:1], NotNull: true})
	}
	return l, nil
}

// readManyToMany finds a relationship by its schema name, in any letter case, or by its intersect table.
func (c *Client) readManyToMany(ctx context.Context, name string) (r manyToMany, err error) {
	err = c.api.Read(ctx, "RelationshipDefinitions(SchemaName="+webapi.Escape(webapi.Literal(name))+")"+manyToManyCast, nil, &r)
	if r.IntersectEntityName != "" || err != nil && !declined(err) {
		return r, err
	}
	var tables list[struct{ ManyToManyRelationships []manyToMany }]
	if err := c.api.Read(ctx, "EntityDefinitions?$select=LogicalName&$expand=ManyToManyRelationships", nil, &tables); err != nil {
		return r, err
	}
	var names []string
	for _, t := range tables.Value {
		for _, r := range t.ManyToManyRelationships {
			names = append(names, r.SchemaName)
			if strings.EqualFold(r.SchemaName, name) || r.IntersectEntityName == name {
				return r, nil
			}
		}
	}
	return r, fault.NoSuch(fault.Pos{}, c.api.Name, "many-to-many relationship", name, names)
}

func (l *links) Describe() endpoint.Description {
	return endpoint.Description{
		Place:  endpoint.Place{Store: l.pairs.api.Name, Table: l.SchemaName},
		Schema: l.schema, Key: l.schema.Names(), Modes: []endpoint.Mode{endpoint.Upsert},
	}
}

func (l *links) Features() endpoint.Features {
	return endpoint.Features{Finder: l, Reader: l}
}

func (l *links) Propose(wanted data.Schema, key []int) (data.Schema, error) {
	return l.pairs.Propose(wanted, key)
}
func (l *links) Empty(ctx context.Context) (bool, error) { return l.pairs.Empty(ctx) }

func (l *links) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	return l.pairs.Find(ctx, l.attributes(by), keys, l.attributes(want))
}

func (l *links) Rows(ctx context.Context, sides []string) iter.Seq2[*data.Batch, error] {
	return l.pairs.rowsWhere(ctx, l.attributes(sides), l.ownPairs(l.pairs))
}

// attributes returns what the intersect table calls some of the sides.
func (l *links) attributes(sides []string) (names []string) {
	for _, side := range sides {
		names = append(names, []string{l.Entity1IntersectAttribute, l.Entity2IntersectAttribute}[l.schema.Index(side)])
	}
	return names
}

// A linkSink associates and disassociates, one pair to a request, inside a $batch.
type linkSink struct {
	*links
	plain
	route    endpoint.Route
	evidence *evidence
	// byMessage is set while a marketing list's own messages are taken to exist.
	byMessage atomic.Bool
}

func (l *links) Open(_ context.Context, load endpoint.Load) (endpoint.Sink, error) {
	s := &linkSink{links: l, evidence: newEvidence()}
	s.route = endpoint.Route{Each: l.pairs.batchLane(load), MaxBytes: maxBytes, Linger: l.pairs.api.Timeout}
	s.byMessage.Store(l.memberTable() != "")
	return s, nil
}

func (s *linkSink) Route(endpoint.Op) endpoint.Route { return s.route }

func (s *linkSink) Commit(ctx context.Context) ([]string, error) {
	return s.evidence.conclude(ctx, s.pairs)
}

func (s *linkSink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	byMessage := s.byMessage.Load()
	calls := func(i int) []webapi.Call {
		first, second := w.Rows.Cols[0].At(i).String(), w.Rows.Cols[1].At(i).String()
		if byMessage {
			return []webapi.Call{s.memberCall(w.Op, first, second)}
		}
		return []webapi.Call{s.linkCall(w.Op, first, second)}
	}
	result, err := s.pairs.writeBatch(ctx, w, "", calls, func(_ int, got webapi.Reply) error {
		err := failure(got)
		switch code := webapi.Refused(err).Code; {
		// Whether a repeat is an error is not documented. Either way the link is as wanted.
		case code == codeDuplicate, code == codeNotFound && w.Op == endpoint.Delete:
			return nil
		case code == codeNoSegment && byMessage:
			s.byMessage.Store(false)
			return &fault.Error{Class: fault.Rerouted, Msg: "the environment lacks the messages of marketing lists"}
		}
		return err
	})
	if err != nil {
		return result, err
	}
	return result, s.readBack(ctx, w, result)
}

func (l *links) linkCall(op endpoint.Op, first, second string) webapi.Call {
	c := l.pairs.Client
	collection := c.setOf(l.Entity1LogicalName) + "(" + first + ")/" + l.Entity1NavigationPropertyName
	if op == endpoint.Delete {
		return webapi.Call{Method: http.MethodDelete, Path: collection + "(" + second + ")/$ref"}
	}
	target := c.api.URL(c.setOf(l.Entity2LogicalName) + "(" + second + ")")
	return webapi.Call{Method: http.MethodPost, Path: collection + "/$ref", Body: []byte(`{"@odata.id":"` + target + `"}`)}
}

// readBack looks for the first link that a load has made, and the first that it has removed.
func (s *linkSink) readBack(ctx context.Context, w endpoint.Write, result endpoint.Result) error {
	made := claim{assumption: setsLinks, op: w.Op}
	if len(result.Failed) == w.Rows.Len() || s.evidence.provenSoFar()[made] {
		return nil
	}
	row := 0
	for slices.ContainsFunc(result.Failed, func(f endpoint.Failure) bool { return f.Row == row }) {
		row++
	}
	pair, ends := data.NewBatch(len(s.schema)), w.Rows.Row(row, nil)
	pair.Append(data.Origin{}, ends)
	wanted, name := w.Op != endpoint.Delete, ends[0].String()+" to "+ends[1].String()
	b := s.evidence.weigh(pace.InSlot(ctx, w.User), s.pairs, []claim{made}, func(ctx context.Context, pairs *table) error {
		found, err := pairs.Find(ctx, s.attributes(s.schema.Names()), pair, nil)
		if err != nil || wanted == (len(found.Keys) > 0) {
			return err
		}
		return &breach{setsLinks, s.SchemaName, "the link from " + name + " is as it was"}
	})
	if b != nil {
		return b.stop()
	}
	return nil
}
