package twoway

import (
	"context"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fence"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A book holds a sync's records, as entries of a mirror's log: one for each row, under its side and id.
//
// An entry's Values are the id. Its Hash is that of the row as it was last seen, or 0 if the
// record is open. Its Fields are the record or, for the second row of a pair, the id of the first.
type book struct {
	log   *mirror.Log
	owner fence.Owner
	codec *record.Codec
	// fields counts the sync's, and salt is mixed into each row's hash, so that another salt has every row looked at.
	fields int
	salt   record.Hash
	// beforeChange is called before each change.
	beforeChange func(context.Context) error

	mu sync.Mutex
	// rows counts each side's entries.
	rows [2]int
	// few, unless it is nil, has the Hi of every key that the log knows. It spares a
	// first sync from looking for rows that cannot be there, which would sort the log each time.
	few map[uint64]struct{}
}

// mostFew bounds the memory that is spent on that.
const mostFew = 4 << 20

// mayHave reports whether the log may know a key.
func (b *book) mayHave(key data.Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, has := b.few[key.Hi]
	return has || b.few == nil
}

// note counts the rows that are added to each side, and takes in the keys of some records.
func (b *book) note(added [2]int, forms []storedForm) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range record.Sides {
		b.rows[s] += added[s]
		for i := 0; b.few != nil && i < len(forms); i++ {
			b.few[keyOf(s, forms[i].ids[s]).Hi] = struct{}{}
		}
	}
	if len(b.few) > mostFew {
		b.few = nil
	}
}

// The first byte of an entry's Fields is its side, with one of these. They are part of the stored state.
const (
	holdsRecord = 2
	holdsID     = 4
)

func keyOf(s record.Side, id string) data.Key { return data.HashKey([]byte(id), uint64(s)) }

// sumOf returns the hash that is kept of a row whose fields have that sum.
func (b *book) sumOf(fields record.Hash) uint64 { return uint64(record.Mix(fields, b.salt)) | 1 }

// storedForm is what the book holds of a record.
type storedForm struct {
	ids  [2]string
	sums [2]uint64
	body string
}

func (s *storedForm) known() bool { return s.ids != [2]string{} }

// load returns the record of each row, which is new if the book has none. The id may be "".
func (b *book) load(ctx context.Context, s record.Side, ids []string) ([]*item, error) {
	own, err := b.entries(ctx, s, ids)
	if err != nil {
		return nil, err
	}
	items, partnerIDs := make([]*item, len(ids)), make([]string, len(ids))
	for i, e := range own {
		items[i], err = b.decode(e)
		if err != nil {
			return nil, err
		}
		partnerIDs[i] = items[i].IDs[s.Other()]
		if e != nil && e.Fields[0]&holdsID != 0 {
			partnerIDs[i] = string(e.Fields[1:])
		}
	}
	partners, err := b.entries(ctx, s.Other(), partnerIDs)
	for i := 0; i < len(ids) && err == nil; i++ {
		if !items[i].stored.known() {
			items[i], err = b.decode(partners[i])
		}
		it := items[i]
		if it.IDs[s] != ids[i] || ids[i] == "" {
			*it = item{Record: record.Record{Bases: make([]record.Base, b.fields)}}
			it.IDs[s] = ids[i]
			continue
		}
		it.stored.sums[s] = own[i].Hash
		if partners[i] != nil {
			it.stored.sums[s.Other()] = partners[i].Hash
		}
	}
	return items, err
}

func (b *book) decode(e *mirror.Entry) (it *item, err error) {
	it = new(item)
	if e == nil || e.Fields[0]&holdsRecord == 0 {
		return it, nil
	}
	it.Record, err = b.codec.Decode(e.Fields[1:])
	it.stored = storedForm{ids: it.IDs, body: string(e.Fields[1:])}
	return it, err
}

// entries returns the latest entry of each row, or nil if it has none.
func (b *book) entries(ctx context.Context, s record.Side, ids []string) ([]*mirror.Entry, error) {
	keys, wanted := make([]data.Key, len(ids)), make(map[data.Key]bool, len(ids))
	for i, id := range ids {
		if key := keyOf(s, id); id != "" && b.mayHave(key) {
			keys[i], wanted[key] = key, true
		}
	}
	entries := make([]*mirror.Entry, len(ids))
	if len(wanted) == 0 {
		return entries, nil
	}
	excerpt, err := b.log.Find(ctx, wanted)
	if err != nil {
		return nil, err
	}
	latest := make(map[data.Key]*mirror.Entry, len(wanted))
	err = excerpt.Replay(ctx, func(_ int, e *mirror.Entry) error {
		latest[e.Key] = nil
		if e.Standing != mirror.Gone && len(e.Fields) > 0 {
			latest[e.Key] = new(e.Clone())
		}
		return nil
	})
	for i, key := range keys {
		entries[i] = latest[key]
	}
	return entries, err
}

// store makes the records durable, all or none. It is safe for concurrent use with different items.
func (b *book) store(ctx context.Context, items []*item) error {
	var page mirror.Page
	var changed []*item
	var forms []storedForm
	var added [2]int
	var body []byte
	for _, it := range items {
		body = b.codec.Append(body[:0], &it.Record)
		form := b.formOf(it, string(body))
		if form == it.stored || it.First() == record.Neither && !it.stored.known() {
			continue
		}
		changed, forms = append(changed, it), append(forms, form)
		// The ids that are given up come first, since another record may take one.
		for _, s := range record.Sides {
			if old := it.stored.ids[s]; old != "" && old != it.IDs[s] {
				page.Add(&mirror.Entry{Key: keyOf(s, old), Standing: mirror.Gone, Hash: mirror.GivenUp, Fields: []byte{byte(s)}})
				added[s]--
			}
			if it.IDs[s] != "" && it.IDs[s] != it.stored.ids[s] {
				added[s]++
			}
		}
	}
	if changed == nil {
		return nil
	}
	for i, it := range changed {
		addEntries(&page, forms[i])
		it.stored = forms[i]
	}
	b.note(added, forms)
	if err := b.beforeChange(ctx); err != nil {
		return err
	}
	_, err := b.log.Record(ctx, page)
	return err
}

// confirm is store for a caller that must still own the book, even if nothing has changed.
func (b *book) confirm(ctx context.Context, items []*item) error {
	if err := b.store(ctx, items); err != nil {
		return err
	}
	return b.owner.Confirm(ctx)
}

func (b *book) formOf(it *item, body string) storedForm {
	form := storedForm{ids: it.IDs, body: body}
	for _, s := range record.Sides {
		if it.rows[s] != nil && !it.Is(record.Open) {
			form.sums[s] = b.sumOf(it.rows[s].Sum())
		}
	}
	return form
}

func addEntries(page *mirror.Page, form storedForm) {
	holds, content := byte(holdsRecord), form.body
	for _, s := range record.Sides {
		if id := form.ids[s]; id != "" {
			page.Add(&mirror.Entry{Key: keyOf(s, id), Hash: form.sums[s], Values: []byte(id), Fields: append([]byte{byte(s) | holds}, content...)})
			holds, content = holdsID, id
		}
	}
}

// distrust forgets which rows are pairs, and all bases. It keeps the records that were deleted on one side.
func (b *book) distrust(ctx context.Context) error {
	latest := map[data.Key]int{} // of the keys that have such a record
	err := b.log.Replay(ctx, func(n int, e *mirror.Entry) error {
		delete(latest, e.Key)
		it, err := b.decode(e)
		if it.Is(record.Deleted) {
			latest[e.Key] = n + 1
		}
		return err
	})
	if err != nil {
		return err
	}
	return b.log.Rewrite(ctx, func(n int, e *mirror.Entry) bool {
		if latest[e.Key] != n+1 {
			return false
		}
		it, _ := b.decode(e) // it has just been read
		it.Forget()
		it.Set(record.Held|record.Buried, false)
		e.Hash, e.Fields = 0, b.codec.Append(e.Fields[:1:1], &it.Record)
		return true
	})
}
