package jobfiles

import (
	"context"

	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/edi"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/job"
)

// desk is [driver.Desk] in the terms of package edi.
type desk struct {
	*edi.Desk
	op *opener
}

func (op *opener) Desk() driver.Desk { return desk{op.desk, op} }

func (d desk) Reads(from job.From) bool { return d.op.formatOf(from) == "edi" }

func (op *opener) formatOf(from job.From) string {
	if from.File == "" {
		return ""
	}
	return files.FormatOf(op.file(from.File, from.FileOptions))
}

func (d desk) Admit(ctx context.Context, takes []driver.Take) (entwined bool, err error) {
	own := make([]edi.Take, len(takes))
	for i, take := range takes {
		own[i] = edi.Take{Transfer: take.Transfer, Listed: partsOf(take.Listed), Reads: map[string]bool{}, Rejects: take.Rejects, Refills: take.Refills}
		for _, f := range take.Files {
			own[i].Reads[f.Name] = true
		}
	}
	return d.Desk.Admit(ctx, own)
}

// transferOf returns the transfer that has a source or, for a table to look values up in, one with no name.
func (op *opener) transferOf(from job.From) *job.Transfer {
	for i := range op.job.Transfers {
		if t := &op.job.Transfers[i]; t.Name == from.Transfer && t.From.File == from.File {
			return t
		}
	}
	return &job.Transfer{From: from}
}

// readsDocuments reports whether a transfer makes a message of each XML document, and not of rows within it.
func (op *opener) readsDocuments(t *job.Transfer) bool {
	return t.To.Partner != "" && op.formatOf(t.From) == "xml" && t.From.Rows == "" && t.From.Map == ""
}

func (op *opener) Outbox(ctx context.Context, t *job.Transfer, maps xslt.Database) (endpoint.Destination, error) {
	outbox, err := op.desk.OpenOutbox(ctx, t, op.readsDocuments(t) || op.formatOf(t.From) == "edi", maps)
	if err != nil {
		return nil, err
	}
	return outbox, nil
}

func (op *opener) openEDI(ctx context.Context, from job.From, parts []files.Part, maps xslt.Database, warn func(string)) (_ endpoint.Source, err error) {
	o := edi.SourceOptions{Transfer: op.transferOf(from), Rows: from.Rows, RowsPos: from.At("rows"), Options: edi.Options{
		Parts: parts, Encoding: from.Encoding, Lenient: from.Lenient, DecimalPoint: from.DecimalPoint, Warn: warn, Database: maps,
	}}
	if from.Schema != "" {
		o.Schema = op.job.Path(from.Schema)
	}
	if from.Map != "" {
		o.Map = op.job.Path(from.Map)
	}
	for _, c := range from.Columns {
		o.Columns = append(o.Columns, edi.Column{Name: c.Name, Path: c.Path, Pos: c.Pos})
	}
	o.Place, err = files.PlaceOf(op.file(from.File, from.FileOptions))
	switch {
	case err != nil:
		return nil, err
	case op.readsDocuments(o.Transfer):
		return op.desk.OpenDocuments(ctx, o)
	}
	return op.desk.OpenSource(ctx, o)
}
