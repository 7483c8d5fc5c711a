package undo

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/spill"
)

// The memory that each part of a rowStore may take.
const (
	rowsMemory       = 72 << 20
	referencesMemory = 8 << 20
	// listMemory is for what is written and read mostly in order.
	listMemory = 1 << 20
)

// A rowID is a row of a table or, with both ids, a link of a relationship.
type rowID struct {
	table     name
	id, other uuid.UUID
}

// linkID is the same whichever end is named first.
func linkID(relationship name, a, b uuid.UUID) rowID {
	if bytes.Compare(a[:], b[:]) > 0 {
		a, b = b, a
	}
	return rowID{relationship, a, b}
}

// A name stands for that of a table or a column, and a reason for why a row is left. Both are 0 for "".
type (
	name   int32
	reason int32
)

// texts gives each text a number.
type texts[N ~int32] struct {
	all     []string
	numbers map[string]N
}

func (t *texts[N]) number(text string) N {
	if t.all == nil {
		t.all, t.numbers = []string{""}, map[string]N{"": 0}
	}
	n, known := t.numbers[text]
	if !known {
		n = N(len(t.all))
		t.all, t.numbers[text] = append(t.all, text), n
	}
	return n
}

// A rowStore holds the rows of a run, their writes and their references, mostly on disk. It numbers the
// rows from 1, in the order of their first writes. It is not safe for concurrent use.
//
// Nothing that it gives may be acted on before err has been checked.
type rowStore struct {
	space *spill.Space
	rows  *spill.Map[rowID, row]
	// writes has for each the place of the row's write before it, the index of its header, and its entry.
	writes     *spill.Records
	headers    []*journal.Header
	references *spill.Array[reference]
	names      texts[name]
	reasons    texts[reason]

	record  []byte
	damaged error
}

func newRowStore(dir string) *rowStore {
	space := spill.NewSpace(dir)
	s := &rowStore{
		space: space, rows: spill.NewMap[rowID, row](space, rowsMemory), writes: spill.NewRecords(space, listMemory),
		references: spill.NewArray[reference](space, referencesMemory),
	}
	s.references.Append(reference{}) // 0 ends a list
	return s
}

func (s *rowStore) err() error { return cmp.Or(s.space.Err(), s.damaged) }

func (s *rowStore) get(n int) row { return s.rows.Value(n) }

func (s *rowStore) change(n int, f func(*row)) {
	r := s.get(n)
	f(&r)
	s.rows.SetValue(n, r)
}

// idOf returns the id of a row that is not a link.
func (s *rowStore) idOf(n int) uuid.UUID { return s.rows.Key(n).id }

func (s *rowStore) idsOf(numbers []int) []uuid.UUID {
	ids := make([]uuid.UUID, len(numbers))
	for i, n := range numbers {
		ids[i] = s.idOf(n)
	}
	return ids
}

// those returns the numbers whose rows pass a test.
func (s *rowStore) those(numbers []int, pass func(row) bool) []int {
	return slices.DeleteFunc(slices.Clone(numbers), func(n int) bool { return !pass(s.get(n)) })
}

// addWrite keeps one more of a row's writes.
func (s *rowStore) addWrite(r *row, h *journal.Header, e journal.Entry) {
	if last := len(s.headers) - 1; last < 0 || !slices.Equal(s.headers[last].Columns, h.Columns) {
		s.headers = append(s.headers, h)
	}
	s.record = binary.LittleEndian.AppendUint64(s.record[:0], uint64(r.lastWrite))
	s.record = binary.LittleEndian.AppendUint32(s.record, uint32(len(s.headers)-1))
	s.record = e.Append(s.record)
	r.lastWrite = s.writes.Add(s.record)
}

// write returns the one at a place, and the place of the one before it, or 0.
func (s *rowStore) write(place int64) (h *journal.Header, e journal.Entry, earlier int64) {
	const ahead = 12
	record := s.writes.Get(place)
	if s.space.Err() != nil {
		return nil, e, 0
	}
	_, err := e.Decode(record[ahead:])
	s.damaged = cmp.Or(s.damaged, err)
	return s.headers[binary.LittleEndian.Uint32(record[8:])], e, int64(binary.LittleEndian.Uint64(record))
}

// first returns a row's first write.
func (s *rowStore) first(n int) (e journal.Entry) {
	for place := s.get(n).lastWrite; place != 0; {
		_, e, place = s.write(place)
	}
	return e
}

// history appends a row's to h.
func (s *rowStore) history(h history, n int) history { return s.historyUpTo(h, s.get(n).lastWrite) }

func (s *rowStore) historyUpTo(h history, place int64) history {
	if place == 0 {
		return h
	}
	header, e, earlier := s.write(place)
	h, err := e.AppendCells(s.historyUpTo(h, earlier), header)
	s.damaged = cmp.Or(s.damaged, err)
	return h
}

// A reference is one to a row that the run created. from is 0 unless the run wrote that row.
type reference struct {
	table, column name
	from, to      int32
	// nextParent goes on with the list of from, and nextChild with that of to.
	nextParent, nextChild int32
}

func (s *rowStore) addReference(ref reference) {
	if from := int(ref.from); from != 0 && s.get(from).created() {
		place := int32(s.references.Len())
		s.change(from, func(r *row) { ref.nextParent, r.parents = r.parents, place })
		s.change(int(ref.to), func(r *row) { ref.nextChild, r.children = r.children, place })
	}
	s.references.Append(ref)
}

func (s *rowStore) allReferences() iter.Seq[reference] {
	return func(yield func(reference) bool) {
		for i := 1; i < s.references.Len(); i++ {
			if !yield(s.references.Get(i)) {
				return
			}
		}
	}
}

// parents yields the rows created by the run that one of them refers to.
func (s *rowStore) parents(n int) iter.Seq[int] {
	return s.list(s.get(n).parents, func(ref reference) (int32, int32) { return ref.to, ref.nextParent })
}

// children yields the rows created by the run that refer to one of them.
func (s *rowStore) children(n int) iter.Seq[int] {
	return s.list(s.get(n).children, func(ref reference) (int32, int32) { return ref.from, ref.nextChild })
}

func (s *rowStore) list(place int32, step func(reference) (row, next int32)) iter.Seq[int] {
	return func(yield func(int) bool) {
		for place != 0 {
			var n int32
			n, place = step(s.references.Get(int(place)))
			if s.space.Err() != nil || !yield(int(n)) {
				return
			}
		}
	}
}

// keep leaves a row that a row of the table refers to, and so all that it refers to in turn.
func (s *rowStore) keep(n int, table name) {
	if s.get(n).open() {
		s.leave(n, s.whyKept(table))
	}
}

func (s *rowStore) whyKept(table name) string {
	return "a row of " + s.names.all[table] + " that stays refers to it"
}

// leave leaves a row, and keeps all that it refers to.
func (s *rowStore) leave(n int, why string) {
	s.change(n, func(r *row) { r.left = s.reasons.number(why) })
	for left := []int{n}; len(left) > 0; {
		child := left[len(left)-1]
		left = left[:len(left)-1]
		for parent := range s.parents(child) {
			if s.get(parent).open() {
				kept := s.reasons.number(s.whyKept(s.rows.Key(child).table))
				s.change(parent, func(r *row) { r.left = kept })
				left = append(left, parent)
			}
		}
	}
}

// A rowList is the numbers of some rows.
type rowList struct{ *spill.Array[int32] }

func (s *rowStore) newList() rowList { return rowList{spill.NewArray[int32](s.space, listMemory)} }

func (l rowList) add(n int) { l.Append(int32(n)) }

// between yields the numbers from one index up to another.
func (l rowList) between(from, to int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := from; i < to; i++ {
			if !yield(int(l.Get(i))) {
				return
			}
		}
	}
}
