package spill

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"testing"
)

func newSpace(t *testing.T) *Space {
	s := NewSpace(t.TempDir())
	t.Cleanup(func() {
		if s.Err() != nil || len(s.files) == 0 {
			t.Errorf("the disk was to be used: %d files, %v", len(s.files), s.Err())
		}
		s.Close()
	})
	return s
}

func TestAnArrayLargerThanItsMemoryActsAsASlice(t *testing.T) {
	type element struct {
		n    int64
		flag bool
		id   [11]byte
	}
	random := rand.New(rand.NewPCG(1, 2))
	array, want := NewArray[element](newSpace(t), 3*pageBytes), make([]element, 5000)
	for range 10_000 {
		i := random.IntN(len(want))
		if got := array.Get(i); got != want[i] {
			t.Fatalf("element %d is %v, want %v", i, got, want[i])
		}
		i = random.IntN(len(want))
		want[i] = element{random.Int64(), true, [11]byte{10: byte(i)}}
		array.Set(i, want[i])
	}
}

func TestRecordsComeBackAcrossPages(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	records, want := NewRecords(newSpace(t), 2*pageBytes), map[int64][]byte{}
	for i := range 300 {
		record := bytes.Repeat([]byte{byte(i), 1, 2}, random.IntN(3000)*(i%3))
		want[records.Add(record)] = record
	}
	for place, record := range want {
		if place == 0 || !bytes.Equal(records.Get(place), record) {
			t.Fatalf("the record at %d has changed", place)
		}
	}
}

func TestAMapLargerThanItsMemoryNumbersItsKeysInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	m, numbers := NewMap[int64, int64](newSpace(t), 6*pageBytes), map[int64]int{}
	for range 20_000 {
		key := random.Int64N(10_000)
		if got := m.Find(key); got != numbers[key] || got > 0 && m.Value(got) != -key {
			t.Fatalf("key %d has number %d and value %d, want number %d", key, got, m.Value(got), numbers[key])
		}
		if numbers[key] == 0 {
			numbers[key] = len(numbers) + 1
		}
		m.SetValue(m.Add(key), -key)
	}
	for n := 1; n <= len(numbers); n++ {
		if key := m.Key(n); numbers[key] != n || m.Find(key) != n {
			t.Fatalf("number %d has key %d", n, key)
		}
	}
}

func TestAFailureOfTheDiskIsReported(t *testing.T) {
	s := NewSpace(filepath.Join(t.TempDir(), "missing"))
	m, records := NewMap[int64, int64](s, pageBytes), NewRecords(s, pageBytes)
	for key := range int64(5000) {
		m.SetValue(m.Add(key), records.Add([]byte("record")))
		records.Get(m.Value(m.Find(key / 2)))
	}
	if s.Err() == nil {
		t.Error("pages were lost with no error")
	}
}
