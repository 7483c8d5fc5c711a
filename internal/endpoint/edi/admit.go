package edi

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// A Take is the files that one transfer reads.
type Take struct {
	Transfer *job.Transfer
	Listed   []files.Part
	// Reads has the names of those that this run reads.
	Reads map[string]bool
	// Rejects are those that it has open.
	Rejects []data.Reject
	// Refills is set if its table is to get every message that the files have, whichever file brought it first.
	Refills bool
}

// unsettledFact lists the files that a run has begun to load, and has not recorded.
const unsettledFact = "unsettled files"

// Admit decides on the interchanges of the files that a run reads. It reports whether a reject could bear on any other row.
//
// A file that was taken before, and is not on record, goes on record now. It is
// acknowledged if a run was killed in between, and not if it is from before the record.
func (d *Desk) Admit(ctx context.Context, takes []Take) (entwined bool, err error) {
	reads, unrecorded, err := d.sortFiles(ctx, takes)
	if err != nil {
		return false, err
	}
	in := &inbox{desk: d, byName: map[string]*tray{}, entwined: len(takes) > 1, refills: map[string]bool{}}
	for _, take := range takes {
		in.refills[take.Transfer.Name] = take.Refills
	}
	for _, wanted := range []map[string]bool{unrecorded, reads} {
		for _, take := range takes {
			in.entwined = in.entwined || !perMessage(take.Transfer.From.Rows)
			for _, part := range take.Listed {
				if !wanted[part.Name] {
					continue
				}
				s, err := d.survey(ctx, part, take.Transfer.From.Encoding)
				if err != nil {
					return false, err
				}
				in.add(s, take.Transfer).taken = unrecorded[part.Name]
			}
		}
	}
	if err := in.open(ctx); err != nil {
		return false, err
	}
	// A transfer that has finished with a file has had its say.
	for _, take := range takes {
		for _, reject := range take.Rejects {
			if !take.Reads[reject.Origin.File] {
				in.reject(take.Transfer.Name, reject)
			}
		}
	}
	in.review()
	d.admitted = in
	if err := in.checkPosts(ctx); err != nil {
		return false, err
	}
	return in.entwined, in.markUnsettled(ctx)
}

// sortFiles returns the names of the files that any transfer reads, and of the others that are not wholly on record.
func (d *Desk) sortFiles(ctx context.Context, takes []Take) (reads, unrecorded map[string]bool, err error) {
	reads, unrecorded = map[string]bool{}, map[string]bool{}
	var taken []string
	for _, take := range takes {
		for _, part := range take.Listed {
			reads[part.Name] = reads[part.Name] || take.Reads[part.Name]
		}
	}
	for name, read := range reads {
		if !read {
			taken = append(taken, name)
		}
	}
	err = d.view(ctx, func(tx ledger.Tx) error {
		var unsettled map[string]bool
		if err := tx.Fact(unsettledFact, &unsettled); err != nil {
			return err
		}
		recorded, err := tx.Files(taken)
		for _, name := range taken {
			_, known := recorded[name]
			unrecorded[name] = !known || unsettled[name]
		}
		return err
	})
	return reads, unrecorded, err
}

// markUnsettled notes, before any row is written, which files will need their answer.
func (in *inbox) markUnsettled(ctx context.Context) error {
	if !slices.ContainsFunc(in.trays, (*tray).needsRecord) {
		return nil
	}
	return in.changeUnsettled(ctx, func(t *tray, unsettled map[string]bool) {
		if !t.taken && t.needsRecord() {
			unsettled[t.name] = true
		}
	})
}

// needsRecord reports whether any of its interchanges is new, or may yet fare better.
func (t *tray) needsRecord() bool {
	for _, v := range t.cases {
		if v.own == nil || v.own.Status != ledger.Accepted && v.own.Status != ledger.Duplicate {
			return true
		}
	}
	return false
}

func (in *inbox) changeUnsettled(ctx context.Context, change func(*tray, map[string]bool)) error {
	return in.desk.update(ctx, func(tx ledger.Tx) error {
		unsettled := map[string]bool{}
		if err := tx.Fact(unsettledFact, &unsettled); err != nil {
			return err
		}
		for _, t := range in.trays {
			change(t, unsettled)
		}
		return tx.SetFact(unsettledFact, unsettled)
	})
}

// checkPosts stops a run whose state has lost control numbers, before it loads what it could not acknowledge.
// A partner whose folder cannot be reached does not keep the others out.
func (in *inbox) checkPosts(ctx context.Context) error {
	checked := map[*job.Partner]bool{nil: true}
	for _, t := range in.trays {
		for _, v := range t.cases {
			if checked[v.partner] || v.partner.Acks.File == "" {
				continue
			}
			checked[v.partner] = true
			p, err := in.desk.postTo(v.partner, v.partner.Acks.File)
			if err == nil {
				_, err = p.verify(ctx)
			}
			if fault.Is(err, fault.Invalid) {
				return fault.At(v.partner.At("acks"), err)
			}
		}
	}
	return nil
}

// Reject refuses the messages that those rows are from.
func (d *Desk) Reject(transfer string, rejects []data.Reject) {
	for _, reject := range rejects {
		d.admitted.reject(transfer, reject)
	}
}

// Review reports whether the rejects since the last review change what the sources give.
func (d *Desk) Review() (again bool) { return d.admitted.review() }
