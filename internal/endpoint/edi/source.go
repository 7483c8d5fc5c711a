package edi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// SourceOptions say which files give rows, and what rows.
type SourceOptions struct {
	Options
	// Transfer is the one whose source it is. For a table to look values up in, it is one with no name.
	Transfer *job.Transfer
	// Place names the path that the files were found at.
	Place endpoint.Place
	// Rows is "message", which is the default, or a repeating group such as LINLoop1.
	Rows string
	// RowsPos is where the job gives Rows, or else the source.
	RowsPos fault.Pos
	// Columns may be left out, for a useful few.
	Columns []Column
}

// A Source gives the messages of EDIFACT and X12 files as rows of text.
type Source struct {
	*Reader
	desk     *Desk
	transfer *job.Transfer
	surveys  []*survey
	table    *table
	place    endpoint.Place
	// key has the columns that the transfer's key is made from, and inOrder is set if a later document always wins.
	key     []int
	inOrder bool
}

// OpenSource surveys the files, and checks the paths against the definitions of the messages that it takes.
func (d *Desk) OpenSource(ctx context.Context, o SourceOptions) (*Source, error) {
	parts := o.Parts
	o.Parts = nil // the desk has the files
	r, err := Open(ctx, o.Options)
	if err != nil {
		return nil, err
	}
	s := &Source{Reader: r, desk: d, transfer: o.Transfer, place: o.Place}
	for _, part := range parts {
		surveyed, err := d.survey(ctx, part, o.Encoding)
		if err != nil {
			return nil, err
		}
		s.surveys = append(s.surveys, surveyed)
	}
	if err := s.checkTypes(ctx); err != nil {
		return nil, err
	}
	definitions, err := s.definitions()
	if err != nil {
		return nil, err
	}
	r.warnOfDefinitions(definitions)
	r.warnOfPaths(definitions)
	s.table, err = newTable(o, definitions, s.likelyDefinitions)
	return s, err
}

// eachKind visits the kinds of message that the source takes from its files.
func (s *Source) eachKind(visit func(*survey, *interchange.Kind) error) error {
	for _, f := range s.surveys {
		for _, k := range f.kinds {
			if !takes(s.transfer.From.Type, k) || f.Refused && !s.options.Lenient {
				continue
			}
			if err := visit(f, k); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Source) definitions() (all []*interchange.Definition, err error) {
	err = s.eachKind(func(_ *survey, k *interchange.Kind) error {
		d, err := s.read.Catalog.Define(k)
		if err == nil && !slices.ContainsFunc(all, func(other *interchange.Definition) bool { return other.Name() == d.Name() }) {
			all = append(all, d)
		}
		return err
	})
	return all, err
}

// likelyDefinitions show what columns there would be, while the files have no message to go by.
func (s *Source) likelyDefinitions() (all []*interchange.Definition) {
	for _, name := range append(slices.Clone(s.transfer.From.Type), "ORDERS", "850") {
		k := &interchange.Kind{Type: strings.ToUpper(name), Version: "D", Release: "96A"}
		if name != "" && name[0] <= '9' {
			k = &interchange.Kind{Standard: interchange.X12, Type: name, Version: "004010"}
		}
		if d, err := s.read.Catalog.Define(k); err == nil {
			all = append(all, d)
		}
	}
	return all
}

// checkTypes stops a transfer with no type at a second one, whose messages would pass for those of the first.
func (s *Source) checkTypes(ctx context.Context) error {
	from := s.transfer.From
	if from.Type != nil || s.transfer.Name == "" {
		return nil
	}
	first := ""
	if err := s.desk.view(ctx, func(tx ledger.Tx) error { return tx.Fact(typeFact(from), &first) }); err != nil {
		return err
	}
	return s.eachKind(func(f *survey, k *interchange.Kind) error {
		first = cmp.Or(first, k.Type)
		if k.Type == first || k.Type == "" {
			return nil
		}
		return fault.Invalidf(from.Pos, "%s has a message of type %s, and the transfer has met %s", f.name, k.Type, first).
			WithFix("say which it takes, as in type: %s or type: [%[1]s, %s]", first, k.Type)
	})
}

// Place implements [endpoint.Source].
func (s *Source) Place() endpoint.Place { return s.place }

// Features implements [endpoint.Source].
func (s *Source) Features() endpoint.SourceFeatures {
	if s.table.perMessage {
		return endpoint.SourceFeatures{}
	}
	return endpoint.SourceFeatures{Reviser: s}
}

// Schema implements [endpoint.Source].
func (s *Source) Schema() data.Schema { return textColumns(s.table.columns) }

func textColumns(columns []Column) data.Schema {
	schema := make(data.Schema, len(columns))
	for i, c := range columns {
		schema[i] = data.Field{Name: c.Name, Type: data.Type{Kind: data.Text}}
	}
	return schema
}

var errStopped = errors.New("the scan was stopped")
