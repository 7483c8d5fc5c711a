package simulator

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// A journal keeps a store's commits in a file that processes share.
//
// The file is journalMagic, the organization's id, and a frame for each commit:
// a length, a checksum, the store's version, and pairs of a table's name and
// either a row or, for a deletion, just its id. A process takes the lock, reads
// what others have appended, and only then runs a transaction. Commits are not
// synced: they outlive the process, but perhaps not a power cut.
type journal struct {
	store   *store
	path    string
	lock    *flock.Flock
	tables  map[string]*table // also those that only the file knows, so that compacting keeps them
	file    *os.File
	offset  int64 // how much of the file is in the store
	entries int   // how many pairs that was
}

const (
	journalMagic = "sluice simulator 1\n"
	journalStart = len(journalMagic) + len(guid{})
	frameHead    = 8

	// Below this many dead entries, compacting would not be noticed.
	compactAbove = 10_000
)

func openJournal(dir string, s *store) (*journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	j := &journal{
		store:  s,
		path:   filepath.Join(dir, "rows"),
		lock:   flock.New(filepath.Join(dir, "lock"), flock.SetPermissions(0o600)),
		tables: s.everyTable(),
	}
	if err := j.begin(); err != nil {
		if j.file != nil {
			j.file.Close()
		}
		return nil, err
	}
	j.end()
	return j, nil
}

// begin takes the lock and brings the store up to date.
func (j *journal) begin() error {
	if err := j.lock.Lock(); err != nil {
		return fmt.Errorf("locking %s: %w", j.lock.Path(), err)
	}
	if err := j.catchUp(); err != nil {
		j.end()
		return fmt.Errorf("reading %s: %w", j.path, err)
	}
	return nil
}

// end releases the lock. If that fails, the lock goes when the process does.
func (j *journal) end() { j.lock.Unlock() }

func (j *journal) catchUp() error {
	info, err := os.Stat(j.path)
	if errors.Is(err, fs.ErrNotExist) && j.file == nil {
		return j.rewrite()
	} else if err != nil {
		return err
	}
	if open, err := j.file.Stat(); err != nil || !os.SameFile(open, info) {
		// This is the first look, or another process has compacted the file.
		if err := j.reopen(); err != nil {
			return err
		}
		for _, t := range j.tables {
			t.clear()
		}
		j.offset, j.entries = int64(journalStart), 0
	}
	return j.replay(info.Size())
}

func (j *journal) reopen() error {
	file, err := os.OpenFile(j.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	start := make([]byte, journalStart)
	if _, err := file.ReadAt(start, 0); err != nil || string(start[:len(journalMagic)]) != journalMagic {
		file.Close()
		return errors.New("it is not a simulator's file, or is from another version")
	}
	if j.file == nil {
		j.store.organization = guid(start[len(journalMagic):])
	} else {
		j.file.Close()
	}
	j.file = file
	return nil
}

func (j *journal) replay(size int64) error {
	if j.offset == size {
		return nil
	}
	r := bufio.NewReaderSize(io.NewSectionReader(j.file, j.offset, size-j.offset), 1<<16)
	for size-j.offset >= frameHead {
		var head [frameHead]byte
		if _, err := io.ReadFull(r, head[:]); err != nil {
			return err
		}
		length := int64(binary.LittleEndian.Uint32(head[:]))
		end := j.offset + frameHead + length
		if length < 8 || end > size {
			break
		}
		body := make([]byte, length)
		if _, err := io.ReadFull(r, body); err != nil {
			return err
		}
		if crc32.ChecksumIEEE(body) != binary.LittleEndian.Uint32(head[4:]) {
			if end == size {
				break
			}
			return fmt.Errorf("it is damaged at byte %d; delete the folder to start afresh", j.offset)
		}
		j.apply(body)
		j.offset = end
	}
	// Whatever is left is a commit that a kill cut short, and was never confirmed.
	return j.file.Truncate(j.offset)
}

func (j *journal) apply(body []byte) {
	j.store.version = binary.LittleEndian.Uint64(body)
	for rest := string(body[8:]); rest != ""; j.entries++ {
		var name, value string
		name, rest = cutField(rest)
		value, rest = cutField(rest)
		t := j.tables[name]
		if t == nil {
			t = hiddenTable(name)
			j.tables[name] = t
		}
		if r := row(value); len(r) >= headerSize {
			t.set(r.id(), r)
		} else if len(r) == len(guid{}) {
			t.set(r.id(), "")
		}
	}
}

func (j *journal) commit(changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	frame := j.frame(changes)
	if _, err := j.file.WriteAt(frame, j.offset); err != nil {
		return err
	}
	j.offset += int64(len(frame))
	j.entries += len(changes)
	if live := j.live(); j.entries-live > max(live, compactAbove) && j.rewrite() != nil {
		// The commit stands, and the old file is whole. Do not try again at once.
		j.entries = live
	}
	return nil
}

func (j *journal) live() (n int) {
	for _, t := range j.tables {
		n += len(t.byID)
	}
	return n
}

func (j *journal) frame(changes []change) []byte {
	frame := binary.LittleEndian.AppendUint64(make([]byte, frameHead), j.store.version)
	for _, c := range changes {
		value := string(c.after)
		if value == "" {
			value = string(c.id[:])
		}
		frame = appendField(appendField(frame, c.table.Name), value)
	}
	binary.LittleEndian.PutUint32(frame, uint32(len(frame)-frameHead))
	binary.LittleEndian.PutUint32(frame[4:], crc32.ChecksumIEEE(frame[frameHead:]))
	return frame
}

// rewrite replaces the file with one that holds only the live rows.
func (j *journal) rewrite() error {
	temp := j.path + ".new"
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	err = j.snapshot(file)
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, seekErr, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp, j.path); err != nil {
		return err
	}
	j.offset, j.entries = size, j.live()
	return j.reopen()
}

func (j *journal) snapshot(file io.Writer) error {
	w := bufio.NewWriter(file) // keeps the first error for Flush
	w.WriteString(journalMagic)
	w.Write(j.store.organization[:])
	var changes []change
	for _, t := range j.tables {
		for r := range t.all() {
			changes = append(changes, change{table: t, after: r})
			if len(changes) == 1000 {
				w.Write(j.frame(changes))
				changes = changes[:0]
			}
		}
	}
	w.Write(j.frame(changes))
	return w.Flush()
}
