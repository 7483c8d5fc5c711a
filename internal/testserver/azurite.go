package testserver

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// BlobAccount is the storage account that Azurite serves.
const BlobAccount = "sluice"

// BlobKey is the key of [BlobAccount].
var BlobKey = base64.StdEncoding.EncodeToString([]byte(Password))

var azurite = sync.OnceValues(func() (*server, error) {
	node, err := find("node")
	if err != nil {
		return nil, err
	}
	script := filepath.Join(os.Getenv("SLUICE_TEST_NODE_MODULES"), "azurite", "dist", "src", "blob", "main.js")
	if _, err := os.Stat(script); err != nil {
		return nil, fmt.Errorf("npm's azurite is %w under SLUICE_TEST_NODE_MODULES", errNotInstalled)
	}
	// It is installed in our own cache, which another user may not read.
	s, err := newServer("root", syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	cmd, err := s.prepare([]string{
		node, script, "--blobHost", "127.0.0.1", "--blobPort", s.port,
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent",
	})
	if err != nil {
		return nil, err
	}
	cmd.Env, cmd.Stderr = []string{"AZURITE_ACCOUNTS=" + BlobAccount + ":" + BlobKey}, os.Stderr
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	s.process, s.exited = cmd, make(chan struct{})
	lines, listening := bufio.NewScanner(out), false
	for !listening && lines.Scan() {
		listening = strings.Contains(lines.Text(), "successfully listens")
	}
	go func() {
		_, _ = io.Copy(io.Discard, out)
		_ = cmd.Wait() // it ends by being killed
		close(s.exited)
	}()
	if !listening {
		return nil, io.ErrUnexpectedEOF
	}
	return s, nil
})

// A Container is an empty blob container in Azurite.
type Container struct {
	*container.Client
	// Location is as azblob://name, and Domain is the server's host and port.
	Location, Domain string
	ConnectionString string
}

// Blobs returns a new container.
func Blobs(t testing.TB) *Container {
	t.Helper()
	s, err := azurite()
	need(t, "Azurite", err)
	name := fmt.Sprintf("test-%d", databases.Add(1))
	c := &Container{Location: "azblob://" + name, Domain: "127.0.0.1:" + s.port}
	c.ConnectionString = fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;BlobEndpoint=http://%s/%[1]s;", BlobAccount, BlobKey, c.Domain)
	c.Client, err = container.NewClientFromConnectionString(c.ConnectionString, name, nil)
	if err == nil {
		_, err = c.Create(t.Context(), nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}
