// Package testserver runs real database servers for tests, on loopback and in
// a temporary folder. A test binary starts each server once, when a test first
// asks for it, and every test gets a database of its own.
//
// A server that is not installed skips the test, or fails it if CI is true.
// The package's TestMain must call [Stop] after the tests have run.
package testserver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Password is that of every server's user.
const Password = "sluice-test-secret"

var running struct {
	sync.Mutex
	servers []*server
}

// Stop stops the servers and removes their files.
func Stop() {
	running.Lock()
	defer running.Unlock()
	for _, s := range running.servers {
		s.stop()
		_ = os.RemoveAll(s.dir) // it is a temporary folder
	}
	running.servers = nil
}

// A server is a process that keeps its files in dir and listens on port.
type server struct {
	dir, port string
	owner     string   // the user that it runs as, if we are root
	command   []string // that starts it
	halt      os.Signal
	admin     *sql.DB
	// answers takes the place of a ping of admin, for a server that is no database.
	answers func() error

	process *exec.Cmd
	exited  chan struct{}
}

var errNotInstalled = errors.New("not installed")

// find returns the path of a program that is in one of the folders, which may be patterns.
func find(program string, folders ...string) (string, error) {
	for _, folder := range folders {
		if found, _ := filepath.Glob(filepath.Join(folder, program)); len(found) > 0 {
			return found[len(found)-1], nil
		}
	}
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	return "", fmt.Errorf("%s is %w", program, errNotInstalled)
}

func newServer(owner string, halt os.Signal) (*server, error) {
	dir, err := os.MkdirTemp("", "sluice-"+owner+"-")
	if err != nil {
		return nil, err
	}
	s := &server{dir: dir, owner: owner, halt: halt}
	running.Lock()
	running.servers = append(running.servers, s)
	running.Unlock()

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	return s, errors.Join(listener.Close(), giveTo(owner, dir))
}

func (s *server) prepare(command []string) (*exec.Cmd, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = s.dir
	return cmd, runAs(cmd, s.owner)
}

// initialize runs the program that lays out the server's files.
func (s *server) initialize(command ...string) error {
	cmd, err := s.prepare(command)
	if err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command[0], err, out)
	}
	return nil
}

// start returns once the server answers.
func (s *server) start() error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, err := s.prepare(s.command)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the log says why
		close(exited)
	}()

	for deadline := time.Now().Add(2 * time.Minute); s.ping() != nil; {
		select {
		case <-time.After(25 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		case <-exited:
		}
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start:\n%s", s.command[0], said)
	}
	return nil
}

func (s *server) ping() error {
	if s.answers != nil {
		return s.answers()
	}
	return s.admin.Ping()
}

func (s *server) stop() {
	if s.process != nil {
		_ = s.process.Process.Signal(s.halt) // it may have exited already
		<-s.exited
	}
}

// need ends the test unless the server has started.
func need(t testing.TB, name string, err error) {
	t.Helper()
	if errors.Is(err, errNotInstalled) && os.Getenv("CI") != "true" {
		t.Skipf("this test needs %s: %v", name, err)
	}
	if err != nil {
		t.Fatalf("starting %s: %v", name, err)
	}
}

var databases atomic.Int64

// newDatabase creates a database, and returns its name.
func newDatabase(t testing.TB, admin *sql.DB, options string) string {
	t.Helper()
	name := fmt.Sprintf("sluice_test_%d_%d", os.Getpid(), databases.Add(1))
	if _, err := admin.ExecContext(context.Background(), "CREATE DATABASE "+name+" "+options); err != nil {
		t.Fatal(err)
	}
	return name
}
