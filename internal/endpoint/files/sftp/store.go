package sftp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
)

// A store is one session with a server, which begins when it is first needed, and again if it breaks.
type store struct {
	login

	mu     sync.Mutex
	conn   *ssh.Client
	client *sftp.Client
}

func (s *store) Address(file string) string {
	if path.IsAbs(file) {
		return s.String() + file
	}
	return s.String() + "/~/" + file
}

func (s *store) Busy(storage.Entry) bool { return false }

func (s *store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		_ = s.conn.Close() // all that was written has been answered
		s.conn, s.client = nil, nil
	}
	return nil
}

func (s *store) open(ctx context.Context) (*sftp.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		return s.client, nil
	}
	conn, err := dial(ctx, s.login)
	if err != nil {
		return nil, err
	}
	client, err := sftp.NewClient(conn, sftp.UseConcurrentWrites(true))
	if err != nil {
		conn.Close()
		return nil, &fault.Error{Msg: s.String() + " does not speak SFTP", Err: err}
	}
	s.conn, s.client = conn, client
	go s.watch(conn)
	return client, nil
}

func dial(ctx context.Context, l login) (*ssh.Client, error) {
	config, err := l.config()
	if err != nil {
		return nil, err
	}
	const toConnect = 30 * time.Second
	socket, err := (&net.Dialer{Timeout: toConnect}).DialContext(ctx, "tcp", l.address)
	if err != nil {
		return nil, &fault.Error{Msg: "cannot connect to " + l.String(), Err: err, Fix: "check the address, and that the server is up"}
	}
	defer time.AfterFunc(toConnect, func() { socket.Close() }).Stop()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn, channels, requests, err := ssh.NewClientConn(socket, l.address, config)
	if untrusted, ok := errors.AsType[*fault.Error](err); ok {
		return nil, untrusted
	} else if err != nil {
		return nil, &fault.Error{Msg: "cannot sign in to " + l.String(), Err: err, Fix: "check the user, and the password or private_key"}
	}
	return ssh.NewClient(conn, channels, requests), nil
}

// watch ends a session whose server has gone silent, so that no request waits for ever. It forgets one that has ended.
func (s *store) watch(conn *ssh.Client) {
	ended := make(chan struct{})
	go func() {
		_ = conn.Wait() // whoever uses it learns why
		close(ended)
	}()
	for {
		select {
		case <-time.After(timeout / 4):
			silence := time.AfterFunc(timeout, func() { conn.Close() })
			_, _, _ = conn.SendRequest("keepalive@openssh.com", true, nil) // any answer will do
			silence.Stop()
		case <-ended:
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.conn == conn {
				s.conn, s.client = nil, nil
			}
			return
		}
	}
}

// explain keeps the server's paths, which look like ours, out of a failure.
func (s *store) explain(verb, file string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err == nil {
		return nil
	}
	return &fault.Error{Msg: fmt.Sprintf("cannot %s %s", verb, s.Address(file)), Err: err}
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func entryOf(file string, info fs.FileInfo) storage.Entry {
	return storage.Entry{Path: file, Version: fmt.Sprintf("%d@%d", info.Size(), info.ModTime().Unix()), Size: info.Size(), Modified: info.ModTime(), Uploaded: true}
}

func (s *store) Glob(ctx context.Context, pattern string) (entries []storage.Entry, err error) {
	client, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	err = expand(client, pattern, func(file string, info fs.FileInfo) error {
		if info.Mode().IsRegular() {
			entries = append(entries, entryOf(file, info))
		}
		return context.Cause(ctx)
	})
	return entries, s.explain("list", pattern, err)
}

// expand visits what a pattern names. Unlike the client's own Glob it reports a folder that cannot be read.
func expand(client *sftp.Client, pattern string, visit func(string, fs.FileInfo) error) error {
	switch info, err := client.Stat(pattern); {
	case err == nil:
		return visit(pattern, info)
	case !storage.IsPattern(pattern) && absent(err):
		return nil
	case !storage.IsPattern(pattern):
		return err
	}
	return expand(client, path.Dir(pattern), func(folder string, info fs.FileInfo) error {
		if !info.IsDir() {
			return nil
		}
		files, err := client.ReadDir(folder)
		for i := 0; i < len(files) && err == nil; i++ {
			switch file := path.Join(folder, files[i].Name()); {
			case !storage.Takes(path.Base(pattern), files[i].Name()):
			case files[i].Mode()&fs.ModeSymlink == 0:
				err = visit(file, files[i])
			default:
				if target, broken := client.Stat(file); broken == nil {
					err = visit(file, target)
				}
			}
		}
		return err
	})
}

func (s *store) Open(e storage.Entry) (storage.Object, error) {
	client, err := s.open(context.Background())
	if err != nil {
		return nil, err
	}
	file, err := client.Open(e.Path)
	if absent(err) {
		return nil, storage.Changed(s.Address(e.Path))
	} else if err != nil {
		return nil, s.explain("read", e.Path, err)
	}
	o := &object{store: s, file: file, entry: e}
	if err := o.Check(); err != nil {
		file.Close()
		return nil, err
	}
	return o, nil
}

type object struct {
	store *store
	file  *sftp.File
	entry storage.Entry
}

func (o *object) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	n, err := o.file.ReadAt(p, offset)
	if err == io.EOF {
		return n, err
	}
	return n, o.store.explain("read", o.entry.Path, err)
}

func (o *object) Size() int64  { return o.entry.Size }
func (o *object) Close() error { return o.file.Close() }

func (o *object) Check() error {
	info, err := o.file.Stat()
	if err == nil && entryOf(o.entry.Path, info).Version != o.entry.Version {
		return storage.Changed(o.store.Address(o.entry.Path))
	}
	return o.store.explain("read", o.entry.Path, err)
}

// A draft is a hidden file beside its path.
type draft struct {
	*bufio.Writer
	store  *store
	client *sftp.Client
	file   *sftp.File
}

func (s *store) Create(ctx context.Context, file, tag string) (storage.Draft, error) {
	client, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	name := path.Join(path.Dir(file), "."+path.Base(file)+storage.DraftSuffix(tag))
	created, err := client.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if absent(err) && client.MkdirAll(path.Dir(file)) == nil {
		created, err = client.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	}
	if err != nil {
		return nil, s.explain("write", file, err)
	}
	const inFlight = 2 << 20 // a large write goes as many packets at once
	return &draft{Writer: bufio.NewWriterSize(created, inFlight), store: s, client: client, file: created}, nil
}

func (d *draft) Finish() (string, error) {
	err := d.Flush()
	d.Writer = nil // a batch keeps many drafts
	if _, syncs := d.client.HasExtension("fsync@openssh.com"); syncs && err == nil {
		err = d.file.Sync()
	}
	return path.Base(d.file.Name()), d.store.explain("write", d.file.Name(), cmp.Or(err, d.file.Close()))
}

func (d *draft) Discard() {
	d.file.Close()
	_ = d.client.Remove(d.file.Name()) // it may have been published
}

func (s *store) Publish(ctx context.Context, file, receipt string, replace bool) error {
	client, err := s.open(ctx)
	if err != nil {
		return err
	}
	from := path.Join(path.Dir(file), path.Base(receipt))
	if _, atomic := client.HasExtension("posix-rename@openssh.com"); atomic && replace {
		return s.explain("write", file, client.PosixRename(from, file))
	}
	// SFTP's own rename refuses to replace a file.
	err = client.Rename(from, file)
	if err == nil {
		return nil
	}
	_, draftErr := client.Lstat(from)
	_, fileErr := client.Lstat(file)
	switch {
	case !replace && (fileErr == nil || absent(draftErr)):
		return storage.ErrPublished
	case fileErr == nil && draftErr == nil:
		err = cmp.Or(client.Remove(file), client.Rename(from, file))
	}
	return s.explain("write", file, err)
}

func (s *store) Remove(ctx context.Context, file string) error {
	client, err := s.open(ctx)
	if err != nil {
		return err
	}
	if err := client.Remove(file); !absent(err) {
		return s.explain("delete", file, err)
	}
	return nil
}

func (s *store) Sweep(folder, tag string) error {
	client, err := s.open(context.Background())
	if err != nil {
		return err
	}
	files, err := client.ReadDir(folder)
	if absent(err) || errors.Is(err, fs.ErrPermission) { // a drop folder may be closed to listing
		return nil
	}
	for _, f := range files {
		if strings.HasPrefix(f.Name(), ".") && strings.HasSuffix(f.Name(), storage.DraftSuffix(tag)) {
			err = errors.Join(err, client.Remove(path.Join(folder, f.Name())))
		}
	}
	return s.explain("tidy", folder, err)
}
