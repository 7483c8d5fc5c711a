package sqlserver

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/sluice/sluice/internal/job"
)

// These tests read what the driver sends to a listener that takes a login, and then hangs up.

// awaitLogin returns the listener's port, and then the user, the database and the start of the Windows token of its first login.
func awaitLogin(t *testing.T) (port string, login <-chan string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	got := make(chan string, 1)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		readPacket(conn)
		// An answer to PRELOGIN with one option: no encryption.
		_, _ = conn.Write([]byte{4, 1, 0, 15, 0, 0, 1, 0, 1, 0, 6, 0, 1, 0xff, 2})
		packet := readPacket(conn)
		const userAt, databaseAt, tokenAt = 40, 68, 78
		token, _, _ := strings.Cut(string(field(packet, tokenAt, 1)), "\x00")
		got <- fmt.Sprintf("%s|%s|%s", wide(field(packet, userAt, 2)), wide(field(packet, databaseAt, 2)), token)
	}()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port, got
}

func readPacket(r io.Reader) []byte {
	var header [8]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(r, int64(binary.BigEndian.Uint16(header[2:]))-int64(len(header))))
	return body
}

// field returns the part of a LOGIN7 whose offset, and length in units of that size, are at a place in it.
func field(login []byte, at, unit int) []byte {
	if len(login) < at+4 {
		return nil
	}
	return login[binary.LittleEndian.Uint16(login[at:]):][:unit*int(binary.LittleEndian.Uint16(login[at+2:]))]
}

func wide(b []byte) string {
	units := make([]uint16, len(b)/2)
	_, _ = binary.Decode(b, binary.LittleEndian, units) // they are of one size
	return string(utf16.Decode(units))
}

func wantLogin(t *testing.T, written string, login <-chan string, want string) {
	t.Helper()
	db, err := Locate(new(job.Job).Location(&job.Connection{URL: job.Secret(written)}), time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	_, err = db.Connect(t.Context(), false)
	select {
	case got := <-login:
		if got != want {
			t.Errorf("%s signs in as %s, want %s", written, got, want)
		}
	default:
		t.Errorf("%s sends no login: %v", written, err)
	}
}

func TestALoginNamesItsDatabaseAndItsWindowsAccount(t *testing.T) {
	for form, want := range map[string]string{
		`sqlserver://loader:x@127.0.0.1:%s/dw?encrypt=disable`:                                     "loader|dw|",
		`sqlserver://loader:x@127.0.0.1\ANY,%s?Initial Catalog=dw&encrypt=disable`:                 "loader|dw|",
		`sqlserver://CORP\ann:x@127.0.0.1:%s?database=dw&Integrated Security=true&encrypt=disable`: "|dw|NTLMSSP",
	} {
		port, login := awaitLogin(t)
		wantLogin(t, fmt.Sprintf(form, port), login, want)
	}
}

func TestANamedInstanceIsFoundThroughTheBrowser(t *testing.T) {
	browser, err := net.ListenPacket("udp", "127.0.0.1:1434")
	if err != nil {
		t.Skipf("this test needs the SQL Server Browser's port: %v", err)
	}
	defer browser.Close()
	port, login := awaitLogin(t)
	go func() {
		if _, from, err := browser.ReadFrom(make([]byte, 64)); err == nil {
			_, _ = browser.WriteTo([]byte("\x05\x00\x00InstanceName;OTHER;tcp;1;;InstanceName;SQLEXPRESS;tcp;"+port+";;"), from)
		}
	}()
	wantLogin(t, `sqlserver://loader:x@127.0.0.1\SqlExpress?database=dw&encrypt=disable`, login, "loader|dw|")
}
