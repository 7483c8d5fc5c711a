package sftp

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testserver"
)

func TestMain(m *testing.M) {
	defer testserver.Stop()
	m.Run()
}

func openStore(t *testing.T, location string, s Settings) (storage.Store, string) {
	t.Helper()
	_, within, open, err := session(location, job.Within{Connection: &job.Connection{Settings: s}})
	if err != nil {
		t.Fatal(err)
	}
	store := open()
	t.Cleanup(func() { store.Close() })
	return store, within
}

func newHostKey(t *testing.T) ssh.Signer {
	_, private, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

func TestOnlyAKnownHostKeyIsTrusted(t *testing.T) {
	server := testserver.OpenSSH(t)
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(server.HostKey))
	other, none := newHostKey(t).PublicKey(), filepath.Join(t.TempDir(), "none")
	for hostKey, trusted := range map[string]bool{
		server.HostKey: true, server.Address + " " + server.HostKey: true, ssh.FingerprintSHA256(key): true,
		"": false, string(ssh.MarshalAuthorizedKey(other)): false, ssh.FingerprintSHA256(other): false,
	} {
		store, dir := openStore(t, server.URL, Settings{PrivateKey: job.Secret(server.PrivateKey), HostKey: hostKey, KnownHosts: none})
		_, err := store.Glob(t.Context(), dir+"/*")
		if refused := fault.Is(err, fault.Invalid) && strings.Contains(err.Error(), ssh.FingerprintSHA256(key)); trusted && err != nil || !trusted && !refused {
			t.Errorf("%q gave %v", hostKey, err)
		}
	}
}

func TestAFileAppearsWholeAndOnce(t *testing.T) {
	server := testserver.OpenSSH(t)
	remote, dir := openStore(t, server.URL, Settings{PrivateKey: job.Secret(server.PrivateKey), HostKey: server.HostKey})
	for name, store := range map[string]storage.Store{"sftp": remote, "disk": storage.Disk} {
		ctx, folder := t.Context(), path.Join(dir, name, "new [1]")
		visible := func() string {
			entries, err := store.Glob(ctx, folder+"/*")
			return fmt.Sprint(len(entries), err)
		}
		batch := storage.NewBatch(store, folder)
		err := batch.Add(ctx, "a.edi", []byte("one"))
		staged, stageErr := batch.Stage()
		if err != nil || stageErr != nil || visible() != "0 <nil>" {
			t.Fatalf("%s: %v, %v, %s", name, err, stageErr, visible())
		}
		err = errors.Join(batch.Publish(ctx, staged, false), storage.Replace(ctx, store, folder+"/a.edi", "t", []byte("two")))
		if content, readErr := storage.ReadSmall(ctx, store, folder+"/a.edi"); err != nil || string(content) != "two" {
			t.Fatalf("%s: got %q, %v, %v", name, content, err, readErr)
		}
		// The partner collects it, and a worker that did not hear so tries again.
		err = errors.Join(store.Remove(ctx, folder+"/a.edi"), batch.Publish(ctx, staged, false))
		if left, _ := os.ReadDir(folder); err != nil || len(left) > 0 {
			t.Errorf("%s: %v, %v", name, left, err)
		}
	}
}

func TestAPasswordGoesOnlyToAKnownServer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	offered, hostKey := make(chan string, 2), newHostKey(t)
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		offered <- string(password)
		return nil, errors.New("wrong")
	}}
	config.AddHostKey(hostKey)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _, _, _ = ssh.NewServerConn(conn, config) // it lets nobody in
		}
	}()
	for want, key := range []ssh.Signer{newHostKey(t), hostKey} {
		store, _ := openStore(t, "sftp://me@"+listener.Addr().String()+"/", Settings{Password: testserver.Password, HostKey: ssh.FingerprintSHA256(key.PublicKey())})
		_, err := store.Glob(t.Context(), "/*")
		if err == nil || strings.Contains(err.Error(), testserver.Password) || len(offered) != want || want == 1 && <-offered != testserver.Password {
			t.Errorf("%d passwords were offered, want %d: %v", len(offered), want, err)
		}
	}
	if _, _, err := parse("sftp://me:"+testserver.Password+"@127.0.0.1/", job.Within{}); err == nil || strings.Contains(err.Error(), testserver.Password) {
		t.Errorf("a password in the location gave %v", err)
	}
}
