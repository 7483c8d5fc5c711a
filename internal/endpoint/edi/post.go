package edi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// A post takes interchanges to one of a partner's folders, in four steps:
//
//	queue    the state takes the control number and the finished bytes, in one transaction
//	mark     a hidden file in the folder says how far the numbers have got
//	stage    the draft is written, and the state takes its receipt
//	publish  the draft gets its name, and the state forgets the bytes
//
// Any process can go on from any step. A draft can be published only once, so a kill
// repeats no interchange, even if the partner has collected it in between.
type post struct {
	desk    *Desk
	partner *job.Partner
	channel ledger.Channel
	folder  Folder
}

func (d *Desk) postTo(partner *job.Partner, location string) (*post, error) {
	folder, err := OpenFolder(d.Stores, d.Job.Path(location))
	return &post{desk: d, partner: partner, folder: folder, channel: ledger.Channel{Us: d.Job.EDI.UsWith(partner), Them: partner.Party()}}, err
}

// lastNumber returns the one before the next.
func (p *post) lastNumber(tx ledger.Tx) (uint64, error) {
	last, err := tx.LastNumber(p.channel)
	return max(last, uint64(max(p.partner.FirstReference, 1))-1), err
}

var unfitForNames = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// prefix starts the name of each of the channel's files.
func (p *post) prefix() string {
	return unfitForNames.ReplaceAllString(p.channel.Us.ID, "_") + "-" + unfitForNames.ReplaceAllString(p.channel.Them.ID, "_") + "-"
}

// queue completes an entry that has its id, and stores its interchange under the next number.
func (p *post) queue(tx ledger.Tx, e *ledger.Entry, standard interchange.Standard, number uint64, kind string, text []byte) error {
	if number > standard.Greatest() {
		return &fault.Error{Msg: "the control numbers for " + p.partner.Name + " are used up", Fix: "agree on another id of ours with the partner"}
	}
	e.Outbound, e.Time, e.Us, e.Them, e.Partner = true, time.Now(), p.channel.Us, p.channel.Them, p.partner.Name
	e.Reference, e.Digest = strconv.FormatUint(number, 10), xxh3.Hash(text)
	e.File = fmt.Sprintf("%s%09d-%s.edi", p.prefix(), number, unfitForNames.ReplaceAllString(kind, "_"))
	if err := tx.SetLastNumber(p.channel, number); err != nil {
		return err
	}
	return tx.Queue(p.channel, ledger.Parcel{Interchange: e.ID, Folder: p.folder.String(), Name: e.File, IsAnswer: e.IsAnswer, Content: text})
}

// A mark is the last interchange that the state had when the folder was last given one.
type mark struct {
	Number uint64 `json:"last_control_number"`
	Digest uint64 `json:"digest"`
}

func (p *post) markPath() string { return path.Join(p.folder.path, ".sluice-"+p.prefix()+"sent") }

// readMark returns the folder's mark. If that is gone, the interchanges that are still there give a number.
func (p *post) readMark(ctx context.Context) (m mark, found bool, err error) {
	stored, err := storage.ReadSmall(ctx, p.folder.store, p.markPath())
	if err != nil {
		return m, false, err
	}
	if json.Unmarshal(stored, &m) == nil {
		return m, true, nil
	}
	files, err := p.folder.store.Glob(ctx, path.Join(p.folder.path, p.prefix()+"*.edi"))
	for _, f := range files {
		var number uint64
		if _, err := fmt.Sscanf(path.Base(f.Path)[len(p.prefix()):], "%d-", &number); err == nil {
			m.Number = max(m.Number, number)
		}
	}
	return m, false, err
}

// knows reports whether the state has the interchange that a mark speaks of.
func (p *post) knows(tx ledger.Tx, m mark) (bool, error) {
	if m.Number == 0 {
		return true, nil
	}
	e, err := tx.Numbered(p.channel, strconv.FormatUint(m.Number, 10))
	return e != nil && (m.Digest == 0 || m.Digest == e.Digest), err
}

// verify fails if the folder has been sent what the state does not know of. It reports whether the folder has its mark.
func (p *post) verify(ctx context.Context) (marked bool, err error) {
	m, marked, err := p.readMark(ctx)
	known := true
	if err == nil {
		err = p.desk.view(ctx, func(tx ledger.Tx) (err error) {
			known, err = p.knows(tx, m)
			return err
		})
	}
	if err != nil || known {
		return marked, err
	}
	return marked, fault.Invalidf(fault.Pos{}, "%s has been sent interchange %d in %v, and the state does not know of it, so messages and control numbers could be repeated", p.partner.Name, m.Number, p.folder).
		WithFix("use the state that sent it; if that is lost or was restored, run sluice edi adopt")
}

// mark brings the folder's mark up to date. It looks again afterwards, since it may have overwritten another worker's.
func (p *post) mark(ctx context.Context) error {
	for written := (mark{}); ; {
		var latest mark
		err := p.desk.view(ctx, func(tx ledger.Tx) (err error) {
			latest.Number, err = tx.LastNumber(p.channel)
			if err != nil {
				return err
			}
			e, err := tx.Numbered(p.channel, strconv.FormatUint(latest.Number, 10))
			if e != nil {
				latest.Digest = e.Digest
			}
			return err
		})
		if err != nil || latest == written {
			return err
		}
		encoded, _ := json.Marshal(latest) // it is two numbers
		if err := storage.Replace(ctx, p.folder.store, p.markPath(), uuid.NewString()[:8], encoded); err != nil {
			return err
		}
		written = latest
	}
}

// waiting returns the folder's parcels: acknowledgements, or else messages. It has those too whose folder the job no longer names.
func (p *post) waiting(ctx context.Context, answers bool) (parcels []ledger.Parcel, err error) {
	err = p.desk.view(ctx, func(tx ledger.Tx) (err error) {
		parcels, err = tx.Queued(p.channel)
		return err
	})
	return slices.DeleteFunc(parcels, func(parcel ledger.Parcel) bool {
		return parcel.IsAnswer != answers || parcel.Folder != p.folder.String() && !answers && p.isNamed(parcel.Folder)
	}), err
}

func (p *post) isNamed(folder string) bool {
	return slices.ContainsFunc(p.desk.Job.Transfers, func(t job.Transfer) bool {
		if t.To.Partner == "" {
			return false
		}
		other, err := p.desk.postTo(p.partner, t.To.File)
		return err == nil && other.folder.String() == folder
	})
}

// deliver publishes what is queued for the folder.
func (p *post) deliver(ctx context.Context, answers bool) error {
	parcels, err := p.waiting(ctx, answers)
	if err != nil || len(parcels) == 0 || p.desk.Rehearsing {
		return err
	}
	marked, err := p.verify(ctx)
	if err != nil {
		return err
	}
	// Whoever removed the mark may have removed a draft too, which would then pass for published.
	err = p.dropReceipts(ctx, parcels, func(parcel ledger.Parcel) bool { return !marked || parcel.Folder != p.folder.String() })
	if err == nil {
		err = p.mark(ctx)
	}
	if err == nil {
		err = p.publish(ctx, parcels, answers)
	}
	if errors.Is(err, storage.ErrExpired) {
		parcels, _ = p.waiting(ctx, answers) // the error below is what counts
		return errors.Join(&fault.Error{Msg: "the draft of an interchange has expired", Fix: "run again"}, p.dropReceipts(ctx, parcels, func(ledger.Parcel) bool { return true }))
	}
	return err
}

func (p *post) dropReceipts(ctx context.Context, parcels []ledger.Parcel, doubtful func(ledger.Parcel) bool) error {
	for i, parcel := range parcels {
		if parcel.Receipt == "" || !doubtful(parcel) {
			continue
		}
		if err := p.desk.update(ctx, func(tx ledger.Tx) error { return tx.SetReceipt(parcel, p.folder.String(), "") }); err != nil {
			return err
		}
		parcels[i].Receipt = ""
	}
	return nil
}

func (p *post) publish(ctx context.Context, parcels []ledger.Parcel, answers bool) error {
	batch := p.folder.newBatch()
	defer batch.Discard()
	if err := p.stage(ctx, batch, parcels); err != nil {
		return err
	}
	// Another worker's receipt may have come first, and then it is that draft which is published.
	newest := parcels[len(parcels)-1].Interchange
	parcels, err := p.waiting(ctx, answers)
	if err != nil {
		return err
	}
	parcels = slices.DeleteFunc(parcels, func(parcel ledger.Parcel) bool { return parcel.Receipt == "" || parcel.Interchange > newest })
	var staged []storage.Staged
	for _, parcel := range parcels {
		staged = append(staged, storage.Staged{Name: parcel.Name, Receipt: parcel.Receipt})
	}
	if err := batch.Publish(ctx, staged, false); err != nil {
		return err
	}
	err = p.desk.update(ctx, func(tx ledger.Tx) (err error) {
		for i := 0; i < len(parcels) && err == nil; i++ {
			err = tx.Unqueue(parcels[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	return batch.Sweep()
}

// stage gives a draft to each parcel that has none.
func (p *post) stage(ctx context.Context, batch *storage.Batch, parcels []ledger.Parcel) error {
	parcels = slices.DeleteFunc(slices.Clone(parcels), func(parcel ledger.Parcel) bool { return parcel.Receipt != "" })
	for _, parcel := range parcels {
		if err := batch.Add(ctx, parcel.Name, parcel.Content); err != nil {
			return err
		}
	}
	staged, err := batch.Stage()
	if err != nil {
		return err
	}
	return p.desk.update(ctx, func(tx ledger.Tx) (err error) {
		for i := 0; i < len(parcels) && err == nil; i++ {
			err = tx.SetReceipt(parcels[i], p.folder.String(), staged[i].Receipt)
		}
		return err
	})
}
