package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sluice/sluice/internal/spill"
)

// Disk is the machine's own file system.
var Disk Store = disk{}

type disk struct {
	// unsynced leaves it to a [Batch] to make files durable.
	unsynced bool
}

func (disk) Close() error { return nil }

func (disk) Address(path string) string { return filepath.FromSlash(path) }

func (disk) Glob(_ context.Context, pattern string) (entries []Entry, err error) {
	paths, err := expand(pattern)
	if err != nil {
		return nil, err
	}
	for _, p := range paths {
		info, err := os.Stat(p)
		switch {
		case absent(err):
		case err != nil:
			return nil, err
		case !info.IsDir():
			entries = append(entries, Entry{Path: p, Version: versionOf(info), Size: info.Size(), Modified: info.ModTime()})
		}
	}
	return entries, nil
}

// expand returns the paths that a pattern may name. Unlike filepath.Glob it
// reports a folder that cannot be read, and takes "export [old]" as it stands.
func expand(pattern string) (paths []string, err error) {
	if _, err := os.Lstat(pattern); err == nil || !IsPattern(pattern) {
		return []string{pattern}, nil
	}
	folders, err := expand(path.Dir(pattern))
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		files, err := os.ReadDir(folder)
		if err != nil && !absent(err) {
			return nil, err
		}
		for _, f := range files {
			if matches(path.Base(pattern), f.Name()) {
				paths = append(paths, path.Join(folder, f.Name()))
			}
		}
	}
	return paths, nil
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func versionOf(info fs.FileInfo) string {
	return fmt.Sprintf("%d@%d", info.Size(), info.ModTime().UnixNano())
}

func (disk) Open(e Entry) (Object, error) {
	f, err := os.Open(e.Path)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && !info.Mode().IsRegular() {
		defer f.Close()
		return Keep(f)
	}
	o := &diskFile{file: f, entry: e}
	if err := o.Check(); err != nil {
		f.Close()
		return nil, err
	}
	return o, nil
}

// Keep copies what can be read only once, such as a pipe, to a private file.
func Keep(in io.Reader) (Object, error) {
	f, err := spill.Temp("")
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(f, in)
	if err != nil {
		f.Close()
		return nil, err
	}
	return &diskFile{file: f, entry: Entry{Size: size}}, nil
}

// A diskFile goes on reading the same file even if another takes its name.
type diskFile struct {
	file  *os.File
	entry Entry // with no Version if the file is private
}

func (d *diskFile) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return d.file.ReadAt(p, offset)
}

func (d *diskFile) Size() int64  { return d.entry.Size }
func (d *diskFile) Close() error { return d.file.Close() }

func (d *diskFile) Check() error {
	info, err := d.file.Stat()
	if err == nil && d.entry.Version != "" && versionOf(info) != d.entry.Version {
		return Changed(d.entry.Path)
	}
	return err
}

// A diskDraft is a hidden file beside its path, or else a device or pipe that is written in place.
type diskDraft struct {
	file     *os.File
	inPlace  bool
	unsynced bool
	unsent   int // bytes that the system has not been told to write
}

// DraftSuffix ends the name of a draft that is a hidden file.
func DraftSuffix(tag string) string { return "." + tag + ".part" }

// target returns the file that a path stands for, so that a link to it stays a link.
func target(path string) string {
	if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func (d disk) Create(_ context.Context, path, tag string) (Draft, error) {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &diskDraft{file: f, inPlace: true}, err
	}
	mode := os.FileMode(0o666)
	if err == nil {
		mode = old.Mode().Perm()
	}
	folder, base := filepath.Split(target(path))
	// A name that stays the same lets the next run clear away what a killed one left.
	name := filepath.Join(folder, "."+base+DraftSuffix(tag))
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		os.Remove(name)
		if err := os.MkdirAll(cmp.Or(folder, "."), 0o777); err != nil {
			return nil, err
		}
		f, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	}
	return &diskDraft{file: f, unsynced: d.unsynced}, err
}

func (d *diskDraft) Write(p []byte) (int, error) {
	const enough = 4 << 20
	n, err := d.file.Write(p)
	d.unsent += n
	if d.unsent >= enough && !d.inPlace {
		d.unsent = 0
		startWriting(d.file)
	}
	return n, err
}

func (d *diskDraft) Finish() (string, error) {
	if d.inPlace {
		return "", d.file.Close()
	}
	if d.unsynced {
		return filepath.Base(d.file.Name()), d.file.Close()
	}
	err := errors.Join(d.file.Sync(), d.file.Close())
	syncFolder(d.file.Name())
	return filepath.Base(d.file.Name()), err
}

func (d *diskDraft) Discard() {
	d.file.Close()
	if !d.inPlace {
		os.Remove(d.file.Name())
	}
}

func (d disk) Publish(_ context.Context, path, receipt string, replace bool) error {
	if receipt == "" {
		return nil
	}
	path = target(path)
	if _, err := os.Lstat(path); err == nil && !replace {
		return ErrPublished
	}
	err := os.Rename(filepath.Join(filepath.Dir(path), filepath.Base(receipt)), path)
	if absent(err) && !replace {
		return ErrPublished
	}
	if !d.unsynced {
		syncFolder(path)
	}
	return err
}

func syncEach(paths []string) error {
	for _, path := range paths {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err == nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// syncFolder makes a file's name durable, on the systems that can.
func syncFolder(file string) {
	if folder, err := os.Open(filepath.Dir(file)); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}

func (disk) Sweep(folder, tag string) error {
	files, err := os.ReadDir(folder)
	if absent(err) {
		return nil
	}
	for _, f := range files {
		if strings.HasPrefix(f.Name(), ".") && strings.HasSuffix(f.Name(), DraftSuffix(tag)) {
			err = errors.Join(err, os.Remove(filepath.Join(folder, f.Name())))
		}
	}
	return err
}

func (disk) Remove(_ context.Context, path string) error {
	err := os.Remove(filepath.FromSlash(path))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}
