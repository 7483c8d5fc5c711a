package testserver

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

// An SFTP is a folder of its own on an OpenSSH server. Dir is the same folder on the disk.
type SFTP struct {
	URL, Dir string
	// PrivateKey is the user's file, and HostKey the server's public key.
	PrivateKey, HostKey string
	// Address is as known_hosts spells it.
	Address string
}

// newKey writes a private key, and returns its public one.
func newKey(file string) (string, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return "", err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), os.WriteFile(file, pem.EncodeToMemory(block), 0o600)
}

var sshd = sync.OnceValues(func() (*SFTP, error) {
	program, err := find("sshd", "/usr/sbin")
	if err != nil {
		return nil, err
	}
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	s, err := newServer("root", syscall.SIGTERM)
	if err != nil {
		return nil, err
	}
	if me.Uid == "0" {
		_ = os.MkdirAll("/run/sshd", 0o755) // if it cannot be made, sshd says so
	}
	in := func(name string) string { return filepath.Join(s.dir, name) }
	hostKey, hostErr := newKey(in("host"))
	userKey, userErr := newKey(in("user"))
	config := fmt.Sprintf("ListenAddress 127.0.0.1:%s\nHostKey %s\nAuthorizedKeysFile %s\nPidFile none\nStrictModes no\n"+
		"PasswordAuthentication no\nKbdInteractiveAuthentication no\nUsePAM no\nSubsystem sftp internal-sftp\nForceCommand internal-sftp\nDisableForwarding yes\n",
		s.port, in("host"), in("allowed"))
	err = errors.Join(hostErr, userErr, os.WriteFile(in("allowed"), []byte(userKey), 0o600), os.WriteFile(in("config"), []byte(config), 0o600))
	if err != nil {
		return nil, err
	}
	address := "127.0.0.1:" + s.port
	s.command = []string{program, "-D", "-e", "-f", in("config")}
	s.answers = func() error {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	return &SFTP{URL: "sftp://" + me.Username + "@" + address, PrivateKey: in("user"), HostKey: hostKey, Address: "[127.0.0.1]:" + s.port}, s.start()
})

// OpenSSH returns a new folder on a server that takes the key of the user who runs the test.
func OpenSSH(t testing.TB) SFTP {
	t.Helper()
	server, err := sshd()
	need(t, "OpenSSH", err)
	folder := *server
	folder.Dir = t.TempDir()
	folder.URL += filepath.ToSlash(folder.Dir)
	return folder
}
